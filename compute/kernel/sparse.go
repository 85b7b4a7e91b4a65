package kernel

import (
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/markern/markern/blas"
)

// postings lists, for each column that some rows use, where its values are. Columns are hashed by their low bits,
// so the size follows the rows and not the number of columns.
type postings struct {
	start   []int32 // of each bucket in entries
	entries []posting
}

type posting struct {
	column, row int32
	value       float64
}

var postingsPool = sync.Pool{New: func() any { return new(postings) }}

func invert[T blas.Float](p *postings, s *blas.Sparse[T]) (mask int32) {
	rows, _ := s.Dims()
	columns := s.Index[s.Start[0]:s.Start[rows]]
	buckets := 1 << bits.Len(uint(min(s.Cols, 4*len(columns))))
	p.start, p.entries = slices.Grow(p.start[:0], buckets+1)[:buckets+1], slices.Grow(p.entries[:0], len(columns))[:len(columns)]
	clear(p.start)
	mask = int32(buckets - 1)
	for _, column := range columns {
		p.start[column&mask]++
	}
	for b := range buckets {
		p.start[b+1] += p.start[b]
	}
	for i := rows - 1; i >= 0; i-- {
		index, values := s.Row(i)
		for k, column := range index {
			p.start[column&mask]--
			p.entries[p.start[column&mask]] = posting{column, int32(i), float64(values[k])}
		}
	}
	return mask
}

// sparseProduct sets dst = scale·A·Bᵀ, in time that follows the pairs of values that share a column.
// With manhattan, a pair gives |a| + |b| − |a−b| in place of a·b: what it takes from ‖a‖₁ + ‖b‖₁.
func sparseProduct[T blas.Float](dst blas.Matrix[T], scale T, a, b *blas.Sparse[T], manhattan bool) {
	p, _ := postingsPool.Get().(*postings)
	defer postingsPool.Put(p)
	mask := invert(p, b)
	sums := make([]float64, dst.Cols)
	for i := range dst.Rows {
		clear(sums)
		index, values := a.Row(i)
		for k, column := range index {
			v := float64(values[k])
			for _, e := range p.entries[p.start[column&mask]:p.start[column&mask+1]] {
				switch {
				case e.column != column:
				case manhattan:
					sums[e.row] += math.Abs(v) + math.Abs(e.value) - math.Abs(v-e.value)
				default:
					sums[e.row] += v * e.value
				}
			}
		}
		out := dst.Row(i)
		for j, sum := range sums {
			out[j] = scale * T(sum)
		}
	}
}
