package learn

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/solve"
	"github.com/markern/markern/internal/testkit"
)

func TestLeaveOneOutIsExact(t *testing.T) {
	x, y := synthetic(1, 15, 2, 3, 2)
	weights, alphas := randomWeights(x.Rows), []float64{1e-3, 0.5}
	for _, spec := range []kernel.Spec{specs[0], specs[1], specs[3]} {
		for _, intercept := range []bool{true, false} {
			_, report := mustFit(t, Data{X: x, Y: y, Weights: weights}, Options{Kernel: spec, Alpha: alphas, Scale: None, NoIntercept: !intercept})
			for k, alpha := range alphas {
				held := blas.New[float64](y.Dims())
				for i := range x.Rows {
					others := slices.Delete(solve.Sequence(0, x.Rows), i, i+1)
					copy(held.Row(i), referenceRidge(spec, x.PickRows(others), y.PickRows(others), solve.Gather(weights, others), alpha, intercept, x.RowRange(i, i+1)).Data)
				}
				near(t, fmt.Sprint(spec, alpha), []float64{report.Search.Trials[k].Score}, []float64{meanSquare(held, y, weights)}, 1e-8)
			}
		}
	}
}

func TestSearchesFindGoodSettings(t *testing.T) {
	needsCgo(t)
	testX, testY := synthetic(2, 2000, 1, 3, 1)
	for _, c := range []struct {
		rows  int
		o     Options
		worst float64 // the noise alone gives 0.04
	}{
		{300, Options{}, 0.05}, {300, Options{Folds: 3}, 0.05}, {300, Options{Loss: Absolute}, 0.055}, {300, Options{Centres: 60}, 0.05},
		{300, Options{Validation: &Data{X: testX, Y: testY}}, 0.05}, {10_500, Options{Kernel: gaussian(0.1)}, 0.045},
	} {
		x, y := synthetic(1, c.rows, 1, 3, 1)
		model, report := mustFit(t, Data{X: x, Y: y}, c.o)
		if got := meanSquare(mustPredict(t, model, testX), testY, nil); got > c.worst || math.IsNaN(got) {
			t.Errorf("%s: mean square error %v with %v, alpha %v", report.Search.Method, got, model.Kernel, model.Alpha)
		}
	}
}

// The first steps at a small penalty make its score worse, which must not put it out of the race.
func TestAPathByGradientsScoresAsCholeskyDoes(t *testing.T) {
	needsCgo(t)
	x, y := synthetic(1, 3000, 1, 8, 1)
	validX, validY := synthetic(2, 500, 1, 8, 1)
	scores := func(solver Solver) (logs []float64) {
		_, report := mustFit(t, Data{X: x, Y: y}, Options{
			Kernel: gaussian(0.3), Alpha: []float64{1e-3, 0.01, 0.1, 1, 10}, Solver: solver, Validation: &Data{X: validX, Y: validY},
		})
		for _, trial := range report.Search.Trials {
			logs = append(logs, math.Log(trial.Score))
		}
		return logs
	}
	near(t, "the scores' logarithms", scores(CG), scores(Cholesky), 0.1)
}

func TestAPenaltyForEachTarget(t *testing.T) {
	x, y := synthetic(1, 200, 1, 3, 2)
	for i := range y.Rows {
		y.Set(i, 0, math.Sin(x.At(i, 0)))
		y.Set(i, 1, math.Sin(1e4*x.At(i, 1)))
	}
	model, _ := mustFit(t, Data{X: x, Y: y}, Options{Kernel: specs[3], PerTarget: true, Scale: None})
	if len(model.Alpha) != 2 || model.Alpha[0] > 1e-3 || model.Alpha[1] < 1 {
		t.Fatalf("alphas %v, for a clean target and for noise", model.Alpha)
	}
	for k, alpha := range model.Alpha {
		exactly(t, blas.Clone[float64](mustPredict(t, model, x).ColRange(k, k+1)), referenceRidge(specs[3], x, y.ColRange(k, k+1), nil, alpha, true, x), y)
	}
}

func TestFoldsKeepGroupsWhole(t *testing.T) {
	x, y := synthetic(1, 90, 1, 2, 1)
	groups := make([]int, x.Rows)
	for i := range groups {
		groups[i] = i * i % 13
	}
	p, _, err := prepare(solve.NewRun(t.Context(), job.Env{}), Data{X: x, Y: y}, Options{})
	testkit.Must(t, err)
	held := 0
	for _, s := range p.folds(3, 3, groups) {
		held += len(s.held.rows)
		for _, i := range s.held.rows {
			if slices.Contains(solve.Gather(groups, s.train.sample.rows), groups[i]) {
				t.Fatalf("group %d is on both sides", groups[i])
			}
		}
	}
	if held != x.Rows {
		t.Errorf("%d rows of %d were held out", held, x.Rows)
	}
	_, _, err = Fit(t.Context(), job.Env{}, Data{X: x, Y: y, Groups: groups}, Options{Folds: 8})
	testkit.WantError(t, err, "at least 8 rows or groups")
}

func TestThreadsDoNotChangeTheModel(t *testing.T) {
	needsCgo(t)
	x, y := synthetic(1, 4000, 1, 4, 5)
	var predictions [][]float64
	for _, threads := range []int{1, 5} {
		model, _, err := Fit(t.Context(), job.Env{Threads: threads}, Data{X: x, Y: y}, Options{Kernel: specs[3], Alpha: []float64{1}, Solver: CG})
		testkit.Must(t, err)
		predictions = append(predictions, mustPredict(t, model, x.RowRange(0, 300)).Data)
	}
	near(t, "a prediction", predictions[0], predictions[1], 1e-4)
}

func TestFixedSettingsAreScoredOnValidationData(t *testing.T) {
	x, y := synthetic(1, 80, 1, 3, 1)
	heldX, heldY := synthetic(2, 40, 1, 3, 1)
	model, report := mustFit(t, Data{X: x, Y: y}, Options{Gammas: []float64{0.2}, Alpha: []float64{1}, Validation: &Data{X: heldX, Y: heldY}})
	near(t, "the score", []float64{report.Search.Score}, []float64{meanSquare(mustPredict(t, model, heldX), heldY, nil)}, 1e-4)
}
