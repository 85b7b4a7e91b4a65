package trie

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sort"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
)

// Store writes the model into w and commits that. If bits is not 0 it quantises: a row's
// probability takes so many bits, and its backoff and size one more between them.
// Slots stay where they are, so only the numbers change.
func (m *Model) Store(ctx context.Context, env job.Env, w *container.Writer, bits uint) error {
	h := m.Header
	h.Orders = slices.Clone(h.Orders)
	for i := 0; bits > 0 && i < len(h.Orders); i++ {
		m.quantise(&h.Orders[i], &m.tables[i], bits)
	}
	places, err := h.Reserve(w, m.Lexicon)
	if err != nil {
		return err
	}
	var total int64
	for n := range h.Orders {
		total += h.Bytes(n + 1)
	}
	phase := env.Begin("store", total, "bytes")
	defer phase.End()
	for i := range h.Orders {
		t := &m.tables[i]
		emit := func(data []byte, at int64) error {
			_, err := w.File().WriteAt(data, places[i]/8+at)
			if phase.Add(int64(len(data))); m.file != nil {
				t.section.Release(0, min(8*at/h.RowBits(i+1)*t.width/8, int64(len(t.section.Data))))
			}
			return err
		}
		if m.file == nil && bits == 0 && i+1 < len(h.Orders) { // packed just so already
			err = emit(t.data[:h.Bytes(i+1)], 0)
		} else {
			err = h.packSlots(ctx, env, i+1, m.transcoder(&h, t), emit)
		}
		if err := cmp.Or(err, m.Err()); err != nil {
			return err
		}
	}
	return w.Commit(ctx, env)
}

// transcoder returns what writes a slot of t as h lays it out.
func (m *Model) transcoder(h *Header, t *table) func(p *Packer, slot int64) {
	o := &h.Orders[t.number-1]
	return func(p *Packer, slot int64) {
		at := m.row(t, slot)
		c := m.context(t, at, 0)
		r := Row{Key: t.key(at), Size: uint8(c.size()), Prob: ProbCode(t.prob(at)), Backoff: math.Float32bits(c.Backoff)}
		if len(h.Orders) == 1 {
			r.Key = 0
		}
		if o.Probs != nil {
			r.Prob = nearest(o.Probs, t.prob(at))
		}
		if o.Backoffs != nil {
			r.Backoff = nearest(o.Backoffs[int(r.Size)<<o.BackoffBits:][:1<<o.BackoffBits], c.Backoff)
		}
		p.PutRow(o, r)
		for i := 1; t.number == 1 && i < len(m.tables)-1; i++ {
			p.Put(t.bits(at+m.tables[i].firstAt)&m.tables[i].keyMask, h.Orders[i].KeyBits)
		}
	}
}

// nearest returns the index of the closest entry of a sorted codebook, whose length is a power of two.
func nearest(codebook []float32, x float32) uint32 {
	i := 0
	for step := len(codebook) / 2; step > 0; step /= 2 {
		// The sign bit stands in for a branch that nothing could predict.
		i += step & int(int32(math.Float32bits(codebook[i+step-1]+codebook[i+step]-2*x))>>31)
	}
	return uint32(i)
}

const (
	maxSamples = 1 << 19
	firstRows  = 1 << 12 // are all sampled, since the early words are the frequent ones
)

// quantise fits the codebooks of o to a sample of the rows of t.
func (m *Model) quantise(o *Order, t *table, bits uint) {
	var (
		probs    []float32
		backoffs [1 << SizeBits][]float32
	)
	for slot := int64(0); slot < t.Slots; slot++ {
		at := m.row(t, slot)
		c := m.context(t, at, 0)
		probs, backoffs[c.size()] = append(probs, t.prob(at)), append(backoffs[c.size()], c.Backoff)
		if slot >= firstRows {
			slot += t.Slots / maxSamples
		}
		if m.file != nil && len(probs)%firstRows == 0 {
			t.section.Release(0, at/8)
		}
	}
	if o.ProbBits, o.Probs = bits, codebook(probs, 1<<bits); o.BackoffBits > 0 {
		o.BackoffBits, o.Backoffs = bits+1-SizeBits, nil
		for _, samples := range backoffs {
			o.Backoffs = append(o.Backoffs, codebook(samples, 1<<o.BackoffBits)...)
		}
	}
}

// codebook returns n rising values that are close to the samples: those themselves if they
// are few, and otherwise by Lloyd's algorithm.
func codebook(samples []float32, n int) []float32 {
	slices.Sort(samples)
	book := slices.Compact(slices.Clone(samples))
	if len(book) > n {
		book = spread(samples, book, n)
		sums := make([]float64, len(samples)+1)
		for i, x := range samples {
			sums[i+1] = sums[i] + float64(x)
		}
		for range 30 {
			for i, from := 0, 0; i < n; i++ {
				to := sort.Search(len(samples), func(j int) bool { return i+1 < n && 2*samples[j] > book[i]+book[i+1] })
				if to > from {
					book[i], from = float32((sums[to]-sums[from])/float64(to-from)), to
				}
			}
		}
		slices.Sort(book)
	}
	if len(book) == 0 {
		book = []float32{0}
	}
	return append(book, slices.Repeat(book[len(book)-1:], n-len(book))...)
}

// spread picks n of the distinct values, as dense as the cube root of the samples' density,
// which is where Lloyd's algorithm ends up for the square error.
func spread(samples, distinct []float32, n int) []float32 {
	const widestGap = 1 // or an outlier such as -99 would draw most of the values
	weights, total, at := make([]float64, len(distinct)), 0.0, 0
	for i, x := range distinct {
		from := at
		for at < len(samples) && samples[at] == x {
			at++
		}
		gap := min(float64(distinct[min(i+1, len(distinct)-1)]-distinct[max(i-1, 0)]), widestGap)
		total += math.Cbrt(float64(at-from) * gap * gap)
		weights[i] = total
	}
	book, last := make([]float32, n), -1
	for i := range book {
		wanted := sort.SearchFloat64s(weights, total*float64(i)/float64(n-1))
		last = min(max(wanted, last+1), len(distinct)-(n-i))
		book[i] = distinct[last]
	}
	return book
}
