package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/solve"
	"github.com/markern/markern/internal/testkit"
)

// normalRows returns independent normal values, with the given standard deviation.
func normalRows(seed uint64, rows, cols int, spread float64) blas.Matrix[float32] {
	rng, m := rand.New(rand.NewPCG(seed, 1)), blas.New[float32](rows, cols)
	for i := range m.Data {
		m.Data[i] = float32(spread * rng.NormFloat64())
	}
	return m
}

// sgemmRate returns the best GFLOP/s of a few products of order 4,096, one on each thread at once.
func sgemmRate(b *testing.B) (best float64) {
	const n = 4096
	threads, a := runtime.GOMAXPROCS(0), normalRows(1, n, n, 1)
	products := blas.New[float32](threads*n, n)
	for range 3 {
		start := time.Now()
		testkit.Must(b, job.ForEach(b.Context(), threads, threads, func(_, i int) error {
			blas.Gemm(blas.NT, 1, a, a, 0, products.RowRange(i*n, (i+1)*n))
			return nil
		}))
		best = max(best, 2*n*n*n*float64(threads)/float64(time.Since(start).Nanoseconds()))
	}
	return best
}

func timedFit(b *testing.B, data learn.Data, o learn.Options) (seconds float64) {
	o.Scale, o.NoIntercept = learn.None, true
	start := time.Now()
	_, _, err := learn.Fit(b.Context(), job.Env{}, data, o)
	testkit.Must(b, err)
	return time.Since(start).Seconds()
}

// BenchmarkCholesky times whole fits, kernel included, and counts n³/3 + n²d flops. Four contexts of unit
// vectors are 400 columns.
func BenchmarkCholesky(b *testing.B) {
	for _, c := range []struct {
		name             string
		n, cols, targets int
	}{{"table", 18_000, 8, 1}, {"contexts", 20_000, 400, 100}} {
		b.Run(c.name, func(b *testing.B) {
			data := learn.Data{X: normalRows(1, c.n, c.cols, 2/math.Sqrt(float64(c.cols))), Y: normalRows(2, c.n, c.targets, 1)}
			o := learn.Options{Kernel: kernel.Spec{Gamma: 0.25}, Alpha: []float64{1}, Solver: learn.Cholesky}
			peak, seconds, n := sgemmRate(b), math.Inf(1), float64(c.n)
			for b.Loop() {
				seconds = min(seconds, timedFit(b, data, o))
			}
			rate := n * n * (n/3 + float64(c.cols)) / seconds / 1e9
			report(b, usage{seconds: seconds}, 1e9*rate*seconds, "flops")
			b.ReportMetric(rate, "GFLOP/s")
			b.ReportMetric(peak, "sgemm-GFLOP/s")
			b.ReportMetric(100*rate/peak, "%-of-sgemm")
		})
	}
}

// BenchmarkKernelProduct times K·v with the kernel recomputed, which is a step of conjugate gradients.
func BenchmarkKernelProduct(b *testing.B) {
	const n = 10_000
	for _, kind := range []kernel.Kind{kernel.Gaussian, kernel.Laplacian, kernel.Polynomial} {
		for _, shape := range [][2]int{{8, 1}, {8, 20}, {100, 100}} {
			b.Run(fmt.Sprintf("%s/columns=%d/targets=%d", kind, shape[0], shape[1]), func(b *testing.B) {
				points := kernel.Dense(kernel.Spec{Kind: kind, Gamma: 1 / float64(shape[0]), Coef: 1, Degree: 3}, normalRows(1, n, shape[0], 1))
				product, v := solve.Symmetric(solve.NewRun(b.Context(), job.Env{}), points.Against(points)), blas.Clone[float64](normalRows(2, shape[1], n, 1))
				for dst := blas.New[float64](v.Dims()); b.Loop(); {
					product(dst, v)
				}
				b.ReportMetric(n*n*float64((shape[0]+2*shape[1])*b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
			})
		}
	}
}

// BenchmarkAutoBesideCholesky looks for a spectrum on which the automatic choice loses.
func BenchmarkAutoBesideCholesky(b *testing.B) {
	for _, c := range []struct {
		kind         kernel.Kind
		rows, cols   int
		gamma, alpha float64
	}{
		{kernel.Gaussian, 12_000, 20, 0.05, 1e-2}, {kernel.Gaussian, 12_000, 8, 0.3, 1e-3}, {kernel.Gaussian, 12_000, 8, 0.1, 1e-10},
		{kernel.Laplacian, 12_000, 8, 0.1, 1e-2}, {kernel.Laplacian, 12_000, 3, 1, 1e-6}, {kernel.Gaussian, 12_000, 8, 2, 0.1},
		{kernel.Gaussian, 12_000, 12, 0.1, 0.1}, {kernel.Gaussian, 5000, 12, 0.1, 0.1}, {kernel.Laplacian, 5000, 8, 0.1, 0.1},
	} {
		b.Run(fmt.Sprintf("%s/rows=%d/columns=%d/gamma=%g/alpha=%g", c.kind, c.rows, c.cols, c.gamma, c.alpha), func(b *testing.B) {
			data := learn.Data{X: normalRows(1, c.rows, c.cols, 1), Y: normalRows(2, c.rows, 1, 1)}
			best := map[learn.Solver]float64{learn.Auto: math.Inf(1), learn.Cholesky: math.Inf(1)}
			for b.Loop() {
				for solver, seconds := range best {
					took := timedFit(b, data, learn.Options{Kernel: kernel.Spec{Kind: c.kind, Gamma: c.gamma}, Alpha: []float64{c.alpha}, Solver: solver})
					best[solver] = min(seconds, took)
				}
			}
			b.ReportMetric(best[learn.Auto]*1e9, "ns/op")
			b.ReportMetric(best[learn.Auto]/best[learn.Cholesky], "of-Cholesky")
		})
	}
}
