package text

import (
	"math/bits"
	"slices"

	"github.com/markern/markern/mmap"
)

// IsSpace tells whether b ends a word: ASCII white space and NUL do.
func IsSpace(b byte) bool { return b <= ' ' && (1<<0|0x1f<<'\t'|uint64(1)<<' ')>>b&1 != 0 }

func isBlank(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return !IsSpace(b) })
}

// wordBits has bit i set if byte i of eight is part of a word.
func wordBits(eight uint64) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	low := eight &^ highs
	// Adding 0x80-n to a 7-bit byte sets its high bit if it is at least n.
	notNul, notBlank := low+0x7f*ones, (low^' '*ones)+0x7f*ones
	notControl := ^(low + (0x80-'\t')*ones) | (low + (0x80-'\r'-1)*ones)
	return (eight | notNul&notBlank&notControl) & highs * 0x0002040810204081 >> 56
}

// SplitWords pads buffer with spaces, and returns it with the words in it.
// It finds the edges of words 64 bytes at a time, with no branch for each byte or word.
func SplitWords(buffer []byte, words []Span) ([]byte, []Span) {
	for padded := len(buffer)&^63 + 128; len(buffer) < padded; {
		buffer = append(buffer, ' ')
	}
	edges, n := mmap.Cast[uint32](mmap.Bytes(words[:cap(words)])), 0
	var inWord uint64
	for at := 0; at < len(buffer); at += 64 {
		if len(edges) < n+64 {
			words = slices.Grow(words[:cap(words)], 32)
			edges = mmap.Cast[uint32](mmap.Bytes(words[:cap(words)]))
		}
		var mask uint64
		block := (*[64]byte)(buffer[at:])
		for i := 0; i < 64; i += 16 {
			mask |= (wordBits(le.Uint64(block[i:])) | wordBits(le.Uint64(block[i+8:]))<<8) << i
		}
		changes := mask ^ (mask<<1 | inWord)
		for inWord = mask >> 63; changes != 0; changes &= changes - 1 {
			edges[n] = uint32(at + bits.TrailingZeros64(changes))
			n++
		}
	}
	return buffer, words[:n/2]
}
