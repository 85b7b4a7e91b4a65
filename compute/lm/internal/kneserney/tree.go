package kneserney

import (
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/tiny"
)

// tree is the n-grams of one part, for each length of context from base to top. It is one worker's.
//
// The base level has the one wide context that the part lies under. Its rows are the part's
// distinct next words, with this part's share of their counts. The levels above are the part's own.
type tree struct {
	base, top int
	levels    [ngram.MaxOrder]level
	words     wordIndex
	under     []text.ID // the base's context, latest word first

	opens, closes bool // it is the first slice of its part, and the last

	records ngram.Records
	numbers []int32    // of the records' next words, in words
	latest  []sighting // by word, in the level that is being folded
	shapes  []shape    // of the level that was last assessed
}

// sighting is the last row of a word, and its context + 1.
type sighting struct{ context, row int32 }

// level is the contexts of one length, and their rows, grouped by context.
type level struct {
	oldest   []text.ID
	contexts []contextNode
	rows     []row
}

type contextNode struct {
	parent int32 // the same context without its oldest word
	begins bool  // its oldest word is <s>
	status status
}

type row struct {
	adjusted, raw uint64
	word          int32 // in tree.words
	context       int32
	lower         int32 // the same n-gram without its oldest word
	status        status
}

// status is flags, and 0 for what the model keeps.
type status uint8

const (
	kept    status = iota
	dropped        // by pruning; it still counts toward the discounts, and its mass backs off
	padded         // no part of the text
)

// extensions is rows of a wide context. Its fields are exported for checkpoints.
type extensions struct {
	Words  []text.ID
	Counts []counts
}

type counts struct{ Adjusted, Raw uint64 }

// read makes the tree of a part that is not wide.
func (t *tree) read(table *ngram.Table, part ngram.Part) error {
	r := &t.records
	if err := table.ReadPart(r, part); err != nil {
		return err
	}
	t.base, t.top, t.under, t.opens, t.closes = len(part.Context), table.Order-1, part.Context, true, true
	for length := t.base + 1; length <= t.top; length++ {
		l := &t.levels[length]
		l.oldest = r.Oldest(length)
		l.contexts = linkContexts(resize(l.contexts, len(l.oldest)+1), r.Shared, uint8(length), length == t.base+1)
	}
	t.words.reset(r.Len())
	t.numbers = t.words.addAll(t.numbers, r.Next())
	top := &t.levels[t.top]
	top.rows = resize(top.rows, r.Len())
	rows, length, context := top.rows, uint8(t.top), int32(-1+simd.Bit(t.top == 0))
	shared, counts, numbers := r.Shared[:len(rows)], r.Count[:len(rows)], t.numbers[:len(rows)]
	for i := range rows {
		context += int32(simd.Bit(shared[i] < length))
		row := &rows[i]
		row.adjusted, row.raw, row.word, row.context = counts[i], counts[i], numbers[i], context
	}
	t.foldAll()
	return nil
}

// linkContexts gives each context of a length its parent. A record opens one if it shares fewer words with the record before.
func linkContexts(contexts []contextNode, shared []uint8, length uint8, underBase bool) []contextNode {
	if underBase {
		clear(contexts)
		return contexts[:len(contexts)-1]
	}
	n, parent := 0, int32(-1)
	for _, words := range shared {
		parent += int32(simd.Bit(words < length-1))
		contexts[n].parent = parent
		n += simd.Bit(words < length)
	}
	return contexts[:n]
}

// wideStep is how many rows of a wide context are in a tree at a time.
func wideStep() int { return tiny.Or(1<<14, 3) }

// eachSlice calls visit with the tree of each slice of the rows of a wide context, given latest word first.
func (t *tree) eachSlice(context []text.ID, rows *extensions, visit func() error) error {
	for from, n := 0, len(rows.Words); from < n; from += wideStep() {
		to := min(from+wideStep(), n)
		t.widen(context, &extensions{rows.Words[from:to], rows.Counts[from:to]})
		t.opens, t.closes = from == 0, to == n
		if err := visit(); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) widen(context []text.ID, rows *extensions) {
	t.base, t.top, t.under = len(context)-1, len(context), context[:len(context)-1]
	t.words.reset(len(rows.Words))
	t.numbers = t.words.addAll(t.numbers, rows.Words)
	l := &t.levels[t.top]
	l.oldest, l.contexts, l.rows = context[t.base:], append(l.contexts[:0], contextNode{}), resize(l.rows, len(rows.Words))
	for i, counts := range rows.Counts {
		l.rows[i] = row{adjusted: counts.Adjusted, raw: counts.Raw, word: int32(i)}
	}
	t.foldAll()
}

func (t *tree) foldAll() {
	t.latest = resize(t.latest, len(t.words.ids))
	for length := t.top; length > t.base; length-- {
		t.fold(&t.levels[length], &t.levels[length-1])
	}
}

// fold makes the rows of lower from those of upper. The adjusted count of a row is the
// number of rows above it, which is the number of distinct words before it.
// Whether a row is new cannot be predicted, so the loops have no branch.
func (t *tree) fold(upper, lower *level) {
	above, latest, contexts := upper.rows, t.latest, upper.contexts
	clear(latest)
	var n int32
	for i := range above {
		r := &above[i]
		seen, context := &latest[r.word], contexts[r.context].parent+1
		fresh := seen.context != context
		r.lower = simd.Select(fresh, n, seen.row)
		*seen, n = sighting{context, r.lower}, n+int32(simd.Bit(fresh))
	}
	lower.rows = resize(lower.rows, int(n))
	below := lower.rows
	clear(below)
	for i := range above {
		r := &above[i]
		sum := &below[r.lower]
		sum.word, sum.context = r.word, contexts[r.context].parent
		sum.adjusted, sum.raw = sum.adjusted+uint64(simd.Bit(r.raw > 0)), sum.raw+r.raw
	}
}

// contribution sets dst to the rows of the base level.
func (t *tree) contribution(dst *extensions) {
	rows := t.levels[t.base].rows
	dst.Words, dst.Counts = append(dst.Words[:0], t.words.ids...), resize(dst.Counts, len(rows))
	for i := range rows {
		dst.Counts[i] = counts{rows[i].adjusted, rows[i].raw}
	}
}

// assess decides which rows of a level are kept, and finds the shapes of its contexts. The levels below must have been assessed.
func (e *estimator) assess(t *tree, length int) {
	l, parents := &t.levels[length], t.levels[length-1].contexts
	if length == t.base+1 {
		parents = []contextNode{{}}
		for i := range t.under {
			e.inherit(parents, parents, t.under[i:i+1])
		}
	}
	e.inherit(l.contexts, parents, l.oldest)
	t.shapes = resize(t.shapes, len(l.contexts))
	rows, shapes, contexts, threshold := l.rows, t.shapes, l.contexts, e.threshold(length+1)
	for i := range rows {
		r := &rows[i]
		c := &contexts[r.context]
		// Nothing can precede <s>, so after it the raw count stands.
		r.adjusted, r.status = simd.Select(c.begins, r.raw, r.adjusted), c.status|status(simd.Bit(r.raw <= threshold))
	}
	for i := 0; e.excluded != nil && i < len(rows); i++ {
		rows[i].status |= status(simd.Bit(e.excluded[t.words.ids[rows[i].word]]))
	}
	sumShapes(shapes, rows)
}

// sumShapes keeps its sums in registers, and stores them for every row: the last store of each context stands.
func sumShapes(shapes []shape, rows []row) {
	var (
		s       shape
		context int32
	)
	for i := range rows {
		r := &rows[i]
		same, count := -uint64(simd.Bit(r.context == context)), r.adjusted&-uint64(simd.Bit(r.status == kept))
		s = shape{s.sum&same + r.adjusted, s.kept&same + count, s.few&same + fewOf[class(count)], s.rows&same + uint64(simd.Bit(r.status == kept))}
		context = r.context
		shapes[context] = s
	}
}

// class returns min(count, 3).
func class(count uint64) uint64 { return simd.Select(count > 3, 3, count) & 3 }

// inherit gives each context the status of its parent, and what its own oldest word adds.
func (e *estimator) inherit(contexts, parents []contextNode, oldest []text.ID) {
	stream := status(simd.Bit(e.counts.Settings.Stream))
	for i, w := range oldest[:len(contexts)] {
		c := &contexts[i]
		parent, begins := &parents[c.parent], w == text.Begin
		c.status = parent.status | padded*(status(simd.Bit(parent.begins))|status(simd.Bit(begins))&stream)
		c.begins = begins
	}
	for i := 0; e.excluded != nil && i < len(contexts); i++ {
		contexts[i].status |= status(simd.Bit(e.excluded[oldest[i]]))
	}
}
