package solve

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
)

// sparseDesign is sparse rows as their own features.
type sparseDesign struct {
	Features[float64]
	x      *blas.Sparse[float64]
	values buffer[float64]
}

// SparseDesign returns the features of a linear kernel on sparse rows, with a diagonal preconditioner.
func SparseDesign(x *blas.Sparse[float64], intercept bool) Design {
	rows, cols := x.Dims()
	s := &sparseDesign{Features: Features[float64]{Rows: rows, Cols: cols, Intercept: intercept}, x: x}
	return Design{Width: s.Width(), Penalised: cols, Pass: s.pass, Inverse: s.inverse, Refresh: 10, Expand: s.expansion}
}

// MulSparse sets dst = v·Xᵀ.
func MulSparse(r *Run, dst Vectors, x *blas.Sparse[float64], v Vectors) {
	r.Spans(dst.Cols, 1024, func(_, from, to int) {
		for k := range v.Rows {
			for i, w := from, v.Row(k); i < to; i++ {
				sum := 0.0
				index, values := x.Row(i)
				for at, j := range index {
					sum += w[j] * values[at]
				}
				dst.Set(k, i, sum)
			}
		}
	})
}

func (s *sparseDesign) pass(r *Run, dst, weights Vectors, respond Response) float64 {
	const span = 1024
	v, losses := s.values.get(weights.Rows, s.Rows), make([]float64, count(s.Rows, span))
	MulSparse(r, v, s.x, weights)
	r.Spans(s.Rows, span, func(_, from, to int) {
		for k := range v.Rows {
			floats.AddConst(floats.Sum(weights.Row(k)[s.Cols:]), v.Row(k)[from:to]) // the intercept, if any
		}
		losses[from/span] = respond(from, v.ColRange(from, to))
	})
	r.Each(v.Rows, func(_, k int) {
		out := dst.Row(k)
		clear(out)
		for i, slope := range v.Row(k) {
			index, values := s.x.Row(i)
			for at, j := range index {
				out[j] += slope * values[at]
			}
		}
		floats.AddConst(floats.Sum(v.Row(k)), out[s.Cols:])
	})
	return floats.Sum(losses)
}

func (s *sparseDesign) inverse(_ *Run, curvature []float64, shift float64) func(Vectors) {
	diagonal := slices.Repeat([]float64{shift}, s.Width())
	for i, c := range curvature {
		index, values := s.x.Row(i)
		for at, j := range index {
			diagonal[j] += c * values[at] * values[at]
		}
	}
	floats.AddConst(floats.Sum(curvature), diagonal[s.Cols:])
	return func(v Vectors) {
		for k := range v.Rows {
			floats.Div(v.Row(k), diagonal)
		}
	}
}
