// Package trie is the bytes of the backoff model file, for those who write it and those who query it.
//
// The file has the sections of a text.Lexicon, a section "model" with the Header as JSON,
// and for each order n a section "rows-n". Rows are packed bit to bit, lowest first.
//
// The successors of one context are a list, and the lists of an order are grouped by their
// contexts' latest word, in the order of its id. So the place of the list that extends the
// row (h, w) already tells w, and a row stores no word, only the link
//
//	place of that list in the next order + w + 1.
//
// The links of the rows that end in w lie from first(w) up to first(w+1), which the unigrams hold.
//
//	unigram row  link, size, probability, backoff, and then first(w) for the orders 2 to N-1
//	middle row   link, size, probability, backoff
//	top row      w + 1, probability
//
// Unigram rows are indexed by id, and one more closes the last range. A list of up to six
// rows has that many as its size, and rising keys. A longer one has size 7: its first row
// holds its length as the key, and an ordered hash table follows, in which key 0 is empty
// and a search ends at the first other key that is not below the word's.
//
// A log10 probability is a float32 without its sign, and a backoff a float32. In a quantised
// model each is an index into its order's codebook, of which backoffs have one for each size.
package trie

import (
	"fmt"
	"math/bits"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/text"
)

// Kind is the model file (.lm).
var Kind = container.Kind{Tag: "backoff", Name: "a backoff model", Maker: "ngramd train", Version: 1}

// Header is the section "model".
type Header struct {
	Smoothing string  `json:"smoothing"`
	Tokens    uint64  `json:"tokens"` // of the training text, if known
	Orders    []Order `json:"orders"`
}

// Order describes the rows of one order.
type Order struct {
	Rows        int64 `json:"rows"`  // n-grams
	Slots       int64 `json:"slots"` // those, and the empty and first rows of hash tables
	KeyBits     uint  `json:"key_bits"`
	ProbBits    uint  `json:"prob_bits"`
	BackoffBits uint  `json:"backoff_bits"` // 0 at the top order, which has no size either
	// The codebooks, if the order is quantised. Backoffs is indexed by size<<BackoffBits | code.
	Probs    []float32 `json:"probs,omitempty"`
	Backoffs []float32 `json:"backoffs,omitempty"`
}

// Widths of fields.
const (
	SizeBits        = 3
	FullProbBits    = 31
	FullBackoffBits = 32
	MaxKeyBits      = 48
	MaxCodeBits     = 16
)

// Long is the size of a list that is a hash table.
const Long = 1<<SizeBits - 1

// NewHeader lays out an unquantised model with these rows and slots, for the orders from 1 up.
func NewHeader(rows, slots []int64) Header {
	words := rows[0]
	h := Header{Orders: make([]Order, len(rows))}
	for i := range h.Orders {
		h.Orders[i] = Order{Rows: rows[i], Slots: slots[i], KeyBits: uint(bits.Len64(uint64(words))), ProbBits: FullProbBits}
		if i+1 < len(rows) {
			h.Orders[i].KeyBits, h.Orders[i].BackoffBits = uint(bits.Len64(uint64(slots[i+1]+words+1))), FullBackoffBits
		}
	}
	h.Orders[0].Slots = words + 1
	return h
}

// ProbAt returns the place of the probability in a row. The backoff follows it.
func (o *Order) ProbAt() uint { return o.KeyBits + min(o.BackoffBits, 1)*SizeBits }

// Width returns the bits of a row, without the extra fields of a unigram.
func (o *Order) Width() uint { return o.ProbAt() + o.ProbBits + o.BackoffBits }

// RowBits returns the bits of a whole row of order n.
func (h *Header) RowBits(n int) int64 {
	width := h.Orders[n-1].Width()
	for i := 1; n == 1 && i < len(h.Orders)-1; i++ {
		width += h.Orders[i].KeyBits
	}
	return int64(width)
}

// Bytes returns the size of the section of order n.
func (h *Header) Bytes(n int) int64 { return (h.Orders[n-1].Slots*h.RowBits(n) + 7) / 8 }

// Section returns the name of the section of order n.
func Section(n int) string { return fmt.Sprint("rows-", n) }

// Reserve adds the header and the lexicon to w, and returns the place of each order's rows, in bits.
func (h *Header) Reserve(w *container.Writer, lexicon text.Lexicon) (places []int64, err error) {
	need := lexicon.Vocabulary.Size()
	for n := range h.Orders {
		need += h.Bytes(n + 1)
	}
	if err := w.File().ExpectSize(need, "the model"); err != nil {
		return nil, err
	}
	container.AddJSON(w, "model", h)
	err = lexicon.Store(w)
	for n := range h.Orders {
		places = append(places, 8*w.Reserve(Section(n+1), h.Bytes(n+1)))
	}
	return places, err
}

// SizeOf returns the size field of a list of n rows.
func SizeOf(n int) uint64 { return uint64(min(n, Long)) }

// TableSlots returns the slots of the hash table of a long list of n rows.
func TableSlots(n int64) int64 { return n + int64(uint64(n)/5) + 1 }

// Slots returns how many slots a list of n rows takes in all.
func Slots(n int) int64 {
	if n < Long {
		return int64(n)
	}
	return 1 + TableSlots(int64(n))
}

// Home returns the slot of a table at which the search for w starts.
func Home(w text.ID, slots int64) int64 {
	hash := uint64(w+1) * 0x9e3779b97f4a7c15
	return int64((hash ^ hash>>29) * 0xd6e8feb86659fd93 >> 32 * uint64(slots) >> 32)
}
