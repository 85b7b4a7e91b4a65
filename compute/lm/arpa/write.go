// Package arpa reads and writes the ARPA text format of backoff language models.
//
// A file is \data\, a line "ngram n=rows" for each order, then for each order a line
// \n-grams: and its rows, and \end\. A row is a log10 probability, the words, and below
// the top order a log10 backoff, with tabs between the three.
package arpa

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/markern/markern/compute/simd"
)

// Header returns the start of a file that has so many rows of each order.
func Header(rows []int64) []byte {
	header := []byte("\\data\\\n")
	for i, n := range rows {
		header = fmt.Appendf(header, "ngram %d=%d\n", i+1, n)
	}
	return header
}

// Section returns what stands before the rows of an order.
func Section(order int) []byte { return fmt.Appendf(nil, "\n\\%d-grams:\n", order) }

// End stands after the last row.
const End = "\n\\end\\\n"

// Never is the log10 probability that stands for 0.
const Never = -99

// NumberSize is the bytes of a number. All are equally wide, so the size of a file is known before its probabilities are.
const NumberSize = 10

// RowOverhead returns the bytes of a row beside its words, each of which counts one separator.
func RowOverhead(top bool) int {
	if top {
		return NumberSize + 1
	}
	return 2 * (NumberSize + 1)
}

// Field is a number as text, padded to a size that one instruction copies.
type Field [16]byte

var fourDigits = func() (table [1 << 14]uint32) {
	for n := range uint32(1e4) {
		table[n] = 0x30303030 | n/1000 | n/100%10<<8 | n/10%10<<16 | n%10<<24
	}
	return table
}()

// Fields spells numbers, in the space of dst. Seven decimals are within 5e-8, and give back the same float32 from 1 to 10.
func Fields(dst []Field, numbers []float32) []Field {
	dst = slices.Grow(dst[:0], len(numbers))[:len(numbers)]
	var unusual int
	for i, x := range numbers {
		n := scaled(x)
		high := uint32(n) / 1e4
		digits := uint64(fourDigits[high%(1<<14)]) | uint64(fourDigits[(uint32(n)-high*1e4)%(1<<14)])<<32
		sign := simd.Select(n == 0, uint64('0'|'.'<<8|'0'<<16), '-'|digits&0xff<<8|'.'<<16)
		binary.LittleEndian.PutUint64(dst[i][:], sign|digits>>8<<24)
		binary.LittleEndian.PutUint64(dst[i][8:], digits>>48)
		unusual |= simd.Bit(n >= 1e8)
	}
	for i := 0; unusual != 0 && i < len(numbers); i++ {
		if scaled(numbers[i]) >= 1e8 {
			dst[i] = unusualField(numbers[i])
		}
	}
	return dst
}

// scaled returns the digits of a number from -10 to 0, and at least 1e8 for any other that is not within 1e-7 of those.
func scaled(x float32) uint64 { return uint64(int64(float64(float64(x)*-1e7) + 0.5)) }

func unusualField(x float32) (field Field) {
	var buffer [32]byte
	for decimals := 8; ; decimals-- {
		if number := strconv.AppendFloat(buffer[:0], float64(max(-9e6, min(x, 9e6))), 'f', decimals, 64); len(number) <= NumberSize {
			copy(field[:], number)
			return field
		}
	}
}

// AppendRow appends a row. One of the top order has no backoff.
func AppendRow(dst []byte, logProb float32, words []byte, backoff float32, top bool) []byte {
	var space [2]Field
	fields := Fields(space[:], []float32{logProb, backoff})
	if dst = append(append(append(dst, fields[0][:NumberSize]...), '\t'), words...); !top {
		dst = append(append(dst, '\t'), fields[1][:NumberSize]...)
	}
	return append(dst, '\n')
}
