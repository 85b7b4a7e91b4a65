package kernel

import (
	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/solve"
)

// Given is some rows and columns of a precomputed kernel, read in place, as a solve.Operator.
type Given[T blas.Float] struct {
	Values     blas.Cells
	Rows, Cols []int
}

// Dims returns the shape.
func (g Given[T]) Dims() (rows, cols int) { return len(g.Rows), len(g.Cols) }

// Tile fills dst with the block at (row, col), and returns it.
func (g Given[T]) Tile(dst blas.Matrix[T], row, col int) blas.Matrix[T] {
	cells := make([]float64, dst.Cols)
	for i := range dst.Rows {
		g.Values.ReadCells(cells, g.Rows[row+i], g.Cols[col:col+dst.Cols])
		blas.Convert(dst.Row(i), cells)
	}
	return dst
}

// Pick returns the matrix of the listed rows and columns; nil keeps them all.
func (g Given[T]) Pick(rows, cols []int) solve.Operator[T] {
	if rows != nil {
		g.Rows = solve.Gather(g.Rows, rows)
	}
	if cols != nil {
		g.Cols = solve.Gather(g.Cols, cols)
	}
	return g
}

// Diagonal returns each row's value in the column of the same number.
func (g Given[T]) Diagonal() []float64 {
	diagonal := make([]float64, len(g.Rows))
	for k, i := range g.Rows {
		g.Values.ReadCells(diagonal[k:k+1], i, g.Rows[k:k+1])
	}
	return diagonal
}

// Cost returns the measured time of one entry, in flops of a matrix product.
func (Given[T]) Cost() float64 { return 300 }

// Shortcut reports that there is none.
func (Given[T]) Shortcut() func(*solve.Run, solve.Vectors, blas.Matrix[T]) { return nil }
