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
	"github.com/markern/markern/compute/text"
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

// PutDigits writes a number and then end, given the digits that simd.Decimals makes of it. Seven decimals are within
// 5e-8, and give back the same float32 from 1 to 10. If there are no digits, PutUnusual must follow.
func PutDigits(dst *[NumberSize + 1]byte, digits uint64, end byte) (done bool) {
	dst[0], dst[1], dst[2] = '-', byte(digits), '.'
	binary.LittleEndian.PutUint64(dst[3:], digits>>8|uint64(end)<<56)
	return digits != 0
}

// PutUnusual writes a number that is 0, positive, or -10 or less.
func PutUnusual(dst []byte, x float32) {
	if x > -1e-7 && x < 1e-7 {
		copy(dst, "0.00000000")
		return
	}
	var buffer [32]byte
	for decimals := 8; ; decimals-- {
		if number := strconv.AppendFloat(buffer[:0], float64(max(-9e6, min(x, 9e6))), 'f', decimals, 64); len(number) <= NumberSize {
			copy(dst, number)
			return
		}
	}
}

// Page is rows of text, and the space for making them. Its user fills in the numbers.
type Page struct {
	LogProbs, Backoffs []float32
	Text               []byte

	digits [2][]uint64
}

// Reset empties the page.
func (p *Page) Reset() { p.LogProbs, p.Backoffs = p.LogProbs[:0], p.Backoffs[:0] }

// LogProbDigits returns simd.Decimals of the probabilities.
func (p *Page) LogProbDigits() []uint64 { return decimals(&p.digits[0], p.LogProbs) }

// BackoffDigits returns simd.Decimals of the backoffs.
func (p *Page) BackoffDigits() []uint64 { return decimals(&p.digits[1], p.Backoffs) }

func decimals(digits *[]uint64, numbers []float32) []uint64 {
	*digits = slices.Grow((*digits)[:0], len(numbers))[:len(numbers)]
	simd.Decimals(*digits, numbers)
	return *digits
}

// Spell sets Text to the rows, whose words are order each of spelt. Those of the top order have no backoff.
func (p *Page) Spell(spelt *text.Spelt, order int, top bool) {
	logProbs, backoffs := p.LogProbDigits(), p.BackoffDigits()
	size := len(spelt.Text) + len(logProbs)*RowOverhead(top)
	p.Text = slices.Grow(p.Text[:0], size)[:size]
	out := p.Text
	for i, digits := range logProbs {
		if !PutDigits((*[NumberSize + 1]byte)(out), digits, '\t') {
			PutUnusual(out, p.LogProbs[i])
		}
		end := NumberSize + copy(out[NumberSize+1:], spelt.Text[spelt.Starts[i*order]:spelt.Starts[(i+1)*order]])
		if out[end] = '\n'; !top {
			if out[end] = '\t'; !PutDigits((*[NumberSize + 1]byte)(out[end+1:]), backoffs[i], '\n') {
				PutUnusual(out[end+1:], p.Backoffs[i])
			}
			end += NumberSize + 1
		}
		out = out[end+1:]
	}
}
