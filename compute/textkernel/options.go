// Package textkernel predicts the next word with a kernel model of its context.
//
// A context becomes a vector x through its words' vectors. The default model is a softmax over functions in the
// span of Nyström centres, fitted by stochastic descent on every position. With the square loss it is the kernel
// ridge regression of the thesis's chapter 4, which package learn solves.
package textkernel

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
)

// Aggregate is a way to join the vectors of a context's words (section 4.4).
type Aggregate string

// The aggregates.
const (
	Mean   Aggregate = "mean"   // (4.60)
	Decay  Aggregate = "decay"  // (4.61)
	Concat Aggregate = "concat" // (4.62); with a decay G, x·x′ is Σ Gʲ·cos(eⱼ, e′ⱼ) / Σ Gʲ
)

// Coding is what stands for a word.
type Coding string

// The codings.
const (
	Embedding Coding = "embedding" // its vector, at unit length
	OneHot    Coding = "onehot"    // (4.11)
)

// SGD is the solver of the logistic loss when no penalty is given: averaged stochastic descent, stopped by validation.
const SGD learn.Solver = "sgd"

// Options describe a fit. The zero value trains vectors, holds out validation text and chooses every setting.
type Options struct {
	// Text says how to read the corpus. Its limits narrow what is predicted, and not what a context may hold.
	Text text.Options
	// Vectors is the path of word vectors. Without it they are trained on the training text.
	Vectors string
	// Validation is the paths of validation text, and ValidationDocs its documents. Documents alone are those of
	// the corpus, and are left out of training.
	Validation     []string
	ValidationDocs text.Ranges
	// Mix is the path of an n-gram model to interpolate with. The vocabulary and text settings are then its own.
	Mix string

	// Context is how many words the kernel sees; by default 6.
	Context int
	// Aggregate defaults to Concat with a decay, which validation chooses for SGD. The aggregate Decay defaults to 0.5.
	Aggregate Aggregate
	Decay     float64
	// Inputs defaults to Embedding. Outputs defaults to Inputs under the square loss, and is otherwise OneHot.
	Inputs, Outputs Coding
	// OOV says what becomes of words outside the vocabulary, as in evaluation.
	OOV nextword.OOV
	// MaxSamples, if set, trains on the first so many positions.
	MaxSamples int
	// Temperature, if set, makes the square loss's probabilities the softmax of its scores over this τ.
	// Otherwise they are calibrated on validation text.
	Temperature float64

	// Learn has the kernel, by default Quadratic, and the solver's settings. Its loss is Square if it
	// names a penalty or a solver, or if the outputs are embeddings; and otherwise Logistic.
	Learn learn.Options
}

const defaultContext = 6

// Quadratic is the default kernel. A polynomial's γ defaults to its constant, so this is ((1 + x·x′)/2)².
var Quadratic = kernel.Spec{Kind: kernel.Polynomial, Degree: 2, Coef: 0.5}

// resolved fills in the defaults that do not depend on the text.
func (o Options) resolved() Options {
	l := &o.Learn
	exact := len(l.Lambda)+len(l.Alpha)+len(l.C) > 0 || !slices.Contains([]learn.Solver{"", learn.Auto, learn.Nystrom, SGD}, l.Solver)
	if o.Inputs = cmp.Or(o.Inputs, Embedding); exact || o.Outputs == Embedding {
		l.Loss = cmp.Or(l.Loss, learn.Square)
	}
	if l.Loss = cmp.Or(l.Loss, learn.Logistic); l.Loss == learn.Square {
		o.Outputs = cmp.Or(o.Outputs, o.Inputs)
	} else if !exact {
		l.Solver = SGD
	}
	o.Outputs, o.Context, o.OOV, l.Scale = cmp.Or(o.Outputs, OneHot), cmp.Or(o.Context, defaultContext), cmp.Or(o.OOV, nextword.AsUnknown), learn.None
	if o.Aggregate == Decay || o.Aggregate == "" && l.Solver != SGD {
		o.Decay = cmp.Or(o.Decay, 0.5)
	}
	if l.Kernel.Kind == "" {
		l.Kernel = Quadratic
	}
	if len(l.Gammas) == 0 && l.Kernel.Gamma == 0 && l.Kernel.Kind.UsesGamma() && (l.Solver == SGD || !l.Kernel.Kind.Radial()) {
		l.Kernel.Gamma = map[kernel.Kind]float64{kernel.Polynomial: l.Kernel.Coef, kernel.Gaussian: 0.75, kernel.Laplacian: 0.05}[l.Kernel.Kind]
		if l.Kernel.Gamma = cmp.Or(max(0, l.Kernel.Gamma), 1); o.Aggregate == Concat && o.Decay == 0 {
			l.Kernel.Gamma /= float64(o.Context)
		}
	}
	return o
}

// Check reports options that no text could suit, as a job.UsageError.
func (o Options) Check() error {
	asked := o.Learn.Solver
	o = o.resolved()
	l, codings := o.Learn, []Coding{Embedding, OneHot}
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{o.Context < 1 || o.Context >= ngram.MaxOrder, fmt.Sprintf("--context must lie between 1 and %d", ngram.MaxOrder-1)},
		{!slices.Contains([]Aggregate{"", Mean, Decay, Concat}, o.Aggregate), "--aggregate is mean, decay or concat"},
		{!(o.Decay >= 0 && o.Decay <= 1) || o.Decay > 0 && o.Aggregate == Mean, "--decay lies between 0 and 1, and goes with --aggregate decay or concat"},
		{!slices.Contains(codings, o.Inputs) || !slices.Contains(codings, o.Outputs), "--inputs and --outputs are embedding or onehot"},
		{!slices.Contains([]nextword.OOV{nextword.AsUnknown, nextword.Drop, nextword.Skip}, o.OOV), "--oov is unk, drop or skip"},
		{o.MaxSamples < 0, "--max-samples must be positive"},
		{l.Loss != learn.Square && l.Loss != learn.Logistic, "a next-word model takes --loss logistic or square"},
		{l.Loss == learn.Logistic && o.Outputs == Embedding, "--outputs embedding needs --loss square"},
		{asked == SGD && (l.Loss == learn.Square || len(l.Lambda)+len(l.Alpha)+len(l.C) > 0), "--solver sgd fits the logistic loss, and stops early in place of a penalty"},
		{l.Solver == SGD && (l.NoIntercept || l.Float64), "--no-intercept and --float64 need a penalty, or --loss square"},
		{!(o.Temperature >= 0) || math.IsInf(o.Temperature, 1) || o.Temperature > 0 && l.Loss != learn.Square, "--temperature is above zero, and goes with --loss square"},
		{!l.Kernel.Kind.Geometric() || l.Kernel.Kind == kernel.Sigmoid, "a next-word model takes --kernel linear, affine, polynomial, gaussian or laplacian"},
		{o.Vectors != "" && o.Inputs == OneHot && o.Outputs == OneHot, "one-hot inputs and outputs use no --vectors"},
		{o.Mix != "" && o.Validation == nil && o.ValidationDocs == nil, "--mix needs --validation or --validation-docs: text that the n-gram model has not seen, on which to weigh the two"},
	} {
		if rule.broken {
			return job.UsageError(rule.message)
		}
	}
	if l.Solver == SGD {
		l.Solver = learn.Nystrom
	}
	return l.Check()
}

// Files returns all that a fit on inputs reads.
func (o Options) Files(inputs ...string) []string {
	return o.Text.Files(slices.Concat(inputs, o.Validation, []string{o.Vectors, o.Mix})...)
}

// Identity spells out what, beside the files' content, decides the steps of a fit, for job.Resume.
func (o Options) Identity(env job.Env) string {
	solver := o.Learn.Identity(env)
	o.Learn = learn.Options{}
	return fmt.Sprintf("%#v %s", o, solver)
}

// Descends tells whether the fit is a descent, and so has loss curves.
func (o Options) Descends() bool {
	solver := o.resolved().Learn.Solver
	return solver == SGD || solver == learn.Descent
}
