package learn

import (
	"fmt"
	"testing"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/solve"
	"github.com/markern/markern/internal/testkit"
)

func TestAStagedFitIsTheWholeFit(t *testing.T) {
	x, y := synthetic(1, 700, 2, 3, 2)
	at, _ := synthetic(2, 200, 1, 3, 1)
	data, gaussian := Data{X: x, Y: y, Weights: randomWeights(x.Rows)}, kernel.Spec{Kind: kernel.Gaussian, Gamma: 0.2}
	for i, o := range []Options{
		{Kernel: gaussian, Alpha: []float64{1}, Centres: 50},
		{Kernel: gaussian, Alpha: []float64{1e-6}, Centres: 50, NoIntercept: true},
		{Kernel: gaussian, Alpha: []float64{1}, Centres: 50, Coupling: blas.View(2, 2, []float64{1, 0.5, 0.5, 2})},
		{Gammas: []float64{3, 0.01, 0.2}, Alpha: []float64{0.1, 10}, Centres: 50, PerTarget: true},
		{Gammas: []float64{3, 0.2}, Centres: 50},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			whole, want := mustFit(t, data, o)
			s, searches := Staged{Data: data, Options: o}, make([]Search, o.Searches())
			var err error
			for k := range searches {
				searches[k], err = s.Search(t.Context(), k)
				testkit.Must(t, err)
			}
			choice, err := s.Choose(t.Context(), searches)
			testkit.Must(t, err)
			var sum solve.Normal
			for part := range 3 {
				e, err := s.Sum(t.Context(), choice, part, 3)
				testkit.Must(t, err)
				sum.Add(e)
			}
			staged, got, err := s.Solve(t.Context(), choice, sum)
			testkit.Must(t, err)
			exactly(t, mustPredict(t, staged, at), mustPredict(t, whole, at), y)
			near(t, "the objective", []float64{got.Objective}, []float64{want.Objective}, 1e-4)
			if (got.Search == nil) != (want.Search == nil) || got.Search != nil && len(got.Search.Trials) != len(want.Search.Trials) {
				t.Errorf("the search is %+v, and not %+v", got.Search, want.Search)
			}
		})
	}
}

func TestOnlyNystromRidgeIsStaged(t *testing.T) {
	for _, o := range []Options{{}, {Centres: 10, Loss: Absolute}, {Solver: Nystrom}} {
		testkit.WantError(t, o.CheckStaged(), "--loss square --centers")
	}
}
