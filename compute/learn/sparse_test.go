package learn

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/solve"
	"github.com/markern/markern/internal/testkit"
)

// bags returns rows of indicators that follow Zipf's law, after one column of years that is now and then zero.
func bags(seed uint64, rows, cols int) (x, y matrix, compact *blas.Sparse[float64]) {
	rng := rand.New(rand.NewPCG(seed, 8))
	x, y, compact = blas.New[float64](rows, cols), blas.New[float64](rows, 2), blas.NewSparse[float64](cols)
	zipf := rand.NewZipf(rng, 1.1, 5, uint64(cols-2))
	for i := range rows {
		if i%50 > 0 {
			x.Set(i, 0, 20+rng.NormFloat64())
		}
		for range 8 {
			j := int(1 + zipf.Uint64())
			x.Set(i, j, 1)
			y.Set(i, j%2, y.At(i, j%2)+float64(j%5)+0.1*x.At(i, 0)+rng.NormFloat64())
		}
		for j, v := range x.Row(i) {
			compact.Put(int32(j), v)
		}
		compact.EndRow()
	}
	return x, y, compact
}

func TestSparseLinearRidgeIsExact(t *testing.T) {
	for _, c := range []struct {
		rows, cols int
		want       Solver
	}{{400, 200, Primal}, {1100, 1200, CG}, {1100, 4000, CG}, {200, 1000, Cholesky}} {
		x, y, compact := bags(1, c.rows, c.cols)
		at, _, compactAt := bags(2, 100, c.cols)
		weights := randomWeights(c.rows)
		for _, o := range []Options{{Alpha: []float64{2}}, {Alpha: []float64{0.1}, NoIntercept: true}} {
			t.Run(fmt.Sprint(c, o.Alpha), func(t *testing.T) {
				o.Kernel, o.Scale = kernel.Spec{Kind: kernel.Linear}, None
				model, report := mustFit(t, Data{X: compact, Y: y, Weights: weights, Indicators: solve.Sequence(1, c.cols)}, o)
				if report.Solver != c.want || !report.Converged {
					t.Errorf("%+v", report)
				}
				o.Solver, o.Float64 = Cholesky, true
				twin, want := mustFit(t, Data{X: x, Y: y, Weights: weights}, o)
				exactly(t, mustPredict(t, reloaded(t, model), compactAt), mustPredict(t, twin, at), y)
				exactly(t, mustPredict(t, model, at), mustPredict(t, twin, at), y)
				near(t, "the objective", []float64{report.Objective / want.Objective}, []float64{1}, 1e-4)
			})
		}
	}
}

func TestSparseLinearLossesMatchDenseOnes(t *testing.T) {
	for _, cols := range []int{200, 600} { // preconditioned by the Gram matrix, and by its diagonal
		x, y, compact := bags(1, 700, cols)
		labels := blas.New[float64](x.Rows, 1)
		for i := range labels.Data {
			labels.Data[i] = (1 + sign(y.At(i, 0) > y.At(i, 1))) / 2
		}
		for _, loss := range []Loss{Logistic, Hinge} {
			data := Data{X: x, Y: labels, Classes: []string{"a", "b"}, Indicators: solve.Sequence(1, cols)}
			o := Options{Kernel: kernel.Spec{Kind: kernel.Linear}, Loss: loss, C: []float64{0.3}}
			twin, want := mustFit(t, data, o)
			data.X = compact
			model, got := mustFit(t, data, o)
			near(t, "the objective", []float64{got.Objective / want.Objective}, []float64{1}, 2e-4)
			near(t, "a decision", mustPredict(t, model, compact).Data, mustPredict(t, twin, x).Data, 0.03)
		}
	}
}

func TestUnusedColumnsCostLittle(t *testing.T) {
	_, y, narrow := bags(1, 1200, 300)
	wide := narrow.PickRows(solve.Sequence(0, y.Rows))
	for k := range wide.Index {
		wide.Index[k] *= 3000
	}
	wide.Cols *= 3000
	o := Options{Kernel: kernel.Spec{Kind: kernel.Linear}, Alpha: []float64{1}, Scale: None}
	twin, _ := mustFit(t, Data{X: narrow, Y: y}, o)
	env := job.Env{Threads: 64, Memory: 200 << 20} // vectors over all the columns, or so many threads' tiles, would not fit
	model, report, err := Fit(t.Context(), env, Data{X: wide, Y: y}, o)
	if testkit.Must(t, err); !model.Primal {
		t.Errorf("%+v", report)
	}
	exactly(t, mustPredict(t, model, wide), mustPredict(t, twin, narrow), y)

	o.Kernel = kernel.Spec{Kind: kernel.Fourier, Series: []float64{1, 1}}
	_, _, err = Fit(t.Context(), env, Data{X: wide, Y: y}, o)
	testkit.WantError(t, err, "900000 columns are too many")
}
