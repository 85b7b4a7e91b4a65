package textkernel

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/solve"
	"github.com/markern/markern/compute/text"
)

// The uses of randomness, each with a stream of its own. Epochs and steps take the streams above these.
const (
	streamMarkers = iota
	streamCentres
	streamOutputs
	streamEpochs
	streamSteps = 1 << 32
)

// basis gives a context the features ψ = R⁻¹·(k − mean), where k holds its kernel values at the centres.
//
// With K the centres' own kernel matrix and Σ the covariance of k over the text, R·Rᵀ ∝ Σ + ε·K. Along the
// directions in which the text varies by more than ε the features are white, so that descent settles them all
// at once. Along the others it is descent in the kernel's own space, where stopping early acts as a ridge.
type basis struct {
	encoder encoder
	spec    kernel.Spec
	centres [][]text.ID
	points  kernel.Points[float32]
	mean    []float32
	factor  blas.Matrix[float32]
}

// sketchRows is how many contexts for each centre are looked at, to choose the centres and estimate Σ.
const sketchRows = 3

// newBasis picks up to so many centres by randomly pivoted Cholesky, which never picks a context twice.
func newBasis(r *solve.Run, e encoder, spec kernel.Spec, s samples, centres int, seed uint64) *basis {
	defer r.Scope()()
	random := rand.New(rand.NewPCG(seed, streamCentres))
	contexts := make([][]text.ID, min(s.len(), max(sketchRows*centres, 2000)))
	for i := range contexts { // one from each stretch of the text
		from, to := i*s.len()/len(contexts), (i+1)*s.len()/len(contexts)
		contexts[i] = s.context(from + random.IntN(to-from))
	}
	sketch, n := e.points(spec, contexts, new([]float32)), float32(len(contexts))
	gram := sketch.Against(sketch)
	low := solve.NewLowRank(r, gram, slices.Repeat([]float64{1}, len(contexts)), min(centres, len(contexts)), random)
	for low.Grow(r) {
	}
	m := len(low.Pivots)
	if m == 0 || !(floats.Max(gram.Diagonal()) < 1e15) {
		r.Fail(solve.ErrOverflow)
	}
	if r.Err() != nil {
		return nil
	}
	// The rows of F are the features φ = L⁻¹·k of the sketch, where K = L·Lᵀ. Then R = L·T, where T·Tᵀ ∝ cov φ + ε.
	l, means := low.Factor(r), blas.New[float32](1, m)
	r.Spans(m, 64, func(_, from, to int) {
		for p := from; p < to; p++ {
			for _, v := range low.F.Row(p) {
				means.Data[p] += v / n
			}
			simd.Affine(low.F.Row(p), 1, -means.Data[p])
		}
	})
	b := &basis{
		encoder: e, spec: spec, centres: solve.Gather(contexts, low.Pivots), points: sketch.Pick(low.Pivots),
		mean: make([]float32, m), factor: blas.New[float32](m, m),
	}
	blas.Gemm(blas.NT, 1, means, l, 0, blas.View(1, m, b.mean))
	t, epsilon := solve.Alloc[float32](r, m, m), float32(floats.Sum(gram.Diagonal()))/n*max(1e-5, min(1e-2, 8/float32(s.len())))
	lowerBlocks(r, m, func(i, k, j, end int) {
		blas.Gemm(blas.NT, 1/n, low.F.RowRange(i, k), low.F.RowRange(j, end), 0, t.Slice(i, k, j, end))
	})
	for p := range m {
		t.Row(p)[p] += epsilon
	}
	if !blas.Potrf(t) {
		r.Fail(solve.ErrOverflow)
	}
	for p := range m {
		clear(t.Row(p)[p+1:])
	}
	lowerBlocks(r, m, func(i, k, j, end int) {
		blas.Gemm(blas.NN, 1, l.Slice(i, k, j, k), t.Slice(j, k, j, end), 0, b.factor.Slice(i, k, j, end))
	})
	b.normalise(s.thinned(256))
	return b
}

// lowerBlocks calls f in parallel for the blocks, rows i to k−1 and columns j to end−1, of a lower triangle of order m.
func lowerBlocks(r *solve.Run, m int, f func(i, k, j, end int)) {
	const side = 512
	blocks := (m + side - 1) / side
	r.Each(blocks*blocks, func(_, block int) {
		if i, j := block/blocks*side, block%blocks*side; j <= i {
			f(i, min(m, i+side), j, min(m, j+side))
		}
	})
}

// normalise scales R so that the features of s have a mean squared length of 1.
func (b *basis) normalise(s samples) {
	ψ := blas.New[float32](s.len(), len(b.centres))
	b.features(ψ, s, new([]float32))
	simd.Affine(b.factor.Data, float32(max(1, math.Sqrt(blas.Dot(ψ.Data, ψ.Data)/float64(ψ.Rows)))), 0)
}

// features fills a row of ψ for each sample. It reuses buffer.
func (b *basis) features(ψ blas.Matrix[float32], s samples, buffer *[]float32) {
	b.encoder.points(b.spec, s.contexts(), buffer).Against(b.points).Tile(ψ, 0, 0)
	for i := range ψ.Rows {
		row := ψ.Row(i)
		for j, mean := range b.mean[:len(row)] {
			row[j] -= mean
		}
	}
	blas.Trsm(blas.RightTransposed, b.factor, ψ)
}

// stored returns the features of all of s, which last until r's scope ends.
func (b *basis) stored(r *solve.Run, s samples) blas.Matrix[float32] {
	ψ, buffers := solve.Alloc[float32](r, s.len(), len(b.centres)), make([][]float32, r.Env.Threads)
	phase, end := r.Begin("kernel features", s.len(), "positions")
	defer end()
	r.Spans(s.len(), 512, func(worker, from, to int) {
		b.features(ψ.RowRange(from, to), s.span(from, to), &buffers[worker])
		phase.Add(int64(to - from))
	})
	return ψ
}
