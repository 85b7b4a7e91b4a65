package textkernel

import (
	"maps"
	"math"
	"slices"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/text"
)

// encoder is φ of (4.59): it turns a context into a point. A place that the context does not reach adds nothing.
type encoder struct {
	Inputs    Coding    `json:"inputs"`
	Aggregate Aggregate `json:"aggregate"`
	Decay     float64   `json:"decay,omitempty"`
	// Weights has a factor for each place, the latest word first.
	Weights []float32 `json:"weights"`

	// vectors has a unit row for each id that a context may hold. One-hot inputs use only its height.
	vectors blas.Matrix[float32]
}

func newEncoder(o Options, vectors blas.Matrix[float32]) encoder {
	e := encoder{Inputs: o.Inputs, Aggregate: o.Aggregate, Decay: o.Decay, Weights: make([]float32, o.Context), vectors: vectors}
	if e.Aggregate == "" {
		e.Aggregate = Concat
	}
	decay, total := o.Decay, 0.0
	if decay == 0 {
		decay = 1
	}
	for j := range e.Weights {
		total += math.Pow(decay, float64(j))
	}
	for j := range e.Weights {
		switch share := math.Pow(decay, float64(j)) / total; {
		case e.Aggregate != Concat:
			e.Weights[j] = float32(share)
		case o.Decay == 0:
			e.Weights[j] = 1
		default:
			e.Weights[j] = float32(math.Sqrt(share))
		}
	}
	return e
}

// offset returns the column at which the word so many places back starts.
func (e encoder) offset(place int) int {
	if e.Aggregate != Concat {
		return 0
	}
	return place * e.wordWidth()
}

func (e encoder) wordWidth() int {
	if e.Inputs == OneHot {
		return e.vectors.Rows
	}
	return e.vectors.Cols
}

func (e encoder) width() int { return e.offset(len(e.Weights)-1) + e.wordWidth() }

// encode fills x with the point of a context of embeddings.
func encode[T blas.Float](e encoder, x []T, context []text.ID) {
	clear(x)
	for place, weight := range e.Weights[:min(len(e.Weights), len(context))] {
		vector := e.vectors.Row(int(context[len(context)-1-place]))
		part := x[e.offset(place):][:len(vector)]
		for j, v := range vector {
			part[j] += T(weight * v)
		}
	}
}

// sparse returns the points of one-hot contexts.
func sparse[T blas.Float](e encoder, contexts [][]text.ID) *blas.Sparse[T] {
	x, row := blas.NewSparse[T](e.width()), map[int32]T{}
	for _, context := range contexts {
		clear(row)
		for place, weight := range e.Weights[:min(len(e.Weights), len(context))] {
			row[int32(e.offset(place))+int32(context[len(context)-1-place])] += T(weight)
		}
		for _, column := range slices.Sorted(maps.Keys(row)) {
			x.Put(column, row[column])
		}
		x.EndRow()
	}
	return x
}

// points makes contexts ready for a kernel. It reuses buffer.
func (e encoder) points(spec kernel.Spec, contexts [][]text.ID, buffer *[]float32) kernel.Points[float32] {
	if e.Inputs == OneHot {
		return kernel.Sparse(spec, sparse[float32](e, contexts))
	}
	x := sized(buffer, len(contexts), e.width())
	for i, context := range contexts {
		encode(e, x.Row(i), context)
	}
	return kernel.Dense(spec, x)
}

// rows presents contexts to package learn. Dense ones are encoded as they are read.
func (e encoder) rows(contexts [][]text.ID) blas.Rows {
	if e.Inputs == OneHot {
		return sparse[float64](e, contexts)
	}
	return lazyRows{len(contexts), e.width(), func(x []float64, i int) { encode(e, x, contexts[i]) }}
}

type lazyRows struct {
	rows, cols int
	read       func(dst []float64, i int)
}

func (l lazyRows) Dims() (rows, cols int)       { return l.rows, l.cols }
func (l lazyRows) ReadRow(dst []float64, i int) { l.read(dst, i) }

// sized lays a matrix over buffer, which grows if it must.
func sized(buffer *[]float32, rows, cols int) blas.Matrix[float32] {
	if len(*buffer) < rows*cols {
		*buffer = make([]float32, rows*cols)
	}
	return blas.View(rows, cols, *buffer)
}
