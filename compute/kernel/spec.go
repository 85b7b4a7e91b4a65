// Package kernel defines the kernels, and computes their matrices tile by tile: one matrix product, then a
// vector epilogue while the tile is still in the cache.
package kernel

import (
	"fmt"
	"math"
	"slices"
)

// Kind is a family of kernels.
type Kind string

// The kinds. Spec.String gives their formulas.
const (
	Linear     Kind = "linear"
	Affine     Kind = "affine"
	Polynomial Kind = "polynomial"
	Gaussian   Kind = "gaussian"
	Laplacian  Kind = "laplacian"
	// Sigmoid is not positive semidefinite. It is here for LIBSVM's models.
	Sigmoid Kind = "sigmoid"
	// Fourier is periodic in each column, with period 2π.
	Fourier Kind = "fourier"
	// Finite is a kernel on the points 1 to n, given by its matrix.
	Finite Kind = "finite"
	// Precomputed takes rows that already hold their kernel values at each training row; see Given.
	Precomputed Kind = "precomputed"
)

var kinds = []Kind{Linear, Affine, Polynomial, Gaussian, Laplacian, Sigmoid, Fourier, Finite, Precomputed}

// Spec is one kernel. Each kind uses only the fields in its formula.
type Spec struct {
	Kind   Kind    `json:"kind"`
	Gamma  float64 `json:"gamma,omitempty"`
	Coef   float64 `json:"coef,omitempty"`
	Degree int     `json:"degree,omitempty"`
	// Series holds the Fourier kernel's λ₀, λ₁, …
	Series []float64 `json:"series,omitempty"`
	// Table holds the finite kernel's matrix.
	Table [][]float64 `json:"table,omitempty"`
}

// MaxDegree bounds the polynomial kernel.
const MaxDegree = 1000

// UsesGamma tells whether the formula has a γ.
func (k Kind) UsesGamma() bool { return k == Polynomial || k == Sigmoid || k.Radial() }

// Radial tells whether the kernel falls with the distance, and so ignores a shift of all the points.
func (k Kind) Radial() bool { return k == Gaussian || k == Laplacian }

// Geometric tells whether the columns are coordinates, which may be scaled or sparse.
func (k Kind) Geometric() bool { return k != Fourier && k != Finite && k != Precomputed }

// Check reports settings that give no kernel. It allows γ = 0, which stands for a value still to be chosen.
func (s Spec) Check() error {
	negative := func(x float64) bool { return !(x >= 0) || math.IsInf(x, 1) }
	switch {
	case !slices.Contains(kinds, s.Kind):
		return fmt.Errorf("there is no kernel %q; use one of %v", s.Kind, kinds)
	case negative(s.Gamma):
		return fmt.Errorf("--gamma is %v; give a positive number", s.Gamma)
	case s.Kind == Polynomial && (s.Degree < 1 || s.Degree > MaxDegree):
		return fmt.Errorf("--degree is %d; give one from 1 to %d", s.Degree, MaxDegree)
	case s.Kind == Fourier && (len(s.Series) == 0 || slices.ContainsFunc(s.Series, negative)):
		return fmt.Errorf("the Fourier kernel needs --series, a list of coefficients that are not negative")
	case s.Kind == Finite && (len(s.Table) == 0 || slices.ContainsFunc(s.Table, func(row []float64) bool { return len(row) != len(s.Table) })):
		return fmt.Errorf("a finite kernel needs a square --matrix")
	}
	return nil
}

// String gives the formula, with its numbers.
func (s Spec) String() string {
	switch s.Kind {
	case Linear:
		return "x·x′"
	case Affine:
		return "x·x′ + 1"
	case Polynomial:
		return fmt.Sprintf("(%.6g·x·x′ + %.6g)^%d", s.Gamma, s.Coef, s.Degree)
	case Gaussian:
		return fmt.Sprintf("exp(−%.6g·‖x−x′‖²)", s.Gamma)
	case Laplacian:
		return fmt.Sprintf("exp(−%.6g·‖x−x′‖₁)", s.Gamma)
	case Sigmoid:
		return fmt.Sprintf("tanh(%.6g·x·x′ + %.6g)", s.Gamma, s.Coef)
	case Fourier:
		return fmt.Sprintf("Σᵢ λᵢ·cos(i·(x−x′)), multiplied over the columns, with λ = %v", s.Series)
	case Finite:
		return fmt.Sprintf("K[x][x′] on the points 1 to %d", len(s.Table))
	}
	return string(s.Kind)
}

// At returns k(x, y) straight from the formula.
func (s Spec) At(x, y []float64) float64 {
	switch s.Kind {
	case Finite:
		return s.Table[int(x[0])-1][int(y[0])-1]
	case Fourier:
		product := 1.0
		for j := range x {
			product *= cosineSeries(s.Series, math.Cos(x[j]-y[j]))
		}
		return product
	}
	var dot, squared, manhattan float64
	for j := range x {
		dot, squared, manhattan = dot+x[j]*y[j], squared+(x[j]-y[j])*(x[j]-y[j]), manhattan+math.Abs(x[j]-y[j])
	}
	switch s.Kind {
	case Gaussian:
		return math.Exp(-s.Gamma * squared)
	case Laplacian:
		return math.Exp(-s.Gamma * manhattan)
	}
	return s.OfDot(dot)
}

// OfDot returns the value of a kernel that depends on x·x′ alone.
func (s Spec) OfDot(dot float64) float64 {
	switch s.Kind {
	case Affine:
		return dot + 1
	case Polynomial:
		return math.Pow(s.Gamma*dot+s.Coef, float64(s.Degree))
	case Sigmoid:
		return math.Tanh(s.Gamma*dot + s.Coef)
	}
	return dot
}

// cosineSeries returns Σ λᵢ·cos(iθ) from cos θ, by Clenshaw's recurrence.
func cosineSeries(series []float64, cosine float64) float64 {
	var b1, b2 float64
	for _, lambda := range slices.Backward(series[1:]) {
		b1, b2 = lambda+2*cosine*b1-b2, b1
	}
	return series[0] + cosine*b1 - b2
}
