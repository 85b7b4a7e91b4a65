package main

import (
	"fmt"
	"math"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/plot"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/compute/textkernel"
)

func init() {
	modelKinds = append(modelKinds, modelKind{textkernel.Kind, func(s *cli.Session, f *container.File) error {
		model, err := textkernel.Load(f)
		if err != nil {
			return err
		}
		defer model.Close()
		return cli.Print(s, model.Info())
	}})
}

type textCmd struct {
	Fit      textFitCmd      `cmd:"" help:"Fit a kernel model of the next word."`
	Eval     textEvalCmd     `cmd:"" help:"Judge models on test text."`
	Score    textScoreCmd    `cmd:"" help:"Score each document."`
	Next     textNextCmd     `cmd:"" help:"List the most probable next words."`
	Generate textGenerateCmd `cmd:"" help:"Continue a prompt."`
}

type textFitCmd struct {
	Text   []string `arg:"" help:"Text or token streams."`
	Output string   `short:"o" required:"" placeholder:"FILE" help:"The model to write."`
	Plot   string   `placeholder:"FILE" help:"Draw a descent's loss curves: .png, .svg or .pdf."`
	cli.ReportFlag

	Vectors        string      `group:"Next word" placeholder:"FILE" help:"Word vectors. By default they are trained on the text."`
	Validation     []string    `group:"Next word" placeholder:"TEXT" sep:"none" help:"Text on which to choose settings. By default some is held out where it is needed."`
	ValidationDocs text.Ranges `group:"Next word" placeholder:"A:B" help:"Validate on these documents of --validation or, without it, of the training text."`
	Mix            string      `group:"Next word" placeholder:"MODEL" help:"Interpolate with this n-gram model, which has not seen the validation text."`
	Context        *int        `group:"Next word" placeholder:"K" help:"How many words the kernel sees; by default 6."`
	Aggregate      string      `group:"Next word" placeholder:"A" help:"How their vectors are joined: mean, decay or concat. The default is concat with a decay."`
	Decay          *float64    `group:"Next word" placeholder:"G" help:"How much less each earlier word weighs."`
	Inputs         string      `group:"Next word" placeholder:"C" help:"What stands for a context word: embedding (the default) or onehot."`
	Outputs        string      `group:"Next word" placeholder:"C" help:"What stands for the next word: onehot, or embedding under the square loss."`
	OOV            string      `group:"Next word" name:"oov" enum:"unk,drop,skip" default:"unk" help:"Words outside the vocabulary are predicted as <unk> (unk), deleted (drop), or skipped with their windows (skip)."`
	MaxSamples     int         `group:"Next word" placeholder:"N" help:"Train on the first N positions only."`
	Temperature    float64     `group:"Next word" placeholder:"T" help:"Under the square loss, probabilities are the softmax of the scores over T. By default they are calibrated."`
	FitFlags
	cli.CorpusFlags
}

func (c *textFitCmd) settings(s *cli.Session) (o textkernel.Options, err error) {
	o = textkernel.Options{
		Text: c.Options(), Vectors: c.Vectors, Validation: c.Validation, ValidationDocs: c.ValidationDocs, Mix: c.Mix,
		Aggregate: textkernel.Aggregate(c.Aggregate), Inputs: textkernel.Coding(c.Inputs), Outputs: textkernel.Coding(c.Outputs),
		OOV: nextword.OOV(c.OOV), MaxSamples: c.MaxSamples, Temperature: c.Temperature,
	}
	if c.Context != nil {
		o.Context = *c.Context
	}
	if c.Decay != nil {
		o.Decay = *c.Decay
	}
	if c.Context != nil && o.Context == 0 || c.Decay != nil && o.Decay == 0 {
		return o, job.UsageError("--context and --decay must be above zero")
	}
	if o.Learn, err = c.options(s, kernel.Polynomial); err != nil {
		return o, err
	}
	if spec := &o.Learn.Kernel; spec.Kind == kernel.Polynomial {
		if c.Degree == 0 {
			spec.Degree = textkernel.Quadratic.Degree
		}
		if c.Coef0 == nil {
			spec.Coef = textkernel.Quadratic.Coef
		}
	}
	if c.Plot != "" && !o.Descends() {
		return o, job.UsageError("--plot draws the loss curves of --solver descent, or of the default logistic model")
	}
	return o, o.Check()
}

func (c *textFitCmd) Run(s *cli.Session) error {
	options, err := c.settings(s)
	if err != nil {
		return err
	}
	inputs := options.Files(c.Text...)
	page, err := c.OpenReport(s, "krrbatch text fit", inputs, c.Output, c.Plot)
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
	summary := fmt.Sprintf("training loss %.6g", report.TrainLoss)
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
