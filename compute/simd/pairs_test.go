package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestPairsFindTheBestRows(t *testing.T) {
	atEachLevel(t, func(t *testing.T) {
		testPairs[float32](t)
		testPairs[float64](t)
	})
}

func testPairs[T Float](t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{2, 3, 15, 16, 17, 100, 513, MaxPairs} {
		p, a, b := NewPairs[T](n), uniform[T](rng, Padded(n), 0, 1), uniform[T](rng, Padded(n), 0, 1)
		g := uniform[T](rng, n, -1, 1)
		copy(p.G, g)
		copy(p.Diagonal, uniform[T](rng, n, 1, 2))
		for i := range n { // a third may only rise, and a third only fall
			if i%3 != 1 {
				p.Up[i] = 2
			}
			if i%3 != 0 {
				p.Down[i] = 2
			}
		}
		rising, falling := p.Step(a, b, 0.5, 0.25)
		partner := p.Partner(rising, a)
		rises, falls, gains := make([]T, n), make([]T, n), make([]T, n)
		for i := range g {
			if g[i] += 0.5*(b[i]-a[i]) + 0.25; math.Abs(float64(g[i]-p.G[i])) > 1e-6 {
				t.Fatalf("G[%d] of %d is %v, want %v", i, n, p.G[i], g[i])
			}
			rises[i], falls[i] = g[i]+p.Up[i], p.Down[i]-g[i]
		}
		for i := range g {
			slope := max(0, rises[rising]+falls[i])
			gains[i] = slope * slope / (p.Diagonal[rising] + p.Diagonal[i] - 2*a[i])
		}
		for k, scores := range [][]T{rises, falls, gains} {
			if got, best := scores[[]int{rising, falling, partner}[k]], slices.Max(scores); !(got >= best*(1-3e-4)) {
				t.Errorf("choice %d among %d %T scores %v, and the best %v", k, n, got, got, best)
			}
		}
	}
}
