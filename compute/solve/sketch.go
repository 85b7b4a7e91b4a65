package solve

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
)

// Sketch is Φ at some of its rows, from which to estimate ΦᵀWΦ.
type Sketch[T blas.Float] struct {
	// F has a column for each of Rows.
	F    blas.Matrix[T]
	Rows []int
}

// gram estimates the Gram matrix of the given width, for weights on all the rows.
func (s Sketch[T]) gram(r *Run, width int, weights []float64) Vectors {
	m, gram, stands := s.F.Rows, Alloc[float64](r, width, width), float64(len(weights))/float64(len(s.Rows))
	weights = Gather(weights, s.Rows)
	floats.Scale(stands, weights)
	addGram(r, gram.Slice(0, m, 0, m), blas.NT, s.F, weights)
	if width > m {
		Mul(r, gram.Slice(m, width, 0, m), Dense[T]{s.F}, blas.View(1, len(weights), weights))
		gram.Set(m, m, floats.Sum(weights))
	}
	return gram
}

// Iterate solves p by conjugate gradients on the normal equations, preconditioned from a sketch as in Falkon
// (arXiv 2006.10350): a step is one pass of O(n·m) for each target. It also returns each system's error: the
// estimated root mean square change in its fitted values that is still to come.
func (f Features[T]) Iterate(r *Run, p Ridge, sketch Sketch[T], limits Limits) (Solution, []float64) {
	defer r.Scope()()
	inverse, total := newShifted[T](r, sketch.gram(r, f.Width(), p.Weights), f.Cols, 0, p.Alphas).inverse(r), floats.Sum(p.Weights)
	return f.iterate(r, p, f.Pass, inverse, limits, func(residuals Vectors, left []float64) {
		z := blas.Clone[float64](residuals)
		inverse(z, p.Alphas)
		for k := range left {
			left[k] = math.Sqrt(math.Abs(floats.Dot(z.Row(k), residuals.Row(k))) / total)
		}
	})
}

// rightSides returns the normal equations without their Gram matrix.
func (f Features[T]) rightSides(r *Run, pass Pass, y Vectors, weights []float64) Normal {
	e := Normal{Cross: blas.New[float64](y.Rows, f.Width()), Squares: make([]float64, y.Rows), Rows: f.Rows}
	pass(r, e.Cross, blas.New[float64](e.Cross.Dims()), func(first int, values Vectors) float64 {
		weighted(values, y.ColRange(first, first+values.Cols), blas.NT, weights[first:])
		return 0
	})
	for k := range y.Rows {
		for i, v := range y.Row(k) {
			e.Squares[k] += weights[i] * v * v
		}
	}
	return e
}

// iterate runs conjugate gradients on the normal equations, until the errors that estimate finds are within the limits.
func (f Features[T]) iterate(r *Run, p Ridge, pass Pass, inverse Inverse, limits Limits, estimate func(residuals Vectors, left []float64)) (s Solution, left []float64) {
	y, means := p.centred()
	e, left := f.rightSides(r, pass, y, p.Weights), make([]float64, y.Rows)
	c, _, save := resumable[conjugate](r)
	c.start(e.Cross)
	precondition := func(dst Vectors, systems []int) {
		for k, system := range systems {
			copy(dst.Row(k), c.R.Row(system))
		}
		inverse(dst, Gather(p.Alphas, systems))
	}
	apply := func(dst, v Vectors, systems []int) {
		pass(r, dst, v, func(first int, values Vectors) float64 {
			weighted(values, values, blas.NT, p.Weights[first:])
			return 0
		})
		for k, system := range systems {
			floats.AddScaled(dst.Row(k)[:f.Cols], p.Alphas[system], v.Row(k)[:f.Cols])
		}
	}
	now := make([]float64, y.Rows)
	measure := func() {
		estimate(c.R, now)
		for k, v := range now {
			left[k] = cmp.Or(v, left[k]) // a last step leaves no residual to measure, so the one before it stands
		}
	}
	measure()
	converged := c.iterate(r, operations{apply, precondition}, limits, func() { measure(); save() }, func(k int) float64 { return now[k] })
	s = f.solution(r, c.X, means)
	s.Iterations, s.Converged = c.Iterations, converged
	for k, alpha := range p.Alphas { // wᵀ·Gram·w = w·(cross − residual) − alpha·‖w‖²
		w := c.X.Row(k)
		s.Loss[k] = max(0, e.Squares[k]-floats.Dot(w, e.Cross.Row(k))-floats.Dot(w, c.R.Row(k))-alpha*s.Norm[k])
	}
	return s, left
}
