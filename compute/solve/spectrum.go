package solve

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
)

// Spectrum is the eigendecomposition of W^½·K·W^½, with K centred if there is an intercept. It solves for any
// alpha at little cost, zero included, and gives exact leave-one-out predictions.
type Spectrum struct {
	vectors Vectors
	values  []float64
	means   []float64 // of the rows of K
}

// eigen overwrites a with its eigenvectors, and returns the eigenvalues with those below zero raised to it.
func eigen(r *Run, a Vectors) []float64 {
	if r.Err() != nil {
		return make([]float64, a.Rows)
	}
	values, ok := blas.Eigen(a)
	if !ok {
		r.Fail(ErrOverflow)
	}
	for i := range values {
		values[i] = max(0, values[i])
	}
	return values
}

// pseudoInverse returns 1/(value+alpha) for each of the ascending values, and zero where that sum is rounding.
func pseudoInverse(values []float64, alpha float64) []float64 {
	inverse := make([]float64, len(values))
	for i, v := range values {
		if v+alpha > 8*math.Sqrt(float64(len(values)))*blas.Epsilon[float64]()*values[len(values)-1] {
			inverse[i] = 1 / (v + alpha)
		}
	}
	return inverse
}

func roots(weights []float64) []float64 {
	root := make([]float64, len(weights))
	for i, w := range weights {
		root[i] = math.Sqrt(w)
	}
	return root
}

// KernelSpectrum decomposes k in O(n³) time and 3n² numbers.
func (p Ridge) KernelSpectrum(r *Run, k Tiles[float64]) Spectrum {
	n, root := len(p.Weights), roots(p.Weights)
	p.Y = Alloc[float64](r, n, n)
	Fill(r, p.Y, k)
	centred, means := p.centred()
	mean := floats.Dot(means, p.Weights) / floats.Sum(p.Weights)
	for i := range n {
		for j := range i + 1 {
			p.Y.Set(i, j, root[i]*root[j]*(centred.At(i, j)-means[j]+mean))
		}
	}
	return Spectrum{p.Y, eigen(r, p.Y), means}
}

// FeatureSpectrum decomposes the linear kernel of x, which has a row for each feature, in O(n·d²) time.
// It serves for LeaveOneOut alone.
func (p Ridge) FeatureSpectrum(r *Run, x Vectors) Spectrum {
	p.Y = x
	x, _ = p.centred()
	gram, root := blas.New[float64](x.Rows, x.Rows), roots(p.Weights)
	addGram(r, gram, blas.NT, x, p.Weights)
	s := Spectrum{vectors: Alloc[float64](r, x.Rows, x.Cols), values: eigen(r, gram)}
	blas.Gemm(blas.NN, 1, gram, x, 0, s.vectors)
	for k, inverse := range pseudoInverse(s.values, 0) {
		floats.Scale(math.Sqrt(inverse), s.vectors.Row(k))
		floats.Mul(s.vectors.Row(k), root)
	}
	return s
}

// filter returns W^-½·Uᵀ·diag(gain)·U·W^½·y for each target, with the gain for that target's alpha.
func (s Spectrum) filter(p Ridge, y Vectors, gain func(alpha float64) []float64) Vectors {
	root, projected := roots(p.Weights), blas.New[float64](y.Rows, len(s.values))
	y = blas.Clone[float64](y)
	for k := range y.Rows {
		floats.Mul(y.Row(k), root)
	}
	blas.Gemm(blas.NT, 1, y, s.vectors, 0, projected)
	for k, alpha := range p.Alphas {
		floats.Mul(projected.Row(k), gain(alpha))
	}
	blas.Gemm(blas.NN, 1, projected, s.vectors, 0, y)
	for k := range y.Rows {
		floats.Div(y.Row(k), root)
	}
	return y
}

// shrinkage returns value/(value+alpha): the share of each eigenvector that the fit keeps.
func (s Spectrum) shrinkage(alpha float64) []float64 {
	gain := pseudoInverse(s.values, alpha)
	floats.Mul(gain, s.values)
	return gain
}

// Solve returns the solution of least norm.
func (s Spectrum) Solve(p Ridge) Solution {
	y, means := p.centred()
	solution, fitted := NewSolution(y.Rows, 0), s.filter(p, y, s.shrinkage)
	p.Y = s.filter(p, y, func(alpha float64) []float64 { return pseudoInverse(s.values, alpha) })
	solution.Coef, _ = p.centred() // so that the coefficients sum to zero
	for k := range y.Rows {
		a := solution.Coef.Row(k)
		floats.Mul(a, p.Weights)
		solution.Intercept[k], solution.Norm[k] = means[k]-floats.Dot(s.means, a), floats.Dot(a, fitted.Row(k))
		for i, f := range fitted.Row(k) {
			solution.Loss[k] += p.Weights[i] * (y.At(k, i) - f) * (y.At(k, i) - f)
		}
	}
	return solution
}

// LeaveOneOut returns the fitted values, and each row's leverage for a unit of weight. Without an observation
// of weight w at row i, the miss there would be (y − fitted)/(1 − w·leverage).
func (s Spectrum) LeaveOneOut(p Ridge) (fitted, leverage Vectors) {
	y, means := p.centred()
	fitted, leverage = s.filter(p, y, s.shrinkage), blas.New[float64](y.Dims())
	squares, gains := blas.Clone[float64](s.vectors), make([]float64, 0, y.Rows*len(s.values))
	floats.Mul(squares.Data, squares.Data)
	for _, alpha := range p.Alphas {
		gains = append(gains, s.shrinkage(alpha)...)
	}
	blas.Gemm(blas.NN, 1, blas.View(y.Rows, len(s.values), gains), squares, 0, leverage)
	for k := range y.Rows {
		floats.AddConst(means[k], fitted.Row(k))
		floats.Div(leverage.Row(k), p.Weights)
		if p.Intercept {
			floats.AddConst(1/floats.Sum(p.Weights), leverage.Row(k))
		}
	}
	return fitted, leverage
}
