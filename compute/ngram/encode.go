package ngram

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/tiny"
)

// blockMean returns the mean records of a block, a power of two. Higher orders have
// more rows for each record, so their blocks are shorter.
func blockMean(fields int) int { return tiny.Or(1<<(bits.Len(uint(min(1024, 12288/fields)))-1), 1) }

func blockLimit(fields int) int { return 4 * blockMean(fields) }

// startsBlock tells whether a record opens a block. That depends on its key alone, so
// any range of records is cut the same way whoever sorts it, and with whatever memory.
func (l *layout) startsBlock(key []uint64, oneIn uint64) bool {
	hash := (key[0] &^ l.countMask) * 0x9e3779b97f4a7c15
	for _, word := range key[1:] { // zero words at the bottom, which wider keys have, add nothing
		hash = (bits.RotateLeft64(hash, 29) ^ word) * 0x9e3779b97f4a7c15
	}
	return (hash^hash>>32)*0xd6e8feb86659fd93>>40&(oneIn-1) == 0
}

// common returns how many leading fields two keys share.
func (l *layout) common(a, b []uint64) int {
	i := len(a) - 1
	for i > 1 && a[i] == b[i] {
		i--
	}
	j := max(i-1, 0)
	high, low := bits.LeadingZeros64(a[i]^b[i]), bits.LeadingZeros64(a[j]^b[j])
	return int(l.fieldAt[min(64*(len(a)-1-i)+high+low&-(high/64), 64*len(a))])
}

// Totals sum up a table.
type Totals struct {
	Records  int64  `json:"records"`
	Tokens   uint64 `json:"tokens"` // the counts of the records that do not end in </s>
	Ends     uint64 `json:"ends"`   // and of those that do
	MaxCount uint64 `json:"max_count"`
}

func (t *Totals) add(other Totals) {
	*t = Totals{t.Records + other.Records, t.Tokens + other.Tokens, t.Ends + other.Ends, max(t.MaxCount, other.MaxCount)}
}

// encoded is blocks, with their entries for an index. Its fields are exported for checkpoints.
type encoded struct {
	Data   []byte
	Index  []uint32 // offsets start at 0
	Totals Totals
}

func (e *encoded) reset() { *e = encoded{Data: e.Data[:0], Index: e.Index[:0]} }

// encoder is one worker's space for turning sorted keys into blocks.
type encoder struct {
	*layout
	rows   []int // of the block's distinct records, in the keys
	shared []uint8
	counts []uint64
	column []text.ID
}

// encode appends the blocks that the keys from..to-1 open to out. If held is set,
// it gets the last block of all, which further records may yet join.
func (e *encoder) encode(keys []uint64, from, to int, out, held *encoded) {
	width, n := e.width, len(keys)/e.width
	mean, limit := uint64(blockMean(e.fields)), blockLimit(e.fields)
	key := func(i int) []uint64 { return keys[i*width : (i+1)*width] }
	for from > 0 && from < to && (e.common(key(from-1), key(from)) == e.fields || !e.startsBlock(key(from), mean)) {
		from++
	}
	if from == to {
		return
	}
	rows, shared, counts := resize(e.rows, limit+1), resize(e.shared, limit+1), resize(e.counts, limit+1)
	e.rows, e.shared, e.counts = rows, shared, counts
	last := 0 // the record that repeats are added to
	rows[0], shared[0], counts[0] = from*width, 0, keys[from*width]&e.countMask+1
	for i := from + 1; i < n; i++ {
		k := key(i)
		common := e.common(key(i-1), k)
		distinct := simd.Bit(common < e.fields)
		if opens := e.startsBlock(k, mean); (opens || last+1 == limit) && distinct == 1 {
			if e.appendBlock(out, keys, last+1); opens && i >= to {
				return
			}
			last, common = -1, 0
		}
		// The next record's place is written either way, which spares a branch that repeats make unpredictable.
		rows[last+1], shared[last+1], counts[last+1] = i*width, uint8(common), 0
		last += distinct
		counts[last] += k[0]&e.countMask + 1
	}
	if held != nil {
		out = held
	}
	e.appendBlock(out, keys, last+1)
}

// unshared gathers a field of the keys at rows, where they do not share it, and returns how many there are.
//
//go:noinline
func unshared(column []text.ID, keys []uint64, rows []int, shared []uint8, w window, field uint8) (n int) {
	shared = shared[:len(rows)]
	for i, row := range rows {
		column[n] = text.ID(w.of(unsafe.Pointer(&keys[row])))
		n += simd.Bit(shared[i] <= field)
	}
	return n
}

// appendBlock writes the first n gathered records, in the format that Table describes.
func (e *encoder) appendBlock(out *encoded, keys []uint64, n int) {
	rows, shared, counts := e.rows[:n], e.shared[:n], e.counts[:n]
	start, entry := len(out.Data), len(out.Index)
	out.Index = append(out.Index, uint32(start), 0, 0, uint32(n), 0)
	out.Data = append(out.Data, shared...)
	for i, count := range counts {
		out.Data[start+i] |= uint8(min(count-1, largeCount)) << sharedBits
	}
	e.column = resize(e.column, n+1)
	column := e.column
	for field := range e.fields {
		m := unshared(column, keys, rows, shared, e.window(field, 1), uint8(field))
		out.Index = append(out.Index, column[0])
		out.Data = appendColumn(out.Data, column[0], column[1:m])
	}
	totals := Totals{Records: int64(n)}
	for i, count := range counts {
		if count > largeCount {
			out.Data = binary.AppendUvarint(out.Data, count)
		}
		if totals.MaxCount = max(totals.MaxCount, count); column[i] == text.End {
			totals.Ends += count
		} else {
			totals.Tokens += count
		}
	}
	out.Totals.add(totals)
	out.Index[entry+entrySize], out.Index[entry+entryChecksum] = uint32(len(out.Data)-start), container.Checksum(out.Data[start:])
}
