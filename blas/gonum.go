//go:build !cgo

package blas

import (
	"gonum.org/v1/gonum/blas"
	goblas "gonum.org/v1/gonum/blas/gonum"
	"gonum.org/v1/gonum/lapack"
	golapack "gonum.org/v1/gonum/lapack/gonum"
)

// Fast reports whether this build runs on OpenBLAS.
const Fast = false

var (
	backEnd goblas.Implementation
	factors golapack.Implementation
)

// Name names the back end and the kernels that it runs.
func Name() string { return "gonum (the slow build, without cgo)" }

// spotrf goes through float64, as gonum has no LAPACK in float32.
func spotrf(a Matrix[float32]) bool {
	wide := Clone[float64](a)
	ok := dpotrf(wide)
	Copy(a, wide)
	return ok
}

func dpotrf(a Matrix[float64]) bool { return factors.Dpotrf(blas.Lower, a.Rows, a.Data, a.Stride) }

func dsyev(a Matrix[float64], values []float64) bool {
	work := make([]float64, 66*a.Rows)
	ok := factors.Dsyev(lapack.EVCompute, blas.Lower, a.Rows, a.Data, a.Stride, values, work, len(work))
	Copy(a, a.Transpose())
	return ok
}
