package textkernel

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/embed"
	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/solve"
)

// A vocabulary of more than wholeUpTo words gets a sampled loss: a step's softmax is over the targets of its
// batch and so many drawn words. Each logit is lowered by the logarithm of its word's chance to be among them,
// which makes the minimiser that of the whole softmax (Jean et al., arXiv 1412.2007).
const wholeUpTo, drawn = 2000, 1024

// batch is the scratch space of a step. Workers fill separate rows of its matrices.
type batch struct {
	noise      embed.Sampler // nil for the whole softmax
	logChances []float32
	outputStep float64

	words   []uint32 // in this step's softmax
	columns []int32  // for each id, its place in words plus one

	k, f, dF, dA, dW blas.Matrix[float32]
	u, dU, δ         []float32
	losses           []float64
	workers          []scratch
}

func newBatch(counts []float64, p plan, m, workers int) batch {
	b := batch{
		outputStep: outputStep, columns: make([]int32, len(counts)), logChances: make([]float32, len(counts)), workers: make([]scratch, workers),
		k: blas.New[float32](p.Batch, m), f: blas.New[float32](p.Batch, p.rank), dF: blas.New[float32](p.Batch, p.rank),
		dA: blas.New[float32](m, p.rank), dW: blas.New[float32](m, p.rank), losses: make([]float64, p.Batch),
	}
	if len(counts) <= wholeUpTo {
		for id := range counts {
			b.include(uint32(id))
		}
		return b
	}
	weights := make([]float64, len(counts))
	for id, n := range counts {
		weights[id] = math.Sqrt(n + 0.5) // flat, since the targets already bring the frequent words
	}
	tokens, total := floats.Sum(counts), floats.Sum(weights)
	for id, n := range counts {
		missed := float64(p.Batch)*math.Log1p(-n/tokens) + drawn*math.Log1p(-weights[id]/total)
		b.logChances[id] = float32(math.Log(-math.Expm1(missed)))
	}
	b.noise, b.outputStep = embed.NewSampler(weights), sampledOutputStep
	return b
}

func (b *batch) include(id uint32) {
	if b.columns[id] == 0 {
		b.words = append(b.words, id)
		b.columns[id] = int32(len(b.words))
	}
}

// draw chooses the words of a step's softmax.
func (b *batch) draw(s samples, random *rand.PCG) {
	if b.noise == nil {
		return
	}
	for _, id := range b.words {
		b.columns[id] = 0
	}
	b.words = b.words[:0]
	for i := range s.len() {
		b.include(s.target(i))
	}
	for range drawn {
		b.include(b.noise.Draw(random.Uint64()))
	}
}

// share cuts n rows into a span for each worker, of whole cache lines and no less than a matrix product needs.
func (d *descent) share(n int) int { return max(32, simd.Padded((n+len(d.workers)-1)/len(d.workers))) }

// step descends on the listed samples, and returns their mean loss before it.
func (d *descent) step(rows []int) float64 {
	s := d.training
	s.at = solve.Gather(s.at, rows)
	d.draw(s, rand.NewPCG(d.seed, streamSteps+uint64(d.Steps)))
	a, all := d.split(d.current)
	u, dU, δ := sized(&d.u, len(d.words), d.rank), sized(&d.dU, len(d.words), d.rank), sized(&d.δ, len(rows), len(d.words))
	for column, id := range d.words {
		copy(u.Row(column), all.Row(int(id)))
		u.Row(column)[d.rank-1] -= d.logChances[id]
	}

	// Forward, and back as far as f: δ = p − y, and ∂f = δ·U.
	d.r.Spans(len(rows), d.share(len(rows)), func(worker, from, to int) {
		own, k := &d.workers[worker], d.k.RowRange(from, to)
		d.basis.features(k, s.span(from, to).contexts(), &own.points)
		logits(δ.RowRange(from, to), d.f.RowRange(from, to), k, a, u)
		for i := from; i < to; i++ {
			p, y := δ.Row(i), d.columns[s.target(i)]-1
			own.normaliser.Apply(p)
			d.losses[i] = -math.Log(float64(p[y]))
			p[y]--
		}
		blas.Gemm(blas.NN, 1, δ.RowRange(from, to), u, 0, d.dF.RowRange(from, to))
		for i := from; i < to; i++ {
			d.dF.Set(i, d.rank-1, 0)
		}
	})

	// Each word's output takes a step of its own size, as in RMSProp, since their frequencies differ so widely.
	d.r.Spans(len(d.words), d.share(len(d.words)), func(_, from, to int) {
		blas.Gemm(blas.TN, 1, δ.ColRange(from, to), d.f, 0, dU.RowRange(from, to))
		for column := from; column < to; column++ {
			id, gradient := d.words[column], dU.Row(column)
			simd.AddScaled(all.Row(int(id)), -d.stride(&d.squares[id], squaredLength(gradient), d.outputStep), gradient)
		}
	})

	// Once the features are white, one step size suits all the coefficients.
	d.r.Spans(a.Rows, d.share(a.Rows), func(_, from, to int) {
		blas.Gemm(blas.TN, 1, d.k.ColRange(from, to), d.dF, 0, d.dA.RowRange(from, to))
	})
	d.whitener.addBack(d.r, a, -d.stride(&d.squares[all.Rows], d.whitener.apply(d.r, d.dW, d.dA), weightStep), d.dW)
	return floats.Sum(d.losses) / float64(len(rows))
}

// At a rate of 1 and a batch of 512, the whitened coefficients and a word's output move this far in a typical
// step. Under a sampled loss most words take few steps, so they take longer ones.
const weightStep, outputStep, sampledOutputStep = 16, 0.05, 0.08

// stride updates a running mean of squared gradients, and returns the factor that gives a typical one this length.
func (d *descent) stride(mean *float32, square float32, length float64) float32 {
	*mean += max(0.01, 1/float32(d.Steps+1)) * (square - *mean)
	return float32(d.Rate * length * math.Sqrt(float64(d.Batch)/512/(float64(*mean)+1e-8)))
}

var firstRow = []uint32{0}

// squaredLength takes a padded length.
func squaredLength(x []float32) float32 {
	var square [1]float32
	(&simd.Table{Width: len(x), Data: x}).Dots(square[:], firstRow, x)
	return square[0]
}
