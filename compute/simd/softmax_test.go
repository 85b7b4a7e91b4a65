package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSoftmaxMatchesItsFormula(t *testing.T) {
	atEachLevel(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(5, 6))
		for n := 1; n < 200; n++ {
			x, total := uniform[float32](rng, n, -320, -300), 0.0
			for _, v := range x {
				total += math.Exp(float64(v))
			}
			got := slices.Clone(x)
			new(Softmax).Apply(got)
			for j, v := range x {
				if want := math.Exp(float64(v)) / total; !(math.Abs(float64(got[j])-want) <= 1e-5*want) {
					t.Fatalf("of %d: [%d] = %v, want %v", n, j, got[j], want)
				}
			}
		}
	})
}

func TestAddScaledMatchesItsTwin(t *testing.T) {
	atEachLevel(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(7, 8))
		for n := range 150 {
			x, got := uniform[float32](rng, n, -1, 1), uniform[float32](rng, n+20, -1, 1)
			want := slices.Clone(got)
			AddScaled(got[:n], 0.5, x) // a power of two, so that a fused product rounds alike
			if addScaledGo(want[:n], x, 0.5); !slices.Equal(got, want) {
				t.Fatalf("of %d: got %v, want %v", n, got, want)
			}
		}
	})
}
