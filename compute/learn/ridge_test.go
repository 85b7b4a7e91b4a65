package learn

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/solve"
	"github.com/markern/markern/internal/testkit"
)

var specs = []kernel.Spec{
	{Kind: kernel.Linear}, {Kind: kernel.Affine}, {Kind: kernel.Polynomial, Gamma: 0.3, Coef: 1, Degree: 3},
	{Kind: kernel.Gaussian, Gamma: 0.2}, {Kind: kernel.Gaussian, Gamma: 8}, {Kind: kernel.Laplacian, Gamma: 0.3},
	{Kind: kernel.Fourier, Series: []float64{0.5, 0.3, 0.2}},
}

func randomWeights(n int) []float64 {
	rng, weights := rand.New(rand.NewPCG(3, 3)), make([]float64, n)
	for i := range weights {
		weights[i] = 0.25 + 2*rng.Float64()
	}
	return weights
}

func TestEverySolverAndKernelIsExact(t *testing.T) {
	x, y := synthetic(1, 120, 2, 3, 5)
	at, _ := synthetic(2, 200, 1, 3, 1)
	weights := randomWeights(x.Rows)
	for _, spec := range specs {
		for i, alpha := range []float64{1, 0.3, 1e-3, 2e-4, 1e-7} {
			intercept, y := i%2 == 0, y.ColRange(0, 1+i)
			want := referenceRidge(spec, x, y, weights, alpha, intercept, at)
			for _, solver := range []Solver{Auto, Cholesky, CG, Nystrom} {
				t.Run(fmt.Sprint(spec.Kind, spec.Gamma, "/", alpha, "/", solver), func(t *testing.T) {
					model, report := mustFit(t, Data{X: x, Y: y, Weights: weights},
						Options{Kernel: spec, Alpha: []float64{alpha}, Scale: None, NoIntercept: !intercept, Solver: solver})
					exactly(t, mustPredict(t, model, at), want, y)
					near(t, "the training loss", []float64{report.TrainLoss}, []float64{meanSquare(mustPredict(t, model, x), y, weights)}, 1e-3)
					if !report.Converged || !report.Exact || report.DistinctRows != 120 {
						t.Errorf("%+v", report)
					}
				})
			}
		}
	}
}

// denseDescent is Algorithm 1 as the thesis prints it. It returns the predictions at the validation rows after
// each epoch, the training losses, and the last gradient's norm.
func denseDescent(spec kernel.Spec, x, y, valid matrix, lambda float64, epochs int, seed uint64) (predictions []matrix, losses []float64, norm float64) {
	n, rng := float64(x.Rows), rand.New(rand.NewPCG(seed, streamStart))
	k, a := kernelMatrix(spec, x, x), mat.NewDense(x.Rows, y.Cols, nil)
	a.Apply(func(int, int, float64) float64 { return 0.01 * rng.NormFloat64() }, a)
	var svd mat.SVD
	svd.Factorize(k, mat.SVDNone)
	top := svd.Values(nil)[0]
	var fitted, gradient, f mat.Dense
	for epoch := 0; ; epoch++ {
		fitted.Mul(k, a)
		gradient.Sub(toDense(y), &fitted)
		gradient.Mul(k, mat.DenseCopyOf(&gradient))
		gradient.Apply(func(i, j int, v float64) float64 { return -2/n*v + 2*lambda*fitted.At(i, j) }, &gradient)
		if epoch > 0 {
			f.Mul(kernelMatrix(spec, valid, x), a)
			predictions, losses = append(predictions, fromDense(&f)), append(losses, meanSquare(fromDense(&fitted), y, nil))
		}
		if epoch == epochs {
			return predictions, losses, mat.Norm(&gradient, 2)
		}
		a.Apply(func(i, j int, v float64) float64 { return v - 0.9*n/(top*top+n*lambda*top)*gradient.At(i, j) }, a)
	}
}

func TestDescentFollowsTheDenseIterates(t *testing.T) {
	for _, c := range []struct {
		spec          kernel.Spec
		repeats, cols int
	}{{specs[0], 1, 4}, {specs[0], 3, 4}, {specs[0], 2, 50}, {specs[1], 2, 4}, {specs[3], 1, 4}, {specs[3], 3, 4}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			x, y := synthetic(1, 30, c.repeats, c.cols, 3)
			validX, validY := synthetic(2, 20, 2, c.cols, 3)
			predictions, losses, norm := denseDescent(c.spec, x, y, validX, 0.05, 25, 9)
			model, report := mustFit(t, Data{X: x, Y: y}, Options{
				Kernel: c.spec, Lambda: []float64{0.05}, Scale: None, NoIntercept: true, Solver: Descent, Seed: 9,
				Schedule: solve.Schedule{Epochs: 25}, Validation: &Data{X: validX, Y: validY},
			})
			var validation []float64
			for _, f := range predictions {
				validation = append(validation, meanSquare(f, validY, nil))
			}
			curves := report.Curves
			near(t, "the training curve", curves.Train, losses, 1e-3)
			near(t, "the validation curve", curves.Validation, validation, 1e-3)
			near(t, "the gradient's norm", []float64{curves.GradientNorm / norm}, []float64{1}, 1e-3)
			near(t, "the best epoch's prediction", mustPredict(t, model, validX).Data, predictions[curves.Best-1].Data, 1e-3)
			near(t, "the training loss", []float64{report.TrainLoss}, losses[curves.Best-1:curves.Best], 1e-3)
		})
	}
}

func TestDescentReachesTheClosedForm(t *testing.T) {
	x, y := synthetic(1, 40, 2, 3, 2)
	for _, spec := range []kernel.Spec{specs[0], {Kind: kernel.Laplacian, Gamma: 3}} {
		for _, batch := range []int{0, 16} {
			model, _ := mustFit(t, Data{X: x, Y: y}, Options{
				Kernel: spec, Alpha: []float64{2}, Scale: None, Solver: Descent, Schedule: solve.Schedule{Batch: batch},
			})
			if spec.Kind != kernel.Linear || batch == 0 {
				exactly(t, mustPredict(t, model, x), referenceRidge(spec, x, y, nil, 2, true, x), y)
			} else { // the rows' own residuals never vanish when K is singular, so the steps stay noisy
				near(t, "a prediction", mustPredict(t, model, x).Data, referenceRidge(spec, x, y, nil, 2, true, x).Data, 0.5)
			}
		}
	}
}

func TestDescentStopsEarly(t *testing.T) {
	x, y := synthetic(1, 40, 1, 3, 1)
	_, report := mustFit(t, Data{X: x, Y: y}, Options{
		Kernel: specs[3], Lambda: []float64{0}, Solver: Descent, Schedule: solve.Schedule{Patience: 7},
		Validation: &Data{X: x, Y: blas.New[float64](40, 1)},
	})
	if c := report.Curves; !c.StoppedEarly || len(c.Train) != c.Best+7 {
		t.Errorf("stopped after %d epochs, with the best at %d", len(c.Train), c.Best)
	}
}

func reloaded(t *testing.T, m *Model) *Model {
	t.Helper()
	kind, path := container.Kind{Tag: "test", Version: 1}, filepath.Join(t.TempDir(), "model")
	out, err := job.Create(job.Env{}, path)
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	w, _ := container.NewWriter(out, kind)
	m.AddTo(w)
	if err := w.Commit(t.Context(), job.Env{}); err != nil {
		t.Fatal(err)
	}
	f, err := container.Open(job.Env{}, path, kind)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	read, err := ReadModel(f)
	if err != nil {
		t.Fatal(err)
	}
	return read
}

func TestModelsSurviveTheirFile(t *testing.T) {
	x, y := synthetic(1, 50, 1, 3, 2)
	for _, spec := range specs {
		for _, alpha := range []float64{1, 1e-8} {
			model, _ := mustFit(t, Data{X: x, Y: y}, Options{Kernel: spec, Alpha: []float64{alpha}})
			near(t, "a prediction", mustPredict(t, reloaded(t, model), x).Data, mustPredict(t, model, x).Data, 0)
		}
	}
}

func TestNystromOnManyRowsTakesFewSteps(t *testing.T) {
	x, y := synthetic(1, 60_000, 1, 5, 1)
	data, o := Data{X: x, Y: y}, Options{Gammas: []float64{0.3}, Alpha: []float64{0.1}, Centres: 500}
	model, report := mustFit(t, data, o)
	if report.Iterations == 0 || report.Iterations > 7 || !report.Converged {
		t.Errorf("%+v", report)
	}
	staged := Staged{Data: data, Options: o}
	choice, err := staged.Choose(t.Context(), []Search{{Gamma: 0.3, Alphas: o.Alpha}})
	testkit.Must(t, err)
	sum, err := staged.Sum(t.Context(), choice, 0, 1)
	testkit.Must(t, err)
	direct, _, err := staged.Solve(t.Context(), choice, sum)
	testkit.Must(t, err)
	near(t, "the root mean square", []float64{math.Sqrt(meanSquare(mustPredict(t, model, x), mustPredict(t, direct, x), nil))}, []float64{0}, 1e-3)
}

// A wide kernel has few directions that float32 can tell apart, and pivots beyond those multiply its rounding.
func TestCentresEndBeforeRoundingSpoilsThem(t *testing.T) {
	x, y := synthetic(1, 3000, 1, 12, 1)
	spec := kernel.Spec{Kind: kernel.Gaussian, Gamma: 0.005}
	p, _, err := prepare(solve.NewRun(t.Context(), job.Env{}), Data{X: x, Y: y}, Options{Kernel: spec, Alpha: []float64{1}})
	testkit.Must(t, err)
	defer p.run.Scope()()
	f := newBasis[float32](p, x.Rows, 1, 1).sketch.F.Transpose()
	for i := range f.Rows {
		if length := blas.Dot(f.Row(i), f.Row(i)); math.Abs(length-1) > 0.01 {
			t.Fatalf("the features of row %d have the squared length %v, and k(x, x) is 1", i, length)
		}
	}
}
