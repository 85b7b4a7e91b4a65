package kneserney

import (
	"math/bits"
	"slices"

	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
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

	records ngram.Records
	latest  []int32 // by word, its last row in the level that is being folded
	shapes  []shape // of the level that was last assessed
}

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

type status uint8

const (
	kept    status = iota
	dropped        // by pruning; it still counts toward the discounts, and its mass backs off
	padded         // no part of the text
)

// extension is a row of a wide context. Its fields are exported for checkpoints.
type extension struct {
	Adjusted, Raw uint64
	Word          text.ID
}

// read makes the tree of a part that is not wide.
func (t *tree) read(table *ngram.Table, part ngram.Part) error {
	r := &t.records
	if err := table.ReadPart(r, part); err != nil {
		return err
	}
	t.base, t.top, t.under = len(part.Context), table.Order-1, part.Context
	for length := t.base + 1; length <= t.top; length++ {
		l := &t.levels[length]
		l.oldest = r.Oldest(length)
		l.contexts = resize(l.contexts, len(l.oldest)+1)
		contexts, n, parent := l.contexts, 0, int32(-1)
		for _, shared := range r.Shared {
			parent += int32(opens(shared, length-1))
			contexts[n] = contextNode{parent: max(parent, 0)}
			n += opens(shared, length)
		}
		l.contexts = contexts[:n]
	}
	t.words.reset()
	top, context := &t.levels[t.top], int32(-1)
	top.rows = resize(top.rows, r.Len())
	for i, w := range r.Next() {
		context += int32(opens(r.Shared[i], t.top))
		top.rows[i] = row{adjusted: r.Count[i], raw: r.Count[i], word: t.words.add(w), context: max(context, 0)}
	}
	t.foldAll()
	return nil
}

// opens is 1 if a record that shares so many words with the one before starts a new context of a length.
func opens(shared uint8, length int) int { return int(uint(int(shared)-length) >> 63) }

// widen makes the tree whose own level is one wide context, given latest word first.
func (t *tree) widen(context []text.ID, rows []extension) {
	t.base, t.top, t.under = len(context)-1, len(context), context[:len(context)-1]
	t.words.reset()
	l := &t.levels[t.top]
	l.oldest, l.contexts, l.rows = context[t.base:], append(l.contexts[:0], contextNode{}), resize(l.rows, len(rows))
	for i, r := range rows {
		l.rows[i] = row{adjusted: r.Adjusted, raw: r.Raw, word: t.words.add(r.Word)}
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
// Whether a row is new cannot be predicted, so the loop has no branch.
func (t *tree) fold(upper, lower *level) {
	latest, contexts := t.latest, upper.contexts
	clear(latest)
	rows := resize(lower.rows, len(upper.rows))
	clear(rows)
	var n, first, current int32 // first is that of the current context's rows; latest counts from 1
	for i := range upper.rows {
		r := &upper.rows[i]
		context := contexts[r.context].parent
		if context != current {
			first = n
		}
		at := latest[r.word]
		if at <= first {
			at = n + 1
		}
		n, current, latest[r.word], r.lower = max(n, at), context, at, at-1
		below := &rows[at-1]
		below.word, below.context = r.word, context
		below.adjusted += min(r.raw, 1)
		below.raw += r.raw
	}
	lower.rows = rows[:n]
}

// contribution returns the rows of the base level, in the space of dst.
func (t *tree) contribution(dst []extension) []extension {
	dst = resize(dst, len(t.levels[t.base].rows))
	for i, r := range t.levels[t.base].rows {
		dst[i] = extension{r.adjusted, r.raw, t.words.ids[r.word]}
	}
	return dst
}

// extend returns the node of the context that adds an older word to parent's.
func (e *estimator) extend(parent contextNode, oldest text.ID) contextNode {
	node := contextNode{begins: oldest == text.Begin, status: parent.status}
	if parent.begins || node.begins && e.counts.Settings.Stream {
		node.status = padded
	} else if e.excluded != nil && e.excluded[oldest] {
		node.status = max(node.status, dropped)
	}
	return node
}

// assess decides which rows of a level are kept, and finds the shapes of its contexts. The levels below must have been assessed.
func (e *estimator) assess(t *tree, length int) {
	l, parents := &t.levels[length], t.levels[length-1].contexts
	if length == t.base+1 {
		parents = []contextNode{{}}
		for _, w := range t.under {
			parents[0] = e.extend(parents[0], w)
		}
	}
	for i, c := range l.contexts {
		l.contexts[i] = e.extend(parents[c.parent], l.oldest[i])
		l.contexts[i].parent = c.parent
	}
	t.shapes = resize(t.shapes, len(l.contexts))
	clear(t.shapes)
	shapes, contexts, threshold, excluded := t.shapes, l.contexts, e.threshold(length+1), e.excluded
	for i := range l.rows {
		r := &l.rows[i]
		c, s := contexts[r.context], &shapes[r.context]
		if c.begins { // nothing can precede it, so its raw count stands
			r.adjusted = r.raw
		}
		if r.status = c.status; r.raw <= threshold || excluded != nil && excluded[t.words.ids[r.word]] {
			r.status = max(r.status, dropped)
		}
		if s.sum += r.adjusted; r.status == kept {
			s.m[min(r.adjusted, 3)]++
		} else {
			s.dropped += r.adjusted
		}
	}
}

// wordIndex numbers the distinct words of a part, so that all else can use small dense arrays.
type wordIndex struct {
	ids   []text.ID
	slots []wordSlot
	shift uint
}

type wordSlot struct {
	word   text.ID
	number int32 // from 1
}

// reset empties the index, and sizes it for as many words as it had.
func (x *wordIndex) reset() {
	n := len(x.ids)
	x.ids = x.ids[:0]
	x.rebuild(n)
}

func (x *wordIndex) rebuild(words int) {
	size := bits.Len(uint(max(3*words, 64)))
	x.slots, x.shift = resize(x.slots, 1<<size), uint(64-size)
	clear(x.slots)
	for i, w := range x.ids {
		*x.slot(w) = wordSlot{w, int32(i + 1)}
	}
}

func (x *wordIndex) slot(w text.ID) *wordSlot {
	for i := int(uint64(w) * 0x9e3779b97f4a7c15 >> (x.shift & 63)); ; i++ {
		if s := &x.slots[i&(len(x.slots)-1)]; s.word == w || s.number == 0 {
			return s
		}
	}
}

func (x *wordIndex) add(w text.ID) int32 {
	s := x.slot(w)
	if s.number != 0 {
		return s.number - 1
	}
	x.ids = append(x.ids, w)
	if *s = (wordSlot{w, int32(len(x.ids))}); 2*len(x.ids) > len(x.slots) {
		x.rebuild(len(x.ids))
	}
	return int32(len(x.ids) - 1)
}

// clone returns a copy for others to read.
func (x *wordIndex) clone() wordIndex {
	return wordIndex{slices.Clone(x.ids), slices.Clone(x.slots), x.shift}
}
