// Package arpa reads and writes the ARPA text format of backoff language models.
//
// A file is \data\, a line "ngram n=rows" for each order, then for each order a line
// \n-grams: and its rows, and \end\. A row is a log10 probability, the words, and below
// the top order a log10 backoff, with tabs between the three.
package arpa

import (
	"encoding/binary"
	"fmt"
	"strconv"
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

// FieldSize is the bytes of a number and the tab or newline after it. All numbers are
// equally wide, so the size of a file is known before its probabilities are.
const FieldSize = 11

// RowOverhead returns the bytes of a row beside its words, each of which counts one separator.
func RowOverhead(top bool) int {
	if top {
		return FieldSize
	}
	return 2 * FieldSize
}

var fourDigits = func() (table [10000]uint32) {
	for n := range uint32(len(table)) {
		table[n] = 0x30303030 | n/1000 | n/100%10<<8 | n/10%10<<16 | n%10<<24
	}
	return table
}()

// PutField writes x and then end. Seven decimals are within 5e-8, and give back the same float32 from 1 to 10.
func PutField(dst *[FieldSize]byte, x float32, end byte) {
	n := uint64(int64(float64(float64(x)*-1e7) + 0.5))
	if n-1 >= 1e8-1 {
		putUnusual(dst, x, end)
		return
	}
	digits := uint64(fourDigits[uint32(n)/1e4%1e4]) | uint64(fourDigits[uint32(n)%1e4])<<32
	dst[0], dst[1], dst[2] = '-', byte(digits), '.'
	binary.LittleEndian.PutUint64(dst[3:], digits>>8|uint64(end)<<56)
}

func putUnusual(dst *[FieldSize]byte, x float32, end byte) {
	copy(dst[:], "0.00000000")
	dst[FieldSize-1] = end
	if x > -1e-7 && x < 1e-7 {
		return
	}
	var buffer [32]byte
	x = max(-9e6, min(x, 9e6))
	for decimals := 8; decimals > 0; decimals-- {
		if number := strconv.AppendFloat(buffer[:0], float64(x), 'f', decimals, 64); len(number) < FieldSize {
			copy(dst[:], number)
			return
		}
	}
}

// AppendRow appends a row. One of the top order has no backoff.
func AppendRow(dst []byte, logProb float32, words []byte, backoff float32, top bool) []byte {
	var field [FieldSize]byte
	PutField(&field, logProb, '\t')
	if dst = append(append(dst, field[:]...), words...); top {
		return append(dst, '\n')
	}
	PutField(&field, backoff, '\n')
	return append(append(dst, '\t'), field[:]...)
}
