package simd

import (
	"encoding/binary"
	"math"
)

// These kernels give the same bits at every level, since files are made of their results.
var (
	decimals32 = variants[func([]uint64, []float32)]{Generic: decimalsGo, NEON: decimalsGo}
	wordBits32 = variants[func([]uint64, []byte)]{Generic: wordBitsGo, NEON: wordBitsGo}
	log10s64   = variants[func([]float32, []float64)]{Generic: log10sGo, NEON: log10sGo}
)

// Decimals sets dst[j] to the eight ASCII digits of −x[j]·10⁷, rounded, with the first in the lowest byte.
// Where that does not lie from 1 to 99,999,999, it sets 0.
func Decimals(dst []uint64, x []float32) {
	n, dst := whole(len(x)), dst[:len(x)]
	decimals32[active](dst, x[:n])
	decimalsGo(dst[n:], x[n:])
}

func decimalsGo(dst []uint64, x []float32) {
	for j := range x {
		scaled := float64(float64(x[j])*-1e7) + 0.5
		if dst[j] = 0; scaled >= 1 && scaled < 1e8 {
			n := uint64(scaled)
			n = n/1e4 | n%1e4<<32
			high := n * 10486 >> 20 & 0x0000007f0000007f
			n = high | (n-100*high)<<16
			high = n * 103 >> 10 & 0x000f000f000f000f
			dst[j] = high | (n-10*high)<<8 | 0x3030303030303030
		}
	}
}

// Log10s sets dst[j] = Log10(x[j]).
func Log10s(dst []float32, x []float64) {
	n, dst := whole(len(x)), dst[:len(x)]
	log10s64[active](dst, x[:n])
	log10sGo(dst[n:], x[n:])
}

func log10sGo(dst []float32, x []float64) {
	for j := range x {
		dst[j] = Log10(x[j])
	}
}

var log10Series = func() (series [5]float64) {
	for i := range series {
		series[i] = 2 * math.Log10E / float64(9-2*i)
	}
	return series
}()

// Log10 is within 1e-9 of math.Log10, before rounding, for a positive normal x. It splits x into 2^e·m with
// m near 1, and sums the series of log m in s = (m−1)/(m+1). The conversions forbid fused multiplication.
func Log10(x float64) float32 {
	rootHalf := math.Float64bits(math.Sqrt2 / 2)
	bits := math.Float64bits(x) + math.Float64bits(1) - rootHalf
	m := math.Float64frombits(bits&(1<<52-1) + rootHalf)
	s := (m - 1) / (m + 1)
	sum, square := log10Series[0], s*s
	for _, c := range log10Series[1:] {
		sum = float64(sum*square) + c
	}
	return float32(float64(sum*s) + float64(float64(int(bits>>52)-1023)*(math.Ln2/math.Ln10)))
}

// WordBits sets bit i of dst[j] unless byte 64j+i of text, which has 64 for each, is ASCII white space or NUL.
func WordBits(dst []uint64, text []byte) { wordBits32[active](dst, text[:64*len(dst)]) }

func wordBitsGo(dst []uint64, text []byte) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	clear(dst)
	for at := 0; at < len(text); at += 8 {
		eight := binary.LittleEndian.Uint64(text[at:])
		low := eight &^ highs
		// Adding 0x80-n to a 7-bit byte sets its high bit if it is at least n.
		notBlank, notControl := low&^(' '*ones)+0x7f*ones, ^(low+(0x80-'\t')*ones)|(low+(0x80-'\r'-1)*ones)
		dst[at/64] |= (eight | notBlank&notControl) & highs * 0x0002040810204081 >> 56 << (at % 64)
	}
}
