package ngram

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/markern/markern/compute/text"
)

var le = binary.LittleEndian

// A column is ids coded in 1 to 4 bytes each. First come their lengths less one, two
// bits each and four to a byte, then the codes. A code is twice the id or, if the id
// is above the one before it, one more than twice the difference.

// columnSlack is how many bytes past a column are loaded with its last code.
const columnSlack = 4

func appendColumn(dst []byte, previous text.ID, ids []text.ID) []byte {
	lengths, at := len(dst), len(dst)+(len(ids)+3)/4
	dst = slices.Grow(dst, at-lengths+4*len(ids))
	dst = dst[:cap(dst)]
	var group uint32
	for i, id := range ids {
		code := id << 1
		if rise := (id-previous)<<1 | 1; id > previous {
			code = rise
		}
		extra := uint32(bits.Len32(code|1)-1) / 8
		le.PutUint32(dst[at:], code)
		group = group>>2 | extra<<6
		dst[lengths+i/4] = byte(group >> (^uint(i) & 3 * 2))
		previous, at = id, at+int(extra)+1
	}
	return dst[:at]
}

// readColumn fills ids from src, and returns the rest of src and the largest id.
// It returns false if src is too short.
func readColumn(ids []text.ID, previous text.ID, src []byte) (rest []byte, largest text.ID, ok bool) {
	at := (len(ids) + 3) / 4
	if at > len(src) {
		return nil, 0, false
	}
	for i := range ids {
		if at+columnSlack > len(src) {
			return nil, 0, false
		}
		extra := uint(src[i/4]) >> (uint(i) & 3 * 2) & 3
		code := le.Uint32(src[at:]) & (^uint32(0) >> ((24 - 8*extra) & 31))
		previous = code>>1 + previous&-(code&1)
		ids[i], largest, at = previous, max(largest, previous), at+int(extra)+1
	}
	return src[at:], largest, true
}
