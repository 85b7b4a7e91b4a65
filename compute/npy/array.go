package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/markern/markern/mmap"
)

// Array is an array of one or two dimensions, as a blas.Cells. One dimension is a column.
type Array struct {
	Header
	rows, cols       int
	rowStep, colStep int
	at               func(element int) float64
	singles          []float32 // the elements, if they are C-ordered floats, which are read much faster
	doubles          []float64

	mapping *mmap.File
	stretch int // rows that may stay resident; 0 for all
	last    atomic.Int64
}

// Open reads the array in a mapping, which must outlive it. Its error completes a sentence about the file.
func Open(mapping *mmap.File) (*Array, error) {
	h, err := ReadHeader(mapping.Data)
	if err != nil {
		return nil, err
	}
	a, err := View(h, mapping)
	// A shape that damage has made smaller would give a short result.
	if err == nil && h.Offset+a.rows*a.cols*h.elementSize() < len(mapping.Data) {
		return nil, errors.New("holds more than the array that its header describes; save one array to a file, or copy it again")
	}
	return a, err
}

// View reads a mapping as the array that h describes.
func View(h Header, mapping *mmap.File) (*Array, error) {
	if len(h.Shape) < 1 || len(h.Shape) > 2 {
		return nil, fmt.Errorf("has %d dimensions; reshape it to rows × columns", len(h.Shape))
	}
	a := &Array{Header: h, rows: h.Shape[0], cols: 1, mapping: mapping}
	if len(h.Shape) == 2 {
		a.cols = h.Shape[1]
	}
	if a.rowStep, a.colStep = a.cols, 1; h.Fortran {
		a.rowStep, a.colStep = 1, a.rows
	}
	data := mapping.Data[h.Offset:]
	size := h.elementSize()
	if a.at = decoder(h.Type, size, data); a.at == nil {
		return nil, fmt.Errorf("holds %q, which is no real number; convert it with astype(float), or save text as CSV", h.Type)
	}
	if len(data) < a.rows*a.cols*size {
		return nil, errors.New("is cut short; copy it again")
	}
	if aligned := h.Offset%size == 0 && !h.Fortran; aligned && h.Type == "<f4" {
		a.singles = mmap.Cast[float32](data)
	} else if aligned && h.Type == "<f8" {
		a.doubles = mmap.Cast[float64](data)
	}
	return a, nil
}

// decoder returns the reader of an element, or nil for a type that is not a real number.
func decoder(code string, size int, data []byte) func(element int) float64 {
	var order binary.ByteOrder = binary.LittleEndian
	if code[0] == '>' {
		order = binary.BigEndian
	}
	bits := map[int]func(e int) uint64{
		1: func(e int) uint64 { return uint64(data[e]) },
		2: func(e int) uint64 { return uint64(order.Uint16(data[2*e:])) },
		4: func(e int) uint64 { return uint64(order.Uint32(data[4*e:])) },
		8: func(e int) uint64 { return order.Uint64(data[8*e:]) },
	}[size]
	switch kind, spare := code[1], 64-8*size; {
	case bits == nil:
	case kind == 'u' || kind == 'b':
		return func(e int) float64 { return float64(bits(e)) }
	case kind == 'i':
		return func(e int) float64 { return float64(int64(bits(e)) << spare >> spare) }
	case kind == 'f' && size == 2:
		return func(e int) float64 { return half(uint16(bits(e))) }
	case kind == 'f' && size == 4:
		return func(e int) float64 { return float64(math.Float32frombits(uint32(bits(e)))) }
	case kind == 'f' && size == 8:
		return func(e int) float64 { return math.Float64frombits(bits(e)) }
	}
	return nil
}

// half moves a float16's fields into a float32's, and then corrects the exponent's bias.
func half(h uint16) float64 {
	bits := uint32(h&0x8000)<<16 | uint32(h&0x7fff)<<13
	if h&0x7c00 == 0x7c00 {
		bits |= 0x7f800000
	}
	return float64(math.Float32frombits(bits)) * 0x1p112
}

// Limit keeps the resident part of the array near the given bytes while it is read in order, and returns the
// most that will be resident.
func (a *Array) Limit(bytes int64) int64 {
	if size := int64(len(a.mapping.Data)); size <= bytes {
		return size
	}
	a.stretch = int(max(1, int64(float64(a.rows)*float64(bytes)/float64(4*len(a.mapping.Data)))))
	return bytes
}

// Dims returns the shape.
func (a *Array) Dims() (rows, cols int) { return a.rows, a.cols }

// visit lets the mapping's pages go each time that reading has moved on by two stretches.
func (a *Array) visit(row int) {
	if a.stretch == 0 {
		return
	}
	if now, last := int64(row/a.stretch), a.last.Load(); (now > last+1 || now < last-1) && a.last.CompareAndSwap(last, now) {
		a.mapping.Release(a.mapping.Data)
	}
}

// ReadRow copies row i to dst.
func (a *Array) ReadRow(dst []float64, i int) {
	a.visit(i)
	switch dst = dst[:a.cols]; {
	case a.doubles != nil:
		copy(dst, a.doubles[i*a.cols:])
	case a.singles != nil:
		for j, v := range a.singles[i*a.cols:][:len(dst)] {
			dst[j] = float64(v)
		}
	default:
		for j := range dst {
			dst[j] = a.at(i*a.rowStep + j*a.colStep)
		}
	}
}

// ReadCells copies the listed columns of row i to dst.
func (a *Array) ReadCells(dst []float64, i int, cols []int) {
	if a.rows != a.cols { // a square may be a precomputed kernel, whose tiles come in no order
		a.visit(i)
	}
	for k, j := range cols {
		switch element := i*a.rowStep + j*a.colStep; {
		case a.doubles != nil:
			dst[k] = a.doubles[element]
		case a.singles != nil:
			dst[k] = float64(a.singles[element])
		default:
			dst[k] = a.at(element)
		}
	}
}
