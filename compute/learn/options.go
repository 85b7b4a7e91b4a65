// Package learn fits regularised kernel models: it minimises the mean loss + λ‖f‖², and chooses the solver, the
// precision and any setting that is left out.
package learn

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/solve"
)

// Data is the rows to learn from. Rows that repeat are merged exactly.
type Data struct {
	// X has the inputs. A *blas.Sparse[float64] stays sparse where that is faster. For a precomputed kernel it
	// is a blas.Cells, and its columns are the training rows.
	X blas.Rows
	// Y has a column for each target or, if there are Classes, one column of indices into them.
	Y       blas.Rows
	Classes []string
	// Weights may be nil. A row of weight w counts as w rows.
	Weights []float64
	// Groups may be nil. Validation never parts the rows of one group.
	Groups []int
	// Indicators lists columns that scaling leaves as they are, such as those that code a category.
	Indicators []int
}

// Loss is a loss function, of a prediction f and a target y.
type Loss string

// The losses. In the last three y is ±1.
const (
	Square      Loss = "square"      // (y − f)²
	Absolute    Loss = "absolute"    // |y − f|
	Insensitive Loss = "epsilon"     // max(0, |y − f| − ε)
	Hinge       Loss = "hinge"       // max(0, 1 − y·f); one against one for many classes
	Logistic    Loss = "logistic"    // log(1 + exp(−y·f)); multinomial for many classes
	Exponential Loss = "exponential" // exp(−y·f); one against one for many classes
)

// Classifies tells whether the loss needs classes.
func (l Loss) Classifies() bool { return l == Hinge || l == Logistic || l == Exponential }

// Regresses tells whether the loss needs numbers.
func (l Loss) Regresses() bool { return l == Absolute || l == Insensitive }

// Solver is a way to the solution.
type Solver string

// The solvers. The last three appear only in reports.
const (
	Auto          Solver = "auto"
	Primal        Solver = "primal"
	Cholesky      Solver = "cholesky"
	CG            Solver = "cg"
	Nystrom       Solver = "nystrom"
	Descent       Solver = "descent"
	Eigen         Solver = "eigen"
	Decomposition Solver = "decomposition"
	LBFGS         Solver = "lbfgs"
)

// Scale is a way to scale the columns.
type Scale string

// The scalings. MinMax maps each column to [−1, 1].
const (
	Standard Scale = "standard"
	MinMax   Scale = "minmax"
	Center   Scale = "center"
	None     Scale = "none"
)

// Options describe a fit. The zero value fits a Gaussian kernel to standardised columns, with an intercept,
// and chooses γ and the penalty by validation.
type Options struct {
	// Kernel's Gamma, if zero, is chosen among Gammas or, without those, freely.
	Kernel kernel.Spec
	Gammas []float64
	// Loss defaults to Square, or to Logistic for classes. Epsilon belongs to Insensitive.
	Loss    Loss
	Epsilon float64

	// At most one of these is set, to the penalty or to several to choose among: λ, Nλ or 1/(2Nλ).
	Lambda, Alpha, C []float64
	// PerTarget chooses a penalty for each target.
	PerTarget bool
	// Coupling, if set, is the B of the matrix-valued kernel k(x, x′)·B.
	Coupling blas.Matrix[float64]
	// ClassWeights multiplies the weights of the rows of the named classes, and Balanced makes all classes weigh the same.
	ClassWeights map[string]float64
	Balanced     bool

	Scale       Scale
	NoIntercept bool
	// Probability calibrates a hinge or square classifier, at the cost of five more fits.
	Probability bool

	Solver Solver
	// Centres, if set, asks for that many Nyström centres.
	Centres int
	// Float64 skips the attempt in float32.
	Float64  bool
	Schedule solve.Schedule

	// Validation, if set, chooses the settings and stops a descent early. Otherwise settings are chosen on Folds
	// folds or, without those, by leave-one-out where that is cheap and on a held-out fifth elsewhere.
	Validation *Data
	Folds      int

	Seed uint64
	// Workspace, if set, lets a killed fit resume. Its settings must include Identity.
	Workspace *job.Workspace
}

// Identity spells out what, beside the data, decides the steps of a fit, so that only the same fit resumes them.
func (o Options) Identity(env job.Env) string {
	o.Validation, o.Workspace = nil, nil
	return fmt.Sprintf("%#v %d %d %s", o, env.Budget(), env.Workers(), Build())
}

func usagef(format string, args ...any) error { return job.UsageError(fmt.Sprintf(format, args...)) }

// withDefaults fills in what is left out.
func (o Options) withDefaults(classes bool) Options {
	o.Kernel.Kind, o.Solver, o.Scale = cmp.Or(o.Kernel.Kind, kernel.Gaussian), cmp.Or(o.Solver, Auto), cmp.Or(o.Scale, Standard)
	if classes {
		o.Loss = cmp.Or(o.Loss, Logistic)
	}
	o.Loss = cmp.Or(o.Loss, Square)
	if o.Loss != Insensitive {
		o.Epsilon = 0
	}
	if !o.Kernel.Kind.Geometric() {
		o.Scale = None
	}
	if o.Centres > 0 && o.Solver == Auto {
		o.Solver = Nystrom
	}
	if len(o.Gammas) == 1 {
		o.Kernel.Gamma = o.Gammas[0]
	}
	s := &o.Schedule
	s.Epochs, s.Patience, s.Rate = cmp.Or(s.Epochs, 2000), cmp.Or(s.Patience, 200), cmp.Or(s.Rate, 0.9)
	return o
}

// Check reports options that no data could suit, as a job.UsageError.
func (o Options) Check() error {
	o = o.withDefaults(false)
	if err := o.Kernel.Check(); err != nil {
		return job.UsageError(err.Error())
	}
	negative := func(x float64) bool { return !(x >= 0) || math.IsInf(x, 1) }
	penalties, kind, s := slices.Concat(o.Lambda, o.Alpha, o.C), o.Kernel.Kind, o.Schedule
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{!slices.Contains([]Loss{Square, Absolute, Insensitive, Hinge, Logistic, Exponential}, o.Loss), "there is no loss " + string(o.Loss)},
		{!slices.Contains([]Solver{Auto, Primal, Cholesky, CG, Nystrom, Descent}, o.Solver), "there is no solver " + string(o.Solver)},
		{!slices.Contains([]Scale{Standard, MinMax, Center, None}, o.Scale), "there is no scaling " + string(o.Scale)},
		{max(len(o.Lambda), len(o.Alpha), len(o.C)) < len(penalties), "give only one of --lambda, --alpha and -C"},
		{slices.ContainsFunc(penalties, negative) || slices.Contains(o.C, 0), "--lambda and --alpha must be zero or more, and -C more than zero"},
		{slices.ContainsFunc(o.Gammas, negative) || slices.Contains(o.Gammas, 0), "--gamma and --sigma must be more than zero"},
		{negative(o.Epsilon), "--epsilon must be zero or more"},
		{o.Centres < 0 || o.Centres > 0 && o.Solver != Nystrom, "--centers takes a positive number, and goes with --solver nystrom or auto"},
		{o.Solver == Primal && kind != kernel.Linear && kind != kernel.Affine, "--solver primal needs --kernel linear or affine"},
		{o.Folds < 0 || o.Folds == 1, "--folds must be 2 or more"},
		{o.Folds > 0 && o.Validation != nil, "give only one of --folds and --validation"},
		{s.Epochs < 0 || s.Patience < 0 || s.Batch < 0, "--epochs, --patience and --batch must be positive"},
		{!(s.Rate > 0 && s.Rate < 1), "--rate is a share of the largest stable step, so it must lie between 0 and 1"},
	} {
		if rule.broken {
			return job.UsageError(rule.message)
		}
	}
	return nil
}

// checkLoss reports options that do not suit the loss, which may itself have followed from the data.
func (o Options) checkLoss(classes bool) error {
	margin := o.Loss == Hinge || o.Loss.Regresses()
	switch {
	case classes && o.Loss.Regresses():
		return usagef("the %s loss needs a target of numbers; for classes use --loss logistic or hinge", o.Loss)
	case !classes && o.Loss.Classifies():
		return usagef("the %s loss needs one target of classes", o.Loss)
	case !classes && (o.Probability || o.Balanced || o.ClassWeights != nil):
		return usagef("--probability and --class-weights need a target of classes")
	case (classes || o.Loss != Square) && (o.PerTarget || o.Coupling.Rows > 0):
		return usagef("--per-target and --coupling need the square loss and targets of numbers")
	case o.Loss != Square && (o.Solver == CG || o.Solver == Descent):
		return usagef("--solver %s needs --loss square, and the loss is %s", o.Solver, o.Loss)
	case o.Loss != Square && slices.Contains(slices.Concat(o.Lambda, o.Alpha), 0):
		return usagef("the %s loss needs a penalty above zero; for a regression on two values give --task regression", o.Loss)
	case o.Kernel.Kind == kernel.Sigmoid && (!margin || o.Solver != Auto):
		return usagef("the sigmoid kernel is not positive semidefinite, and only --loss hinge, epsilon or absolute with --solver auto takes it")
	}
	return nil
}

// Settled tells whether the options give γ and the penalty, and so leave nothing to choose.
func (o Options) Settled() bool {
	spec := o.withDefaults(false).Kernel
	return (!spec.Kind.UsesGamma() || spec.Gamma != 0) && len(o.alphas(1)) == 1
}

// alphas returns the penalties that were given, as Nλ.
func (o Options) alphas(total float64) []float64 {
	alphas := slices.Clone(o.Alpha)
	for _, lambda := range o.Lambda {
		alphas = append(alphas, total*lambda)
	}
	for _, c := range o.C {
		alphas = append(alphas, 1/(2*c))
	}
	return slices.Compact(slices.Sorted(slices.Values(alphas)))
}
