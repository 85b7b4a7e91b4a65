package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// atEachLevel runs a test with each of the machine's levels active.
func atEachLevel(t *testing.T, test func(t *testing.T)) {
	defer func(l Level) { active = l }(active)
	for _, active = range Levels() {
		t.Run(active.String(), test)
	}
}

func uniform[T Float](rng *rand.Rand, n int, low, high float64) []T {
	x := make([]T, n)
	for i := range x {
		x[i] = T(low + (high-low)*rng.Float64())
	}
	return x
}

func TestTileKernelsMatchTheirTwins(t *testing.T) {
	atEachLevel(t, func(t *testing.T) {
		testTwins[float32](t, 3e-6)
		testTwins[float64](t, 1e-14)
	})
}

func testTwins[T Float](t *testing.T, tolerance float64) {
	rng := rand.New(rand.NewPCG(1, 2))
	for n := range 150 {
		bias, point, stride := uniform[T](rng, n, -3, 1), uniform[T](rng, n%9, -2, 2), n+3
		panel := uniform[T](rng, len(point)*stride, -2, 2)
		for name, pair := range map[string][2]func(x []T){
			"Exp":       {func(x []T) { Exp(x, 0.5, -1) }, func(x []T) { expGo(x, 0.5, -1) }},
			"ExpSum":    {func(x []T) { ExpSum(x, bias, 0.5) }, func(x []T) { expSumGo(x, bias, 0.5) }},
			"Power":     {func(x []T) { Power(x, n%6, 1) }, func(x []T) { powerGo(x, n%6, 1) }},
			"Manhattan": {func(x []T) { Manhattan(x, point, panel, stride) }, func(x []T) { manhattanGo(x, point, panel, stride) }},
			"Squared":   {func(x []T) { Squared(x, point, panel, stride) }, func(x []T) { squaredGo(x, point, panel, stride) }},
		} {
			got := uniform[T](rng, n+20, -30, 3) // the last 20 must stay as they are
			want := slices.Clone(got)
			pair[0](got[:n])
			pair[1](want[:n])
			for j := range got {
				if !(math.Abs(float64(got[j]-want[j])) <= tolerance*math.Abs(float64(want[j]))) {
					t.Fatalf("%s of %d %T: [%d] = %v, want %v", name, n, got[j], j, got[j], want[j])
				}
			}
		}
	}
}

func TestExpAtItsEnds(t *testing.T) {
	atEachLevel(t, func(t *testing.T) {
		got := slices.Repeat([]float32{0, 7, -42, -1e30, float32(math.Inf(-1))}, 16)
		Exp(got, 1, 0)
		if want := slices.Repeat([]float32{1, 1, 0, 0, 0}, 16); !slices.Equal(got, want) {
			t.Errorf("got %v", got)
		}
	})
}

func BenchmarkExpSum(b *testing.B) {
	x, bias := make([]float32, 512), uniform[float32](rand.New(rand.NewPCG(1, 2)), 512, -9, -1)
	for b.Loop() {
		ExpSum(x, bias, -1)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(x)), "ns/value")
}
