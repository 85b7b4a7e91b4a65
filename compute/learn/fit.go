package learn

import (
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/solve"
)

// Report tells how a fit went.
type Report struct {
	Solver Solver `json:"solver"`
	// Exact tells that the solver aimed at the true minimiser, and not at one among Nyström centres or along a descent.
	Exact     bool `json:"exact"`
	Converged bool `json:"converged"`
	// TrainLoss is the mean loss over the original rows, summed over the targets, without the penalty.
	TrainLoss float64 `json:"train_loss"`
	// Objective adds λ‖f‖² to it.
	Objective    float64 `json:"objective"`
	Rows         int     `json:"rows"`
	DistinctRows int     `json:"distinct_rows"`
	Iterations   int     `json:"iterations,omitempty"`
	// Residual is the largest error in the square loss's equations, relative to the targets.
	Residual *float64 `json:"residual,omitempty"`
	// Gap is the duality gap, relative to the objective.
	Gap          *float64 `json:"duality_gap,omitempty"`
	GradientNorm *float64 `json:"gradient_norm,omitempty"`
	// Curves is set by a descent, and Search if validation ran.
	Curves *solve.Curves `json:"-"`
	Search *Search       `json:"-"`
}

// String is the closing line of a fit.
func (r Report) String() string {
	line := fmt.Sprintf("solved by %s: training loss %.6g", r.Solver, r.TrainLoss)
	if r.Iterations > 0 {
		line += fmt.Sprintf(", %d iterations", r.Iterations)
	}
	for i, figure := range []*float64{r.Residual, r.Gap, r.GradientNorm} {
		if figure != nil {
			line += fmt.Sprintf(", %s %.2g", []string{"relative residual", "relative duality gap", "gradient norm"}[i], *figure)
		}
	}
	return line
}

// Build names the code paths in use.
func Build() string { return fmt.Sprintf("vector level %s, BLAS %s", simd.Active(), blas.Name()) }

// Fit learns a model from data. The plan and the progress go to env's observer.
func Fit(ctx context.Context, env job.Env, data Data, options Options) (model *Model, report Report, err error) {
	err = pose(ctx, env, data, options, func(p *problem, gamma float64) {
		alphas, search := p.settle(data.Groups, gamma)
		if p.run.Err() == nil {
			p.run.Notef("kernel %s; %s", p.Kernel, p.describe(alphas))
			p.run.Workspace = options.Workspace
			model, report = p.finish(p.solve([][]float64{alphas})[0], data.Groups, alphas, search)
		}
	})
	if err != nil {
		return nil, Report{}, err
	}
	return model, report, nil
}

// pose calls work with the problem and a γ that suits it, and returns the run's error.
func pose(ctx context.Context, env job.Env, data Data, o Options, work func(p *problem, gamma float64)) error {
	r := solve.NewRun(ctx, env)
	defer r.Scope()()
	return job.Guard(func() error {
		p, gamma, err := prepare(r, data, o)
		if err != nil {
			return err
		}
		p.announce()
		work(p, gamma)
		return r.Err()
	})
}

func (p *problem) announce() {
	r := p.run
	r.Notef("%s with the %s loss on %s rows (%s distinct) of %d columns; scaling: %s; intercept: %v", p.task(), p.Loss,
		humanize.Comma(int64(len(p.group))), humanize.Comma(int64(len(p.w))), p.x.cols, p.Scale, !p.NoIntercept)
	if !blas.Fast {
		r.Env.Warn("this is the slow build, made without cgo; install OpenBLAS and build again for many times the speed")
	}
}

// finish turns a solver's answer into a model and its report.
func (p *problem) finish(f fitted, groups []int, alphas []float64, search *Search) (*Model, Report) {
	r := p.run
	if r.Err() != nil {
		return nil, Report{}
	}
	model, report := p.model(f), f.Report
	model.Alpha = slices.Clone(alphas)
	report.Converged, report.Iterations, report.Search = f.Solution.Converged, f.Solution.Iterations, search
	report.Rows, report.DistinctRows = len(p.group), len(p.w)
	report.TrainLoss = (floats.Sum(f.Loss) + p.scatter) / p.total()
	report.Objective = report.TrainLoss
	for k, norm := range f.Norm {
		report.Objective += alphas[k%len(alphas)] * norm / p.total()
	}
	if notFinite(report.Objective + floats.Sum(model.coef.Data)) {
		r.Fail(solve.ErrOverflow)
		return nil, Report{}
	}
	if !report.Converged && (report.Curves == nil || !report.Curves.StoppedEarly) {
		r.Env.Warn(fmt.Sprintf("the %s solver stopped after %d iterations without converging; %s", report.Solver, report.Iterations, p.remedy()))
	}
	p.calibrate(model, groups, alphas)
	return model, report
}

// prepare checks, scales and merges the data. It also returns a γ that suits its spread.
func prepare(r *solve.Run, data Data, o Options) (p *problem, gamma float64, err error) {
	if err := o.Check(); err != nil {
		return nil, 0, err
	}
	o = o.withDefaults(data.Classes != nil)
	if err := o.checkLoss(data.Classes != nil); err != nil {
		return nil, 0, err
	}
	s, err := newSample(r, data)
	if err != nil {
		return nil, 0, err
	}
	if err := checkInputs(r, o.Kernel, s.inputs); err != nil {
		return nil, 0, err
	}
	if err := checkWidth(r, s.inputs, o); err != nil {
		return nil, 0, err
	}
	s.inputs = scaled(r, s.inputs, s.weights, o, data.Indicators)
	if s, err = s.weighClasses(o); err != nil {
		return nil, 0, err
	}
	mean, reach := 1.0, 1.0
	if o.Kernel.Kind.Geometric() {
		mean, reach = extents(r, o.Kernel.Kind, s.inputs)
	} else if o.Kernel.Kind == kernel.Precomputed {
		r.Fail(checkPrecomputed(r, s.inputs, o))
	}
	if gamma = 1 / mean; mean == 0 {
		gamma = 1
	}
	return newProblem(r, s, o, reach), gamma, r.Err()
}

func (p *problem) task() string {
	if p.sample.classes != nil {
		return fmt.Sprintf("classification into %d classes", len(p.sample.classes))
	} else if p.y.Rows > 1 {
		return fmt.Sprintf("regression of %d targets", p.y.Rows)
	}
	return "regression"
}

func (p *problem) describe(alphas []float64) string {
	low, high := floats.Min(alphas), floats.Max(alphas)
	switch {
	case low < high:
		return fmt.Sprintf("ridge alpha = Nλ from %.6g to %.6g, by target", low, high)
	case p.Loss == Square:
		return fmt.Sprintf("ridge alpha = Nλ = %.6g, λ = %.6g", low, low/p.total())
	}
	return fmt.Sprintf("C = %.6g, λ = %.6g", 1/(2*low), low/p.total())
}

func (p *problem) remedy() string {
	if p.Solver == Descent {
		return "raise --epochs, or use --solver auto"
	}
	return "scale the columns, or raise the penalty"
}

// fitted is a solver's answer.
type fitted struct {
	solve.Solution
	Report
	// centres lists the distinct rows that the coefficients belong to. It is nil if they are weights of the columns.
	centres []int
	support []int // see Model.Support
	wide    bool  // whether it needs float64
}

// solve fits a model for each of several penalties, sharing what work it can. They ascend, and each is
// one alpha or one for each target.
func (p *problem) solve(penalties [][]float64) []fitted {
	defer p.run.Scope()()
	if p.Loss == Square {
		return p.ridge(penalties, p.solveRidge)
	}
	return p.minimise(slices.Concat(penalties...))
}

// needs fails the run unless the given bytes fit in the budget.
func (p *problem) needs(bytes int64, what, remedy string) bool {
	if spare := p.run.Spare(); bytes > spare {
		total := bytes + p.run.Env.Budget() - spare
		p.run.Fail(fmt.Errorf("%s needs %s of memory, and the cap is %s; give --memory %dMiB, or %s",
			what, job.Bytes(total), job.Bytes(p.run.Env.Budget()), total>>20+1, remedy))
	}
	return p.run.Err() == nil
}

// held estimates the bytes on the Go heap that a solve of the given number of systems keeps: the rows in both
// precisions if it stores them, the bookkeeping of each row, and the given number of vectors for each system.
func (p *problem) held(stored bool, vectors, systems int) int64 {
	perRow := 48 + 8*vectors*systems
	if s, ok := p.x.x.(*blas.Sparse[float64]); ok && p.x.sparse && stored {
		perRow += 32 * len(s.Value) / (len(s.Start) - 1)
	} else if stored && p.Kernel.Kind != kernel.Precomputed {
		perRow += 20 * p.x.cols
	}
	return int64(len(p.w))*int64(perRow)*5/4 + int64(p.run.Env.Threads)*solve.WorkerBytes + 16<<20
}
