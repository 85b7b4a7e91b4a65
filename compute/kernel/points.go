package kernel

import (
	"math"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/solve"
)

// Points is a set of rows, dense or sparse, made ready for one kernel.
type Points[T blas.Float] struct {
	spec   Spec
	dense  blas.Matrix[T]
	sparse *blas.Sparse[T]
	bias   []T // the exponent of k(x, 0), for a radial kernel
}

// Dense prepares the rows of x, which it keeps.
func Dense[T blas.Float](spec Spec, x blas.Matrix[T]) Points[T] {
	return Points[T]{spec: spec, dense: x}.withBias()
}

// Sparse prepares the rows of x, which it keeps. The kernel must be geometric.
func Sparse[T blas.Float](spec Spec, x *blas.Sparse[T]) Points[T] {
	return Points[T]{spec: spec, sparse: x}.withBias()
}

func (p Points[T]) withBias() Points[T] {
	if !p.spec.Kind.Radial() {
		return p
	}
	p.bias = make([]T, p.Len())
	for i := range p.bias {
		p.bias[i] = T(-p.spec.Gamma * Extent(p.spec.Kind, p.values(i)))
	}
	return p
}

// Extent returns the distance of x from the origin as a radial kernel measures it: ‖x‖₁ or ‖x‖².
func Extent[T blas.Float](kind Kind, x []T) (sum float64) {
	if kind != Laplacian {
		return blas.Dot(x, x)
	}
	for _, v := range x {
		sum += math.Abs(float64(v))
	}
	return sum
}

// Len returns the number of points.
func (p Points[T]) Len() int {
	if p.sparse != nil {
		return len(p.sparse.Start) - 1
	}
	return p.dense.Rows
}

// values returns the stored coordinates of a point.
func (p Points[T]) values(i int) []T {
	if p.sparse != nil {
		_, values := p.sparse.Row(i)
		return values
	}
	return p.dense.Row(i)
}

// span returns a view of the points from first on.
func (p Points[T]) span(first, n int) Points[T] {
	if p.bias != nil {
		p.bias = p.bias[first : first+n]
	}
	if p.sparse != nil {
		p.sparse = p.sparse.RowRange(first, first+n)
	} else {
		p.dense = p.dense.RowRange(first, first+n)
	}
	return p
}

// Pick returns a copy of the listed points; nil keeps them all.
func (p Points[T]) Pick(rows []int) Points[T] {
	if rows == nil {
		return p
	}
	if p.bias != nil {
		p.bias = solve.Gather(p.bias, rows)
	}
	if p.sparse != nil {
		p.sparse = p.sparse.PickRows(rows)
	} else {
		p.dense = p.dense.PickRows(rows)
	}
	return p
}

// Against returns the kernel matrix with a row for each of p and a column for each of columns.
// Both are dense, or both sparse.
func (p Points[T]) Against(columns Points[T]) Matrix[T] { return Matrix[T]{p, columns} }

// Matrix is the kernel between two sets of points, as a solve.Operator.
type Matrix[T blas.Float] struct{ rows, columns Points[T] }

// Dims returns the shape.
func (m Matrix[T]) Dims() (rows, cols int) { return m.rows.Len(), m.columns.Len() }

// Pick returns the matrix of the listed rows and columns; nil keeps them all.
func (m Matrix[T]) Pick(rows, cols []int) solve.Operator[T] {
	return Matrix[T]{m.rows.Pick(rows), m.columns.Pick(cols)}
}

// Diagonal returns k(x, x) for each row.
func (m Matrix[T]) Diagonal() []float64 {
	spec, diagonal := m.rows.spec, make([]float64, m.rows.Len())
	x := make([]float64, m.rows.dense.Cols)
	for i := range diagonal {
		switch values := m.rows.values(i); {
		case spec.Kind.Radial():
			diagonal[i] = 1
		case spec.Kind.Geometric():
			diagonal[i] = spec.OfDot(blas.Dot(values, values))
		default:
			blas.Convert(x, values)
			diagonal[i] = spec.At(x, x)
		}
	}
	return diagonal
}

// Cost returns the measured time of one entry, in flops of a matrix product.
func (m Matrix[T]) Cost() float64 {
	d := float64(m.rows.dense.Cols)
	switch kind := m.rows.spec.Kind; {
	case m.rows.sparse != nil:
		return 200 + 10*float64(len(m.rows.sparse.Value))/float64(max(1, m.rows.Len()))
	case kind == Laplacian:
		return 30 + 6*d
	case kind == Fourier || kind == Sigmoid:
		return 3000
	case !kind.Geometric():
		return 200
	}
	return 25 + max(25, 2*d)
}

// Shortcut multiplies by a linear kernel A·Bᵀ as (v·B)·Aᵀ, unless the points have more coordinates than it has entries.
func (m Matrix[T]) Shortcut() func(*solve.Run, solve.Vectors, blas.Matrix[T]) {
	a, b := m.rows, m.columns
	switch {
	case a.spec.Kind != Linear || b.sparse != nil && b.sparse.Cols > min(a.Len()*b.Len(), 1<<24):
		return nil
	case b.sparse != nil:
		return func(r *solve.Run, dst solve.Vectors, v blas.Matrix[T]) {
			inner, weights := blas.New[float64](1, b.sparse.Cols), make([]float64, v.Cols)
			for k := range v.Rows {
				inner.Clear()
				v.ReadRow(weights, k)
				b.sparse.AddRows(inner.Data, weights)
				solve.MulSparse(r, dst.RowRange(k, k+1), a.sparse, inner)
			}
		}
	}
	return func(r *solve.Run, dst solve.Vectors, v blas.Matrix[T]) {
		inner := blas.New[T](v.Rows, b.dense.Cols)
		blas.Gemm(blas.NN, 1, v, b.dense, 0, inner)
		solve.MulNarrow(r, dst, solve.Dense[T]{Matrix: a.dense}, inner)
	}
}
