package solve

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/simd"
)

// Margin is the dual of a support vector machine:
//
//	maximise yᵀβ − ε‖β‖₁ − ½·βᵀKβ, with Low ≤ β ≤ High and, for an intercept, Σβ = 0.
//
// Its primal is ½‖f‖² + Σ High·(y − f − ε)₊ − Low·(f − y − ε)₊. That is the hinge loss when y is ±1 and one bound
// of each row is zero, and the ε-insensitive loss when neither is.
type Margin struct {
	Y, Low, High []float64
	Epsilon      float64
	Intercept    bool
	// Tolerance is the violation of the optimality conditions that it first aims for. It then aims lower until the
	// duality gap, relative to the primal, is within Gap.
	Tolerance, Gap float64
	// MaxSteps bounds the steps, each of which moves two coefficients.
	MaxSteps int
}

// Machine is a solution of a Margin, and a solve's checkpoint.
type Machine struct {
	Beta      []float64
	Intercept float64
	// Cost is the primal's sum over the rows, and Norm is ‖f‖².
	Cost, Norm, Gap float64
	Steps           int
	Converged       bool
}

// dual is a Margin on some rows, while the others stay fixed.
type dual[T blas.Float] struct {
	Margin
	k Operator[T]
	// g is y − K·β. A row may rise if g+up passes the intercept, and fall if g+down is below it; those offsets
	// are ∓ε, or infinite at a bound.
	beta, g, up, down []float64
	*effort
	// whole is the block of all the rows, if they are few.
	whole blas.Matrix[T]
}

// effort is shared by a dual and those nested in it.
type effort struct {
	run   *Run
	steps int
	// workingSet is how many rows are optimised together.
	workingSet int
	// moved is told of each change to the outermost dual.
	moved func()
}

// Decompose solves p from start, which may be nil. It works on large sets of rows, so that nearly all kernel
// values come from matrix products, and keeps no cache of them.
func Decompose[T blas.Float](r *Run, k Operator[T], p Margin, start []float64) Machine {
	n := len(p.Y)
	m, _, save := resumable[Machine](r)
	if m.Beta == nil {
		m.Beta = make([]float64, n)
		copy(m.Beta, start)
	}
	phase, end := r.Begin("decomposition", 0, "steps")
	defer end()
	d := dual[T]{p, k, m.Beta, make([]float64, n), make([]float64, n), make([]float64, n), &effort{run: r, steps: m.Steps, workingSet: workingSet(k)}, blas.Matrix[T]{}}
	if n <= simd.MaxPairs {
		var giveBack func()
		d.whole, giveBack = d.block()
		defer giveBack()
	}
	d.moved = func() {
		m.Steps = d.steps
		phase.Add(int64(d.steps) - phase.Done())
		save()
	}
	for round, tolerance := 0, p.Tolerance; ; round++ {
		copy(d.g, p.Y) // afresh, so that the gap is the true one
		d.shift(Sequence(0, n), d.beta)
		for i := range n {
			d.bound(i)
		}
		d.assess(m)
		violation := d.violation()
		m.Converged = violation <= 1.5*p.Tolerance && m.Gap <= p.Gap
		if m.Converged || round == 10 || d.steps >= p.MaxSteps || r.Err() != nil {
			return *m
		}
		// The running residuals tell, more cheaply than fresh ones, how low to aim.
		for tries := 0; tries == 0 || m.Gap > 0.8*p.Gap && tries < 6; tries++ {
			if tries > 0 || violation <= tolerance {
				tolerance *= max(0.1, min(0.5, 0.7*p.Gap/m.Gap))
			}
			d.solve(tolerance, true)
			d.assess(m)
		}
	}
}

// workingSet balances the cost of a set's own kernel against that of updating all the other rows after it.
func workingSet[T blas.Float](k Operator[T]) int {
	if k.Shortcut() != nil {
		return 256
	}
	n, _ := k.Dims()
	return min(simd.MaxPairs, max(512, simd.Padded(n/6)))
}

// bound sets a row's offsets from its coefficient.
func (d *dual[T]) bound(i int) {
	beta := d.beta[i]
	d.up[i], d.down[i] = -d.Epsilon, d.Epsilon
	if beta < 0 {
		d.up[i] = d.Epsilon
	} else if beta > 0 {
		d.down[i] = -d.Epsilon
	}
	if beta >= d.High[i] {
		d.up[i] = math.Inf(-1)
	}
	if beta <= d.Low[i] {
		d.down[i] = math.Inf(1)
	}
}

// extremes returns the highest score of a row that may rise, and the lowest of one that may fall. At the optimum
// the intercept lies between them.
func (d *dual[T]) extremes() (high, low float64) {
	high, low = math.Inf(-1), math.Inf(1)
	for i, g := range d.g {
		if v := g + d.up[i]; v > high {
			high = v
		}
		if v := g + d.down[i]; v < low {
			low = v
		}
	}
	if !d.Intercept {
		return max(high, 0), min(low, 0)
	}
	return high, low
}

func (d *dual[T]) violation() float64 {
	high, low := d.extremes()
	return high - low
}

// assess finds the intercept as LIBSVM does, and the two objectives.
func (d *dual[T]) assess(m *Machine) {
	var free, sum, linear float64
	for i, g := range d.g {
		if d.up[i] == d.down[i] && d.beta[i] != 0 {
			free, sum = free+1, sum+g+d.up[i]
		}
	}
	ends := make([]float64, 2)
	ends[0], ends[1] = d.extremes()
	ends = slices.DeleteFunc(ends, func(v float64) bool { return math.IsInf(v, 0) })
	if m.Intercept = 0; d.Intercept && free > 0 {
		m.Intercept = sum / free
	} else if d.Intercept && len(ends) > 0 {
		m.Intercept = floats.Sum(ends) / float64(len(ends))
	}
	m.Cost, m.Norm, m.Steps = 0, 0, d.steps
	for i, beta := range d.beta {
		miss := d.g[i] - m.Intercept
		m.Cost += d.High[i]*max(0, miss-d.Epsilon) - d.Low[i]*max(0, -miss-d.Epsilon)
		m.Norm += beta * (d.Y[i] - d.g[i])
		linear += beta*d.Y[i] - d.Epsilon*math.Abs(beta)
	}
	if m.Gap = math.Abs(m.Norm + m.Cost - linear); m.Gap != 0 {
		m.Gap /= math.Abs(m.Norm/2 + m.Cost)
	}
	m.Norm = max(0, m.Norm)
}

// shift subtracts from g the kernel's listed columns, times delta.
func (d *dual[T]) shift(rows []int, delta []float64) {
	if d.whole.Rows > 0 {
		d.subtract(Dense[T]{d.whole.ColRange(0, len(delta))}, delta)
		return
	}
	moved, by := make([]int, 0, len(delta)), make([]float64, 0, len(delta))
	for k, change := range delta {
		if change != 0 {
			moved, by = append(moved, rows[k]), append(by, change)
		}
	}
	if len(moved) > 0 {
		d.subtract(d.k.Pick(nil, moved), by)
	}
}

func (d *dual[T]) subtract(columns Tiles[T], times []float64) {
	change, giveBack := blas.Borrow[float64](1, len(d.g))
	defer giveBack()
	Mul(d.run, change, columns, blas.View(1, len(times), times))
	floats.Sub(d.g, change.Data)
}

// solveWhole optimises all the rows at once, and reports whether any moved.
func (d *dual[T]) solveWhole(tolerance float64) bool {
	delta := slices.Clone(d.beta)
	d.smo(d.whole, 0.9*tolerance)
	d.shift(nil, floats.SubTo(delta, d.beta, delta))
	return floats.Norm(delta, 1) > 0
}

// within lets optimise work on a copy of some rows, and takes its result back. It reports whether anything moved.
func (d *dual[T]) within(rows []int, optimise func(sub *dual[T])) bool {
	sub := &dual[T]{d.Margin, d.k.Pick(rows, rows), Gather(d.beta, rows), Gather(d.g, rows), Gather(d.up, rows), Gather(d.down, rows), d.effort, blas.Matrix[T]{}}
	sub.Y, sub.Low, sub.High = nil, Gather(d.Low, rows), Gather(d.High, rows)
	optimise(sub)
	delta := make([]float64, len(rows))
	for k, i := range rows {
		delta[k], d.beta[i], d.up[i], d.down[i] = sub.beta[k]-d.beta[i], sub.beta[k], sub.up[k], sub.down[k]
	}
	d.shift(rows, delta)
	return slices.ContainsFunc(delta, func(change float64) bool { return change != 0 })
}

// solve brings the violation within the tolerance. Once most rows sit firmly at their bounds, it works on the
// others alone for a while.
func (d *dual[T]) solve(tolerance float64, outermost bool) {
	var set, live []int
	for moved := true; moved && d.steps < d.MaxSteps && d.run.Err() == nil; {
		high, low := d.extremes()
		if !(high-low > tolerance) {
			return
		}
		live = live[:0]
		for i, g := range d.g {
			if g+d.up[i] >= low || g+d.down[i] <= high {
				live = append(live, i)
			}
		}
		aim := max(tolerance, (high-low)/10)
		switch {
		case d.whole.Rows > 0:
			moved = d.solveWhole(tolerance)
		case len(live) > d.workingSet && 2*len(live) < len(d.g):
			moved = d.within(live, func(sub *dual[T]) { sub.solve(aim, false) })
		default:
			set = d.choose(live, set)
			moved = d.within(set, func(sub *dual[T]) {
				h, giveBack := sub.block()
				defer giveBack()
				sub.smo(h, max(tolerance/2, sub.violation()/10))
			})
		}
		if outermost {
			d.moved()
		}
	}
}

// choose returns the next working set: the worst violators of each kind, and then the free rows of the last set,
// whose return keeps the solve from zigzagging.
func (d *dual[T]) choose(live, last []int) (set []int) {
	if len(live) <= d.workingSet {
		return live
	}
	taken := make([]bool, len(d.g))
	take := func(rows []int, limit int) {
		for _, i := range rows {
			if !taken[i] && len(set) < limit {
				taken[i], set = true, append(set, i)
			}
		}
	}
	rising := best(live, d.workingSet/2, func(i int) float64 { return d.g[i] + d.up[i] })
	falling := best(live, d.workingSet/2, func(i int) float64 { return -d.g[i] - d.down[i] })
	take(rising, d.workingSet/4)
	take(falling, d.workingSet/2)
	take(slices.DeleteFunc(last, func(i int) bool { return d.up[i] != d.down[i] }), d.workingSet)
	take(rising, (len(set)+d.workingSet)/2)
	take(falling, d.workingSet)
	return set
}

// best returns about k rows, and no more, with the highest finite scores, highest first.
func best(rows []int, k int, score func(i int) float64) []int {
	type scored struct {
		score float64
		row   int
	}
	kept, floor := make([]scored, 0, 3*k), math.Inf(-1)
	// A sample of the scores gives a floor that somewhat more than k rows pass, which saves most of the sorting.
	if step := len(rows) / k; step >= 3 {
		sample := make([]float64, k)
		for at := range sample {
			sample[at] = score(rows[at*step])
		}
		slices.Sort(sample)
		floor = math.Nextafter(sample[k-1-min(k-1, 3*k/(2*step)+4)], floor)
	}
	trim := func() {
		slices.SortFunc(kept, func(a, b scored) int {
			if a.score > b.score {
				return -1
			} else if a.score < b.score {
				return 1
			}
			return a.row - b.row
		})
		if len(kept) >= k {
			kept, floor = kept[:k], kept[k-1].score
		}
	}
	for _, i := range rows {
		if s := score(i); s > floor {
			if kept = append(kept, scored{s, i}); len(kept) == cap(kept) {
				trim()
			}
		}
	}
	trim()
	top := make([]int, len(kept))
	for at, s := range kept {
		top[at] = s.row
	}
	return top
}
