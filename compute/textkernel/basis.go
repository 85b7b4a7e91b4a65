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

// basis gives a context its features: its kernel values at the Nyström centres, less their means over the text.
type basis struct {
	encoder encoder
	spec    kernel.Spec
	centres [][]text.ID
	points  kernel.Points[float32]
	mean    []float32
}

// features fills a row of k for each context. It reuses buffer.
func (b *basis) features(k blas.Matrix[float32], contexts [][]text.ID, buffer *[]float32) {
	b.encoder.points(b.spec, contexts, buffer).Against(b.points).Tile(k, 0, 0)
	for i := range k.Rows {
		simd.AddScaled(k.Row(i), -1, b.mean)
	}
}

// whitener is the lower triangular Q that preconditions descent: a step is along Qᵀ·Q times the gradient.
//
// With K the centres' own kernel matrix and Σ the covariance of the features, Qᵀ·Q ∝ (Σ + ε·K)⁻¹. Descent then
// settles all at once the directions in which the text varies by more than ε. In the others it moves as in the
// kernel's own space, where stopping early acts as a ridge.
type whitener struct{ blas.Matrix[float32] }

// sketchRows is how many contexts for each centre are looked at, to choose the centres and estimate Σ.
const sketchRows = 3

// newBasis picks up to so many centres by randomly pivoted Cholesky, which never picks a context twice.
// The whitener lasts until r's scope ends.
func newBasis(r *solve.Run, e encoder, spec kernel.Spec, s samples, centres int, seed uint64) (*basis, whitener) {
	random := rand.New(rand.NewPCG(seed, streamCentres))
	contexts := make([][]text.ID, min(s.len(), max(sketchRows*centres, 2000)))
	for i := range contexts { // one from each stretch of the text, and a copy, so that a model does not keep it all
		from, to := i*s.len()/len(contexts), (i+1)*s.len()/len(contexts)
		contexts[i] = slices.Clone(s.context(from + random.IntN(to-from)))
	}
	centres = min(centres, len(contexts))
	room := solve.Alloc[float32](r, centres, centres)
	defer r.Scope()()
	sketch := e.points(spec, contexts, new([]float32))
	gram := sketch.Against(sketch)
	low := solve.NewLowRank(r, gram, slices.Repeat([]float64{1}, len(contexts)), centres, random)
	phase, end := r.Begin("choosing centres", centres, "centres")
	for low.Grow(r) {
		phase.Add(int64(low.F.Rows) - phase.Done())
	}
	end()
	m, typical := len(low.Pivots), floats.Sum(gram.Diagonal())/float64(len(contexts))
	if m == 0 || !(typical < 1e15) {
		r.Fail(solve.ErrOverflow)
	}
	if r.Err() != nil {
		return nil, whitener{}
	}
	b := &basis{encoder: e, spec: spec, centres: solve.Gather(contexts, low.Pivots), points: sketch.Pick(low.Pivots), mean: make([]float32, m)}
	l := low.Factor(r)
	blas.Gemm(blas.NT, 1, centre(r, low.F), l, 0, blas.View(1, m, b.mean))
	q := whitener{blas.View(m, m, room.Data)}
	q.build(r, low.F, l, typical*max(1e-5, min(1e-2, 8/float64(s.len()))))

	// The whitened features get a mean squared length of 1, so that one step size suits every kernel.
	probes := s.thinned(256).contexts()
	k, white := blas.New[float32](len(probes), m), blas.New[float32](len(probes), m)
	b.features(k, probes, new([]float32))
	blas.Gemm(blas.NT, 1, k, q.Matrix, 0, white)
	simd.Affine(q.Data, float32(1/max(1, math.Sqrt(blas.Dot(white.Data, white.Data)/float64(white.Rows)))), 0)
	return b, q
}

// centre takes each row's mean from it, and returns the means as one row.
func centre(r *solve.Run, f blas.Matrix[float32]) blas.Matrix[float32] {
	means, ones := blas.New[float32](1, f.Rows), slices.Repeat([]float32{1}, f.Cols)
	r.Spans(f.Rows, 64, func(_, from, to int) {
		for p := from; p < to; p++ {
			means.Data[p] = float32(blas.Dot(f.Row(p), ones) / float64(f.Cols))
			simd.Affine(f.Row(p), 1, -means.Data[p])
		}
	})
	return means
}

// side is that of the blocks in which triangles are multiplied.
const side = 256

// build sets Q = T⁻¹·L⁻¹. The columns of f are centred samples of L⁻¹·k, where K = L·Lᵀ, and T·Tᵀ is their covariance plus ε.
func (q whitener) build(r *solve.Run, f, l blas.Matrix[float32], epsilon float64) {
	m := q.Rows
	t := solve.Alloc[float32](r, m, m)
	r.Spans(m, side, func(_, from, to int) {
		blas.Gemm(blas.NT, 1/float32(f.Cols), f.RowRange(from, m), f.RowRange(from, to), 0, t.Slice(from, m, from, to))
		for p := from; p < to; p++ {
			t.Row(p)[p] += float32(epsilon)
			q.Set(p, p, 1)
		}
	})
	if r.Err() == nil && !blas.Potrf(t) {
		r.Fail(solve.ErrOverflow)
	}
	r.Spans(m, side, func(_, from, to int) {
		blas.Trsm(blas.Left, l.Slice(from, m, from, m), q.Slice(from, m, from, to))
		blas.Trsm(blas.Left, t.Slice(from, m, from, m), q.Slice(from, m, from, to))
	})
}

// apply sets z = Q·g, and returns its squared length.
func (q whitener) apply(r *solve.Run, z, g blas.Matrix[float32]) float32 {
	squares := make([]float64, q.Rows/side+1)
	r.Spans(q.Rows, side, func(_, first, end int) {
		from, to := q.Rows-end, q.Rows-first // the longest rows first, so that the workers finish together
		blas.Gemm(blas.NN, 1, q.Slice(from, to, 0, to), g.RowRange(0, to), 0, z.RowRange(from, to))
		squares[first/side] = float64(squaredLength(z.RowRange(from, to).Data))
	})
	return float32(floats.Sum(squares))
}

// addBack sets a += scale·Qᵀ·z.
func (q whitener) addBack(r *solve.Run, a blas.Matrix[float32], scale float32, z blas.Matrix[float32]) {
	r.Spans(q.Rows, side, func(_, from, to int) {
		blas.Gemm(blas.TN, scale, q.Slice(from, q.Rows, from, to), z.RowRange(from, q.Rows), 1, a.RowRange(from, to))
	})
}
