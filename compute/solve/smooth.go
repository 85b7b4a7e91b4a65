package solve

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
)

// Design is a matrix Φ of features, as a smooth loss needs it.
type Design struct {
	// Width counts a function's weights, of which the first Penalised make up its norm.
	Width, Penalised int
	Pass             Pass
	// Inverse returns about (Φᵀ·diag(curvature)·Φ + shift·I)⁻¹, for that shift alone. Making it costs Refresh passes.
	Inverse func(r *Run, curvature []float64, shift float64) Inverse
	Refresh int
	// Expand turns weights into a model's coefficients and intercepts.
	Expand func(r *Run, weights Vectors) Solution
}

// Design returns the features with a preconditioner from a sketch. An entry of K costs cost for each pass.
func (f Features[T]) Design(sketch Sketch[T], cost float64) Design {
	refresh := int(2 * float64(f.Cols) * float64(len(sketch.Rows)) / (float64(f.Rows) * cost))
	return f.design(f.Pass, refresh, func(r *Run, curvature []float64, shift float64) Inverse {
		return newShifted[T](r, sketch.gram(r, f.Width(), curvature), f.Cols, 0, []float64{shift}).inverse(r)
	})
}

func (f Features[T]) design(pass Pass, refresh int, inverse func(*Run, []float64, float64) Inverse) Design {
	return Design{f.Width(), f.Cols, pass, inverse, refresh, func(r *Run, weights Vectors) Solution {
		return f.solution(r, weights, make([]float64, weights.Rows))
	}}
}

// Smooth is the problem of minimising Σ loss + Alpha·‖f‖² for a convex loss with a derivative.
type Smooth struct {
	Design
	Alpha float64
	// Respond turns values into the loss's derivatives, and leaves each row's second derivative in Curvature.
	Respond   Response
	Curvature []float64
	// Tolerance bounds the distance from the least objective, relative to it.
	Tolerance     float64
	MaxIterations int
}

// Minimum is where a smooth problem's solve has got to, and its checkpoint.
type Minimum struct {
	Weights Vectors
	// GradientNorm is that of the sum.
	Loss, GradientNorm float64
	Iterations         int
	Converged          bool
}

// point is some weights with their objective and its gradient.
type point struct {
	weights, gradient Vectors
	loss, objective   float64
}

func (p Smooth) at(r *Run, weights Vectors) point {
	x := point{weights: weights, gradient: blas.New[float64](weights.Dims())}
	x.loss = p.Pass(r, x.gradient, weights, p.Respond)
	x.objective = x.loss
	for k := range weights.Rows {
		w := weights.Row(k)[:p.Penalised]
		floats.AddScaled(x.gradient.Row(k)[:p.Penalised], 2*p.Alpha, w)
		x.objective += p.Alpha * floats.Dot(w, w)
	}
	return x
}

// Memory is how many past steps L-BFGS keeps.
const Memory = 10

// secant is a step, and the change that it made in the gradient.
type secant struct{ s, y Vectors }

// direction returns the quasi-Newton step from a gradient, by the two-loop recursion around a scaled inverse.
func direction(gradient Vectors, history []secant, inverse func(Vectors), scale float64) Vectors {
	q, a := blas.Clone[float64](gradient), make([]float64, len(history))
	for i, h := range slices.Backward(history) {
		a[i] = inner(h.s, q) / inner(h.s, h.y)
		floats.AddScaled(q.Data, -a[i], h.y.Data)
	}
	inverse(q)
	floats.Scale(scale, q.Data)
	for i, h := range history {
		floats.AddScaled(q.Data, a[i]-inner(h.y, q)/inner(h.s, h.y), h.s.Data)
	}
	floats.Scale(-1, q.Data)
	return q
}

// search backtracks along a direction until the objective falls enough.
func (p Smooth) search(r *Run, x point, step Vectors, slope float64) (next point, ok bool) {
	for length, tries := 1.0, 0; tries < 12 && slope < 0 && r.Err() == nil; tries++ {
		weights := blas.Clone[float64](x.weights)
		floats.AddScaled(weights.Data, length, step.Data)
		next = p.at(r, weights)
		rise := next.objective - x.objective
		if rise <= 1e-4*length*slope {
			return next, true
		}
		length *= min(0.5, max(0.05, -slope*length/(2*(min(rise, math.MaxFloat32)-slope*length)))) // a parabola's minimum
	}
	return x, false
}

// Minimise runs L-BFGS from start, preconditioned by the loss's curvature, which it looks at again whenever the
// passes since the last look have cost as much.
func (p Smooth) Minimise(r *Run, start Vectors) Minimum {
	m, _, save := resumable[Minimum](r)
	if m.Weights.Rows == 0 {
		m.Weights = start
	}
	phase, end := r.Begin("L-BFGS", 0, "iterations")
	defer end()
	x, free := p.at(r, m.Weights), r.Scope()
	defer free()
	var history []secant
	var inverse func(Vectors)
	for age, scale, small := 0, 1.0, 0; r.Err() == nil; age++ {
		if inverse == nil || age > max(4, p.Refresh, m.Iterations/4) {
			free()
			shifted, shifts := p.Inverse(r, p.Curvature, 2*p.Alpha), slices.Repeat([]float64{2 * p.Alpha}, start.Rows)
			inverse, age, scale = func(v Vectors) { shifted(v, shifts) }, 0, 1
		}
		step := direction(x.gradient, history, inverse, scale)
		slope, allowed := inner(step, x.gradient), p.Tolerance*x.objective
		if small++; -slope > allowed/100 {
			small = 0
		}
		// Strong convexity bounds the distance left by ‖∇‖²/4α. That is loose, so steps that stay tiny end it too.
		m.Weights, m.Loss, m.GradientNorm = x.weights, x.loss, floats.Norm(x.gradient.Data, 2)
		m.Converged = small > 3 || small > 0 && m.GradientNorm*m.GradientNorm <= 4*p.Alpha*allowed
		if save(); m.Converged || m.Iterations >= p.MaxIterations {
			break
		}
		next, ok := p.search(r, x, step, slope)
		if !ok && (history == nil || -slope <= allowed) { // it has met rounding
			m.Converged = -slope <= allowed
			break
		} else if !ok {
			x, history, inverse = p.at(r, x.weights), nil, nil
			continue
		}
		h := secant{step, x.gradient}
		floats.SubTo(h.s.Data, next.weights.Data, x.weights.Data)
		floats.SubTo(h.y.Data, next.gradient.Data, x.gradient.Data)
		if bend := inner(h.s, h.y); bend > 0 {
			z := blas.Clone[float64](h.y)
			inverse(z)
			history, scale = append(history[max(0, len(history)-Memory+1):], h), bend/inner(h.y, z)
		}
		x = next
		m.Iterations++
		phase.Add(1)
	}
	return *m
}
