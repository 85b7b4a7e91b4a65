package trie

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/text"
)

// List is the rows that extend one context. Equal lists of one model compare equal.
type List struct {
	m *Model
	t *table
	span
}

// List returns the list of a context of a length. That of length 0 is the unigrams, whatever c is.
func (m *Model) List(length int, c Context) List {
	t := &m.tables[length]
	if length == 0 {
		return List{m, t, span{0, t.Rows}}
	}
	return List{m, t, m.spanOf(t, c)}
}

// Slots returns the number of slots, of which some may be empty.
func (l List) Slots() int { return int(l.slots) }

// LogProb returns the log10 probability in slot i, which is not empty.
func (l List) LogProb(i int) float32 { return l.t.prob(l.m.row(l.t, l.first+int64(i))) }

// LogProbs sets dst to the log10 probabilities in the slots from first on, and to minus infinity for those that are empty.
func (l List) LogProbs(dst []float64, first int) {
	t, empty := l.t, math.Float64bits(math.Inf(-1))
	for i := range dst {
		at := l.m.row(t, l.first+int64(first+i))
		filled := simd.Bit(t.key(at) != 0) | simd.Bit(t.number == 1)
		dst[i] = math.Float64frombits(simd.Select(filled != 0, math.Float64bits(float64(t.prob(at))), empty))
	}
}

// Words sets words to those in some slots, which are not empty. Their cache misses overlap.
// Many tells that thousands more will be asked for.
func (l List) Words(words []text.ID, slots []uint32, many bool) {
	if l.t.number == 1 {
		copy(words, slots)
		return
	}
	var keys [BatchSize]uint64
	for len(slots) > 0 {
		n := min(len(slots), BatchSize)
		for i, slot := range slots[:n] {
			keys[i] = l.t.key(l.m.row(l.t, l.first+int64(slot)))
		}
		l.m.wordsOf(l.t, words, keys[:n], many)
		words, slots = words[n:], slots[n:]
	}
}

// Find returns the slot of w, or -1.
func (l List) Find(w text.ID) int {
	if l.t.number == 1 {
		return int(w)
	}
	if l.slots == 0 {
		return -1
	}
	lo, hi := l.m.keys(l.t, w, l.m.unigram(w))
	return int(max(l.m.search(l.t, l.span, l.home(w), lo, hi)-l.first, -1))
}

// States returns how many contexts of full length have a list.
func (m *Model) States(ctx context.Context, env job.Env) (int64, error) {
	if len(m.tables) == 1 {
		return 1, nil
	}
	const step = 1 << 20
	var states atomic.Int64
	t := &m.tables[len(m.tables)-2]
	err := job.ForEach(ctx, env.Workers(), int((t.Slots+step-1)/step), func(_, i int) error {
		from, to, n := int64(i)*step, min(int64(i+1)*step, t.Slots), int64(0)
		for slot := from; slot < to; slot++ {
			n += min(m.context(t, m.row(t, slot), 0).size(), 1)
		}
		if states.Add(n); m.file != nil {
			t.section.Release(from*t.width/8, to*t.width/8)
		}
		return m.Err()
	})
	return states.Load(), err
}
