package npy

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/markern/markern/mmap"
)

func file[E any](code string, fortran bool, shape string, elements []E) []byte {
	dictionary := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n", code, map[bool]string{true: "True", false: "False"}[fortran], shape)
	data := append(binary.LittleEndian.AppendUint32([]byte(magic+"\x03\x00"), uint32(len(dictionary))), dictionary...)
	var order binary.ByteOrder = binary.LittleEndian
	if code[0] == '>' {
		order = binary.BigEndian
	}
	data, _ = binary.Append(data, order, elements)
	return data
}

var samples = [][]byte{
	file("<f4", false, "(2, 2)", []float32{1, -2, 3, 0}), file(">f8", true, "(2, 2)", []float64{1, 3, -2, 0}),
	file("|i1", false, "(2L, 2L)", []int8{1, -2, 3, 0}), file(">i4", false, "(2,2)", []int32{1, -2, 3, 0}),
	file("<i8", true, "(2, 2)", []int64{1, 3, -2, 0}), file("<f2", false, "(2, 2)", []uint16{0x3c00, 0xc000, 0x4200, 0}),
	append(AppendHeader(nil, 2, 2), mmap.Bytes([]float64{1, -2, 3, 0})...),
}

func TestTypesAndOrders(t *testing.T) {
	for _, data := range samples {
		a, err := Open(&mmap.File{Data: data})
		if err != nil {
			t.Fatal(err)
		}
		got := make([]float64, 4)
		a.ReadRow(got[:2], 0)
		if a.ReadCells(got[2:], 1, []int{1, 0}); !slices.Equal(got, []float64{1, -2, 0, 3}) {
			t.Errorf("%s: got %v", a.Type, got)
		}
	}
	if half(1) != 0x1p-24 || !math.IsInf(half(0xfc00), -1) || !math.IsNaN(half(0x7e00)) {
		t.Error("float16 is wrong at its ends")
	}
}

func TestRefusals(t *testing.T) {
	for want, data := range map[string][]byte{
		"cut short":      samples[0][:len(samples[0])-1],
		"holds more":     file("<f4", false, "(1,)", []float32{1, 2}),
		"its header":     samples[0][:20],
		"no real number": file("<U3", false, "(1,)", []int32{1, 2, 3}),
		"3 dimensions":   file("<f4", false, "(1, 1, 1)", []float32{1}),
		"impossible":     file("<f4", false, "(99999999999, 99999999999)", []float32{1}),
		"records":        bytes.Replace(samples[0], []byte("'<f4'"), []byte("[('a'"), 1),
	} {
		if _, err := Open(&mmap.File{Data: data}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzOpen(f *testing.F) {
	for _, data := range samples {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		a, err := Open(&mmap.File{Data: data})
		if err != nil {
			return
		}
		rows, cols := a.Dims()
		if rows*cols > len(data) {
			t.Fatalf("%d × %d elements in %d bytes", rows, cols, len(data))
		}
		for i := 0; i < rows && cols > 0; i++ {
			a.ReadRow(make([]float64, cols), i)
		}
	})
}
