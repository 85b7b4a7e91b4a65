package solve

import (
	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
)

// Tiles is a matrix that hands out its blocks. Several goroutines may ask at once.
type Tiles[T blas.Float] interface {
	Dims() (rows, cols int)
	// Tile returns the block at (row, col) that has the shape of scratch: scratch itself, filled, or a read-only view.
	Tile(scratch blas.Matrix[T], row, col int) blas.Matrix[T]
}

// Operator is a matrix whose entries are computed on demand.
type Operator[T blas.Float] interface {
	Tiles[T]
	// Pick returns the operator of the listed rows and columns; nil keeps them all.
	Pick(rows, cols []int) Operator[T]
	// Diagonal returns the diagonal of a symmetric operator.
	Diagonal() []float64
	// Cost returns the time that one entry takes, in flops of a matrix product.
	Cost() float64
	// Shortcut returns MulNarrow for this operator if that need not compute its entries, and otherwise nil.
	Shortcut() func(r *Run, dst Vectors, v blas.Matrix[T])
}

// Dense is a stored matrix as Tiles.
type Dense[T blas.Float] struct{ blas.Matrix[T] }

// Tile returns a view.
func (d Dense[T]) Tile(scratch blas.Matrix[T], row, col int) blas.Matrix[T] {
	return d.Slice(row, row+scratch.Rows, col, col+scratch.Cols)
}

// rounded is a matrix of float64 as Tiles of any precision.
type rounded[T blas.Float] struct{ Vectors }

func (m rounded[T]) Tile(scratch blas.Matrix[T], row, col int) blas.Matrix[T] {
	blas.Copy(scratch, m.Slice(row, row+scratch.Rows, col, col+scratch.Cols))
	return scratch
}

// side is the side of a tile: it stays in a level-2 cache from its product through its epilogue to its use.
func side[T blas.Float]() int {
	if blas.Size[T]() == 4 {
		return 384
	}
	return 256
}

// height returns how many of so many rows a worker takes at a time: as many as a tile has, or fewer if that shares them evenly.
func height[T blas.Float](r *Run, rows int) int {
	spans := max(1, count(rows, side[T]()*r.Env.Threads)) * r.Env.Threads
	return max(32, count(rows, 16*spans)*16)
}

// fill copies the block of k at (row, col) to dst, tile by tile.
func fill[T blas.Float](dst blas.Matrix[T], k Tiles[T], row, col int) {
	s := side[T]()
	for i := 0; i < dst.Rows; i += s {
		for j := 0; j < dst.Cols; j += s {
			part := dst.Slice(i, min(i+s, dst.Rows), j, min(j+s, dst.Cols))
			if tile := k.Tile(part, row+i, col+j); &tile.Data[0] != &part.Data[0] {
				blas.Copy(part, tile)
			}
		}
	}
}

// Fill copies all of k to dst.
func Fill[T blas.Float](r *Run, dst blas.Matrix[T], k Tiles[T]) {
	r.Spans(dst.Rows, height[T](r, dst.Rows), func(_, from, to int) { fill(dst.RowRange(from, to), k, from, 0) })
}

// A Product sets dst = v·K for some matrix K.
type Product func(dst, v Vectors)

// Mul sets dst = v·Kᵀ: element i of a result is Σⱼ K[i][j]·v[j].
func Mul[T blas.Float](r *Run, dst Vectors, k Tiles[T], v Vectors) {
	MulNarrow(r, dst, k, new(buffer[T]).narrow(r, v))
}

// MulNarrow is Mul for vectors that are already in the operator's precision.
func MulNarrow[T blas.Float](r *Run, dst Vectors, k Tiles[T], v blas.Matrix[T]) {
	if mul := shortcut(k); mul != nil {
		mul(r, dst, v)
		return
	}
	rows, cols := k.Dims()
	sums, s := newScratch[T](r), side[T]()
	// Sums move to float64 often, since an SVM's grow large over one class and cancel over the next.
	stretch := s * min(8, count(v.Rows, 4))
	r.Spans(rows, height[T](r, rows), func(worker, from, to int) {
		sum, total := sums.get(worker, v.Rows, to-from), dst.ColRange(from, to)
		room, giveBack := blas.Borrow[T](to-from, min(s, cols))
		defer giveBack()
		total.Clear()
		for first := 0; first < cols; first += stretch {
			sum.Clear()
			for j := first; j < min(cols, first+stretch); j += s {
				tile := k.Tile(blas.View(to-from, min(s, cols-j), room.Data), from, j)
				blas.Gemm(blas.NT, 1, v.ColRange(j, j+tile.Cols), tile, 1, sum)
			}
			blas.Add(total, 1, sum)
		}
	})
}

func shortcut[T blas.Float](k Tiles[T]) func(*Run, Vectors, blas.Matrix[T]) {
	if op, is := k.(Operator[T]); is {
		return op.Shortcut()
	}
	return nil
}

// Symmetric returns the product with a symmetric K, of which it asks only for the tiles of the lower triangle.
//
// Each tile is used twice, and adds to two spans of the result. Round s takes the tiles (i, j) with i+j ≡ s,
// which share no span, so no locks are needed and the sums do not depend on the threads.
func Symmetric[T blas.Float](r *Run, k Tiles[T]) Product {
	if shortcut(k) != nil {
		return func(dst, v Vectors) { Mul(r, dst, k, v) }
	}
	n, _ := k.Dims()
	s := side[T]()
	if _, stored := k.(*Lower[T]); stored && n > 8*panelWidth*r.Env.Threads { // nothing to keep in the cache, and less to pack
		s = panelWidth
	}
	spans := count(n, s)
	span := func(m blas.Matrix[T], i int) blas.Matrix[T] { return m.ColRange(i*s, min(n, (i+1)*s)) }
	var in, out buffer[T]
	return func(dst, wide Vectors) {
		v, sum := in.narrow(r, wide), out.get(wide.Dims())
		sum.Clear()
		for round := range spans {
			r.Each(spans, func(_, i int) {
				j := (round - i + spans) % spans
				if j > i {
					return
				}
				room, giveBack := blas.Borrow[T](span(v, i).Cols, span(v, j).Cols)
				defer giveBack()
				tile := k.Tile(room, i*s, j*s)
				blas.Gemm(blas.NT, 1, span(v, j), tile, 1, span(sum, i))
				if j < i {
					blas.Gemm(blas.NN, 1, span(v, i), tile, 1, span(sum, j))
				}
			})
		}
		r.Spans(dst.Rows, 16, func(_, from, to int) { blas.Copy(dst.RowRange(from, to), sum.RowRange(from, to)) })
	}
}

// storingPays is the cost of an entry above which reading it from memory beats computing it again.
const storingPays = 110

// Cheapest returns a symmetric k itself, or its stored triangle if that is faster and fits in spare bytes.
func Cheapest[T blas.Float](r *Run, k Operator[T], spare int64) Tiles[T] {
	n, _ := k.Dims()
	if k.Shortcut() != nil || k.Cost() < storingPays || LowerBytes[T](n) > spare {
		return k
	}
	r.Notef("storing the kernel: %s", job.Bytes(LowerBytes[T](n)))
	return Store(r, k)
}
