package learn

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/solve"
)

// accuracy is the largest residual that an exact solve keeps, as a share of the target's standard deviation.
const accuracy = 8e-4

// exact finds the cheapest way to the exact solution of a ridge problem in its dual form.
// Costs are in flops of a matrix product.
type exact struct {
	*problem
	survey
	task              solve.Ridge
	spread, tolerance []float64
	result            fitted
	precise           func() solve.Operator[float64]
	narrow            solve.Operator[float32] // while the solution rests on float32
}

func newExact(p *problem, task solve.Ridge, s survey) *exact {
	e := &exact{problem: p, survey: s, task: task, spread: spreads(task)}
	e.precise = sync.OnceValue(func() solve.Operator[float64] { return gram[float64](p.run, p.Kernel, p.x) })
	for k, alpha := range task.Alphas {
		// Away from the rows, a residual moves a prediction by up to about √(k(x, x)/alpha)/3 times itself.
		tolerance := accuracy * min(1, max(1e-6, 3*math.Sqrt(alpha*float64(len(p.w))/(p.total()*s.largest))))
		least := 1e-6 * s.norm
		if p.rough {
			tolerance, least = 30*tolerance, least/10
		}
		e.tolerance = append(e.tolerance, tolerance*e.spread[k])
		e.wide = e.wide || alpha < least || e.spread[k] > 0 && !moderate(e.spread[k]/max(1, alpha))
	}
	return e
}

func (e *exact) solve() fitted {
	n := len(e.w)
	solved := e.run.Err() != nil
	if manyFactors := len(e.task.ByAlpha()) > 20 && n <= spectralRows && e.Solver == Auto; !solved && !manyFactors {
		if !e.wide {
			solved = attempt[float32](e)
		}
		if !solved && !e.Float64 {
			e.run.Notef("float32 is not precise enough for this problem: working in float64")
		}
		solved = solved || attempt[float64](e)
	}
	if !solved && e.run.Err() == nil {
		e.bySpectrum()
	}
	e.result.centres, e.result.Exact = solve.Sequence(0, n), true
	return e.result
}

func (e *exact) reset(solver Solver, wide bool) {
	e.result = fitted{Solution: solve.NewSolution(e.task.Y.Dims()), Report: Report{Solver: solver, Residual: new(float64)}, wide: wide}
}

// factoringCost returns the cost of the Cholesky solves.
func (e *exact) factoringCost() float64 {
	n := float64(len(e.w))
	return float64(len(e.task.ByAlpha()))*n*n*(n/3+(e.entryCost()+storingCost)/2) + 2*n*n*float64(e.task.Y.Rows)
}

// storingCost is the cost of writing an entry to memory, or reading it back.
const storingCost = 60

// entryCost is that of an entry of the kernel. What a dear one costs beyond it, either solver pays just once.
func (e *exact) entryCost() float64 { return min(e.cost, 2*storingCost) }

// stepCost returns the cost of a step of conjugate gradients.
func (e *exact) stepCost(rank int) float64 {
	n, t := float64(len(e.w)), float64(e.task.Y.Rows)
	return n*n/2*(e.entryCost()+productCost(t)) + 2*n*float64(rank)*max(storingCost, 2*t)
}

// attempt solves in one precision, and reports whether that was enough.
func attempt[T blas.Float](e *exact) bool {
	n, t := len(e.w), e.task.Y.Rows
	bytes := solve.LowerBytes[T](n) + e.held(true, 5, t)
	iterative := e.Solver == CG || e.Solver == Auto && (bytes > e.run.Spare() || e.factoringCost() > max(1e10, 16*e.stepCost(0)))
	remedy := "--solver cg, which is exact too"
	if floats.Min(e.task.Alphas) < 1e-16*e.norm { // conjugate gradients would diverge if the kernel were singular
		iterative, remedy = false, "a larger --alpha"
	}
	k := gram[T](e.run, e.Kernel, e.x)
	e.narrow, _ = any(k).(solve.Operator[float32])
	if iterative {
		rival := math.Inf(1)
		if e.Solver == Auto && bytes <= e.run.Spare() {
			rival = e.factoringCost()
		}
		if done := byGradients(e, k, rival); done || math.IsInf(rival, 1) {
			return done || blas.Size[T]() == 8 // nothing better is left to try
		}
		e.run.Notef("the spectrum decays slowly, so that Cholesky is the faster")
	}
	e.run.Notef("solver: Cholesky in %T, in %s", T(0), job.Bytes(bytes))
	if !e.needs(bytes, fmt.Sprintf("a Cholesky factor of %d rows in %T", n, T(0)), remedy) {
		return true
	}
	e.reset(Cholesky, blas.Size[T]() == 8)
	for _, targets := range e.task.ByAlpha() {
		free, part := e.run.Scope(), e.task.Pick(targets)
		inverse := solve.Factor(e.run, part, k)
		ok := inverse != nil && e.run.Err() == nil && e.finish(targets, part.Direct(inverse), inverse, 10)
		if free(); !ok {
			return e.run.Err() != nil
		}
	}
	return true
}

// buildingCost returns the cost of a preconditioner.
func (e *exact) buildingCost(rank int) float64 {
	return float64(len(e.w)) * float64(rank) * (2.8*float64(rank) + e.cost - e.entryCost())
}

// grow raises a preconditioner's rank until building it costs a share of what the steps then will. It reports
// false as soon as even the highest rank promises no gain over rival.
func grow[T blas.Float](e *exact, low *solve.LowRank[T], most int, rival float64) bool {
	phase, end := e.run.Begin("preconditioner", most, "pivots")
	defer end()
	var ranks, gains []float64
	share := 0.2 + 0.4/float64(e.y.Rows) // as measured: steps for few targets run far below the speed of a matrix product
	for low.Grow(e.run) {
		rank := low.F.Rows
		phase.Add(int64(rank) - phase.Done())
		ranks, gains = append(ranks, float64(rank)), append(gains, low.Gain)
		cost := e.expectedSteps(low.Gain) * e.stepCost(rank)
		if e.buildingCost(rank) > share*cost {
			break
		}
		if earlier := len(ranks) - 3; earlier >= 0 && e.buildingCost(rank) > 0.02*rival {
			decay := math.Log(gains[earlier]/low.Gain) / math.Log(float64(rank)/ranks[earlier]) // it tends to steepen
			if e.expectedSteps(low.Gain*math.Pow(float64(rank)/float64(most), 1.3*decay))*e.stepCost(most) > 0.7*rival {
				return false
			}
		}
	}
	return true
}

// byGradients gives up, as early as it can tell, if it would cost more than rival.
func byGradients[T blas.Float](e *exact, k solve.Operator[T], rival float64) bool {
	defer e.run.Scope()()
	n, t, size := len(e.w), e.task.Y.Rows, int64(blas.Size[T]())
	e.reset(CG, size == 8)
	held := e.held(true, 9, t)
	bytes := func(rank int) int64 {
		return held + int64(rank)*(int64(n)*size+int64(rank)*int64(8+2*min(8, len(e.task.ByAlpha()))))
	}
	most := n
	for most > 64 && (bytes(most) > e.run.Spare() || e.buildingCost(most) > 0.2*rival) {
		most = most * 15 / 16
	}
	e.run.Notef("solver: conjugate gradients in %T with a preconditioner of rank %d or less, in at most %s", T(0), most, job.Bytes(bytes(most)))
	if !e.needs(bytes(most), fmt.Sprintf("an exact solve of %d rows", n), "--centers 1000 for an approximate one") {
		return true
	}
	low := solve.NewLowRank(e.run, k, e.w, most, e.random(streamPivots))
	if !grow(e, low, most, rival) || e.run.Err() != nil {
		return e.run.Err() != nil
	}
	step, spent := e.stepCost(low.F.Rows), e.buildingCost(low.F.Rows)
	// The residuals lie where K is no more than about the gain, and move the fit by K/(K+alpha) of their size.
	tolerance := slices.Clone(e.tolerance)
	for k, alpha := range e.task.Alphas {
		tolerance[k] *= min(1.5, 1+alpha/max(low.Gain, 1e-300))
	}
	inverse := low.Inverse(e.run, e.task.Alphas)
	product := solve.Symmetric(e.run, solve.Cheapest(e.run, k, e.run.Spare()-held+int64(most-low.F.Rows)*int64(n)*size))
	var history []float64
	s := e.task.Iterate(e.run, product, inverse, nil, solve.Limits{Tolerance: tolerance, Watch: e.watch,
		Continue: func(iterations int, excess float64) bool {
			history = append(history, math.Log(excess))
			if half := len(history) / 2; half >= 2 && spent+float64(iterations)*step > 0.1*rival {
				perStep := (floats.Min(history[:half]) - floats.Min(history)) / float64(len(history)-half)
				return math.Log(excess)*step < 0.8*perStep*rival && float64(iterations)*step < rival
			}
			return iterations < 2000
		}})
	if !s.Converged {
		e.result.Solution = s
		e.measure(solve.Sequence(0, t), s)
		return e.run.Err() != nil
	}
	return e.finish(solve.Sequence(0, t), s, inverse, 2*s.Iterations+10)
}

// expectedSteps applies the usual bound to a condition number that follows what the last pivots gained.
func (e *exact) expectedSteps(gain float64) float64 {
	k := floats.MinIdx(e.task.Alphas)
	if e.watch != nil { // the smallest of a path seldom run to the end
		k = len(e.task.Alphas) / 3
	}
	condition := 1 + 1.5*gain/max(e.task.Alphas[k], 1e-15*e.norm)
	return 1 + 0.5*math.Sqrt(condition)*math.Log(2*max(e.spread[k], 1e-300)/max(e.tolerance[k], 1e-303))
}

// measure recomputes a sample of the residuals in float64, records them, and tells whether they are within the tolerance.
func (e *exact) measure(targets []int, s solve.Solution) bool {
	ok, n, slack := true, len(e.w), 0.7
	if s.Iterations > 0 { // an early stop leaves its error in directions that matter less
		slack = 2
	}
	if e.rough || e.run.Err() != nil {
		return true
	}
	rows := choose(e.random(streamSurvey), n, max(192, int((1<<22)*e.entryCost()/e.cost)/n))
	residuals, rounding := e.task.Pick(targets).Residuals(e.run, e.precise(), e.narrow, s, rows)
	for k, residual := range residuals {
		if residual != 0 {
			*e.result.Residual = max(*e.result.Residual, residual/e.spread[targets[k]])
			ok = ok && residual <= slack*e.tolerance[targets[k]] && rounding[k] <= 0.5*e.tolerance[targets[k]]
		}
	}
	return ok
}

// finish records the solution of some targets. One from float32 that falls short is first refined against the
// kernel in float64, with the same inverse.
func (e *exact) finish(targets []int, s solve.Solution, inverse solve.Inverse, steps int) bool {
	before := *e.result.Residual
	if !e.measure(targets, s) && e.narrow != nil {
		e.run.Notef("float32 leaves a residual of %.1e: refining in float64", *e.result.Residual)
		earlier := s.Iterations
		s = e.task.Pick(targets).Iterate(e.run, solve.Symmetric(e.run, e.precise()), inverse, &s, solve.Limits{
			Tolerance: solve.Gather(e.tolerance, targets), Continue: func(iterations int, _ float64) bool { return iterations < steps },
		})
		if s.Iterations += earlier; !s.Converged {
			return e.run.Err() != nil
		}
		*e.result.Residual, e.result.wide = before, true
		e.measure(targets, s)
	}
	e.result.Place(targets, s)
	return true
}

// spectralRows is the most rows for which an eigendecomposition is cheap.
const spectralRows = 2500

func (e *exact) bySpectrum() {
	n := len(e.w)
	bytes := 40*int64(n)*int64(n) + e.held(true, 5, e.task.Y.Rows)
	e.run.Notef("solver: an eigendecomposition in float64 for the solution of least norm, in %s", job.Bytes(bytes))
	if n > blas.MaxEigen {
		e.run.Fail(fmt.Errorf("the kernel of %d rows is singular, and the solution of least norm takes at most %d; raise --alpha, or give --centers", n, blas.MaxEigen))
	}
	if e.needs(bytes, fmt.Sprintf("the solution of least norm for %d rows", n), "a larger --alpha") {
		e.reset(Eigen, true)
		e.result.Solution = e.task.KernelSpectrum(e.run, e.precise()).Solve(e.task)
		e.measure(solve.Sequence(0, e.task.Y.Rows), e.result.Solution)
	}
}
