package ngram

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/text"
)

var le = binary.LittleEndian

// A column is ids coded in 1 to 4 bytes each. First come their lengths less one, two
// bits each and four to a byte, then the codes. A code is twice the id or, if the id
// is above the one before it, one more than twice the difference.

// columnSlack is how many bytes past a column may be loaded with its last codes.
const columnSlack = 16 + 4

func appendColumn(dst []byte, previous text.ID, ids []text.ID) []byte {
	lengths, at := len(dst), len(dst)+(len(ids)+3)/4
	dst = slices.Grow(dst, at-lengths+4*len(ids)+columnSlack)
	dst = dst[:cap(dst)]
	for ; len(ids) > 0; lengths++ {
		four := [4]text.ID{}
		if len(ids) >= 4 {
			four = [4]text.ID(ids)
		} else {
			copy(four[:], ids)
		}
		out := (*[columnSlack]byte)(dst[at:])
		a := putCode(out, 0, previous, four[0])
		b := putCode(out, a, four[0], four[1])
		c := putCode(out, b, four[1], four[2])
		d := putCode(out, c, four[2], four[3])
		dst[lengths] = byte((a - 1) | (b-a-1)<<2 | (c-b-1)<<4 | (d-c-1)<<6)
		n := min(len(ids), 4)
		previous, at, ids = four[3], at+int(d)-(4-n), ids[n:] // each id that is not there took one byte
	}
	return dst[:at]
}

func putCode(out *[columnSlack]byte, at uint, previous, id text.ID) (end uint) {
	code := simd.Select(id > previous, (id-previous)<<1|1, id<<1)
	le.PutUint32(out[at%16:], code)
	return at + uint(bits.Len32(code|1)+7)/8
}

// groupLayout has, for a byte of four lengths, the start and the mask of each code, and the end of the last.
var groupLayout = func() (table [256]struct {
	masks  [4]uint32
	starts [5]uint8
}) {
	for lengths := range table {
		for i := range 4 {
			size := lengths>>(2*i)&3 + 1
			table[lengths].masks[i], table[lengths].starts[i+1] = 1<<(8*size)-1, table[lengths].starts[i]+uint8(size)
		}
	}
	return table
}()

// readColumn appends n ids from src, and returns the rest of src and the largest id.
// It returns false if src is too short.
func readColumn(ids []text.ID, n int, previous text.ID, src []byte) (_ []text.ID, rest []byte, largest text.ID, ok bool) {
	first, at := len(ids), (n+3)/4
	if at > len(src) {
		return ids, nil, 0, false
	}
	ids = slices.Grow(ids, 4*at)[:first+4*at]
	for i, lengths := range src[:at] {
		if at+columnSlack > len(src) {
			return ids, nil, 0, false
		}
		in, out, group := (*[columnSlack]byte)(src[at:]), (*[4]text.ID)(ids[first+4*i:]), &groupLayout[lengths]
		next := func(j int) text.ID {
			code := le.Uint32(in[group.starts[j]%16:]) & group.masks[j]
			previous = code>>1 + previous&-(code&1)
			return previous
		}
		out[0], out[1], out[2], out[3] = next(0), next(1), next(2), next(3)
		at += int(group.starts[4])
	}
	for _, id := range ids[first : first+n] {
		largest = max(largest, id)
	}
	return ids[:first+n], src[min(at-(3-(n+3)%4), len(src)):], largest, true
}
