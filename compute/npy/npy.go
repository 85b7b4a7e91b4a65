// Package npy reads and writes NumPy's .npy arrays. An array is read in place, from a mapping. It uses no cgo.
//
// A file is "\x93NUMPY", two bytes of version, the header's length (uint16 in version 1, uint32 later), a Python
// dictionary with the keys descr, fortran_order and shape, and then the elements.
package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

const magic = "\x93NUMPY"

// Is tells whether a file that starts with head is an array.
func Is(head []byte) bool { return bytes.HasPrefix(head, []byte(magic)) }

// Header describes an array.
type Header struct {
	// Type is NumPy's code, such as "<f4": the byte order, the kind, and the size.
	Type    string
	Fortran bool
	Shape   []int
	// Offset is where the elements start.
	Offset int
}

// elementSize returns the bytes of an element, or 0 for a type without digits, which is none of ours.
func (h Header) elementSize() int {
	size, _ := strconv.Atoi(h.Type[2:])
	return size
}

var keys = sync.OnceValue(func() [3]*regexp.Regexp {
	return [3]*regexp.Regexp{
		regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=][A-Za-z]\d{0,6})[^'"]*['"]`),
		regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`),
		regexp.MustCompile(`['"]shape['"]\s*:\s*\(([\d\s,L]*)\)`),
	}
})

// ReadHeader reads the header at the start of a file. Its error completes a sentence about that file.
func ReadHeader(head []byte) (h Header, err error) {
	if !Is(head) || len(head) < 12 {
		return h, errors.New("is not a NumPy array; save it with numpy.save")
	}
	start, length := 10, int(binary.LittleEndian.Uint16(head[8:]))
	if head[6] > 1 {
		start, length = 12, int(binary.LittleEndian.Uint32(head[8:]))
	}
	if h.Offset = start + length; h.Offset > len(head) {
		return h, errors.New("is cut short in its header; copy it again")
	}
	var values [3]string
	for i, key := range keys() {
		match := key.FindSubmatch(head[start:h.Offset])
		if match == nil {
			return h, errors.New("holds records, or has a damaged header; save a plain array of numbers")
		}
		values[i] = string(match[1])
	}
	h.Type, h.Fortran = values[0], values[1] == "True"
	elements := 1
	for _, field := range strings.FieldsFunc(values[2], func(r rune) bool { return r < '0' || r > '9' }) {
		n, err := strconv.Atoi(field)
		if err != nil || n > math.MaxInt32<<12/elements {
			return h, errors.New("claims an impossible shape; copy it again")
		}
		h.Shape, elements = append(h.Shape, n), elements*max(1, n)
	}
	return h, nil
}

// AppendHeader appends the header of a C-ordered array of little-endian float64.
func AppendHeader(dst []byte, shape ...int) []byte {
	dictionary := "{'descr': '<f8', 'fortran_order': False, 'shape': ("
	for _, n := range shape {
		dictionary += fmt.Sprint(n, ", ")
	}
	dictionary += "), }"
	dictionary += strings.Repeat(" ", 63-(10+len(dictionary))%64) + "\n"
	return append(binary.LittleEndian.AppendUint16(append(dst, magic+"\x01\x00"...), uint16(len(dictionary))), dictionary...)
}
