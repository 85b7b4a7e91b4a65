package solve

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
)

// Ridge is a set of problems on the same rows: for each target y, minimise Σᵢ wᵢ·(yᵢ − f(xᵢ) − b)² + alpha·‖f‖².
type Ridge struct {
	Y       Vectors
	Alphas  []float64 // for each target
	Weights []float64 // for each row, all positive
	// Intercept allows b, which is not penalised.
	Intercept bool
}

// Solution is a solver's answer, with an element or a row for each target.
type Solution struct {
	Coef      Vectors
	Intercept []float64
	// Loss is the weighted sum of the losses, and Norm is ‖f‖².
	Loss, Norm []float64
	Iterations int
	Converged  bool
}

// NewSolution returns a converged solution of zeros.
func NewSolution(targets, coefficients int) Solution {
	return Solution{
		Coef: blas.New[float64](targets, coefficients), Converged: true,
		Intercept: make([]float64, targets), Loss: make([]float64, targets), Norm: make([]float64, targets),
	}
}

// Place copies part, the solution of the listed targets, into s.
func (s *Solution) Place(targets []int, part Solution) {
	for k, target := range targets {
		copy(s.Coef.Row(target), part.Coef.Row(k))
		s.Intercept[target], s.Loss[target], s.Norm[target] = part.Intercept[k], part.Loss[k], part.Norm[k]
	}
	s.Iterations, s.Converged = max(s.Iterations, part.Iterations), s.Converged && part.Converged
}

// Pick returns the problem of the listed targets.
func (p Ridge) Pick(targets []int) Ridge {
	if len(targets) < p.Y.Rows {
		p.Y, p.Alphas = p.Y.PickRows(targets), Gather(p.Alphas, targets)
	}
	return p
}

// ByAlpha groups the targets that share an alpha, and so a factorisation.
func (p Ridge) ByAlpha() (groups [][]int) {
	place := map[float64]int{}
	for target, alpha := range p.Alphas {
		if _, seen := place[alpha]; !seen {
			place[alpha], groups = len(groups), append(groups, nil)
		}
		groups[place[alpha]] = append(groups[place[alpha]], target)
	}
	return groups
}

// Factor returns the exact inverse for a problem with one alpha, or nil if this precision cannot factor it.
func Factor[T blas.Float](r *Run, p Ridge, k Tiles[T]) Inverse {
	floor := 30 * math.Sqrt(float64(p.Y.Cols)) * blas.Epsilon[T]()
	l := Cholesky(r, k, func(i int) float64 { return p.Alphas[0] / p.Weights[i] }, floor)
	if l == nil {
		return nil
	}
	return func(v Vectors, _ []float64) { l.Solve(r, v) }
}

// withIntercept turns an inverse into one of the system [H 1; 1ᵀ 0]. The returned function first moves from each
// residual to its intercept the constant that makes the result sum to zero, then applies the inverse into dst.
func (p Ridge) withIntercept(inverse Inverse, residuals Vectors, intercepts []float64) func(dst Vectors, systems []int) {
	units := map[float64][]float64{} // H⁻¹·1 for each alpha, scaled to sum to 1
	if p.Intercept {
		alphas := slices.Compact(slices.Sorted(slices.Values(p.Alphas)))
		ones := blas.View(len(alphas), p.Y.Cols, slices.Repeat([]float64{1}, len(alphas)*p.Y.Cols))
		inverse(ones, alphas)
		for k, alpha := range alphas {
			floats.Scale(1/floats.Sum(ones.Row(k)), ones.Row(k))
			units[alpha] = ones.Row(k)
		}
	}
	return func(dst Vectors, systems []int) {
		for k, system := range systems {
			if p.Intercept {
				constant := floats.Dot(units[p.Alphas[system]], residuals.Row(system))
				floats.AddConst(-constant, residuals.Row(system))
				intercepts[system] += constant
			}
			copy(dst.Row(k), residuals.Row(system))
		}
		inverse(dst, Gather(p.Alphas, systems))
		for k, system := range systems {
			if p.Intercept { // what rounding left of the sum
				floats.AddScaled(dst.Row(k), -floats.Sum(dst.Row(k)), units[p.Alphas[system]])
			}
		}
	}
}

// centred returns the targets less their weighted means, and those means, if there is an intercept to take them.
func (p Ridge) centred() (y Vectors, means []float64) {
	means = make([]float64, p.Y.Rows)
	if !p.Intercept {
		return p.Y, means
	}
	y, total := blas.Clone[float64](p.Y), floats.Sum(p.Weights)
	for k := range means {
		for range 2 { // the second pass makes a constant target exactly zero
			mean := floats.Dot(y.Row(k), p.Weights) / total
			floats.AddConst(-mean, y.Row(k))
			means[k] += mean
		}
	}
	return y, means
}

// Direct solves (K + alpha·W⁻¹)·a + b = y with an exact inverse.
func (p Ridge) Direct(inverse Inverse) Solution {
	s := NewSolution(p.Y.Dims())
	y, means := p.centred()
	p.withIntercept(inverse, y, s.Intercept)(s.Coef, Sequence(0, y.Rows))
	floats.Add(s.Intercept, means)
	p.summarise(&s, Vectors{})
	return s
}

// Iterate solves the same systems by conjugate gradients, from start if that is not nil.
func (p Ridge) Iterate(r *Run, k Product, inverse Inverse, start *Solution, limits Limits) Solution {
	apply := func(dst, v Vectors, systems []int) {
		k(dst, v)
		r.Each(len(systems), func(_, row int) {
			out, alpha := dst.Row(row), p.Alphas[systems[row]]
			for i, a := range v.Row(row) {
				out[i] += alpha * a / p.Weights[i]
			}
		})
	}
	c, _, save := resumable[conjugate](r)
	if y, means := p.centred(); c.start(y) {
		copy(c.Offset, means)
		if start != nil {
			blas.Copy(c.X, start.Coef)
			apply(c.P, c.X, c.Active)
			for system := range y.Rows {
				floats.Sub(c.R.Row(system), c.P.Row(system))
				floats.AddConst(means[system]-start.Intercept[system], c.R.Row(system))
			}
			copy(c.Offset, start.Intercept)
		}
	}
	converged := c.iterate(r, operations{apply, p.withIntercept(inverse, c.R, c.Offset)}, limits, save,
		func(system int) float64 { return largest(c.R.Row(system)) })
	s := NewSolution(p.Y.Rows, 0)
	s.Coef, s.Intercept, s.Iterations, s.Converged = c.X, c.Offset, c.Iterations, converged
	p.summarise(&s, c.R)
	return s
}

// largest returns the largest magnitude in x, or NaN if x holds one.
func largest(x []float64) (most float64) {
	for _, v := range x {
		if v = math.Abs(v); v > most || v != v {
			most = v
		}
	}
	return most
}

// summarise fills in the loss and the norm without a product, since y − f = residual + alpha·a/w.
func (p Ridge) summarise(s *Solution, residuals Vectors) {
	for k, alpha := range p.Alphas {
		y, loss, norm := p.Y.Row(k), 0.0, 0.0
		for i, a := range s.Coef.Row(k) {
			miss := alpha * a / p.Weights[i]
			if residuals.Rows > 0 {
				miss += residuals.At(k, i)
			}
			loss += p.Weights[i] * miss * miss
			norm += a * (y[i] - s.Intercept[k] - miss)
		}
		s.Loss[k], s.Norm[k] = loss, max(0, norm)
	}
}

// Residuals returns each target's largest residual among the listed rows, computed afresh from the kernel.
// If narrow is not nil, it also returns the largest part of one that rounding in that kernel accounts for.
func (p Ridge) Residuals(r *Run, k Operator[float64], narrow Operator[float32], s Solution, rows []int) (worst, rounding []float64) {
	f, rough := blas.New[float64](p.Y.Rows, len(rows)), blas.New[float64](p.Y.Rows, len(rows))
	worst, rounding = make([]float64, p.Y.Rows), make([]float64, p.Y.Rows)
	if Mul(r, f, k.Pick(rows, nil), s.Coef); narrow != nil {
		Mul(r, rough, narrow.Pick(rows, nil), s.Coef)
		blas.Add(rough, -1, f)
	}
	for t, alpha := range p.Alphas {
		for at, i := range rows {
			f.Row(t)[at] += s.Intercept[t] - p.Y.At(t, i) + alpha*s.Coef.At(t, i)/p.Weights[i]
		}
		worst[t], rounding[t] = largest(f.Row(t)), largest(rough.Row(t))
	}
	return worst, rounding
}
