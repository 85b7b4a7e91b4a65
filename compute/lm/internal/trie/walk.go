package trie

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"unsafe"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/text"
)

// Grams is some rows of one order.
type Grams struct {
	Order int
	IDs   []text.ID // Order for each row, the oldest first
	Rows  []Gram
}

// Gram is the numbers of a row.
type Gram struct {
	Context // the row's own, so with its backoff
	LogProb float32
	Slot    int64
	Parent  int64 // the slot of the row that is its context
}

// Words returns the ids of row i.
func (g *Grams) Words(i int) []text.ID { return g.IDs[i*g.Order:][:g.Order] }

// walkStep is about how many rows are visited together.
const walkStep = 4096

// Walk visits the rows of an order, sorted by their ids with the oldest word first. Work gets
// them in parallel, a few thousand at a time and never part of a list, with numbers as in
// job.Pipeline below Env.Workers and its Slots. Finish then gets them in order. Either may be nil.
func (m *Model) Walk(ctx context.Context, env job.Env, order int, work func(worker, slot int, g *Grams) error, finish func(slot int, g *Grams) error) error {
	env = env.ForItems(int(m.Orders[order-1].Slots / walkStep))
	var failure error
	next, stop := iter.Pull(func(yield func(*Grams) bool) {
		failure = job.Guard(func() error {
			m.walk(order-1, yield)
			return nil
		})
	})
	defer stop()
	// The walk stops one order short, and leaves the last and largest step to the workers.
	parents, children := make([]Grams, job.Slots(env.Workers())), make([]Grams, job.Slots(env.Workers()))
	unigram, left := 0, m.Orders[order-1].Rows
	err := job.Pipeline{
		Workers: env.Workers(),
		Next: func(slot int) (bool, error) {
			if order == 1 {
				unigram += walkStep
				return m.unigrams(&children[slot], unigram-walkStep), nil
			}
			g, more := next()
			if more {
				parents[slot] = Grams{g.Order, append(parents[slot].IDs[:0], g.IDs...), append(parents[slot].Rows[:0], g.Rows...)}
			}
			return more, failure
		},
		Work: func(worker, slot int) error {
			if order > 1 {
				m.expand(&parents[slot], &children[slot])
			}
			if err := m.Err(); err != nil || work == nil {
				return err
			}
			return work(worker, slot, &children[slot])
		},
		Finish: func(slot int) error {
			// Callers make room for the rows that the header promises.
			if left -= int64(len(children[slot].Rows)); left < 0 && m.file != nil {
				return m.file.Damaged("it has more rows than its header says")
			} else if finish == nil {
				return nil
			}
			return finish(slot, &children[slot])
		},
	}.Run(ctx)
	return cmp.Or(err, m.Err())
}

// walk yields the rows of an order below the top, in runs that have about walkStep rows under them.
func (m *Model) walk(order int, yield func(*Grams) bool) bool {
	var g Grams
	split := func() bool {
		t, first, gathered := &m.tables[order], 0, int64(0)
		for i, r := range g.Rows {
			if gathered += m.spanOf(t, r.Context).slots; gathered >= walkStep || i+1 == len(g.Rows) {
				if !yield(&Grams{order, g.IDs[first*order : (i+1)*order], g.Rows[first : i+1]}) {
					return false
				}
				first, gathered = i+1, 0
			}
		}
		return m.Err() == nil
	}
	if order > 1 {
		return m.walk(order-1, func(parents *Grams) bool {
			m.expand(parents, &g)
			return split()
		})
	}
	for first := 0; m.unigrams(&g, first); first += walkStep {
		if !split() {
			return false
		}
	}
	return true
}

// unigrams sets g to the unigrams from first on, and tells whether there are any.
func (m *Model) unigrams(g *Grams, first int) bool {
	*g = Grams{1, g.IDs[:0], g.Rows[:0]}
	for w := text.ID(first); int64(w) < min(int64(first+walkStep), m.Orders[0].Rows); w++ {
		at := m.unigram(w)
		g.IDs, g.Rows = append(g.IDs, w), append(g.Rows, Gram{Context: m.context(&m.tables[0], at, w), LogProb: m.tables[0].prob(at), Slot: int64(w)})
	}
	return len(g.Rows) > 0
}

// expand sets children to the rows that extend parents.
func (m *Model) expand(parents, children *Grams) {
	t, order := &m.tables[parents.Order], parents.Order+1
	ids, rows := children.IDs[:0], children.Rows[:0]
	var found rowsFound
	for first := 0; first < len(parents.Rows); first += BatchSize {
		batch := parents.Rows[first:min(first+BatchSize, len(parents.Rows))]
		m.findRows(t, batch, &found)
		from := 0
		for i, parent := range batch {
			list := found.sorted(from, found.ends[i])
			for _, packed := range list {
				w, slot := text.ID(packed>>32), found.firsts[i]+int64(uint32(packed))
				rows = append(rows, Gram{m.context(t, slot*t.width, w), t.prob(slot * t.width), slot, parent.Slot})
				ids = append(append(ids, parents.Words(first+i)...), w)
			}
			from = found.ends[i]
		}
	}
	*children = Grams{order, ids, rows}
}

// rowsFound is the rows of the lists of a batch of contexts.
type rowsFound struct {
	firsts [BatchSize]int64 // the first slot of each list
	ends   [BatchSize]int   // of each list in the slices below
	keys   []uint64
	slots  []uint32 // within the list
	words  []text.ID
}

func (m *Model) findRows(t *table, contexts []Gram, f *rowsFound) {
	var places [BatchSize]int
	for i := range contexts {
		places[i] = int(contexts[i].place() * t.width >> 3)
	}
	simd.Prefetch(unsafe.Pointer(&t.data[0]), places[:len(contexts)], 32)
	keys, slots := f.keys[:0], f.slots[:0]
	for i := range contexts {
		s := m.spanOf(t, contexts[i].Context)
		for slot := range s.slots {
			if key := t.key(m.row(t, s.first+slot)); key != 0 {
				keys, slots = append(keys, key), append(slots, uint32(slot))
			}
		}
		f.firsts[i], f.ends[i] = s.first, len(keys)
	}
	f.keys, f.slots, f.words = keys, slots, slices.Grow(f.words[:0], len(keys))[:len(keys)]
	m.wordsOf(t, f.words, keys, true)
}

// sorted returns word<<32 | slot for each row of a list, by word. It spoils their keys.
func (f *rowsFound) sorted(from, to int) []uint64 {
	list := f.keys[from:to]
	for i := range list {
		list[i] = uint64(f.words[from+i])<<32 | uint64(f.slots[from+i])
	}
	if len(list) >= Long {
		slices.Sort(list)
	}
	return list
}
