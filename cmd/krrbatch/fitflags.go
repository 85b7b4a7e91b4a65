package main

import (
	"cmp"
	"slices"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/solve"
)

// fitFlags is the flags that fit and text fit share. Those left out stay zero, and each command sets the defaults that the help names.
type fitFlags struct {
	Gamma  []float64 `group:"Model" placeholder:"G" xor:"width" help:"The kernel's γ, or several to choose among. ${gamma}"`
	Sigma  []float64 `group:"Model" placeholder:"S" xor:"width" help:"The Gaussian kernel's width: γ = 1/σ²."`
	Degree int       `group:"Model" placeholder:"D" positive:"" help:"The degree of the polynomial kernel (γ·x·x′ + c)^D. The default is ${degree}."`
	Coef0  *float64  `group:"Model" placeholder:"C" name:"coef0" help:"The polynomial kernel's constant c. The default is ${coef0}."`

	Lambda      []float64 `group:"Model" placeholder:"L" xor:"penalty" help:"The penalty in mean loss + λ‖f‖², or several to choose among. ${penalty}"`
	Alpha       []float64 `group:"Model" placeholder:"A" xor:"penalty" help:"The penalty as scikit-learn's alpha, Nλ."`
	C           []float64 `group:"Model" placeholder:"C" xor:"penalty" name:"cost" short:"C" help:"The penalty as LIBSVM's C, 1/(2Nλ)."`
	NoIntercept bool      `group:"Model" help:"Fit without the unpenalised constant."`

	Centres  int     `group:"Solver" placeholder:"M" name:"centers" aliases:"centres" positive:"" help:"Approximate with this many Nyström centres."` //nolint:misspell // as other tools spell it
	Float64  bool    `group:"Solver" name:"float64" help:"Work in float64 even where float32 would do."`
	Epochs   int     `group:"Solver" placeholder:"N" positive:"" help:"The most epochs of a descent. The default is ${epochs}."`
	Patience int     `group:"Solver" placeholder:"N" positive:"" help:"End a descent after this many epochs without a better validation loss. The default is ${patience}."`
	Rate     float64 `group:"Solver" placeholder:"R" positive:"" help:"A descent's relative step size, between 0 and 1. The default is ${rate}."`
	Batch    int     `group:"Solver" placeholder:"N" positive:"" help:"Descend in mini-batches of this many rows."`
}

// choices is the flags for which each command has a list of its own.
type choices struct{ kernel, loss, solver string }

// kernelAliases has other tools' names for our kernels.
var kernelAliases = map[string]string{"rbf": "gaussian", "poly": "polynomial"}

// options turns the flags into options, with the defaults of a polynomial kernel from polynomial. The caller checks them.
func (f fitFlags) options(s *cli.Session, chosen choices, polynomial kernel.Spec) (learn.Options, error) {
	spec := kernel.Spec{Kind: kernel.Kind(cmp.Or(kernelAliases[chosen.kernel], chosen.kernel))}
	if spec.Kind == kernel.Polynomial {
		spec.Degree, spec.Coef = cmp.Or(f.Degree, polynomial.Degree), polynomial.Coef
	}
	if f.Coef0 != nil {
		spec.Coef = *f.Coef0
	}
	gammas := slices.Clone(f.Gamma)
	for _, sigma := range f.Sigma {
		gammas = append(gammas, 1/(sigma*max(0, sigma)))
	}
	o := learn.Options{
		Kernel: spec, Gammas: gammas, Lambda: f.Lambda, Alpha: f.Alpha, C: f.C, NoIntercept: f.NoIntercept,
		Loss: learn.Loss(chosen.loss), Solver: learn.Solver(chosen.solver), Centres: f.Centres, Float64: f.Float64,
		Schedule: solve.Schedule{Epochs: f.Epochs, Patience: f.Patience, Rate: f.Rate, Batch: f.Batch}, Seed: s.Seed,
	}
	switch {
	case f.Sigma != nil && spec.Kind != kernel.Gaussian:
		return o, job.UsageError("--sigma belongs to the Gaussian kernel; give --gamma")
	case f.Gamma != nil && !spec.Kind.UsesGamma():
		return o, job.UsageError("the " + string(spec.Kind) + " kernel has no γ; leave --gamma out")
	case f.Degree != 0 && spec.Kind != kernel.Polynomial, f.Coef0 != nil && spec.Kind != kernel.Polynomial && spec.Kind != kernel.Sigmoid:
		return o, job.UsageError("--degree and --coef0 need --kernel polynomial")
	}
	return o, nil
}
