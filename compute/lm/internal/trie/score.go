package trie

import (
	"math"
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
	// Each order's miss is independent of the others, so all are started before any is waited for.
	var ahead prefetches
	for i, c := range state[:min(len(state), len(ahead.places))] {
		if t := &m.tables[i+1]; c.size() == Long {
			s := m.spanOf(t, c)
			ahead.add(t, s.first+s.home(w))
		}
	}
	ahead.start()
	unigram := m.unigram(w)
	logProb, length = m.tables[0].prob(unigram), 1
	next := m.context(&m.tables[0], unigram, w)
	for i, c := range state {
		t := &m.tables[i+1]
		if state[i] = next; next.Extends() {
			ahead.add(t, next.place())
		}
		if slot := m.find(t, c, w, unigram); slot >= 0 {
			logProb, length, next = t.prob(slot*t.width), i+2, m.context(t, slot*t.width, w)
		} else {
			logProb, next = logProb+c.Backoff, Context{}
		}
	}
	ahead.start() // the next word's lists, which load while the caller finds that word
	return logProb, length
}

// prefetches gathers a few rows of any orders to start loading.
type prefetches struct {
	origin unsafe.Pointer
	places [8]int
	n      int
}

func (p *prefetches) add(t *table, slot int64) {
	data := unsafe.Pointer(unsafe.SliceData(t.data))
	if p.n == 0 {
		p.origin = data
	}
	p.places[uint(p.n)%uint(len(p.places))] = int(uintptr(data)-uintptr(p.origin)) + int(slot*t.width>>3)
	p.n++
}

func (p *prefetches) start() {
	simd.Prefetch(p.origin, p.places[:min(p.n, len(p.places))], 48)
	p.n = 0
}

// BatchSize is how many look-ups have their cache misses overlapped.
const BatchSize = 256

// Break in a sequence of ids forgets all context. Its own score means nothing.
const Break = text.Missing

// Batch is one goroutine's space for many look-ups at once.
type Batch struct {
	words    [BatchSize]text.ID
	unigrams [BatchSize]int64
	live     [BatchSize + 1]query
	probes   [BatchSize + 1]probe
	pending  [BatchSize]uint8
	places   [BatchSize + 1]int
}

// query asks for a word of the batch in the list of a context.
type query struct {
	Context
	word int32
}

// probe is a search in progress. Places are in bits.
type probe struct {
	at, start, end int64
	lo, width      uint64 // of the range of keys
	left           uint32 // slots
	word           int32
}

// setWords makes ids the words to look up, and starts loading their unigram rows.
func (m *Model) setWords(b *Batch, ids []text.ID) {
	u := &m.tables[0]
	for i, w := range ids {
		w = simd.Select(w == Break, text.Unknown, w)
		b.words[i], b.unigrams[i] = w, int64(w)*u.width
		b.places[i] = int(b.unigrams[i] >> 3)
	}
	m.fetch(u, b.places[:len(ids)], int(u.width/4)+8)
}

// fetch checks the pages at some offsets in the rows of t, and starts loading size bytes from each.
func (m *Model) fetch(t *table, places []int, size int) {
	for i := 0; t.checked != nil && i < len(places); i++ {
		if at := 8 * int64(places[i]); t.unchecked(at) {
			m.check(t, at)
		}
	}
	simd.Prefetch(unsafe.Pointer(&t.data[0]), places, size)
}

// findAll answers queries in t. It returns the probes that found their word, each at its row.
//
// Whether a probe goes on cannot be predicted, so all take one step together, without a
// branch, and those that are not done are gathered for the next.
func (m *Model) findAll(b *Batch, t *table, queries []query) []probe {
	probes := m.startProbes(b, t, queries)
	pending := b.pending[:len(probes)]
	for i := range pending {
		pending[i] = uint8(i)
	}
	for step := 1; len(pending) > 0; step++ {
		n := b.step(t, pending)
		for pending = pending[:n]; step%checkedSteps == 0 && n > 0; n-- {
			m.row(t, b.probes[pending[n-1]].at/t.width)
		}
	}
	n := 0
	for i := range probes {
		p := &probes[i]
		probes[n].at, probes[n].word = p.at, p.word
		n += simd.Bit(t.key(p.at)-p.lo < p.width)
	}
	return probes[:n]
}

// step moves some probes on, and gathers those that are not done at the start of b.pending.
func (b *Batch) step(t *table, pending []uint8) (n int) {
	data, width, mask := t.data, t.width, t.keyMask
	for _, i := range pending {
		p := &b.probes[i]
		at, left := p.at, p.left
		more := simd.Bit(bitsAt(data, at)&mask-1 < p.lo-1) & simd.Bit(left > 1)
		at += width & -int64(more)
		p.at, p.left = simd.Select(at == p.end, p.start, at), left-1
		b.pending[uint8(n)] = i
		n += more
	}
	return n
}

// checkedSteps is how many of the widest rows lie within the tail that a check covers.
const checkedSteps = 8*stretchTail/(MaxKeyBits+SizeBits+FullProbBits+FullBackoffBits) - 2

// startProbes makes a probe of each query whose context has a list, and starts loading its first slots.
func (m *Model) startProbes(b *Batch, t *table, queries []query) []probe {
	n, long := 0, 0
	for i := range queries {
		q, p := &queries[i], &b.probes[n]
		place, size := q.place(), q.size()
		if place+size > t.Slots {
			m.corrupt()
			return nil
		}
		p.at, p.start, p.end, p.left, p.word = place*t.width, place*t.width, (place+size)*t.width, uint32(size), q.word
		b.places[n], b.pending[long%BatchSize] = int(p.at>>3), uint8(n)
		n, long = n+simd.Bit(size > 0), long+simd.Bit(size == Long)
	}
	m.fetch(t, b.places[:n], 32)
	probes := b.probes[:n]
	for i := range probes {
		p := &probes[i]
		lo, hi := m.keys(t, b.words[uint8(p.word)], b.unigrams[uint8(p.word)])
		p.lo, p.width = lo, hi-lo
	}
	for j, i := range b.pending[:long] {
		p := &b.probes[i]
		slots := TableSlots(int64(t.key(p.at)))
		if p.start += t.width; slots > math.MaxUint32 || p.start+slots*t.width > t.Slots*t.width {
			m.corrupt()
			return nil
		}
		p.at, p.end, p.left = p.start+Home(b.words[uint8(p.word)], slots)*t.width, p.start+slots*t.width, uint32(slots)
		b.places[j] = int(p.at >> 3)
	}
	m.fetch(t, b.places[:long], 48)
	return probes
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
	// Each row that is found is the context of the next word, one order up. The first query comes from the state, and the last goes to it.
	u, live := &m.tables[0], b.live[:len(ids)+1]
	for i, w := range ids {
		logProbs[i], lengths[i], live[i+1] = u.prob(b.unigrams[i]), 1, query{m.context(u, b.unigrams[i], b.words[i]), int32(i + 1)}
		switch w {
		case text.End:
			live[i+1].Context = m.begin
		case Break:
			live[i+1].Context = Context{}
		}
	}
	for length := range state {
		live[0], state[length] = query{state[length], 0}, Context{}
		if last := len(live) - 1; int(live[last].word) == len(ids) {
			live, state[length] = live[:last], live[last].Context
		}
		for _, q := range live {
			logProbs[q.word] += q.Backoff
		}
		t, n := &m.tables[length+1], 1
		for _, p := range m.findAll(b, t, live) {
			w := ids[p.word]
			logProbs[p.word], lengths[p.word] = t.prob(p.at), uint8(length+2)
			b.live[n] = query{m.context(t, p.at, w), p.word + 1}
			n += simd.Bit(w != text.End) & simd.Bit(w != Break)
		}
		live = b.live[:n]
	}
}
