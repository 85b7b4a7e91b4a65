package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestThinProductsMatchTripleLoops(t *testing.T) {
	atEachLevel(t, func(t *testing.T) {
		const m, n, k, stride = 10, 200, 272, 300
		rng := rand.New(rand.NewPCG(1, 2))
		random := func(rows int) Strided { return Strided{uniform[float32](rng, rows*stride, -1, 1), stride} }
		for transposed, product := range map[bool]func(m, n, k int, a, b, c Strided) (int, int){false: ThinNN, true: ThinNT} {
			a, b, c := random(m), random(k), random(m)
			want := slices.Clone(c.Data)
			rows, cols := product(m, n, k, a, b, c)
			if active >= AVX2 && (rows != 8 || cols < 192) {
				t.Fatalf("did only %d × %d", rows, cols)
			}
			for at := range want {
				for i, j, l := at/stride, at%stride, 0; i < rows && j < cols && l < k; l++ {
					if transposed {
						want[at] += a.Data[i*stride+l] * b.Data[j*stride+l]
					} else {
						want[at] += a.Data[i*stride+l] * b.Data[l*stride+j]
					}
				}
				if !(math.Abs(float64(c.Data[at]-want[at])) < 1e-4) {
					t.Fatalf("transposed %v: element %d is %v, want %v", transposed, at, c.Data[at], want[at])
				}
			}
		}
	})
}
