package kneserney

import (
	"math/bits"
	"slices"

	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/text"
)

// wordIndex numbers the distinct words of a part, so that all else can use small dense arrays.
type wordIndex struct {
	ids   []text.ID
	slots []wordSlot
	shift uint
}

// wordSlot is a word above its number, which counts from 1. An empty slot is 0.
type wordSlot uint64

// reset empties the index, and makes room for so many words.
func (x *wordIndex) reset(words int) {
	x.ids = x.ids[:0]
	x.reserve(words)
}

func (x *wordIndex) reserve(words int) {
	size := bits.Len(uint(words + words/4 + 8))
	x.slots, x.shift = resize(x.slots, 1<<size), uint(64-size)
	clear(x.slots)
	for i, w := range x.ids {
		*x.slot(w) = wordSlot(w)<<32 | wordSlot(i+1)
	}
}

func (x *wordIndex) slot(w text.ID) *wordSlot {
	for i := int(uint64(w) * 0x9e3779b97f4a7c15 >> (x.shift & 63)); ; i++ {
		// One branch, which only a collision takes.
		if s := &x.slots[i&(len(x.slots)-1)]; simd.Bit(text.ID(*s>>32) == w)|simd.Bit(*s == 0) != 0 {
			return s
		}
	}
}

// number returns the number of a word that the index has.
func (x *wordIndex) number(w text.ID) int32 { return int32(*x.slot(w)) - 1 }

// addAll returns the number of each word in the space of dst, giving new words the next ones.
func (x *wordIndex) addAll(dst []int32, words []text.ID) []int32 {
	n := len(x.ids)
	if room := n + len(words); room+room/4 >= len(x.slots) {
		x.reserve(2 * room)
	}
	ids := slices.Grow(x.ids, len(words))[:n+len(words)]
	dst = resize(dst, len(words))
	for i, w := range words {
		s := x.slot(w)
		ids[n] = w
		n += simd.Bit(*s == 0)
		number := simd.Select(*s == 0, int32(n), int32(*s))
		*s, dst[i] = wordSlot(w)<<32|wordSlot(number), number-1
	}
	x.ids = ids[:n]
	return dst
}
