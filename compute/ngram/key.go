package ngram

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/markern/markern/compute/text"
)

// key is a record packed as one little-endian integer, so that comparing two compares
// all their fields. The first field is at the top; the count, less one, is at the bottom.
type key interface {
	[1]uint64 | [2]uint64 | [3]uint64 | [4]uint64 | [5]uint64 | [6]uint64 | [8]uint64 | [12]uint64 | [17]uint64
}

var keyWidths = []int{1, 2, 3, 4, 5, 6, 8, 12, 17}

// layout is how one job packs its keys. Only sorting is generic in the key; other
// passes take one field at a time from a flat []uint64, and so need no inner loop.
type layout struct {
	fields    int
	limit     text.ID // every field is below it
	bits      int     // of a field
	width     int     // of a key, in uint64
	countMask uint64  // 0 if every record counts once
	// fieldAt gives, for a number of leading bits, how many whole fields they cover.
	fieldAt []uint8
}

func newLayout(fields int, limit text.ID, maxCount uint64) *layout {
	l := &layout{fields: fields, limit: limit, bits: bits.Len32(limit - 1)}
	countBits := bits.Len64(maxCount - 1)
	i, _ := slices.BinarySearch(keyWidths, (fields*l.bits+countBits+63)/64)
	l.width, l.countMask = keyWidths[i], 1<<countBits-1
	l.fieldAt = make([]uint8, 64*l.width+1)
	for leading := range l.fieldAt {
		l.fieldAt[leading] = uint8(min(fields, leading/l.bits))
	}
	return l
}

// lowBit returns the position in a key of the lowest bit of a field.
func (l *layout) lowBit(field int) int { return 64*l.width - (field+1)*l.bits }

// window reads neighbouring fields of a key with one unaligned load.
type window struct {
	offset uintptr
	shift  uint
	mask   uint64
}

// window returns the reader of the n fields from first on, which take at most 57 bits.
func (l *layout) window(first, n int) window {
	low := l.lowBit(first + n - 1)
	offset := min(low/8, 8*l.width-8)
	return window{uintptr(offset), uint(low - 8*offset), 1<<(n*l.bits) - 1}
}

func (w window) of(key unsafe.Pointer) uint64 {
	return le.Uint64((*[8]byte)(unsafe.Add(key, w.offset))[:]) >> (w.shift & 63) & w.mask
}

// put sets a field, which is still zero, in each of keys.
func (l *layout) put(keys []uint64, field int, values []text.ID) {
	word, shift := l.lowBit(field)/64, uint(l.lowBit(field)%64)
	for i, v := range values {
		keys[i*l.width+word] |= uint64(v) << shift
	}
	if int(shift)+l.bits > 64 {
		for i, v := range values {
			keys[i*l.width+word+1] |= uint64(v) >> (64 - shift)
		}
	}
}

// radix maps a field to a digit by its logarithm. Ids follow first appearance and so
// roughly Zipf's law, under which equal ranges of the logarithm are equally full.
type radix struct {
	window
	field   int
	drop    uint // bits of the logarithm
	base    uint64
	buckets int
}

// logScale grows with id, and about as its logarithm does.
func logScale(id uint64) uint64 { return math.Float64bits(float64(int64(id + 1))) }

// radix returns at most buckets digits, and at least 2 if lo < hi, for a field that lies from lo to hi.
func (l *layout) radix(field int, lo, hi uint64, buckets int) radix {
	from, to := logScale(lo), logScale(hi)
	drop := uint(bits.Len64((to - from) / uint64(buckets-1)))
	finest := uint(53 - bits.Len64(hi+1)) // where neighbouring ids already differ
	drop = max(drop, finest)
	return radix{l.window(field, 1), field, drop, from >> drop, int(to>>drop-from>>drop) + 1}
}

func (r *radix) digit(key unsafe.Pointer) uint64 { return logScale(r.of(key))>>(r.drop&63) - r.base }
