// Package blas holds row-major matrix views and the dense linear algebra on them.
//
// With cgo the arithmetic is OpenBLAS's, through gonum's netlib; without, it is gonum's own. Every call runs on
// the calling goroutine alone, so callers spread tiles over their own workers and stay within their thread budget.
package blas

import (
	"sync"

	"github.com/markern/markern/mmap"
)

// Float is the element type of a matrix.
type Float interface{ float32 | float64 }

// Size returns the bytes in a T.
func Size[T Float]() int {
	if _, single := any(T(0)).(float32); single {
		return 4
	}
	return 8
}

// Epsilon returns the unit round-off of T.
func Epsilon[T Float]() float64 {
	if Size[T]() == 4 {
		return 0x1p-24
	}
	return 0x1p-53
}

// Rows is a matrix that is read one row at a time, whatever its storage. Several goroutines may read at once.
type Rows interface {
	Dims() (rows, cols int)
	// ReadRow fills dst, which has one place for each column, with row i.
	ReadRow(dst []float64, i int)
}

// Cells is a matrix of which single elements are cheap to read.
type Cells interface {
	Rows
	// ReadCells fills dst with the listed columns of row i.
	ReadCells(dst []float64, i int, cols []int)
}

// Matrix is a row-major view: element (i, j) is Data[i·Stride+j]. Copies share their data.
type Matrix[T Float] struct {
	Rows, Cols, Stride int
	Data               []T
}

// New returns a matrix of zeros.
func New[T Float](rows, cols int) Matrix[T] {
	data := make([]T, rows*cols)
	mmap.PreferHugePages(mmap.Bytes(data))
	return View(rows, cols, data)
}

var spare = sync.Pool{New: func() any { return new([]byte) }}

// Borrow returns a small matrix of whatever its last user left there, and the function that gives it back.
// Fresh memory would cost more than most of what is done with one.
func Borrow[T Float](rows, cols int) (m Matrix[T], giveBack func()) {
	room, _ := spare.Get().(*[]byte)
	if size := rows * cols * Size[T](); len(*room) < size {
		*room = make([]byte, (size+size/4+8)&^7)
	}
	return View(rows, cols, mmap.Cast[T](*room)), func() { spare.Put(room) }
}

// View lays a matrix over the start of data.
func View[T Float](rows, cols int, data []T) Matrix[T] {
	return Matrix[T]{rows, cols, max(cols, 1), data[:rows*cols]}
}

// Dims returns the shape.
func (m Matrix[T]) Dims() (rows, cols int) { return m.Rows, m.Cols }

// At returns element (i, j).
func (m Matrix[T]) At(i, j int) T { return m.Data[i*m.Stride+j] }

// Set sets element (i, j).
func (m Matrix[T]) Set(i, j int, v T) { m.Data[i*m.Stride+j] = v }

// Row returns row i, without copying.
func (m Matrix[T]) Row(i int) []T {
	if m.Cols == 0 {
		return nil
	}
	return m.Data[i*m.Stride:][:m.Cols:m.Cols]
}

// ReadRow copies row i to dst.
func (m Matrix[T]) ReadRow(dst []float64, i int) { Convert(dst, m.Row(i)) }

// ReadCells copies the listed columns of row i to dst.
func (m Matrix[T]) ReadCells(dst []float64, i int, cols []int) {
	row := m.Row(i)
	for k, j := range cols {
		dst[k] = float64(row[j])
	}
}

// Slice returns the view of rows i to k−1 and columns j to l−1.
func (m Matrix[T]) Slice(i, k, j, l int) Matrix[T] {
	if i < 0 || k < i || k > m.Rows || j < 0 || l < j || l > m.Cols {
		panic("blas: slice out of range")
	}
	if i == k || j == l {
		return Matrix[T]{k - i, l - j, m.Stride, nil}
	}
	return Matrix[T]{k - i, l - j, m.Stride, m.Data[i*m.Stride+j : (k-1)*m.Stride+l]}
}

// RowRange returns the view of rows i to k−1.
func (m Matrix[T]) RowRange(i, k int) Matrix[T] { return m.Slice(i, k, 0, m.Cols) }

// ColRange returns the view of columns j to l−1.
func (m Matrix[T]) ColRange(j, l int) Matrix[T] { return m.Slice(0, m.Rows, j, l) }

// Clear sets every element to zero.
func (m Matrix[T]) Clear() {
	if m.Stride == m.Cols {
		clear(m.Data[:m.Rows*m.Cols])
		return
	}
	for i := range m.Rows {
		clear(m.Row(i))
	}
}

// PickRows returns a copy of the listed rows.
func (m Matrix[T]) PickRows(rows []int) Matrix[T] {
	picked := New[T](len(rows), m.Cols)
	for k, i := range rows {
		copy(picked.Row(k), m.Row(i))
	}
	return picked
}

// Transpose returns a transposed copy.
func (m Matrix[T]) Transpose() Matrix[T] {
	t := New[T](m.Cols, m.Rows)
	for i := range m.Rows {
		for j, v := range m.Row(i) {
			t.Set(j, i, v)
		}
	}
	return t
}

// Convert copies src to dst, rounding if it must.
func Convert[D, S Float](dst []D, src []S) {
	if same, ok := any(src).([]D); ok {
		copy(dst[:len(src)], same)
		return
	}
	dst = dst[:len(src)]
	for i, v := range src {
		dst[i] = D(v)
	}
}

// Copy copies src to dst, which has the same shape.
func Copy[D, S Float](dst Matrix[D], src Matrix[S]) {
	checkShape(dst.Rows == src.Rows && dst.Cols == src.Cols)
	for i := range src.Rows {
		Convert(dst.Row(i), src.Row(i))
	}
}

// Clone returns a copy of m with elements of type D.
func Clone[D, S Float](m Matrix[S]) Matrix[D] {
	c := New[D](m.Rows, m.Cols)
	Copy(c, m)
	return c
}

// Add sets dst += alpha·src.
func Add[D, S Float](dst Matrix[D], alpha D, src Matrix[S]) {
	checkShape(dst.Rows == src.Rows && dst.Cols == src.Cols)
	for i := range src.Rows {
		sum := dst.Row(i)
		for j, v := range src.Row(i) {
			sum[j] += alpha * D(v)
		}
	}
}

// Dot returns x·y, summed in float64.
func Dot[T Float](x, y []T) float64 {
	y = y[:len(x)]
	var even, odd float64
	for i := 1; i < len(x); i += 2 {
		even += float64(x[i-1]) * float64(y[i-1])
		odd += float64(x[i]) * float64(y[i])
	}
	if last := len(x) - 1; last%2 == 0 {
		even += float64(x[last]) * float64(y[last])
	}
	return even + odd
}

func checkShape(ok bool) {
	if !ok {
		panic("blas: the shapes do not agree")
	}
}
