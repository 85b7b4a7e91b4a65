package arpa

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	"github.com/markern/markern/compute/text"
)

// Rows is some rows of one order.
type Rows struct {
	// Words has the words of each row, the oldest first, as spans of Buffer.
	Words              []text.Span
	Buffer             []byte
	LogProbs, Backoffs []float32

	starts []uint32 // of each row in Buffer
	lines  int64
	err    error
}

// Len returns the number of rows.
func (r *Rows) Len() int { return len(r.LogProbs) }

// Word returns the bytes of Words[i].
func (r *Rows) Word(i int) []byte { return r.Buffer[r.Words[i].Start:r.Words[i].End] }

// RowError is a fault in one of some Rows. The reader adds its line.
type RowError struct {
	Row     int
	Problem string
}

func (e RowError) Error() string { return e.Problem }

// roundingAboveZero is how far above 0 a log probability may be and count as 0, since IRSTLM rounds some there.
const roundingAboveZero = 1e-4

// parse splits Buffer, which is whole lines, into rows.
func (r *Rows) parse(order int) error {
	r.lines = int64(bytes.Count(r.Buffer, []byte{'\n'}))
	r.Buffer, r.Words = text.SplitWords(r.Buffer, r.Words)
	r.LogProbs, r.Backoffs, r.starts = r.LogProbs[:0], r.Backoffs[:0], r.starts[:0]
	fields, kept := r.Words, 0
	for len(fields) > 0 {
		start := fields[0].Start
		end := start + uint32(bytes.IndexByte(r.Buffer[start:], '\n'))
		r.starts = append(r.starts, start)
		n := order + 1
		if n < len(fields) && fields[n].Start < end {
			n++
		}
		if n > len(fields) || fields[n-1].Start > end || n < len(fields) && fields[n].Start < end {
			return RowError{r.Len(), fmt.Sprintf("a row of order %d is a probability, %[1]d words and perhaps a backoff", order)}
		}
		logProb, backoff := r.number(fields[0]), float32(0)
		if n > order+1 {
			backoff = r.number(fields[n-1])
		}
		if !(logProb <= roundingAboveZero) || !(backoff < math.MaxFloat32) {
			return RowError{r.Len(), "a log10 probability is a number up to 0, and a backoff is a finite number"}
		}
		r.LogProbs, r.Backoffs = append(r.LogProbs, logProb), append(r.Backoffs, backoff)
		for _, word := range fields[1 : order+1] {
			r.Words[kept] = word
			kept++
		}
		fields = fields[n:]
	}
	r.Words = r.Words[:kept]
	return nil
}

// number returns the value of a field, Never for minus infinity, and NaN if it is no number.
// Nearly all are -d.ddd, with up to 16 decimals, which are read eight at a time.
func (r *Rows) number(field text.Span) float32 {
	b, decimals := r.Buffer[field.Start:][:19], uint(field.End-field.Start-3)
	if decimals-1 < 16 && b[0] == '-' && b[1]-'0' < 10 && b[2] == '.' {
		first, ok := eightDigits(b[3:], min(decimals, 8))
		second, okSecond := eightDigits(b[11:], max(decimals, 8)-8)
		if ok && okSecond {
			return float32(-1e-16 * float64((int64(b[1]-'0')*1e8+first)*1e8+second))
		}
	}
	if b[0] == '0' && field.End == field.Start+1 {
		return 0
	}
	x, err := strconv.ParseFloat(string(r.Buffer[field.Start:field.End]), 32)
	switch {
	case math.IsInf(x, -1):
		return Never
	case err != nil:
		return float32(math.NaN())
	}
	return float32(x)
}

// eightDigits returns the value of the first n bytes of b followed by zeros, if they are digits.
func eightDigits(b []byte, n uint) (value int64, ok bool) {
	digits := (binary.LittleEndian.Uint64(b) ^ 0x3030303030303030) & (1<<(8*n) - 1)
	pairs := digits * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	fours := pairs * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return int64(fours * (10000<<32 + 1) >> 32), (digits+0x7676767676767676|digits)&0x8080808080808080 == 0
}
