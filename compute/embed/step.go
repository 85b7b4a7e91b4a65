package embed

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/text"
)

// model is what the trainers share. They all write to in and out, and only read the rest.
type model struct {
	Options
	in, out simd.Table
	entries []entry // by the corpus's id
	noise   Sampler
}

// entry says what becomes of a token: it is kept, as row, if 32 random bits fall below keep.
type entry struct{ row, keep uint32 }

func newModel(o Options, frequencies []uint64, words []text.ID, tokens uint64, weights []float32) *model {
	width, half := simd.Padded(o.Dim), len(weights)/2
	m := &model{
		Options: o, in: simd.Table{Width: width, Data: weights[:half]}, out: simd.Table{Width: width, Data: weights[half:]},
		entries: make([]entry, len(frequencies)),
	}
	random, noise := rand.New(rand.NewPCG(o.Seed, math.MaxUint64)), make([]float64, len(words))
	for row, id := range words {
		rarity := o.Sample * float64(tokens) / float64(frequencies[id])
		m.entries[id] = entry{uint32(row), uint32(min(1, math.Sqrt(rarity)+rarity) * math.MaxUint32)}
		noise[row] = math.Pow(float64(frequencies[id]), 0.75) // (4.24)
		for j, start := 0, m.in.Row(uint32(row)); j < o.Dim; j++ {
			start[j] = (2*random.Float32() - 1) / float32(o.Dim)
		}
	}
	m.noise = NewSampler(noise)
	return m
}

// trainer is one worker's scratch space.
type trainer struct {
	*model
	random rand.PCG
	rate   float32

	rows    []uint32 // of the tokens that subsampling kept
	ends    []int    // of the sequences in rows
	outputs []uint32 // for each of rows: itself, then its noise words

	context                []uint32
	ones, shares, slopes   []float32
	hidden, hiddenGradient []float32
}

func newTrainer(m *model) *trainer {
	// Whole cache lines, which no other worker's scratch then shares.
	floats := func(n int) []float32 { return make([]float32, n, simd.Padded(n)) }
	return &trainer{
		model: m, context: make([]uint32, 0, simd.Padded(2*m.Window)), ones: slices.Repeat([]float32{1}, 2*m.Window),
		shares: floats(2 * m.Window), slopes: floats(m.Negative + 1), hidden: floats(m.in.Width), hiddenGradient: floats(m.in.Width),
	}
}

// draw makes the random choices for a piece ahead of its arithmetic, so that their rows can be prefetched.
func (t *trainer) draw(ids []text.ID) {
	t.rows, t.ends, t.outputs = t.rows[:0], t.ends[:0], t.outputs[:0]
	for _, id := range ids {
		if e := t.entries[id]; uint32(t.random.Uint64()) < e.keep {
			t.rows, t.outputs = append(t.rows, e.row), append(t.outputs, e.row)
			for range t.Negative {
				t.outputs = append(t.outputs, t.noise.Draw(t.random.Uint64()))
			}
		}
		if id == text.End {
			t.ends = append(t.ends, len(t.rows))
		}
	}
	t.ends = append(t.ends, len(t.rows))
}

// ahead is how many positions early a row is asked for: a fetch from memory takes about as long as that many steps.
const ahead = 2

func (t *trainer) train(ids []text.ID) {
	t.draw(ids)
	start, each := 0, t.Negative+1
	for _, end := range t.ends {
		for i := start; i < end; i++ {
			if next := i + ahead; next < len(t.rows) {
				t.out.Prefetch(t.outputs[next*each:][:each])
				t.in.Prefetch(t.rows[min(next+t.Window, len(t.rows)-1):][:1])
			}
			reach := 1 + int(t.random.Uint64()>>32*uint64(t.Window)>>32)
			context := append(append(t.context, t.rows[max(start, i-reach):i]...), t.rows[i+1:min(end, i+1+reach)]...)
			if outputs := t.outputs[i*each:][:each]; t.Method == SkipGram {
				t.skipGram(context, outputs)
			} else if len(context) > 0 {
				t.cbow(context, outputs)
			}
		}
		start = end
	}
}

// cbow predicts from the mean of the context (4.16). Each of its words takes the whole gradient, as in word2vec.
func (t *trainer) cbow(context, outputs []uint32) {
	share := 1 / float32(len(context))
	for i := range context {
		t.shares[i] = share
	}
	clear(t.hidden)
	clear(t.hiddenGradient)
	t.in.Gather(t.hidden, context, t.shares)
	t.ascend(t.hidden, t.hiddenGradient, outputs)
	t.in.Scatter(context, t.ones, t.hiddenGradient)
}

// skipGram predicts from each word of the context. They share the noise words, whose rows then stay in the
// first-level cache; the expected gradient is that of separate draws.
func (t *trainer) skipGram(context, outputs []uint32) {
	for _, word := range context {
		row := t.in.Row(word)
		t.ascend(row, row, outputs)
	}
}

// ascend takes a step up log σ(u₀) + Σ log σ(−uᵢ), where uᵢ = h·out[outputs[i]] (4.23), and adds h's step to gradient.
func (t *trainer) ascend(h, gradient []float32, outputs []uint32) {
	slopes := t.slopes[:len(outputs)]
	t.out.Dots(slopes, outputs, h)
	slopes[0] = t.rate * sigmoid(-slopes[0])
	for i := 1; i < len(outputs); i++ {
		if slopes[i] = -t.rate * sigmoid(slopes[i]); outputs[i] == outputs[0] {
			slopes[i] = 0
		}
	}
	t.out.Exchange(gradient, outputs, slopes, h)
}

// sigmoids holds σ at the middle of each 1/64 from −8 to 8. Its two ends stand for all beyond, and are 0 and 1.
var sigmoids = func() (table [1024]float32) {
	for i := 1; i < len(table); i++ {
		table[i] = float32(1 / (1 + math.Exp(8-(float64(i)+0.5)/64)))
	}
	table[len(table)-1] = 1
	return table
}()

func sigmoid(x float32) float32 { return sigmoids[min(max(int(x*64+512), 0), len(sigmoids)-1)] }
