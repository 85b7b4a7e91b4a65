package trie

import (
	"encoding/binary"
	"io"
	"math"
	"slices"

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
func ProbCode(logProb float32) uint32 { return math.Float32bits(min(logProb, 0)) &^ (1 << 31) }

// Packer writes rows. Its bytes start at the byte that holds its first bit.
type Packer struct {
	Bytes []byte
	Bits  int64 // written, with those of the first byte that are not its own

	pending uint64
	table   []Row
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
	p.Put(uint64(r.Prob), o.ProbBits)
	p.Put(uint64(r.Backoff), o.BackoffBits)
}

// PutList writes the successors of one context, which may come in any order.
func (p *Packer) PutList(o *Order, rows []Row) {
	if len(rows) == 1 {
		p.PutRow(o, rows[0])
		return
	}
	slots := int64(len(rows))
	if len(rows) >= Long {
		p.PutRow(o, Row{Key: uint64(len(rows))})
		slots = TableSlots(slots)
	}
	p.table = append(p.table[:0], make([]Row, slots)...)
	for _, r := range rows {
		var slot int64
		if len(rows) >= Long {
			slot = Home(r.Word, slots)
		}
		// The larger key takes the slot and the smaller moves on, so the order of insertion leaves no trace.
		for ; r.Key != 0; slot++ {
			if slot == slots {
				slot = 0
			}
			if p.table[slot].Key < r.Key {
				p.table[slot], r = r, p.table[slot]
			}
		}
	}
	for _, r := range p.table {
		p.PutRow(o, r)
	}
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
