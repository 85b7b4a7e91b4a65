package main

import (
	"fmt"
	"math"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/plot"
	"github.com/markern/markern/compute/solve"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/compute/textkernel"
)

type textCmd struct {
	Fit      textFitCmd      `cmd:"" uses:"seed checkpoint" help:"Fit a kernel model of the next word." example:"text fit corpus.txt --vectors vectors.bin --tokens words --lowercase --centers 256 -o model.krr"`
	Score    textScoreCmd    `cmd:"" help:"Score documents, or filter them by perplexity." example:"text score model.krr test.txt --summary"`
	Eval     textEvalCmd     `cmd:"" help:"Judge a model's predictions on test text." example:"text eval model.krr test.txt"`
	Next     textNextCmd     `cmd:"" help:"List the most probable next words." example:"text next model.krr 'the rays of' --top 5"`
	Generate textGenerateCmd `cmd:"" uses:"seed" help:"Continue a prompt." example:"text generate model.krr 'the rays of' --length 30 --temperature 0.8"`
}

type textFitCmd struct {
	Text   []string `arg:"" help:"Text or token streams; - is standard input."`
	Output string   `short:"o" required:"" placeholder:"FILE" help:"The model to write."`
	Plot   string   `placeholder:"FILE" help:"Draw a descent's loss curves: .png, .svg or .pdf."`
	cli.ReportFlag

	Vectors        string      `group:"Next word" placeholder:"FILE" help:"Word vectors. By default they are trained on the text."`
	Validation     []string    `group:"Next word" placeholder:"FILE" sep:"none" help:"Choose the settings on this held-out text. By default some of the training text is held out where it is needed."`
	ValidationDocs text.Ranges `group:"Next word" placeholder:"A:B" help:"Validate on these documents of --validation or, without it, of the training text."`
	Mix            string      `group:"Next word" placeholder:"FILE" help:"Interpolate with this n-gram model, which has not seen the validation text."`
	Context        int         `group:"Next word" placeholder:"K" positive:"" help:"How many words the kernel sees. The default is 6."`
	Aggregate      string      `group:"Next word" placeholder:"HOW" enum:",mean,decay,concat" default:"" help:"How the context's vectors are joined: mean, decay or concat. The default is concat with a decay."`
	Decay          float64     `group:"Next word" placeholder:"G" positive:"" help:"Each earlier word weighs G times the next. By default trial fits choose it, or else it is 0.5."`
	Inputs         string      `group:"Next word" placeholder:"CODING" enum:",embedding,onehot" default:"" help:"What stands for a context word: embedding (the default) or onehot."`
	Outputs        string      `group:"Next word" placeholder:"CODING" enum:",embedding,onehot" default:"" help:"What stands for the next word: onehot, or embedding under the square loss."`
	MaxSamples     int         `group:"Next word" placeholder:"N" help:"Train on the first N positions only."`
	Temperature    float64     `group:"Next word" placeholder:"T" positive:"" help:"Under the square loss, probabilities are the softmax of the scores over T. By default they are calibrated."`
	cli.OOVFlag

	Kernel   string `group:"Model" placeholder:"KIND" enum:"polynomial,poly,gaussian,rbf,laplacian,linear,affine" default:"polynomial" help:"polynomial or poly (the default), gaussian or rbf, laplacian, linear or affine."`
	Loss     string `group:"Model" placeholder:"KIND" enum:",logistic,square" default:"" help:"logistic or square. The default is logistic, unless a penalty, a solver or --outputs asks for ridge regression."`
	Solver   string `group:"Solver" placeholder:"KIND" enum:",auto,sgd,primal,cholesky,cg,nystrom,descent" default:"" help:"auto (the default), sgd, primal, cholesky, cg, nystrom or descent. Without a penalty, the logistic loss takes sgd."`
	fitFlags `set:"gamma=The default follows the kernel." set:"penalty=The default model stops early instead." set:"degree=2" set:"coef0=0.5" set:"epochs=20 for sgd, and else 2000" set:"patience=1 for sgd, and else 200" set:"rate=0.5 for sgd, and else 0.9"`
	cli.CorpusFlags
}

func (c *textFitCmd) settings(s *cli.Session) (o textkernel.Options, err error) {
	o = textkernel.Options{
		Text: c.Options(), Vectors: c.Vectors, Validation: c.Validation, ValidationDocs: c.ValidationDocs, Mix: c.Mix,
		Aggregate: textkernel.Aggregate(c.Aggregate), Inputs: textkernel.Coding(c.Inputs), Outputs: textkernel.Coding(c.Outputs),
		Context: c.Context, Decay: c.Decay, OOV: nextword.OOV(c.OOV), MaxSamples: c.MaxSamples, Temperature: c.Temperature,
	}
	if o.Learn, err = c.options(s, choices{c.Kernel, c.Loss, c.Solver}, textkernel.Quadratic); err != nil {
		return o, err
	}
	if (c.Plot != "" || o.Learn.Schedule != solve.Schedule{}) && !o.Descends() {
		return o, job.UsageError("--plot, --epochs, --patience, --rate and --batch need --solver descent, or the default logistic model")
	}
	return o, o.Check()
}

func (c *textFitCmd) Run(s *cli.Session) error {
	options, err := c.settings(s)
	if err != nil {
		return err
	}
	inputs := options.Files(c.Text...)
	page, err := c.OpenReport(s, inputs)
	if err != nil {
		return err
	}
	defer page.Close()
	picture, err := plot.Create(s.Env, c.Plot, inputs...)
	if err != nil {
		return err
	}
	defer picture.Close()
	ws, err := job.Resume(s.Env, c.Output, options.Identity(s.Env), inputs...)
	if err != nil {
		return err
	}
	defer ws.Close()
	if _, err := container.NewWriter(ws.Output, textkernel.Kind); err != nil { // before the long work
		return err
	}
	model, report, err := textkernel.Fit(s.Ctx, ws, c.Text, options)
	if err != nil {
		return err
	}
	defer model.Close()
	if err := model.Write(s.Ctx, s.Env, ws.Output); err != nil {
		return err
	}
	if err := picture.Draw(report.Figure(c.Output)); err != nil {
		return err
	}
	summary := fmt.Sprintf("wrote %s: training loss %.6g", c.Output, report.TrainLoss)
	if loss := report.ValidationLoss; loss != nil && report.Loss == learn.Logistic {
		summary += fmt.Sprintf(", validation perplexity %.2f", math.Exp(*loss))
	} else if loss != nil {
		summary += fmt.Sprintf(", validation loss %.6g", *loss)
	}
	s.Env.Note(summary)
	if err := reportTextFit(page, report); err != nil {
		return err
	}
	return cli.Summarise(s, report)
}
