package solve

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
)

// SparseFeatures is sparse rows as their own features. Its work follows the stored values.
type SparseFeatures struct {
	shape        Features[float64]
	x            *blas.Sparse[float64]
	values, sums scratch[float64]
	// used lists the columns, of so many, that hold a value. Only those are features.
	used []int32
	cols int
}

// NewSparseFeatures returns the features of a linear kernel on x, whose columns it renumbers in place.
func NewSparseFeatures(r *Run, x *blas.Sparse[float64], intercept bool) SparseFeatures {
	s := SparseFeatures{x: x, values: newScratch[float64](r), sums: newScratch[float64](r), cols: x.Cols}
	place := make([]int32, x.Cols)
	place[0] = 1 // so that there is a feature
	for _, j := range x.Index {
		place[j] = 1
	}
	for j, held := range place {
		if held != 0 {
			place[j], s.used = int32(len(s.used)), append(s.used, int32(j))
		}
	}
	for k, j := range x.Index {
		x.Index[k] = place[j]
	}
	x.Cols = len(s.used)
	s.shape = Features[float64]{Rows: len(x.Start) - 1, Cols: x.Cols, Intercept: intercept}
	return s
}

// widened gives a solution a weight for every column.
func (s SparseFeatures) widened(solution Solution) Solution {
	coef := blas.New[float64](solution.Coef.Rows, s.cols)
	for k := range coef.Rows {
		for at, j := range s.used {
			coef.Set(k, int(j), solution.Coef.At(k, at))
		}
	}
	solution.Coef = coef
	return solution
}

// sparseSpan is how many rows are worked on at a time.
const sparseSpan = 1024

// MulSparse sets dst = v·Xᵀ.
func MulSparse[T blas.Float](r *Run, dst Vectors, x *blas.Sparse[T], v Vectors) {
	r.Spans(dst.Cols, sparseSpan, func(_, from, to int) {
		for k := range v.Rows {
			x.RowRange(from, to).Mul(dst.Row(k)[from:to], v.Row(k))
		}
	})
}

// pass is Features.Pass. Each part of the rows has sums of its own, so the parts are as few as keep those small beside the rows.
func (s SparseFeatures) pass(r *Run, dst, weights Vectors, respond Response) float64 {
	rows, cols := s.x.Dims()
	size := count(rows, max(1, min(r.Env.Threads, len(s.x.Value)/(4*cols))))
	losses := make([]float64, count(rows, size))
	r.Spans(rows, size, func(_, first, end int) {
		part := first / size
		sums := s.sums.get(part, dst.Rows, dst.Cols)
		sums.Clear()
		for from := first; from < end; from += sparseSpan {
			to := min(end, from+sparseSpan)
			x, values := s.x.RowRange(from, to), s.values.get(part, dst.Rows, to-from)
			for k := range dst.Rows {
				x.Mul(values.Row(k), weights.Row(k))
				floats.AddConst(floats.Sum(weights.Row(k)[cols:]), values.Row(k)) // the intercept, if any
			}
			losses[part] += respond(from, values)
			for k := range dst.Rows {
				x.AddRows(sums.Row(k), values.Row(k))
				floats.AddConst(floats.Sum(values.Row(k)), sums.Row(k)[cols:])
			}
		}
	})
	dst.Clear()
	for part := range losses {
		blas.Add(dst, 1, s.sums.get(part, dst.Rows, dst.Cols))
	}
	return floats.Sum(losses)
}

// gram returns the lower triangle of ΦᵀWΦ. Each worker reads all the rows, and sums its own rows of the result.
func (s SparseFeatures) gram(r *Run, weights []float64) Vectors {
	m, workers := s.shape.Width(), int32(min(r.Env.Threads, 8))
	gram := Alloc[float64](r, m, m)
	r.Each(int(workers), func(_, own int) {
		for i, w := range weights {
			index, values := s.x.Row(i)
			for at, j := range index {
				if j%workers != int32(own) {
					continue
				}
				row, scale := gram.Row(int(j)), w*values[at]
				for earlier, k := range index[:at+1] {
					row[k] += scale * values[earlier]
				}
			}
		}
	})
	if s.shape.Intercept {
		s.x.AddRows(gram.Row(m-1), weights)
		gram.Set(m-1, m-1, floats.Sum(weights))
	}
	return gram
}

// diagonal returns that of ΦᵀWΦ.
func (s SparseFeatures) diagonal(weights []float64) []float64 {
	diagonal := make([]float64, s.shape.Width())
	for i, w := range weights {
		index, values := s.x.Row(i)
		for at, j := range index {
			diagonal[j] += w * values[at] * values[at]
		}
	}
	floats.AddConst(floats.Sum(weights), diagonal[s.shape.Cols:])
	return diagonal
}

// jacobi returns the inverse of a diagonal plus each row's alpha.
func jacobi(diagonal []float64) Inverse {
	return func(v Vectors, alphas []float64) {
		for k, alpha := range alphas {
			row := v.Row(k)
			for j, d := range diagonal {
				row[j] /= d + alpha
			}
		}
	}
}

// Design returns the features with a preconditioner: the whole Gram matrix if factoring it costs few passes, or else its diagonal.
func (s SparseFeatures) Design() Design {
	stored := float64(len(s.x.Value) + 1)
	refresh := math.Pow(float64(s.shape.Width()), 3)/(200*stored) + stored/float64(4*s.shape.Rows)
	design := s.shape.design(s.pass, int(min(refresh, 10)), func(r *Run, curvature []float64, shift float64) Inverse {
		if refresh > 10 {
			return jacobi(s.diagonal(curvature))
		}
		return newShifted[float64](r, s.gram(r, curvature), s.shape.Cols, 0, []float64{shift}).inverse(r)
	})
	expand := design.Expand
	design.Expand = func(r *Run, weights Vectors) Solution { return s.widened(expand(r, weights)) }
	return design
}

// OnePass is Features.OnePass.
func (s SparseFeatures) OnePass(r *Run, p Ridge) (Solution, float64) {
	e := s.shape.rightSides(r, p, s.pass, Vectors{}, nil)
	e.Gram = s.gram(r, p.Weights)
	solution, residual := s.shape.Solve(r, p, e)
	return s.widened(solution), residual
}

// Iterate solves p, whose alphas are positive, by conjugate gradients on the normal equations. A system's error is
// ‖residual‖/alpha, which bounds that of its weights.
func (s SparseFeatures) Iterate(r *Run, p Ridge, limits Limits) (Solution, []float64) {
	diagonal := s.diagonal(p.Weights)
	// With more columns than rows, scaling them unequally would lead out of the rows' span, where only alpha leads back.
	if s.shape.Cols > s.shape.Rows {
		columns := diagonal[:s.shape.Cols]
		copy(columns, slices.Repeat([]float64{floats.Max(columns)}, len(columns)))
	}
	solution, left := s.shape.iterate(r, p, s.shape.rightSides(r, p, s.pass, Vectors{}, nil), s.pass, jacobi(diagonal), limits, func(residuals Vectors, left []float64) {
		for k, alpha := range p.Alphas {
			left[k] = math.Sqrt(floats.Dot(residuals.Row(k), residuals.Row(k))) / alpha
		}
	})
	return s.widened(solution), left
}
