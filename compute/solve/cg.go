package solve

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
)

// conjugate runs preconditioned conjugate gradients on several systems H·x = b at once, so that one product
// with the operator serves them all. Its exported fields are its checkpoint.
type conjugate struct {
	// X and R hold each system's solution and residual, and P the directions of those in Active.
	X, R, P    Vectors
	Rho        []float64 // r·z of the last step
	Length     []float64 // of the last step
	Active     []int
	Offset     []float64 // each system's intercept
	Iterations int

	work buffer[float64]
}

// operations define the systems. Both fill a row of dst for each system that is listed.
type operations struct {
	apply        func(dst, p Vectors, systems []int)
	precondition func(dst Vectors, systems []int) // from the residuals, which it may shift by a constant
}

// start sets X to zero and R to b, unless a checkpoint has already set them.
func (c *conjugate) start(b Vectors) (fresh bool) {
	if c.Rho != nil {
		return false
	}
	c.X, c.R, c.P = blas.New[float64](b.Dims()), blas.Clone[float64](b), blas.New[float64](b.Dims())
	c.X.Clear() // a fresh page that is read before it is written faults twice
	c.P.Clear()
	c.Rho, c.Length, c.Offset, c.Active = make([]float64, b.Rows), make([]float64, b.Rows), make([]float64, b.Rows), Sequence(0, b.Rows)
	return true
}

// retire ends the systems that are done.
func (c *conjugate) retire(done func(system int) bool) {
	var active []int
	for k, system := range c.Active {
		if !done(system) {
			copy(c.P.Row(len(active)), c.P.Row(k))
			active = append(active, system)
		}
	}
	c.Active = active
}

// step takes one step in each active system. One whose curvature is not positive has met rounding, and ends.
//
// A system for which it is the last takes it without the product. That would only give the step's length, which
// hardly changes from one step to the next, and a residual that nothing needs.
func (c *conjugate) step(r *Run, op operations, last []bool) {
	work := c.work.get(len(c.Active), c.P.Cols)
	op.precondition(work, c.Active)
	r.Each(work.Rows, func(_, k int) {
		system, p := c.Active[k], c.P.Row(k)
		rho, beta := floats.Dot(c.R.Row(system), work.Row(k)), 0.0
		if c.Rho[system] > 0 {
			beta = rho / c.Rho[system]
		}
		c.Rho[system] = rho
		if floats.AddScaledTo(p, work.Row(k), beta, p); last[system] {
			floats.AddScaled(c.X.Row(system), c.Length[system], p)
			clear(c.R.Row(system))
		}
	})
	if c.retire(func(system int) bool { return last[system] }); len(c.Active) == 0 {
		return
	}
	p, work := c.P.RowRange(0, len(c.Active)), work.RowRange(0, len(c.Active))
	op.apply(work, p, c.Active)
	r.Each(p.Rows, func(_, k int) {
		system := c.Active[k]
		length := c.Rho[system] / floats.Dot(p.Row(k), work.Row(k))
		if c.Length[system] = length; length > 0 && length < math.Inf(1) {
			floats.AddScaled(c.X.Row(system), length, p.Row(k))
			floats.AddScaled(c.R.Row(system), -length, work.Row(k))
		}
	})
	c.Iterations++
	c.retire(func(system int) bool { return !(c.Length[system] > 0 && c.Length[system] < math.Inf(1)) })
}

// Limits bound an iterative solve.
type Limits struct {
	// Tolerance is the largest residual that each system may keep.
	Tolerance []float64
	// Continue is asked after each step, with the worst residual as a multiple of its tolerance.
	Continue func(iterations int, excess float64) bool
	// Watch, if set, sees the solutions so far after each step, and returns those of the systems that may end early.
	Watch func(x Vectors, intercepts []float64, active []int) (ended []int)
}

// iterate steps until every system's error is within its tolerance, or the limits end it. It reports which.
func (c *conjugate) iterate(r *Run, op operations, limits Limits, save func(), measure func(system int) float64) bool {
	const digits = 100 // progress is the share of the digits gained
	phase, end := r.Begin("conjugate gradients", digits, "percent")
	defer end()
	first, excess, last, waived := 0.0, make([]float64, c.X.Rows), make([]bool, c.X.Rows), make([]bool, c.X.Rows)
	for steps := 0; r.Err() == nil; steps++ {
		r.Each(len(excess), func(_, system int) {
			before, now := excess[system], measure(system)
			if excess[system] = 0; !waived[system] && now != 0 {
				excess[system] = now / limits.Tolerance[system]
			}
			last[system] = steps > 3 && excess[system] < min(2.5, 0.7*before/excess[system])
		})
		c.retire(func(system int) bool { return excess[system] <= 1 })
		worst := largest(excess)
		if len(c.Active) == 0 || steps > 0 && !limits.Continue(c.Iterations, worst) {
			phase.Add(digits - phase.Done())
			return worst <= 1
		}
		first = max(first, worst)
		phase.Add(max(0, int64(digits*(1-math.Log(worst)/math.Log(first)))-phase.Done()))
		if c.step(r, op, last); limits.Watch != nil {
			for _, system := range limits.Watch(c.X, c.Offset, slices.Clone(c.Active)) {
				waived[system] = true
			}
		}
		save()
	}
	return false
}
