package ngram

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/text"
)

// Table is sorted records in compressed blocks. It is safe for concurrent use.
//
// A record is Order ids and a count. The ids are the context, latest word first and
// padded with <s>, and then the next word. Records are distinct, and sorted by their ids.
//
// The index has an entry of uint32s for each block: its offset (low half, high half),
// bytes, records and CRC-32C, and then the ids of its first record. A block is:
//
//	heads    a byte for each record: below, 6 bits of how many leading ids it shares with
//	         the one before (0 for the first); above, its count less one, or 3 if that is more
//	columns  for each field, the ids that are not shared, but the first record's; see appendColumn
//	counts   a uvarint for each count above 3
type Table struct {
	Order int
	Totals

	name     string // for messages
	limit    text.ID
	phantoms bool // records that end in </s> only close a stream, and count 0
	data     io.ReaderAt
	index    []uint32
}

const (
	sharedBits = 6
	largeCount = 3
)

// Places in an entry.
const (
	entrySize = iota + 2
	entryRecords
	entryChecksum
	entryKey
)

type entry []uint32

func (e entry) offset() int64     { return int64(e[0]) | int64(e[1])<<32 }
func (e entry) setOffset(o int64) { e[0], e[1] = uint32(o), uint32(o>>32) }
func (e entry) records() uint32   { return e[entryRecords] }
func (e entry) key() []text.ID    { return e[entryKey:] }

func (t *Table) blocks() int { return len(t.index) / (entryKey + t.Order) }

func (t *Table) entry(block int) entry { return t.index[block*(entryKey+t.Order):][:entryKey+t.Order] }

// size returns the bytes of the blocks.
func (t *Table) size() int64 {
	if t.blocks() == 0 {
		return 0
	}
	last := t.entry(t.blocks() - 1)
	return last.offset() + int64(last[entrySize])
}

// IndexSize returns the bytes of memory that the table holds.
func (t *Table) IndexSize() int64 { return 4 * int64(len(t.index)) }

// covering returns the blocks that may hold records from lo up to hi. Each is the start of a record's ids, or nil for no bound.
func (t *Table) covering(lo, hi []text.ID) (first, end int) {
	first = sort.Search(t.blocks(), func(i int) bool { return slices.Compare(t.entry(i).key(), lo) > 0 })
	end = sort.Search(t.blocks(), func(i int) bool { return hi != nil && slices.Compare(t.entry(i).key(), hi) >= 0 })
	return min(max(first-1, 0), end), end
}

// Read sets r to the records from lo up to hi. Each is the start of a record's ids, or nil for no bound.
func (t *Table) Read(r *Records, lo, hi []text.ID) error {
	first, end := t.covering(lo, hi)
	return t.readBlocks(r, first, end, lo, hi)
}

func (t *Table) readBlocks(r *Records, first, end int, lo, hi []text.ID) error {
	r.reset(t.Order)
	for block := first; block < end; block++ {
		e, start := t.entry(block), r.end()
		r.raw = resize(r.raw, int(e[entrySize])+columnSlack)
		if _, err := t.data.ReadAt(r.raw[:e[entrySize]], e.offset()); err != nil {
			return err
		}
		if container.Checksum(r.raw[:e[entrySize]]) != e[entryChecksum] || !r.appendBlock(e, t.limit) {
			return fmt.Errorf("%s is damaged: block %d of its counts is corrupt; copy it or make it again", t.name, block)
		}
		if hi != nil && (block+1 == t.blocks() || slices.Compare(t.entry(block+1).key(), hi) > 0) {
			r.truncate(r.seek(start, hi))
		}
		if slices.Compare(e.key(), lo) < 0 {
			r.dropBefore(r.seek(start, lo))
		}
	}
	for i := 0; t.phantoms && i < r.Len(); i++ {
		if r.Next()[i] == text.End {
			r.Count[i] = 0
		}
	}
	return nil
}

// appendBlock decodes r.raw, and tells whether it makes sense.
func (r *Records) appendBlock(e entry, limit text.ID) bool {
	n, start := int(e.records()), r.Len()
	if n > len(r.raw)-columnSlack {
		return false
	}
	common := 0
	for start > 0 && common < len(r.fields)-1 && r.fields[common][len(r.fields[common])-1] == e.key()[common] {
		common++
	}
	r.Shared, r.Count = slices.Grow(r.Shared, n)[:start+n], slices.Grow(r.Count, n)[:start+n]
	heads, rest := r.raw[:n], r.raw[n:]
	shared, counts := r.Shared[start:], r.Count[start:]
	var sharing [1 << sharedBits]int
	for i, head := range heads {
		shared[i], counts[i] = head%(1<<sharedBits), uint64(head>>sharedBits)+1
		sharing[head%(1<<sharedBits)]++
	}
	if shared[0] != 0 {
		return false
	}
	shared[0] = uint8(common)
	unshared := -1 // the first record is in the entry
	for field, column := range r.fields {
		if unshared += sharing[field]; field >= common {
			column = append(column, e.key()[field])
		}
		column, after, largest, ok := readColumn(column, unshared, e.key()[field], rest)
		if r.fields[field], rest = column, after; !ok || max(largest, e.key()[field]) >= limit {
			return false
		}
	}
	for i, count := range counts {
		if count > largeCount {
			count, size := binary.Uvarint(rest)
			if size <= 0 || count <= largeCount {
				return false
			}
			counts[i], rest = count, rest[size:]
		}
	}
	return unshared == n-1 && len(rest) == columnSlack
}
