package simd

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestRowKernelsMatchTheirTwins(t *testing.T) {
	atEachLevel(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(3, 4))
		for width := 16; width <= 320; width += 16 {
			ids := []uint32{4, 0, 2, 4, 1, 1}[:width/16%7]
			weights, x := uniform[float32](rng, len(ids), -1, 1), uniform[float32](rng, width, -1, 1)
			for name, pair := range map[string][2]func(*Table, []float32){
				"Dots":     {func(t *Table, y []float32) { t.Dots(y, ids, x) }, func(t *Table, y []float32) { dotsGo(t.Data, ids, x, y) }},
				"Gather":   {func(t *Table, y []float32) { t.Gather(y, ids, weights) }, func(t *Table, y []float32) { gatherGo(t.Data, ids, weights, y) }},
				"Scatter":  {func(t *Table, y []float32) { t.Scatter(ids, weights, y) }, func(t *Table, y []float32) { scatterGo(t.Data, ids, weights, y) }},
				"Exchange": {func(t *Table, y []float32) { t.Exchange(y, ids, weights, x) }, func(t *Table, y []float32) { exchangeGo(t.Data, ids, weights, x, y) }},
				"in place": {func(t *Table, y []float32) { t.Exchange(y, ids, weights, y) }, func(t *Table, y []float32) { exchangeGo(t.Data, ids, weights, y, y) }},
				"Prefetch": {func(t *Table, _ []float32) { t.Prefetch(ids) }, func(*Table, []float32) {}},
			} {
				got := uniform[float32](rng, 7*width, -1, 1) // five rows, the operand, and a row that must stay as it is
				want := slices.Clone(got)
				for i, all := range [][]float32{got, want} {
					pair[i](&Table{width, all[:5*width]}, all[5*width:6*width])
				}
				if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 2e-5)); diff != "" {
					t.Fatalf("%s at width %d: %s", name, width, diff)
				}
			}
		}
	})
}

func TestRowsPastTheTableAreRefused(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("row 2 of 2 was accepted")
		}
	}()
	(&Table{16, make([]float32, 32)}).Scatter([]uint32{2}, []float32{1}, make([]float32, 16))
}
