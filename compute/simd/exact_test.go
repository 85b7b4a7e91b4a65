package simd

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestDecimalsAreThoseOfPrintf(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	x := append([]float32{0, 1, -10, -9.9999995, -4e-8, -6e-8, -99, 1e30, -1e30, float32(math.NaN())}, uniform[float32](random, 20_001, -10, 0)...)
	atEachLevel(t, func(t *testing.T) {
		got := make([]uint64, len(x))
		Decimals(got, x)
		for j := range x {
			var want uint64
			if n := math.Floor(float64(x[j])*-1e7 + 0.5); n >= 1 && n < 1e8 {
				want = binary.LittleEndian.Uint64(fmt.Appendf(nil, "%08.0f", n))
			}
			if got[j] != want {
				t.Fatalf("%v: got %x, want %x", x[j], got[j], want)
			}
		}
	})
}

func TestLog10IsAccurateAndTheSameAtEveryLevel(t *testing.T) {
	x := uniform[float64](rand.New(rand.NewPCG(1, 1)), 20_001, 0, 1)
	for j := range x {
		x[j] = math.Pow(x[j], float64(j%20))
	}
	atEachLevel(t, func(t *testing.T) {
		got := make([]float32, len(x))
		Log10s(got, x)
		for j := range x {
			if want := math.Log10(x[j]); got[j] != Log10(x[j]) || math.Abs(float64(got[j])-want) > 1e-9-6e-8*want {
				t.Fatalf("%v: got %v, and %v from the twin, want %v", x[j], got[j], Log10(x[j]), want)
			}
		}
	})
}

func TestWordBitsMarksAllButWhiteSpace(t *testing.T) {
	text := make([]byte, 3*256)
	for i := range text {
		text[i] = byte(i * (1 + i/256*6))
	}
	atEachLevel(t, func(t *testing.T) {
		got := make([]uint64, len(text)/64)
		WordBits(got, text)
		for i, b := range text {
			if got[i/64]>>(i%64)&1 == 1 == strings.ContainsRune(" \t\n\v\f\r\x00", rune(b)) {
				t.Errorf("byte %#x at %d", b, i)
			}
		}
	})
}
