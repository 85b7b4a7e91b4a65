package text

import (
	"math/bits"
	"slices"

	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/mmap"
)

// IsSpace tells whether b ends a word: ASCII white space and NUL do.
func IsSpace(b byte) bool { return b <= ' ' && (1<<0|0x1f<<'\t'|uint64(1)<<' ')>>b&1 != 0 }

func isBlank(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return !IsSpace(b) })
}

// SplitWords pads buffer with at least 64 spaces, and returns it with its words, in the space of words.
// It finds their edges 64 bytes at a time, with no branch for each byte or word.
func SplitWords(buffer []byte, words []Span) ([]byte, []Span) {
	for padded := len(buffer)&^63 + 128; len(buffer) < padded; {
		buffer = append(buffer, ' ')
	}
	var (
		masks  [64]uint64
		inWord uint64
		n      int // edges
	)
	for at := 0; at < len(buffer); {
		block := masks[:min(len(masks), (len(buffer)-at)/64)]
		simd.WordBits(block, buffer[at:])
		words = slices.Grow(words[:(n+1)/2], 32*len(block)+16)
		edges := mmap.Cast[uint32](mmap.Bytes(words[:cap(words)]))
		for _, mask := range block {
			changes := mask ^ (mask<<1 | inWord)
			end := n + bits.OnesCount64(changes)
			// Writing some edges too many is cheaper than a loop of a length that cannot be predicted.
			for ; n < end; n += 8 {
				eight := (*[8]uint32)(edges[n:])
				edge := func(i int) { eight[i], changes = uint32(at+bits.TrailingZeros64(changes)), changes&(changes-1) }
				edge(0)
				edge(1)
				edge(2)
				edge(3)
				edge(4)
				edge(5)
				edge(6)
				edge(7)
			}
			n, at, inWord = end, at+64, mask>>63
		}
	}
	return buffer, words[:n/2]
}
