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

// FitFlags is the flags that fit and text fit share. Those left out stay zero, for each command to fill in.
type FitFlags struct {
	Kernel string    `group:"Model" placeholder:"K" help:"linear, affine, polynomial, gaussian or laplacian. For tables also sigmoid, fourier, precomputed, operator or inner-product."`
	Gamma  []float64 `group:"Model" placeholder:"G" xor:"width" help:"The kernel's γ, or several to choose among. By default validation chooses it."`
	Sigma  []float64 `group:"Model" placeholder:"S" xor:"width" help:"The Gaussian kernel's width: γ = 1/σ²."`
	Degree int       `group:"Model" placeholder:"D" help:"Degree of the polynomial kernel (γ·x·x′ + c)^D; by default 3."`
	Coef0  *float64  `group:"Model" placeholder:"C" name:"coef0" help:"Its constant c; by default 1, and 0 for the sigmoid kernel."`

	Lambda      []float64 `group:"Model" placeholder:"L" xor:"penalty" help:"The penalty in mean loss + λ‖f‖², or several to choose among. By default validation chooses it."`
	Alpha       []float64 `group:"Model" placeholder:"A" xor:"penalty" help:"The penalty as scikit-learn's alpha, Nλ."`
	C           []float64 `group:"Model" placeholder:"C" xor:"penalty" name:"cost" short:"C" help:"The penalty as LIBSVM's C, 1/(2Nλ)."`
	Loss        string    `group:"Model" placeholder:"L" help:"square, absolute, epsilon, hinge, logistic or exponential."`
	NoIntercept bool      `group:"Model" help:"Fit without the unpenalised constant."`

	Solver   string  `group:"Solver" placeholder:"S" help:"auto, primal, cholesky, cg, nystrom or descent."`
	Centres  int     `group:"Solver" placeholder:"M" name:"centers" aliases:"centres" help:"Approximate with this many Nyström centres."` //nolint:misspell // as other tools spell it
	Float64  bool    `group:"Solver" name:"float64" help:"Work in float64 even where float32 would do."`
	Epochs   int     `group:"Solver" placeholder:"N" help:"The most epochs of descent; by default 2000."`
	Patience int     `group:"Solver" placeholder:"N" help:"End a descent after this many epochs without a better validation loss; by default 200."`
	Rate     float64 `group:"Solver" placeholder:"R" help:"A descent's step, as a share of the largest stable one; by default 0.9."`
	Batch    int     `group:"Solver" placeholder:"N" help:"Descend in mini-batches of this many rows."`
}

// Other tools' names for our kernels and losses.
var (
	kernelAliases = map[string]string{"rbf": "gaussian", "poly": "polynomial"}
	lossAliases   = map[string]string{"epsilon-insensitive": "epsilon", "squared": "square"}
)

// options turns the flags into options, with the given kernel if none is named. The caller checks them.
func (f FitFlags) options(s *cli.Session, byDefault kernel.Kind) (learn.Options, error) {
	spec := kernel.Spec{Kind: cmp.Or(kernel.Kind(cmp.Or(kernelAliases[f.Kernel], f.Kernel)), byDefault)}
	if spec.Kind == kernel.Polynomial {
		spec.Degree, spec.Coef = cmp.Or(f.Degree, 3), 1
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
		Loss: learn.Loss(cmp.Or(lossAliases[f.Loss], f.Loss)), Solver: learn.Solver(f.Solver), Centres: f.Centres, Float64: f.Float64,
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
