package table

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/markern/markern/compute/simd"
)

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// Number returns a label as a number, if it spells one with either decimal mark.
func Number(label string) (float64, bool) {
	x, err := strconv.ParseFloat(strings.Replace(strings.TrimSpace(label), ",", ".", 1), 64)
	return x, err == nil && finite(x)
}

// leadingNumber reads the plain decimal number that text starts with. Its length is 0 if there is none.
//
// Most of the time of reading a table goes here. Up to 15 digits are a whole number over a power of ten, both
// exact, so that their quotient is correctly rounded; strconv takes the rest.
func leadingNumber(text string, mark byte) (x float64, length int) {
	if text == "" {
		return 0, 0
	}
	negative := simd.Bit(text[0] == '-')
	digits, end := appendDigits(0, text, negative)
	count, decimals := end-negative, 0
	if end < len(text) && text[end] == mark {
		point := end + 1
		digits, end = appendDigits(digits, text, point)
		decimals = end - point
	}
	switch count += decimals; {
	case count == 0:
		return 0, 0
	case end+1 < len(text) && text[end]|0x20 == 'e':
		_, end = appendDigits(0, text, end+1+simd.Bit(text[end+1] == '-' || text[end+1] == '+'))
	case count <= 15:
		return math.Float64frombits(math.Float64bits(float64(int64(digits))/math.Pow10(decimals)) | uint64(negative)<<63), end
	}
	x, err := strconv.ParseFloat(text[:end], 64) // it refuses a decimal comma, which number then mends
	return x, end * simd.Bit(err == nil)
}

func appendDigits(digits uint64, text string, at int) (_ uint64, end int) {
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		digits = 10*digits + uint64(text[at]-'0')
	}
	return digits, at
}

// grouped matches a number whose thousands are set apart, once its decimal mark is a point and its other mark a comma.
var grouped = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([, '’\x{a0}\x{202f}]\d{3})+(\.\d*)?$`)
})

// number reads a finite number.
func (d dialect) number(cell string) (float64, bool) {
	if cell == "" {
		return 0, false
	} else if x, length := leadingNumber(cell, d.decimal); length == len(cell) {
		return x, true
	} else if cell[0] > '9' {
		rest, minus := strings.CutPrefix(cell, "−")
		if cell = "-" + rest; !minus {
			return 0, false
		}
	}
	if d.decimal == ',' {
		cell = strings.Map(func(r rune) rune {
			if r == ',' || r == '.' {
				return ',' + '.' - r
			}
			return r
		}, cell)
	}
	x, err := strconv.ParseFloat(cell, 64)
	if err != nil && grouped().MatchString(cell) {
		x, err = strconv.ParseFloat(strings.NewReplacer(",", "", " ", "", "'", "", "’", "", "\u00a0", "", "\u202f", "").Replace(cell), 64)
	}
	return x, err == nil && finite(x) && !strings.Contains(cell, "_")
}
