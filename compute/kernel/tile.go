package kernel

import (
	"math"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/simd"
)

// farOut is the γ‖x‖² beyond which ‖x‖² + ‖x′‖² − 2x·x′ cancels too many digits, so that a Gaussian row is
// computed from the differences themselves.
const farOut = 32

// Tile fills dst with the block at (row, col), and returns it.
func (m Matrix[T]) Tile(dst blas.Matrix[T], row, col int) blas.Matrix[T] {
	a, b := m.rows.span(row, dst.Rows), m.columns.span(col, dst.Cols)
	spec := a.spec
	if !spec.Kind.Geometric() {
		tabulate(dst, spec, a.dense, b.dense)
		return dst
	}
	scale := T(1)
	if spec.Kind == Gaussian {
		scale = T(2 * spec.Gamma)
	} else if spec.Kind.UsesGamma() {
		scale = T(spec.Gamma)
	}
	direct := func(i int) bool {
		return a.sparse == nil && (spec.Kind == Laplacian || spec.Kind == Gaussian && a.bias[i] < -farOut)
	}
	var byDifferences []int
	for i := range dst.Rows {
		if direct(i) {
			byDifferences = append(byDifferences, i)
		}
	}
	if a.sparse != nil {
		sparseProduct(dst, scale, a.sparse, b.sparse, spec.Kind == Laplacian)
	} else if len(byDifferences) < dst.Rows {
		blas.Gemm(blas.NT, scale, a.dense, b.dense, 0, dst)
	}
	for i := range dst.Rows {
		switch out := dst.Row(i); {
		case direct(i):
		case spec.Kind.Radial():
			simd.ExpSum(out, b.bias, a.bias[i])
		case spec.Kind == Polynomial:
			simd.Power(out, spec.Degree, T(spec.Coef))
		case spec.Kind == Affine:
			simd.Power(out, 1, 1)
		case spec.Kind == Sigmoid:
			for j, v := range out {
				out[j] = T(math.Tanh(float64(v) + spec.Coef))
			}
		}
	}
	if byDifferences != nil {
		differences(dst, spec, a.dense, b.dense, byDifferences)
	}
	return dst
}

// differences fills the listed rows of a radial kernel from the distances themselves.
func differences[T blas.Float](dst blas.Matrix[T], spec Spec, a, b blas.Matrix[T], rows []int) {
	width := max(64, min(b.Rows+63, 4096/max(1, b.Cols))&^63) // a panel of this many points stays in the level-1 cache
	distances := simd.Squared[T]
	if spec.Kind == Laplacian {
		distances = simd.Manhattan[T]
	}
	room, giveBack := blas.Borrow[T](b.Cols, width)
	defer giveBack()
	panel := room.Data
	for from := 0; from < b.Rows; from += width {
		to := min(b.Rows, from+width)
		for j := from; j < to; j++ {
			for k, v := range b.Row(j) {
				panel[k*width+j-from] = v
			}
		}
		for _, i := range rows {
			distances(dst.Row(i)[from:to], a.Row(i), panel, width)
		}
	}
	for _, i := range rows {
		simd.Exp(dst.Row(i), T(-spec.Gamma), 0)
	}
}

// tabulate computes the kernels that are no function of a product or a distance.
func tabulate[T blas.Float](dst blas.Matrix[T], spec Spec, a, b blas.Matrix[T]) {
	x, wide := make([]float64, a.Cols), blas.Clone[float64](b)
	for i := range dst.Rows {
		a.ReadRow(x, i)
		for j := range dst.Cols {
			dst.Set(i, j, T(spec.At(x, wide.Row(j))))
		}
	}
}
