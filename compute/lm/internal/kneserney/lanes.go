package kneserney

import (
	"encoding/binary"
	"io"

	"github.com/markern/markern/compute/job"
)

// extent is a stretch of a file.
type extent struct{ Offset, Size int64 }

// lanes is many streams that grow in turn within one file.
type lanes struct {
	Extents [][]extent
	Size    int64

	file    *job.File
	stored  io.ReaderAt // that file, or those of several tasks
	page    int         // a buffer is written once it has this many bytes
	buffers [][]byte
}

// append adds data to a lane. It stays within one extent.
func (l *lanes) append(lane int, data []byte) error {
	if l.buffers[lane] = append(l.buffers[lane], data...); len(l.buffers[lane]) < l.page {
		return nil
	}
	return l.flushLane(lane)
}

func (l *lanes) flushLane(lane int) error {
	data := l.buffers[lane]
	if len(data) == 0 {
		return nil
	}
	l.Extents[lane], l.buffers[lane] = append(l.Extents[lane], extent{l.Size, int64(len(data))}), data[:0]
	if cap(data) > 2*l.page { // or every lane would keep the room of its largest part
		l.buffers[lane] = nil
	}
	return l.file.Append(data, &l.Size)
}

func (l *lanes) flush() error {
	for lane := range l.buffers {
		if err := l.flushLane(lane); err != nil {
			return err
		}
	}
	return nil
}

// laneReader reads a lane an extent at a time.
type laneReader struct {
	file    io.ReaderAt
	extents []extent
	buffer  []byte
}

func (l *lanes) reader(lane int, buffer []byte) laneReader {
	return laneReader{l.stored, l.Extents[lane], buffer}
}

// next returns the next extent, or nothing at the end.
func (r *laneReader) next() ([]byte, error) {
	if len(r.extents) == 0 {
		return nil, nil
	}
	at := r.extents[0]
	r.extents, r.buffer = r.extents[1:], resize(r.buffer, int(at.Size))
	_, err := r.file.ReadAt(r.buffer, at.Offset)
	return r.buffer, err
}

// A shape is two bytes if it is small, as nearly all are: from the lowest bit, m1 in 3 bits,
// m2 and m3 in 2, the counts of the m3 in 5, and R in 3. Otherwise it is largeShape and five uvarints.
const largeShape = 1 << 15

func appendShape(dst []byte, s *shape) []byte {
	m1, m2, m3 := s.m()
	rest, dropped := s.kept-m1-2*m2, s.sum-s.kept
	if m1>>3|m2>>2|m3>>2|rest>>5|dropped>>3 == 0 {
		return binary.LittleEndian.AppendUint16(dst, uint16(m1|m2<<3|m3<<5|rest<<7|dropped<<12))
	}
	dst = binary.LittleEndian.AppendUint16(dst, largeShape)
	for _, n := range [...]uint64{m1, m2, m3, rest, dropped} {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

// readShape decodes the shape that starts with code, and returns what follows it in src.
func readShape(code uint16, src []byte) (shape, []byte) {
	n := [5]uint64{uint64(code & 7), uint64(code >> 3 & 3), uint64(code >> 5 & 3), uint64(code >> 7 & 31), uint64(code >> 12)}
	for i := 0; code == largeShape && i < len(n); i++ {
		var size int
		n[i], size = binary.Uvarint(src)
		src = src[size:]
	}
	kept := n[0] + 2*n[1] + n[3]
	return shape{sum: kept + n[4], kept: kept, few: n[0] | n[1]<<32, rows: n[0] + n[1] + n[2]}, src
}
