package trie

import (
	"context"
	"sync/atomic"

	"github.com/markern/markern/compute/job"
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

// LogProb returns the log10 probability in slot i, unless that is empty.
func (l List) LogProb(i int) (float32, bool) {
	at := l.m.row(l.t, l.first+int64(i))
	return l.t.prob(at), l.t.number == 1 || l.t.key(at) != 0
}

// Word returns the word in slot i, which is not empty. Many tells that thousands more will be asked for.
func (l List) Word(i int, many bool) text.ID {
	if l.t.number == 1 {
		return text.ID(i)
	}
	return l.m.wordOf(l.t, l.t.key(l.m.row(l.t, l.first+int64(i))), many)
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
