package nextword

import "math"

// histogram counts positive numbers by their exponent as float32, and then by ten bits of their fraction.
// Few exponents occur, so each gets its bins when it first does.
type histogram [256][]int64

const (
	fractionBits = 23
	binBits      = 10
)

func (h *histogram) add(x float32, n int64) {
	bits := math.Float32bits(x)
	bins := &h[uint8(bits>>fractionBits)]
	if len(*bins) == 0 {
		*bins = make([]int64, 1<<binBits)
	}
	(*bins)[bits>>(fractionBits-binBits)%(1<<binBits)] += n
}

// bins yields the middle and the count of each bin that is not empty, in rising order.
func (h *histogram) bins(yield func(middle float32, n int64) bool) {
	for exponent, bins := range h {
		for bin, n := range bins {
			middle := uint32(exponent<<fractionBits | (2*bin+1)<<(fractionBits-binBits-1))
			if n > 0 && !yield(math.Float32frombits(middle), n) {
				return
			}
		}
	}
}
