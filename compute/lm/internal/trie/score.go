package trie

import (
	"unsafe"

	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/text"
)

// A state is a Context for each length from 1 to the order less one.

// Start sets a state to that after <s>.
func (m *Model) Start(state []Context) {
	if clear(state); len(state) > 0 {
		state[0] = m.begin
	}
}

// Advance returns the log10 probability of w, and the length of the row that gave it, and adds w to the state.
// That is the longest matching row's probability, plus the backoffs of the longer contexts.
func (m *Model) Advance(state []Context, w text.ID) (logProb float32, length int) {
	unigram := m.unigram(w)
	logProb, length = m.tables[0].prob(unigram), 1
	next := m.context(&m.tables[0], unigram, w)
	// Each order's miss is independent of the others, so all are started before any is waited for.
	var places [8]int
	origin, n := unsafe.Pointer(&m.tables[0].data[0]), min(len(state), len(places))
	for i, c := range state[:n] {
		t := &m.tables[i+1]
		places[i] = int(uintptr(unsafe.Pointer(&t.data[0]))-uintptr(origin)) + int(c.place()*t.width>>3)
	}
	simd.Prefetch(origin, places[:n], 32)
	for i, c := range state {
		t := &m.tables[i+1]
		state[i], next = next, Context{}
		if slot := m.find(t, c, w, unigram); slot >= 0 {
			logProb, length, next = t.prob(slot*t.width), i+2, m.context(t, slot*t.width, w)
		} else {
			logProb += c.Backoff
		}
	}
	return logProb, length
}

// BatchSize is how many look-ups have their cache misses overlapped.
const BatchSize = 256

// Break in a sequence of ids forgets all context. Its own score means nothing.
const Break = text.Missing

// Batch is one goroutine's space for many look-ups at once.
type Batch struct {
	words    [BatchSize]text.ID
	unigrams [BatchSize]int64
	contexts [BatchSize + 1]Context
	slots    [BatchSize]int64

	active [BatchSize]int32
	spans  [BatchSize]span
	places [BatchSize]int
}

// setWords makes ids the words to look up, and starts loading their unigram rows.
func (m *Model) setWords(b *Batch, ids []text.ID) {
	u := &m.tables[0]
	for i, w := range ids {
		if w == Break {
			w = text.Unknown
		}
		b.words[i], b.unigrams[i] = w, m.unigram(w)
		b.places[i] = int(b.unigrams[i] >> 3)
	}
	simd.Prefetch(unsafe.Pointer(&u.data[0]), b.places[:len(ids)], int(u.width/4)+8)
}

// findAll looks up each of the first n words in the list of its context. It leaves the slots
// of those whose context has a list, which it returns, in b.slots.
func (m *Model) findAll(b *Batch, t *table, n int) []int32 {
	k := 0
	for i, c := range b.contexts[:n] {
		b.active[k], b.places[k] = int32(i), int(c.place()*t.width>>3)
		k += simd.Bit(c.Extends())
	}
	active := b.active[:k]
	simd.Prefetch(unsafe.Pointer(&t.data[0]), b.places[:k], 32)
	for j, i := range active {
		b.spans[j] = m.spanOf(t, b.contexts[i])
		b.slots[i] = b.spans[j].home(b.words[i])
		b.places[j] = int((b.spans[j].first + b.slots[i]) * t.width >> 3)
	}
	simd.Prefetch(unsafe.Pointer(&t.data[0]), b.places[:k], 64)
	for j, i := range active {
		lo, hi := m.keys(t, b.words[i], b.unigrams[i])
		b.slots[i] = m.search(t, b.spans[j], b.slots[i], lo, hi)
	}
	return active
}

// ScoreAll is Advance for each of ids, except that </s> is followed by the state of Start.
// It takes a batch through one order at a time, which lets hundreds of misses overlap.
func (m *Model) ScoreAll(b *Batch, state []Context, ids []text.ID, logProbs []float32, lengths []uint8) {
	for len(ids) > 0 {
		n := min(len(ids), BatchSize)
		m.scoreBatch(b, state, ids[:n], logProbs[:n], lengths[:n])
		ids, logProbs, lengths = ids[n:], logProbs[n:], lengths[n:]
	}
}

func (m *Model) scoreBatch(b *Batch, state []Context, ids []text.ID, logProbs []float32, lengths []uint8) {
	m.setWords(b, ids)
	u, n := &m.tables[0], len(ids)
	for i, w := range ids {
		logProbs[i], lengths[i], b.contexts[i+1] = u.prob(b.unigrams[i]), 1, m.context(u, b.unigrams[i], b.words[i])
		switch w {
		case text.End:
			b.contexts[i+1] = m.begin
		case Break:
			b.contexts[i+1] = Context{}
		}
	}
	for length := range state {
		t := &m.tables[length+1]
		b.contexts[0], state[length] = state[length], b.contexts[n]
		active := m.findAll(b, t, n)
		for i, c := range b.contexts[:n] {
			logProbs[i] += c.Backoff
		}
		clear(b.contexts[:n+1])
		for _, i := range active {
			if at := b.slots[i] * t.width; at >= 0 {
				if logProbs[i], lengths[i] = t.prob(at), uint8(length+2); ids[i] != text.End && ids[i] != Break {
					b.contexts[i+1] = m.context(t, at, ids[i])
				}
			}
		}
	}
}

// Locate finds the slot of the row of each n-gram, or -1. Each is length ids, and one starts at every stride of grams.
func (m *Model) Locate(b *Batch, grams []text.ID, stride, length int, slots []int64) {
	var column [BatchSize]text.ID
	for ; len(slots) > 0; slots = slots[min(len(slots), BatchSize):] {
		found := slots[:min(len(slots), BatchSize)]
		for position := range length {
			t := &m.tables[position]
			for i := range found {
				column[i], found[i] = grams[i*stride+position], -1
			}
			m.setWords(b, column[:len(found)])
			if position == 0 {
				for i, w := range column[:len(found)] {
					found[i] = int64(w)
				}
			} else {
				for _, i := range m.findAll(b, t, len(found)) {
					found[i] = b.slots[i]
				}
			}
			for i, slot := range found {
				if b.contexts[i] = (Context{}); slot >= 0 && position+1 < length {
					b.contexts[i] = m.context(t, slot*t.width, column[i])
				}
			}
		}
		grams = grams[min(len(grams), BatchSize*stride):]
	}
}

// Conditionals sets logProbs to that of the last word of each n-gram after the others. They lie as for Locate.
func (m *Model) Conditionals(b *Batch, grams []text.ID, stride, length int, logProbs []float32) {
	var (
		ids     [BatchSize]text.ID
		scores  [BatchSize]float32
		lengths [BatchSize]uint8
		state   [32]Context
	)
	for first := 0; first < len(logProbs); {
		n := min(len(logProbs)-first, BatchSize/(length+1))
		for i := range n {
			ids[i*(length+1)] = Break
			copy(ids[i*(length+1)+1:], grams[(first+i)*stride:][:length])
		}
		m.ScoreAll(b, state[:len(m.tables)-1], ids[:n*(length+1)], scores[:], lengths[:])
		for i := range n {
			logProbs[first+i] = scores[i*(length+1)+length]
		}
		first += n
	}
}
