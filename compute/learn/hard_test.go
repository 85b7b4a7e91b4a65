package learn

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/solve"
	"github.com/markern/markern/internal/testkit"
)

func column(values ...float64) matrix { return blas.View(len(values), 1, values) }

func gaussian(gamma float64) kernel.Spec { return kernel.Spec{Kind: kernel.Gaussian, Gamma: gamma} }

func needsCgo(t *testing.T) {
	if !blas.Fast {
		t.Skip("too slow without cgo")
	}
}

func TestTinyPenaltiesGetFloat64(t *testing.T) {
	x, at := column(floats.Span(make([]float64, 200), 0, 1)...), column(floats.Span(make([]float64, 333), 0, 1)...)
	y := blas.Clone[float64](x)
	for i, v := range x.Data {
		y.Data[i] = math.Sin(7*v) + 0.01*math.Sin(900*v)
	}
	for _, solver := range []Solver{Auto, Cholesky, CG, Nystrom} {
		model, _ := mustFit(t, Data{X: x, Y: y}, Options{Kernel: gaussian(1), Lambda: []float64{1e-8}, Scale: None, Solver: solver})
		exactly(t, mustPredict(t, model, at), referenceRidge(gaussian(1), x, y, nil, 200e-8, true, at), y)
		if !model.Float64 || model.Alpha[0] != 200*1e-8 {
			t.Errorf("%s: float64 %v, alpha %v", solver, model.Float64, model.Alpha)
		}
	}
}

func TestFarRowsKeepTheirDistances(t *testing.T) {
	for _, x := range []matrix{column(10000, 10001, 10003), column(1.7e9, 1.7e9+1, 1.7e9+3, 1.6e9, 1.6e9+1)} {
		y := column(1, 2, 4, 0, 3).RowRange(0, x.Rows)
		for _, spec := range []kernel.Spec{gaussian(1), {Kind: kernel.Laplacian, Gamma: 1}} {
			model, _ := mustFit(t, Data{X: x, Y: y}, Options{Kernel: spec, Alpha: []float64{0.1}, Scale: None})
			exactly(t, mustPredict(t, model, x), referenceRidge(spec, x, y, nil, 0.1, true, x), y)
		}
	}
}

func TestNoPenaltyGivesTheLeastNorm(t *testing.T) {
	wide, wideY := synthetic(1, 6, 2, 15, 2)
	tall, tallY := synthetic(2, 40, 1, 15, 2)
	for i := range tall.Rows {
		tall.Set(i, 3, tall.At(i, 1)-2*tall.At(i, 2))
	}
	at, _ := synthetic(3, 30, 1, 15, 1)
	for _, c := range [][2]matrix{{wide, wideY}, {tall, tallY}} {
		var svd mat.SVD
		var w, want mat.Dense
		svd.Factorize(toDense(c[0]), mat.SVDThin)
		svd.SolveTo(&w, toDense(c[1]), svd.Rank(1e-10))
		want.Mul(toDense(at), &w)
		for _, solver := range []Solver{Auto, Primal, Cholesky, CG, Nystrom} {
			t.Run(fmt.Sprint(c[0].Rows, solver), func(t *testing.T) {
				model, _ := mustFit(t, Data{X: c[0], Y: c[1]}, Options{Kernel: specs[0], Lambda: []float64{0}, Scale: None, NoIntercept: true, Solver: solver})
				exactly(t, mustPredict(t, model, at), fromDense(&want), c[1])
				model, _ = mustFit(t, Data{X: c[0], Y: c[1]}, Options{Kernel: specs[0], Lambda: []float64{0}, Scale: None, Solver: solver})
				exactly(t, mustPredict(t, model, at), referenceRidge(specs[0], c[0], c[1], nil, 1e-6, true, at), c[1])
			})
		}
	}
}

func TestConstants(t *testing.T) {
	for _, loss := range []Loss{Square, Absolute} {
		for _, x := range []matrix{column(0, 1, 2), column(5, 5, 5)} {
			model, _ := mustFit(t, Data{X: x, Y: column(1000, 1000, 1000)}, Options{Loss: loss})
			near(t, "a constant target", mustPredict(t, model, column(0, 1.5, 70)).Data, []float64{1000, 1000, 1000}, 1e-9)
		}
	}
	x, y := synthetic(1, 30, 1, 3, 1)
	for i := range x.Rows {
		x.Set(i, 0, 0.1)
	}
	for _, kind := range []kernel.Kind{kernel.Gaussian, kernel.Linear} {
		for _, scale := range []Scale{Standard, MinMax, Center, None} {
			with, _ := mustFit(t, Data{X: x, Y: y}, Options{Kernel: kernel.Spec{Kind: kind}, Scale: scale})
			without, _ := mustFit(t, Data{X: x.ColRange(1, 3), Y: y}, Options{Kernel: kernel.Spec{Kind: kind}, Scale: scale})
			exactly(t, mustPredict(t, with, x), mustPredict(t, without, x.ColRange(1, 3)), y)
		}
	}
}

func TestHugePolynomials(t *testing.T) {
	x, y, spec := column(100, -100), column(1, 3), kernel.Spec{Kind: kernel.Polynomial, Gamma: 1, Coef: 1, Degree: 10}
	model, _ := mustFit(t, Data{X: x, Y: y}, Options{Kernel: spec, Alpha: []float64{1}, Scale: None})
	exactly(t, mustPredict(t, model, x), y, y)
	_, err := model.Predict(t.Context(), job.Env{}, column(1e40))
	testkit.WantError(t, err, "overflow")
	spec.Degree = 100
	_, _, err = Fit(t.Context(), job.Env{}, Data{X: x, Y: y}, Options{Kernel: spec, Alpha: []float64{1}, Scale: None})
	testkit.WantError(t, err, "overflow; scale")

	spec.Degree = 2
	data := Data{X: blas.View(2, 2, []float64{1, 99999, 2, 99999}), Y: column(0, 1), Classes: []string{"a", "b"}}
	model, report := mustFit(t, data, Options{Kernel: spec, Loss: Hinge, C: []float64{1}, Scale: None})
	if values := mustPredict(t, model, data.X).Data; report.Gap == nil || report.Converged && !(values[0] > 0.99 && values[1] < -0.99) {
		t.Errorf("values %v, %+v", values, report)
	}
}

func TestTooLargeIsRefusedWithASettingThatFits(t *testing.T) {
	needsCgo(t)
	x, y := synthetic(1, 5000, 1, 3, 1)
	o := Options{Kernel: specs[3], Alpha: []float64{1}, Solver: Cholesky}
	_, _, err := Fit(t.Context(), job.Env{Memory: 80 << 20, Threads: 2}, Data{X: x, Y: y}, o)
	testkit.WantError(t, err, "--solver cg")
	mib, _ := strconv.ParseInt(regexp.MustCompile(`--memory (\d+)MiB`).FindStringSubmatch(err.Error())[1], 10, 64)
	_, _, err = Fit(t.Context(), job.Env{Memory: mib << 20, Threads: 2}, Data{X: x, Y: y}, o)
	testkit.Must(t, err)
	o.Solver = CG
	_, _, err = Fit(t.Context(), job.Env{Memory: 80 << 20, Threads: 2}, Data{X: x, Y: y}, o)
	testkit.Must(t, err)
}

func TestMoreEntriesThan32BitsCount(t *testing.T) {
	needsCgo(t)
	x, y := synthetic(1, 47_000, 1, 2, 1)
	spec := kernel.Spec{Kind: kernel.Polynomial, Gamma: 0.1, Coef: 1, Degree: 2}
	model, report := mustFit(t, Data{X: x, Y: y}, Options{Kernel: spec, Alpha: []float64{10}, Scale: None})
	lifted := kernel.PolynomialMap(spec, 2).Lift
	primal, _ := mustFit(t, Data{X: lifted(x), Y: y}, Options{Kernel: specs[0], Alpha: []float64{10}, Scale: None})
	at := x.RowRange(46_800, 47_000)
	if exactly(t, mustPredict(t, model, at), mustPredict(t, primal, lifted(at)), y); report.Solver != CG {
		t.Errorf("solved by %s", report.Solver)
	}
}

// Large enough for several panels, blocks of pivots and rounds of tiles, across the range of conditioning.
func TestLargerSolvesAreExact(t *testing.T) {
	needsCgo(t)
	x, y := synthetic(1, 1700, 1, 4, 4)
	at, _ := synthetic(2, 500, 1, 4, 1)
	weights := randomWeights(x.Rows)
	for i, c := range []struct {
		spec  kernel.Spec
		alpha float64
	}{{gaussian(0.3), 0.3}, {gaussian(0.3), 3e-3}, {gaussian(0.3), 1e-6}, {gaussian(5), 1e-10}, {specs[5], 1e-3}, {specs[2], 0.01}} {
		y := y.ColRange(0, 1+i%2*3)
		want := referenceRidge(c.spec, x, y, weights, c.alpha, true, at)
		for _, solver := range []Solver{Cholesky, CG} {
			t.Run(fmt.Sprint(c.spec, c.alpha, solver), func(t *testing.T) {
				model, report := mustFit(t, Data{X: x, Y: y, Weights: weights}, Options{Kernel: c.spec, Alpha: []float64{c.alpha}, Scale: None, Solver: solver})
				if exactly(t, mustPredict(t, model, at), want, y); !report.Converged || *report.Residual > 2e-3 {
					t.Errorf("%v", report)
				}
			})
		}
	}
}

func TestNystromSolversAgree(t *testing.T) {
	needsCgo(t)
	x, y := synthetic(1, 30_000, 1, 6, 1)
	p, _, err := prepare(solve.NewRun(t.Context(), job.Env{}), Data{X: x, Y: y, Weights: randomWeights(x.Rows)}, Options{Kernel: specs[3], Alpha: []float64{1}})
	testkit.Must(t, err)
	defer p.run.Scope()()
	b, task := newBasis[float32](p, 400, 8, 1), solve.Ridge{Y: p.y, Weights: p.w, Alphas: []float64{1}, Intercept: true}
	direct, _ := b.OnePass(p.run, task)
	iterated, _ := b.Iterate(p.run, task, b.sketch, 70, p.random(streamStart), solve.Limits{Tolerance: []float64{1e-5}, Continue: func(i int, _ float64) bool { return i < 30 }})
	predict := func(s solve.Solution) matrix {
		return mustPredict(t, p.model(fitted{Solution: s, centres: b.centres}), x)
	}
	exactly(t, predict(iterated), predict(direct), y)
	loss := meanSquare(predict(direct), y, p.w)
	near(t, "the loss", []float64{direct.Loss[0] / p.total(), iterated.Loss[0] / p.total()}, []float64{loss, loss}, 1e-4)
}

func TestPrecomputedKernels(t *testing.T) {
	x, y := synthetic(1, 60, 1, 3, 1)
	at, _ := synthetic(2, 20, 1, 3, 1)
	k := fromDense(kernelMatrix(specs[3], x, x))
	for _, loss := range []Loss{Square, Insensitive} {
		o := Options{Kernel: specs[3], Loss: loss, Scale: None}
		want, _ := mustFit(t, Data{X: x, Y: y}, o)
		o.Kernel = kernel.Spec{Kind: kernel.Precomputed}
		got, _ := mustFit(t, Data{X: k, Y: y}, o)
		near(t, "a prediction", mustPredict(t, reloaded(t, got), fromDense(kernelMatrix(specs[3], at, x))).Data, mustPredict(t, want, at).Data, 5e-3)
	}
	for want, bad := range map[string]matrix{
		"not symmetric": blas.View(2, 2, []float64{1, 0.5, 0.2, 1}), "not positive semidefinite": blas.View(2, 2, []float64{1, 2, 2, 1}), "square": k.RowRange(0, 2),
	} {
		_, _, err := Fit(t.Context(), job.Env{}, Data{X: bad, Y: column(1, 2)}, Options{Kernel: kernel.Spec{Kind: kernel.Precomputed}})
		testkit.WantError(t, err, want)
	}
}

func TestCouplingSolvesTheBlockSystem(t *testing.T) {
	x, y := synthetic(1, 20, 1, 3, 2)
	for _, b := range [][]float64{{2, 0.7, 0.7, 1}, {1, 1, 1, 1}} {
		var k, h, want mat.Dense
		k.Kronecker(kernelMatrix(specs[3], x, x), mat.NewDense(2, 2, b))
		h.Add(&k, mat.NewDiagDense(40, slices.Repeat([]float64{0.3}, 40)))
		testkit.Must(t, want.Solve(&h, mat.NewDense(40, 1, y.Data)))
		want.Mul(&k, mat.DenseCopyOf(&want))
		model, _ := mustFit(t, Data{X: x, Y: y}, Options{Kernel: specs[3], Alpha: []float64{0.3}, Coupling: blas.View(2, 2, b), Scale: None, NoIntercept: true})
		exactly(t, mustPredict(t, model, x), fromDense(&want), y)
	}
}

func TestResumingGivesTheSameModel(t *testing.T) {
	needsCgo(t)
	x, y := synthetic(1, 2400, 1, 4, 1)
	tall, tallY := synthetic(1, 140_000, 1, 2, 1)
	for name, c := range map[string]struct {
		data Data
		o    Options
	}{
		"cholesky": {Data{X: x, Y: y}, Options{Solver: Cholesky}}, "cg": {Data{X: x, Y: y}, Options{Solver: CG}},
		"one pass": {Data{X: tall, Y: tallY}, Options{Centres: 20}}, "descent": {Data{X: x, Y: y}, Options{Solver: Descent, Schedule: solve.Schedule{Epochs: 6}}},
		"hinge": {classified(x, y, 2), Options{Loss: Hinge}}, "logistic": {classified(x, y, 2), Options{Centres: 100}},
	} {
		t.Run(name, func(t *testing.T) {
			c.o.Kernel, c.o.Alpha = specs[3], []float64{0.2}
			path := filepath.Join(t.TempDir(), "model")
			// run fails after the given number of checkpoints, and returns how many it made.
			run := func(allowed int32) (*Model, int32, error) {
				var renames atomic.Int32
				env := job.Env{CheckpointEvery: time.Nanosecond, BeforeWrite: func(path string) error {
					if filepath.Ext(path) == ".checkpoint-new" && renames.Add(1) > 3*allowed { // a write, a sync and a rename
						return errors.New("killed")
					}
					return nil
				}}
				w, err := job.Resume(env, path, c.o.Identity(env))
				testkit.Must(t, err)
				defer w.Close()
				c.o.Workspace = w
				model, _, err := Fit(t.Context(), env, c.data, c.o)
				if err == nil {
					err = w.Output.Commit()
				}
				return model, renames.Load() / 3, err
			}
			want, all, err := run(1 << 20)
			testkit.Must(t, err)
			_, _, err = run(all - 1)
			testkit.WantError(t, err, "killed")
			got, rest, err := run(1 << 20)
			testkit.Must(t, err)
			if near(t, "a prediction", mustPredict(t, got, c.data.X).Data, mustPredict(t, want, c.data.X).Data, 5e-3); rest >= all && name != "cholesky" {
				t.Errorf("%d checkpoints after resuming, and %d afresh", rest, all)
			}
		})
	}
}
