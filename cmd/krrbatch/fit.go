package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/cluster"
	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/plot"
	"github.com/markern/markern/compute/solve"
	"github.com/markern/markern/compute/table"
	"github.com/markern/markern/compute/tabular"
)

type fitCmd struct {
	Data   string `arg:"" help:"A CSV, TSV, .npy or LIBSVM file; - is standard input."`
	Output string `short:"o" required:"" placeholder:"FILE" help:"The model to write."`
	Plot   string `placeholder:"FILE" help:"Draw the validation curve, and predicted against actual: .png, .svg or .pdf."`
	cli.ReportFlag
	labelFlags
	Ignore      []string `group:"Columns" placeholder:"COLUMN" help:"Columns to leave out, such as ids."`
	Categorical []string `group:"Columns" placeholder:"COLUMN" help:"Columns whose numbers are names of categories."`
	Task        string   `group:"Columns" enum:",regression,classification" default:"" placeholder:"KIND" help:"regression or classification. By default text labels, two distinct values or the loss decide."`

	Kernel       string `group:"Model" placeholder:"KIND" enum:"gaussian,rbf,laplacian,linear,affine,polynomial,poly,sigmoid,fourier,precomputed,operator,inner-product" default:"gaussian" help:"gaussian or rbf (the default), laplacian, linear, affine, polynomial or poly, sigmoid, fourier, precomputed, operator or inner-product."`
	Loss         string `group:"Model" placeholder:"KIND" enum:",square,absolute,epsilon,hinge,logistic,exponential" default:"" help:"square, absolute, epsilon, hinge, logistic or exponential. The default is square for numbers, and logistic for classes."`
	Solver       string `group:"Solver" placeholder:"KIND" enum:",auto,primal,cholesky,cg,nystrom,descent" default:"" help:"auto (the default), primal, cholesky, cg, nystrom or descent."`
	fitFlags     `set:"gamma=By default validation chooses it." set:"penalty=By default validation chooses it." set:"degree=3" set:"coef0=1, and 0 for the sigmoid kernel" set:"epochs=2000" set:"patience=200" set:"rate=0.9"`
	Scale        string    `group:"Model" placeholder:"HOW" enum:",standard,minmax,center,none" default:"" help:"How the columns are scaled: standard, minmax, center or none. The default is standard, and none for LIBSVM files."`
	Epsilon      float64   `group:"Model" placeholder:"E" default:"0.1" needs:"loss=epsilon" help:"The miss that --loss epsilon forgives. The default is ${default}."`
	Series       []float64 `group:"Model" placeholder:"L" needs:"kernel=fourier" help:"The coefficients λ₀,λ₁,… of --kernel fourier."`
	Matrix       string    `group:"Model" placeholder:"FILE" help:"R for --kernel operator, or M for --kernel inner-product."`
	Coupling     string    `group:"Model" placeholder:"FILE" help:"The matrix B that couples the targets, in the kernel k(x, x′)·B."`
	ClassWeights []string  `group:"Model" placeholder:"LABEL=W" help:"Weights of classes, or \"balanced\"."`
	Probability  bool      `group:"Model" help:"Calibrate a hinge or square classifier, so that it gives probabilities."`

	Folds             int    `group:"Validation" placeholder:"K" positive:"" help:"Choose the settings by K-fold cross-validation."`
	Groups            string `group:"Validation" placeholder:"COLUMN|FILE" help:"Keep rows with the same value here in one fold."`
	PerTarget         bool   `group:"Validation" help:"Choose a penalty for each target."`
	Validation        string `group:"Validation" placeholder:"FILE" help:"Choose the settings on this file, and stop a descent early by it."`
	ValidationTargets string `group:"Validation" placeholder:"FILE" needs:"validation" help:"The targets of --validation, if they are in a file of their own."`

	cli.ClusterFlags
}

func (c *fitCmd) Run(s *cli.Session) error {
	t := tabular.Training{
		Ignore: c.Ignore, Categorical: c.Categorical, Task: table.Task(c.Task), Validation: c.Validation, ValidationTargets: c.ValidationTargets,
	}
	var err error
	if t.Files, err = c.files(c.Data); err != nil {
		return err
	}
	if t.Options, err = c.learnOptions(s); err != nil {
		return err
	}
	t.Groups = c.Groups
	inputs := append(t.Paths(), slices.DeleteFunc([]string{c.Validation, c.ValidationTargets, c.Matrix, c.Coupling}, func(path string) bool { return path == "" })...)
	if c.Clustered() {
		return c.RunPlan(s, false, func(tasks int) (cluster.Plan, error) {
			if c.Plot != "" || c.Report != "" {
				return cluster.Plan{}, job.UsageError("a cluster job draws nothing; give --plot or --report to krrbatch eval afterwards")
			}
			return tabular.FitPlan(t, inputs, c.Output, tasks)
		})
	}
	settings := fmt.Sprint(c.labelFlags, c.Ignore, c.Categorical, c.Task, c.Groups, inputs, t.Options.Identity(s.Env))
	page, err := c.OpenReport(s, inputs)
	if err != nil {
		return err
	}
	defer page.Close()
	w, err := job.Resume(s.Env, c.Output, settings, inputs...)
	if err != nil {
		return err
	}
	defer w.Close()
	if _, err := container.NewWriter(w.Output, tabular.Kind); err != nil { // before the long work
		return err
	}
	picture, err := plot.Create(s.Env, c.Plot, inputs...)
	if err != nil {
		return err
	}
	defer picture.Close()
	t.Options.Workspace = w
	outcome, err := tabular.Fit(s.Ctx, w.Env(), t, picture != nil || page != nil)
	if err != nil {
		return err
	}
	if err := outcome.Write(s.Ctx, s.Env, w.Output); err != nil {
		return err
	}
	if picture != nil {
		if err := picture.Draw(outcome.Figures()...); err != nil {
			return err
		}
	}
	s.Env.Note(fmt.Sprintf("wrote %s, %s", c.Output, outcome.Report))
	if err := reportFit(page, outcome); err != nil {
		return err
	}
	return cli.Summarise(s, outcome.Summary())
}

// constructions are the kernels on the points 1 to n that --matrix defines.
var constructions = map[string]func(blas.Matrix[float64]) (kernel.Spec, error){
	"operator": kernel.FromOperator, "inner-product": kernel.FromInnerProduct,
}

func (c *fitCmd) learnOptions(s *cli.Session) (o learn.Options, err error) {
	if o, err = c.options(s, choices{c.Kernel, c.Loss, c.Solver}, kernel.Spec{Degree: 3, Coef: 1}); err != nil {
		return o, err
	}
	o.Scale, o.Epsilon, o.Kernel.Series, o.Probability, o.Folds, o.PerTarget = learn.Scale(c.Scale), c.Epsilon, c.Series, c.Probability, c.Folds, c.PerTarget
	construct := constructions[c.Kernel]
	switch {
	case (construct == nil) != (c.Matrix == ""):
		return o, job.UsageError("--kernel operator and --kernel inner-product need --matrix, and no other kernel takes it")
	case o.Schedule != (solve.Schedule{}) && o.Solver != learn.Descent:
		return o, job.UsageError("--epochs, --patience, --rate and --batch need --solver descent")
	case c.Patience != 0 && c.Validation == "":
		return o, job.UsageError("--patience watches the validation loss, so it needs --validation")
	case construct != nil:
		matrix, err := tabular.ReadMatrix(s.Ctx, s.Env, c.Matrix)
		if err != nil {
			return o, err
		}
		if o.Kernel, err = construct(matrix); err != nil {
			return o, fmt.Errorf("%s %w", c.Matrix, err)
		}
	}
	if o.ClassWeights, o.Balanced, err = classWeights(c.ClassWeights); err == nil && c.Coupling != "" {
		o.Coupling, err = tabular.ReadMatrix(s.Ctx, s.Env, c.Coupling)
	}
	if err != nil {
		return o, err
	}
	return o, o.Check()
}

func classWeights(entries []string) (weights map[string]float64, balanced bool, err error) {
	for _, entry := range entries {
		if entry == "balanced" {
			balanced = true
			continue
		}
		at := strings.LastIndexByte(entry, '=')
		w, err := strconv.ParseFloat(entry[at+1:], 64)
		if at < 0 || err != nil {
			return nil, false, job.UsageError(fmt.Sprintf("--class-weights takes LABEL=WEIGHT or balanced, and not %q", entry))
		}
		if weights == nil {
			weights = map[string]float64{}
		}
		weights[entry[:at]] = w
	}
	return weights, balanced, nil
}
