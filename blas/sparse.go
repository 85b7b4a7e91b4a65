package blas

import "slices"

// Sparse is a matrix in compressed rows: row i has Value[k] in column Index[k] for Start[i] ≤ k < Start[i+1],
// and its columns ascend.
type Sparse[T Float] struct {
	Cols  int
	Start []int
	Index []int32
	Value []T
}

// NewSparse returns a matrix without rows.
func NewSparse[T Float](cols int) *Sparse[T] { return &Sparse[T]{Cols: cols, Start: []int{0}} }

// StaysSparse tells whether products with a matrix that has so many values other than zero are faster in sparse form.
func StaysSparse(rows, cols, values int) bool { return cols > 100+5*values/rows }

// Dims returns the shape.
func (s *Sparse[T]) Dims() (rows, cols int) { return len(s.Start) - 1, s.Cols }

// Row returns the columns and values of row i, without copying.
func (s *Sparse[T]) Row(i int) ([]int32, []T) {
	return s.Index[s.Start[i]:s.Start[i+1]], s.Value[s.Start[i]:s.Start[i+1]]
}

// ReadRow copies row i, with its zeros, to dst.
func (s *Sparse[T]) ReadRow(dst []float64, i int) {
	clear(dst)
	index, value := s.Row(i)
	for k, j := range index {
		dst[j] = float64(value[k])
	}
}

// ReadCells copies the listed columns of row i to dst.
func (s *Sparse[T]) ReadCells(dst []float64, i int, cols []int) {
	index, value := s.Row(i)
	for k, j := range cols {
		dst[k] = 0
		if at, found := slices.BinarySearch(index, int32(j)); found {
			dst[k] = float64(value[at])
		}
	}
}

// Mul sets dst[i] to the product of row i with x.
func (s *Sparse[T]) Mul(dst, x []float64) {
	for i := range dst {
		index, values := s.Row(i)
		values, even, odd := values[:len(index)], 0.0, 0.0
		for k, j := range index {
			even, odd = odd, even+x[j]*float64(values[k]) // two chains of additions overlap
		}
		dst[i] = even + odd
	}
}

// AddRows adds each row, times its weight, to sum.
func (s *Sparse[T]) AddRows(sum, weights []float64) {
	for i, w := range weights {
		index, values := s.Row(i)
		values = values[:len(index)]
		for k, j := range index {
			sum[j] += w * float64(values[k])
		}
	}
}

// Grow makes room for so many more rows and values.
func (s *Sparse[T]) Grow(rows, values int) {
	s.Start, s.Index, s.Value = slices.Grow(s.Start, rows), slices.Grow(s.Index, values), slices.Grow(s.Value, values)
}

// Put adds an element to the row being built, unless it is zero.
func (s *Sparse[T]) Put(column int32, value T) {
	if value != 0 {
		s.Index, s.Value = append(s.Index, column), append(s.Value, value)
	}
}

// EndRow closes the row being built.
func (s *Sparse[T]) EndRow() { s.Start = append(s.Start, len(s.Index)) }

// RowRange returns the view of rows i to k−1.
func (s *Sparse[T]) RowRange(i, k int) *Sparse[T] {
	return &Sparse[T]{s.Cols, s.Start[i : k+1], s.Index, s.Value}
}

// PickRows returns a copy of the listed rows.
func (s *Sparse[T]) PickRows(rows []int) *Sparse[T] {
	size := 0
	for _, i := range rows {
		size += s.Start[i+1] - s.Start[i]
	}
	picked := NewSparse[T](s.Cols)
	picked.Grow(len(rows), size)
	for _, i := range rows {
		index, value := s.Row(i)
		picked.Index, picked.Value = append(picked.Index, index...), append(picked.Value, value...)
		picked.EndRow()
	}
	return picked
}
