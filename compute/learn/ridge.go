package learn

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/solve"
)

// exactRows is the most distinct rows that Auto solves exactly. A step there takes about ten seconds on two cores.
const exactRows = 250_000

// ridgeTask poses the square loss for every penalty at once: each pair of a penalty and a target is one system.
func (p *problem) ridgeTask(penalties [][]float64) (solve.Ridge, *coupling) {
	t := p.y.Rows
	task, b := solve.Ridge{Y: p.y, Weights: p.w, Intercept: !p.NoIntercept}, p.coupling()
	if b != nil {
		task.Y = b.rotate(blas.NN, p.y)
	}
	if len(penalties) > 1 {
		task.Y = blas.View(t*len(penalties), p.y.Cols, slices.Repeat(task.Y.Data, len(penalties)))
	}
	for _, alphas := range penalties {
		for k := range t {
			task.Alphas = append(task.Alphas, alphas[k%len(alphas)]/b.strength(k))
		}
	}
	return task, b
}

// ridge has solver solve the systems, and parts its answer by penalty.
func (p *problem) ridge(penalties [][]float64, solver func(solve.Ridge) fitted) []fitted {
	task, b := p.ridgeTask(penalties)
	t, fits := p.y.Rows, make([]fitted, len(penalties))
	if p.run.Err() != nil {
		return fits
	}
	all := solver(task)
	for i := 0; i < len(fits) && p.run.Err() == nil; i++ {
		f, from, to := all, i*t, (i+1)*t
		f.Coef, f.Intercept, f.Loss, f.Norm = all.Coef.RowRange(from, to), all.Intercept[from:to], all.Loss[from:to], all.Norm[from:to]
		if b != nil {
			f.Coef, f.Intercept = b.rotate(blas.TN, f.Coef), b.rotate(blas.TN, blas.View(t, 1, f.Intercept)).Data
			for k := range f.Norm {
				f.Norm[k] /= b.strength(k)
			}
		}
		fits[i] = f
	}
	return fits
}

func (p *problem) solveRidge(task solve.Ridge) fitted {
	switch {
	case p.Solver == Descent:
		return p.descend(task)
	case p.isPrimal():
		f := fitted{Report: Report{Solver: Primal, Exact: true, Residual: new(float64)}, wide: true}
		switch x := p.columns(p.x); {
		case !p.planPrimal(x.Width(), task.Y.Rows):
		case p.isSparseLinear() && p.held(true, 2, task.Y.Rows)+16*int64(x.Width())*int64(x.Width()) < p.run.Spare():
			f.Solution, *f.Residual = p.sparseColumns().OnePass(p.run, task)
		default:
			f.Solution, *f.Residual = x.OnePass(p.run, task)
		}
		return f
	case p.isSparseLinear() && len(p.w) > 1000 && floats.Min(task.Alphas) > 0:
		if f := p.sparseRidge(task); f.Solution.Converged {
			return f
		}
	}
	s := p.survey()
	fits := p.held(true, 9, task.Y.Rows)+int64(len(p.w))<<10 < p.run.Spare() // with a preconditioner of rank 256
	if p.Solver != Nystrom && (p.Solver != Auto || len(p.w) <= exactRows && (fits || len(p.w) < 10_000)) {
		return newExact(p, task, s).solve()
	}
	if p.centresNeedFloat64(task, s) {
		return nystromRidge[float64](p, task, s)
	}
	return nystromRidge[float32](p, task, s)
}

// sparseRidge finds the weights of many sparse columns by conjugate gradients, if they fit in memory and converge.
func (p *problem) sparseRidge(task solve.Ridge) fitted {
	f := fitted{Report: Report{Solver: CG, Exact: true, Residual: new(float64)}, wide: true}
	bytes := p.sparseBytes(10, task.Y.Rows)
	if bytes > p.run.Spare() {
		return f
	}
	p.run.Notef("solver: conjugate gradients on the sparse columns in float64, in %s", job.Bytes(bytes))
	f.Solution, *f.Residual = p.iterate(task, math.Sqrt(p.reach), min(len(p.w), 10_000), func(limits solve.Limits) (solve.Solution, []float64) {
		return p.sparseColumns().Iterate(p.run, task, limits)
	})
	if !f.Solution.Converged {
		p.run.Notef("they converge slowly here: solving for the rows' coefficients instead")
	}
	return f
}

// iterate runs a solver whose errors, times gain, are those of the predictions. It returns the largest, relative to its target.
func (p *problem) iterate(task solve.Ridge, gain float64, steps int, solver func(solve.Limits) (solve.Solution, []float64)) (_ solve.Solution, residual float64) {
	spread, tolerance := spreads(task), accuracy/gain
	if p.rough {
		tolerance *= 10
	}
	solution, left := solver(solve.Limits{
		Tolerance: floats.ScaleTo(make([]float64, len(spread)), tolerance, spread),
		Continue:  func(iterations int, _ float64) bool { return iterations < steps },
	})
	for k, v := range left {
		if v > 0 {
			residual = max(residual, gain*v/spread[k])
		}
	}
	return solution, residual
}

// isSparseLinear tells whether sparseColumns may serve as the features. Where the columns outnumber the kernel's
// entries, that is the smaller thing to solve with.
func (p *problem) isSparseLinear() bool {
	return p.x.sparse && p.Kernel.Kind == kernel.Linear && p.Solver == Auto && p.x.cols <= min(maxScaledColumns, max(1<<16, len(p.w)*len(p.w)))
}

// sparseBytes is the memory of a solve on sparseColumns that keeps so many vectors for each system.
func (p *problem) sparseBytes(vectors, systems int) int64 {
	source, _ := p.x.x.(*blas.Sparse[float64])
	return p.held(true, 2, systems) + 8*int64(systems)*int64(vectors*min(p.x.cols, len(source.Value))+3*p.x.cols)
}

func (p *problem) sparseColumns() solve.SparseFeatures {
	return solve.NewSparseFeatures(p.run, sparse[float64](p.x), !p.NoIntercept)
}

// isPrimal tells whether to solve for the weights of the columns, as is cheaper when there are no more of those than rows.
func (p *problem) isPrimal() bool {
	linear := p.Kernel.Kind == kernel.Linear || p.Kernel.Kind == kernel.Affine
	return p.Solver == Primal || linear && (p.Solver == Auto || p.Solver == Descent) && p.x.cols <= len(p.w) && (!p.x.sparse || p.x.cols <= 4000)
}

// constant returns 1 if the kernel adds a feature of ones that the intercept does not make redundant, or else 0.
func (p *problem) constant() int {
	if p.Kernel.Kind == kernel.Affine && p.NoIntercept {
		return 1
	}
	return 0
}

// columns returns the features of a linear or affine kernel. Their normal equations square the condition
// number, so they are always in float64.
func (p *problem) columns(in inputs) solve.Features[float64] {
	return solve.Features[float64]{
		Rows: len(in.rows), Cols: in.cols + p.constant(), Intercept: !p.NoIntercept,
		Block: func(from, to int) solve.Tiles[float64] {
			return solve.Dense[float64]{Matrix: dense[float64](nil, in.span(from, to), p.constant())}
		},
	}
}

func (p *problem) planPrimal(width, systems int) bool {
	bytes := p.held(false, 2, systems) + 16*int64(width)*int64(width) + 8*int64(min(len(p.w)*(width+systems), max(2048*(width+systems), 8<<20)))
	p.run.Notef("solver: the primal form in float64, in %s", job.Bytes(bytes))
	return p.needs(bytes, fmt.Sprintf("the primal form of %d columns", width), "--solver cg")
}

// coupling is the eigendecomposition of B. In its basis the targets are independent, each with its own share of the kernel.
type coupling struct {
	vectors solve.Vectors
	values  []float64
}

func (p *problem) coupling() *coupling {
	if p.Coupling.Rows == 0 {
		return nil
	}
	if t := p.y.Rows; p.Coupling.Rows != t || p.Coupling.Cols != t {
		p.run.Fail(fmt.Errorf("the coupling is %d × %d; give a row and a column for each of the %d targets", p.Coupling.Rows, p.Coupling.Cols, t))
		return nil
	}
	if err := kernel.CheckSemidefinite(p.run, p.Coupling, solve.Sequence(0, p.Coupling.Rows)); err != nil {
		p.run.Fail(fmt.Errorf("the coupling %w", err))
		return nil
	}
	b := &coupling{vectors: blas.Clone[float64](p.Coupling)}
	b.values, _ = blas.Eigen(b.vectors) // it has just been factored, so it is finite
	return b
}

// strength returns the kth eigenvalue, with zero raised to where its target's function vanishes.
func (b *coupling) strength(k int) float64 {
	if b == nil {
		return 1
	}
	return max(b.values[k], 1e-12*floats.Max(b.values), 1e-30)
}

// rotate takes rows into the eigenbasis for the form NN, and back for TN.
func (b *coupling) rotate(form blas.Form, v solve.Vectors) solve.Vectors {
	rotated := blas.New[float64](v.Dims())
	blas.Gemm(form, 1, b.vectors, v, 0, rotated)
	return rotated
}

// checkPrecomputed checks that the matrix is a kernel: all of it if it is small, and otherwise a random principal part.
func checkPrecomputed(r *solve.Run, in inputs, o Options) error {
	cells, _ := in.x.(blas.Cells) // as checkInputs has seen
	if rows, cols := cells.Dims(); rows != cols {
		return fmt.Errorf("a precomputed kernel must be square, and this one is %d × %d; give a column for each row", rows, cols)
	}
	if err := kernel.CheckSemidefinite(r, cells, solve.Gather(in.rows, choose(o.random(streamSurvey), len(in.rows), 4000))); err != nil {
		return fmt.Errorf("the precomputed kernel %w", err)
	}
	return nil
}

// descend runs Algorithm 1 from A ~ N(0, 0.01²), drawn for the original rows in their order.
func (p *problem) descend(task solve.Ridge) fitted {
	d := solve.Descent{Ridge: task, Schedule: p.Schedule, Scatter: p.scatter, Rand: p.random(streamStart)}
	if !p.needs(p.held(!p.isPrimal(), 10, task.Y.Rows), "the descent", "fewer rows or targets") {
		return fitted{}
	}
	start := blas.New[float64](len(p.w), task.Y.Rows)
	for i, g := range p.group {
		sum, spread := start.Row(int(g)), 0.01*math.Sqrt(p.sample.weights[i])
		for k := range sum {
			sum[k] += spread * d.Rand.NormFloat64()
		}
	}
	d.Start = start.Transpose()
	var held *problem
	if !p.rough && p.Coupling.Rows == 0 && p.Validation != nil {
		held = newProblem(p.run, p.validationSample(), p.Options, p.reach)
	}
	f, curves := fitted{Report: Report{Solver: Descent}, centres: solve.Sequence(0, len(p.w)), wide: true}, solve.Curves{}
	switch {
	case p.run.Err() != nil:
	case p.isPrimal() && p.Schedule.Batch == 0 && p.planPrimal(p.x.cols+1, task.Y.Rows):
		var normal solve.Normal
		if held != nil {
			x := p.columns(held.x)
			x.Intercept = true
			normal = x.Normal(p.run, held.y, held.w)
			normal.Squares[0] += held.scatter
		}
		f.Solution, curves = d.Primal(p.run, p.columns(p.x), normal)
		f.centres = nil
	case p.survey().wide:
		f.Solution, curves = dualDescent[float64](p, d, held)
	default:
		f.Solution, curves = dualDescent[float32](p, d, held)
		f.wide = false
	}
	f.Curves, f.GradientNorm = &curves, &curves.GradientNorm
	return f
}

func dualDescent[T blas.Float](p *problem, d solve.Descent, held *problem) (solve.Solution, solve.Curves) {
	p.run.Notef("solver: gradient descent in %T, for at most %d epochs", T(0), d.Epochs)
	var valid func(coef solve.Vectors, intercepts []float64) float64
	if held != nil {
		k, values := against[T](p.Kernel, p.x)(p.run, held.x), blas.New[float64](held.y.Dims())
		valid = func(coef solve.Vectors, intercepts []float64) float64 {
			solve.Mul(p.run, values, k, coef)
			return (floats.Sum(held.misses(values, intercepts, solve.Sequence(0, coef.Rows))) + held.scatter) / held.total()
		}
	}
	return solve.DualDescent(p.run, d, gram[T](p.run, p.Kernel, p.x), valid)
}

// misses returns Σ w·(y − value − intercept)² for each row of values, which belong to the listed systems.
func (p *problem) misses(values solve.Vectors, intercepts []float64, systems []int) []float64 {
	sums := make([]float64, len(systems))
	for k, system := range systems {
		for i, y := range p.y.Row(system % p.y.Rows) {
			miss := y - values.At(k, i) - intercepts[system]
			sums[k] += p.w[i] * miss * miss
		}
	}
	return sums
}
