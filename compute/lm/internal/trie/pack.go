package trie

import (
	"context"
	"encoding/binary"
	"io"
	"math"
	"slices"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
)

// Row is the fields of a row, unpacked.
type Row struct {
	Word          text.ID
	Size          uint8
	Key           uint64
	Prob, Backoff uint32 // as stored
}

// ProbCode returns the unquantised field of a log10 probability.
func ProbCode(logProb float32) uint32 {
	bits := math.Float32bits(logProb)
	return bits &^ (1 << 31) & -(bits >> 31) // one above 0 becomes 0
}

// Packer writes rows. Its bytes start at the byte that holds its first bit.
type Packer struct {
	Bytes []byte
	Bits  int64 // written, with those of the first byte that are not its own

	pending uint64
	table   []looseRow
}

// Reset starts again at a place in the section, in bits.
func (p *Packer) Reset(place int64) { p.Bytes, p.Bits, p.pending = p.Bytes[:0], place%8, 0 }

// Grow makes room for so many more bits.
func (p *Packer) Grow(bits int64) {
	used := int(p.Bits+7) / 8
	p.Bytes = slices.Grow(p.Bytes[:min(used, cap(p.Bytes))], int(bits/8)+16)
	p.Bytes = p.Bytes[:cap(p.Bytes)]
}

// Done returns the bytes that hold the bits.
func (p *Packer) Done() []byte {
	p.Grow(0)
	p.Put(0, 0)
	return p.Bytes[:(p.Bits+7)/8]
}

// Put writes a field of at most 56 bits, for which Grow has made room.
func (p *Packer) Put(value uint64, width uint) {
	at, phase := p.Bits>>3, uint(p.Bits&7)
	p.pending |= value << phase
	binary.LittleEndian.PutUint64(p.Bytes[at:], p.pending)
	p.pending >>= (phase + width) & 56
	p.Bits += int64(width)
}

// PutRow writes one row of o.
func (p *Packer) PutRow(o *Order, r Row) {
	p.Put(r.Key|uint64(r.Size)<<(o.KeyBits&63), o.ProbAt())
	if p.Put(uint64(r.Prob), o.ProbBits); o.BackoffBits > 0 {
		p.Put(uint64(r.Backoff), o.BackoffBits)
	}
}

// PutList writes the successors of one context, which may come in any order.
func (p *Packer) PutList(o *Order, rows []Row) {
	if len(rows) == 1 {
		p.PutRow(o, rows[0])
		return
	}
	s := span{slots: int64(len(rows))}
	if len(rows) >= Long {
		p.PutRow(o, Row{Key: uint64(len(rows))})
		s.slots = TableSlots(s.slots)
	}
	p.table = append(p.table[:0], make([]looseRow, s.slots)...)
	for i, r := range rows {
		insert(p.table, int(s.home(r.Word)), looseRow{key: r.Word + 1, prob: uint32(i)})
	}
	for _, placed := range p.table {
		if placed.key == 0 {
			p.PutRow(o, Row{})
		} else {
			p.PutRow(o, rows[placed.prob])
		}
	}
}

// looseRow is a row in its slot, but not yet packed. Its key is its word + 1, which orders rows as their links do.
type looseRow struct {
	key, prob uint32
	backoff   float32
}

// insert adds a row to a list, searching from slot on, unless the list has its key. The smaller key
// takes each slot and the larger moves on. So the order of insertion leaves no trace, and
// the early words, which are the ones most asked for, lie closest to their homes.
func insert(list []looseRow, slot int, r looseRow) bool {
	for ; r.key != 0; slot++ {
		if slot == len(list) {
			slot = 0
		}
		if list[slot].key-1 > r.key-1 { // as an empty slot's is
			list[slot], r = r, list[slot]
		} else if list[slot].key == r.key {
			return false
		}
	}
	return true
}

// packSlots packs an order in parallel. It calls put for each slot, and gives emit the bytes in order.
func (h *Header) packSlots(ctx context.Context, env job.Env, n int, put func(p *Packer, slot int64), emit func(data []byte, at int64) error) error {
	const step = 1 << 16 // slots, which fill whole bytes
	slots, packers := h.Orders[n-1].Slots, make([]Packer, job.Slots(env.Workers()))
	return job.InOrder(ctx, env.Workers(), 0, int((slots+step-1)/step), func(_, slot, i int) error {
		p, first := packers[slot], int64(i)*step // a copy, so that workers share no cache line
		p.Reset(0)
		p.Grow(min(step, slots) * h.RowBits(n))
		for s := first; s < min(first+step, slots); s++ {
			put(&p, s)
		}
		p.Bytes = p.Done()
		packers[slot] = p
		return nil
	}, func(slot, i int) error { return emit(packers[slot].Bytes, int64(i)*step*h.RowBits(n)/8) })
}

// Sections appends bits to the sections of a file, in order within each. Its fields are exported for checkpoints.
type Sections struct {
	Places []int64 // of the next bit of each
	Begun  []byte  // the bits so far of the byte at that place
}

// Append writes data, which starts at the byte of section i's next bit, and ends so many bits after the start of that byte.
func (s *Sections) Append(file io.WriterAt, i int, data []byte, bits int64) error {
	if bits == s.Places[i]%8 {
		return nil
	}
	s.Begun = append(s.Begun, make([]byte, len(s.Places)-len(s.Begun))...)
	data[0] |= s.Begun[i]
	if _, err := file.WriteAt(data, s.Places[i]/8); err != nil {
		return err
	}
	s.Places[i], s.Begun[i] = s.Places[i]&^7+bits, data[len(data)-1]*byte(min(bits%8, 1))
	return nil
}

// PutClosingUnigram writes the row after the last word's, which ends its ranges of links.
func (p *Packer) PutClosingUnigram(h *Header) {
	p.PutRow(&h.Orders[0], Row{Key: h.endLink(1)})
	for n := 2; n < len(h.Orders); n++ {
		p.Put(h.endLink(n), h.Orders[n-1].KeyBits)
	}
}

// endLink is above every link of order n.
func (h *Header) endLink(n int) uint64 {
	if n == len(h.Orders) {
		return 0
	}
	return uint64(h.Orders[n].Slots + h.Orders[0].Rows + 1)
}
