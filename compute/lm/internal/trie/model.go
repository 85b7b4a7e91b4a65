package trie

import (
	"cmp"
	"encoding/binary"
	"math"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/text"
)

// Model is a backoff model in a mapped file or in memory. It is safe for concurrent use.
//
// A query never fails midway. It checks the pages and the places that it uses, and
// if one is wrong it carries on within bounds and leaves the reason in Err.
type Model struct {
	Header
	Lexicon text.Lexicon

	file    *container.File // nil in memory
	tables  []table         // by order, from 1
	begin   Context         // after <s>
	failure atomic.Pointer[error]
	free    func()
}

// table is the rows of one order.
type table struct {
	Order
	number                int    // the order
	data                  []byte // with slack
	width                 int64  // of a row, in bits
	keyMask               uint64
	probMask, backoffMask uint32
	// Places in a row, in bits. firstAt is that of this order's first(w) in a unigram row.
	probAt, backoffAt, firstAt int64

	section container.Section
	checked []atomic.Uint32 // a bit for each stretch, if the rows are in a file

	wordsOnce sync.Once
	words     []linkWords // made when first needed
}

// A bit of table.checked covers a stretch of rows, and the longest pair of rows that may start at its end.
const (
	stretchBits = 16 + 3
	stretchTail = 1 << 10
)

func (t *table) lay(h *Header, n int, data []byte) {
	o := &h.Orders[n-1]
	t.Order, t.number, t.data, t.width, t.keyMask = *o, n, data, h.RowBits(n), 1<<o.KeyBits-1
	t.probMask, t.backoffMask = 1<<o.ProbBits-1, 1<<o.BackoffBits-1
	t.probAt, t.backoffAt, t.firstAt = int64(o.ProbAt()), int64(o.ProbAt()+o.ProbBits), 0
	for i := 0; i < n-1; i++ {
		if i == 0 {
			t.firstAt = int64(h.Orders[0].Width())
		} else {
			t.firstAt += int64(h.Orders[i].KeyBits)
		}
	}
}

// Load returns the model that f holds, having checked its structure. It takes the file over.
func Load(f *container.File) (m *Model, err error) {
	m = &Model{file: f, free: func() { f.Close() }}
	if err := m.load(); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func (m *Model) load() (err error) {
	var errLexicon error
	m.Header, err = container.JSON[Header](m.file, "model")
	if m.Lexicon, errLexicon = text.LoadLexicon(m.file); err != nil || errLexicon != nil {
		return cmp.Or(err, errLexicon)
	}
	if !m.sound(int64(m.Lexicon.Vocabulary.Len())) {
		return m.file.Damaged("its header is inconsistent")
	}
	m.tables = make([]table, len(m.Orders))
	for i := range m.tables {
		t := &m.tables[i]
		if t.section, err = m.file.Section(Section(i + 1)); err != nil {
			return err
		}
		size := int64(len(t.section.Data))
		if size != m.Bytes(i+1) {
			return m.file.Damaged("its rows do not match its header")
		}
		t.lay(&m.Header, i+1, t.section.Data[:size+container.Slack])
		t.checked = make([]atomic.Uint32, 8*size>>stretchBits/32+1)
	}
	m.findBegin()
	return m.Err()
}

func (h *Header) sound(words int64) bool {
	if len(h.Orders) < 1 || len(h.Orders) > ngram.MaxOrder || h.Orders[0].Rows != words || h.Orders[0].Slots != words+1 {
		return false
	}
	for i, o := range h.Orders {
		probs := o.ProbBits == FullProbBits && o.Probs == nil || o.ProbBits <= MaxCodeBits && len(o.Probs) == 1<<o.ProbBits
		backoffs := o.BackoffBits == FullBackoffBits && o.Backoffs == nil || o.BackoffBits > 0 && o.BackoffBits <= MaxCodeBits && len(o.Backoffs) == 1<<(o.BackoffBits+SizeBits)
		if i+1 == len(h.Orders) {
			backoffs = o.BackoffBits == 0
		}
		if !probs || !backoffs || o.KeyBits < 1 || o.KeyBits > MaxKeyBits || o.Rows < 0 || o.Rows > o.Slots || o.Slots >= 1<<MaxKeyBits {
			return false
		}
	}
	return true
}

func (m *Model) findBegin() { m.begin = m.context(&m.tables[0], m.unigram(text.Begin), text.Begin) }

// Close releases the model.
func (m *Model) Close() { m.free() }

// File returns the file of the model, or nil if it is in memory.
func (m *Model) File() *container.File { return m.file }

// Err returns the damage that a query has met, if any. Results since the last nil are then void.
func (m *Model) Err() error {
	if err := m.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (m *Model) fail(err error) { m.failure.CompareAndSwap(nil, &err) }

func (m *Model) corrupt() { m.fail(m.file.Damaged("a link leads outside its rows")) }

// row returns the place of a slot in bits, having checked its page.
func (m *Model) row(t *table, slot int64) int64 {
	at := slot * t.width
	if t.unchecked(at) {
		m.check(t, at)
	}
	return at
}

func (t *table) unchecked(at int64) bool {
	stretch := uint64(at) >> stretchBits
	return stretch/32 < uint64(len(t.checked)) && t.checked[stretch/32].Load()>>(stretch%32)&1 == 0
}

func (m *Model) check(t *table, at int64) {
	stretch := at >> stretchBits
	from := stretch << stretchBits / 8
	if err := t.section.Check(from, min(from+1<<stretchBits/8+stretchTail, int64(len(t.section.Data)))); err != nil {
		m.fail(err)
	}
	t.checked[stretch/32].Or(1 << (stretch % 32))
}

func (m *Model) unigram(w text.ID) int64 { return m.row(&m.tables[0], int64(w)) }

// bits returns the 57 or more bits from a place on.
func (t *table) bits(at int64) uint64 { return bitsAt(t.data, at) }

// bitsAt checks only the first byte, since rows are followed by slack.
func bitsAt(data []byte, at int64) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Pointer(&data[at>>3]))[:]) >> (at & 7)
}

func (t *table) key(at int64) uint64 { return t.bits(at) & t.keyMask }

func (t *table) prob(at int64) float32 {
	code := uint32(t.bits(at+t.probAt)) & t.probMask
	if t.Probs != nil {
		return t.Probs[code]
	}
	return -math.Float32frombits(code)
}

// Context is a context of some length, as much as scoring needs of it. The zero value is one that the model lacks.
type Context struct {
	list    [2]uint32 // place<<SizeBits | size, in halves so that a state has no padding
	Backoff float32
}

func (c Context) size() int64  { return int64(c.list[0] % (1 << SizeBits)) }
func (c Context) place() int64 { return int64(c.list[1])<<(32-SizeBits) | int64(c.list[0]>>SizeBits) }

// Extends tells whether any row has this context.
func (c Context) Extends() bool { return c.size() != 0 }

// context returns a row, whose word is w, as a context. It is zero at the top order.
func (m *Model) context(t *table, at int64, w text.ID) (c Context) {
	if t.BackoffBits == 0 {
		return c
	}
	head, code := t.bits(at), uint32(t.bits(at+t.backoffAt))&t.backoffMask
	size := head >> (t.KeyBits & 63) % (1 << SizeBits)
	if c.Backoff = math.Float32frombits(code); t.Backoffs != nil {
		c.Backoff = t.Backoffs[uint32(size)<<t.BackoffBits|code]
	}
	list := ((head&t.keyMask-uint64(w)-1)<<SizeBits | size) & -uint64(simd.Bit(size != 0))
	c.list = [2]uint32{uint32(list), uint32(list >> 32)}
	return c
}

// keys returns the range of the keys of the rows of t that end in w, whose unigram row is at a place.
func (m *Model) keys(t *table, w text.ID, unigram int64) (lo, hi uint64) {
	if t.BackoffBits == 0 {
		return uint64(w) + 1, uint64(w) + 2
	}
	u := &m.tables[0]
	return u.bits(unigram+t.firstAt) & t.keyMask, u.bits(unigram+u.width+t.firstAt) & t.keyMask
}

// span is the slots of a list that hold its rows.
type span struct{ first, slots int64 }

// spanOf returns the slots of the list of c, in t.
func (m *Model) spanOf(t *table, c Context) span {
	s := span{c.place(), c.size()}
	if s.slots == Long && s.first < t.Slots {
		s = span{s.first + 1, TableSlots(int64(t.key(m.row(t, s.first))))}
	}
	if s.first+s.slots > t.Slots || s.slots > math.MaxUint32 {
		m.corrupt()
		return span{}
	}
	return s
}

// home returns where in the span the search for w starts.
func (s span) home(w text.ID) int64 {
	if s.slots < Long {
		return 0
	}
	return Home(w, s.slots)
}

// search returns the slot of the row whose key lies from lo up to hi, or -1.
func (m *Model) search(t *table, s span, start int64, lo, hi uint64) int64 {
	for left := s.slots; left > 0; left-- {
		if key := t.key(m.row(t, s.first+start)); key-1 >= lo-1 { // as an empty slot's is
			if key-lo >= hi-lo {
				break
			}
			return s.first + start
		}
		if start++; start == s.slots {
			start = 0
		}
	}
	return -1
}

// find returns the slot of w in the list of c, or -1.
func (m *Model) find(t *table, c Context, w text.ID, unigram int64) int64 {
	if !c.Extends() {
		return -1
	}
	s := m.spanOf(t, c)
	lo, hi := m.keys(t, w, unigram)
	return m.search(t, s, s.home(w), lo, hi)
}
