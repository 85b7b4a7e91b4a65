package learn

import (
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
)

type matrix = blas.Matrix[float64]

// synthetic returns rows with noisy smooth targets. Each row comes the given number of times, with fresh noise.
func synthetic(seed uint64, distinct, repeats, cols, targets int) (x, y matrix) {
	rng := rand.New(rand.NewPCG(seed, 7))
	x, y = blas.New[float64](distinct*repeats, cols), blas.New[float64](distinct*repeats, targets)
	for i := range x.Rows {
		for j := range cols {
			if x.Set(i, j, rng.NormFloat64()); i >= distinct {
				x.Set(i, j, x.At(i*i%distinct, j))
			}
		}
		for k := range targets {
			y.Set(i, k, 2+math.Sin(x.At(i, k%cols)+float64(k))+0.3*x.At(i, cols-1)+0.2*rng.NormFloat64())
		}
	}
	return x, y
}

func kernelMatrix(spec kernel.Spec, a, b matrix) *mat.Dense {
	k := mat.NewDense(a.Rows, b.Rows, nil)
	k.Apply(func(i, j int, _ float64) float64 { return spec.At(a.Row(i), b.Row(j)) }, k)
	return k
}

func toDense(m matrix) *mat.Dense { return mat.NewDense(m.Rows, m.Cols, blas.Clone[float64](m).Data) }

func fromDense(m *mat.Dense) matrix {
	raw := mat.DenseCopyOf(m).RawMatrix()
	return blas.View(raw.Rows, raw.Cols, raw.Data)
}

// referenceRidge solves the bordered system [K + alpha/W, 1; 1ᵀ, 0] by LU in float64, and predicts.
func referenceRidge(spec kernel.Spec, x, y matrix, weights []float64, alpha float64, intercept bool, at matrix) matrix {
	n := x.Rows
	h, rhs := mat.NewDense(n+1, n+1, nil), mat.NewDense(n+1, y.Cols, nil)
	h.Copy(kernelMatrix(spec, x, x))
	rhs.Copy(toDense(y))
	for i := range n {
		w := 1.0
		if weights != nil {
			w = weights[i]
		}
		if h.Set(i, i, h.At(i, i)+alpha/w); intercept {
			h.Set(i, n, 1)
			h.Set(n, i, 1)
		}
	}
	if !intercept {
		h.Set(n, n, 1)
	}
	var a, f mat.Dense
	_ = a.Solve(h, rhs) // it complains of a large condition number, which these tests seek
	f.Mul(kernelMatrix(spec, at, x), a.Slice(0, n, 0, y.Cols))
	f.Apply(func(_, k int, v float64) float64 { return v + a.At(n, k) }, &f)
	return fromDense(&f)
}

// notes is a job.Observer that keeps the plan.
type notes struct {
	lock  sync.Mutex
	lines strings.Builder
}

func (*notes) Began(*job.Phase)   {}
func (*notes) Ended(*job.Phase)   {}
func (n *notes) Warn(line string) { n.Note("warning: " + line) }
func (n *notes) Note(line string) {
	n.lock.Lock()
	defer n.lock.Unlock()
	n.lines.WriteString(line + "\n")
}

func mustFit(t testing.TB, data Data, o Options) (*Model, Report) {
	t.Helper()
	plan := &notes{}
	model, report, err := Fit(t.Context(), job.Env{Observer: plan}, data, o)
	if t.Log(plan.lines.String()); err != nil {
		t.Fatal(err)
	}
	return model, report
}

func mustPredict(t testing.TB, m *Model, x blas.Rows) matrix {
	t.Helper()
	values, err := m.Predict(t.Context(), job.Env{}, x)
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func near(t testing.TB, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if miss := floats.Distance(got, want, math.Inf(1)); !(miss <= tolerance) || floats.HasNaN(got) {
		t.Errorf("%s is off by %.3g, and %.3g is allowed", what, miss, tolerance)
	}
}

// exactly holds predictions to the meaning of "exact": within 1e-3 of the targets' standard deviation.
func exactly(t testing.TB, got, want, y matrix) {
	t.Helper()
	near(t, "a prediction", got.Data, want.Data, 1e-3*stat.StdDev(y.ColRange(0, 1).Transpose().Data, nil))
}

func meanSquare(a, b matrix, weights []float64) float64 {
	squares := make([]float64, a.Rows)
	for i := range squares {
		squares[i] = math.Pow(floats.Distance(a.Row(i), b.Row(i), 2), 2)
	}
	return stat.Mean(squares, weights)
}
