package learn

import (
	"cmp"
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/solve"
)

// defaultCentres is the number of Nyström centres when none is asked for.
const defaultCentres = 4000

// basis is a set of centres with the features that they give.
type basis[T blas.Float] struct {
	solve.Features[T]
	sketch  solve.Sketch[T]
	centres []int
	// complete tells that the centres span every row, to rounding, so that nothing is approximated.
	complete bool
}

// newBasis picks up to m centres by randomly pivoted Cholesky on a sample of the rows. Beside uniform centres these
// cover sparse regions better and never repeat; and the same factor whitens them and sketches their features.
// With m zero it takes as many as the default and the memory allow.
func newBasis[T blas.Float](p *problem, m, rowsPerCentre, systems int) (b basis[T]) {
	n, size := len(p.w), int64(blas.Size[T]())
	bytes := func(m, rows int) int64 {
		return p.held(false, 2, systems) + int64(m)*(int64(rows)*size+int64(m)*(size+14)+200*int64(systems)) + min(64<<20, 8*int64(n)*int64(m))
	}
	if m == 0 {
		for m = min(n, defaultCentres); m > 100 && bytes(m, min(n, 4*m)) > p.run.Spare(); {
			m = m * 15 / 16
		}
	}
	m = min(m, n)
	rows := min(n, max(rowsPerCentre*m, 10_000))
	for rows > 2*m && bytes(m, rows) > p.run.Spare() {
		rows = rows * 15 / 16
	}
	if m < n {
		p.run.Notef("solver: up to %d Nyström centres in %T, in %s; the result is approximate", m, T(0), job.Bytes(bytes(m, rows)))
	} else {
		p.run.Notef("solver: Cholesky features of all the rows in %T, in %s", T(0), job.Bytes(bytes(m, rows)))
	}
	if !p.needs(bytes(m, rows), fmt.Sprintf("a fit with %d centres", m), "fewer --centers") {
		return b
	}
	rng := p.random(streamPivots)
	sample := choose(rng, n, rows)
	low := solve.NewLowRank(p.run, gram[T](p.run, p.Kernel, p.x.pick(sample)), solve.Gather(p.w, sample), m, rng)
	phase, end := p.run.Begin("centres", m, "centres")
	for low.Grow(p.run) {
		phase.Add(int64(low.F.Rows) - phase.Done())
	}
	end()
	b.centres, b.complete = solve.Gather(sample, low.Pivots), rows == n && (m == n || low.F.Rows < m) && !low.Broken
	b.sketch = solve.Sketch[T]{F: low.F, Rows: sample}
	b.Features = features(p, b.centres, low.Factor(p.run))
	return b
}

// features returns the kernel's values at the centres, whitened by the factor of their own matrix.
func features[T blas.Float](p *problem, centres []int, factor blas.Matrix[T]) solve.Features[T] {
	kernelAt := against[T](p.Kernel, p.x.pick(centres))
	var of func(in inputs) solve.Features[T]
	of = func(in inputs) solve.Features[T] {
		return solve.Features[T]{
			Rows: len(in.rows), Cols: len(centres), L: factor, Intercept: !p.NoIntercept,
			Block: func(from, to int) solve.Tiles[T] { return kernelAt(nil, in.span(from, to)) },
			Pick:  func(rows []int) solve.Features[T] { return of(in.pick(rows)) },
		}
	}
	return of(p.x)
}

// centresFitFloat32 tells whether that precision will do. Centres end where it can no longer tell them apart, and
// what they then leave out must be small beside alpha.
func (p *problem) centresFitFloat32(s survey, alpha float64) bool {
	return !s.wide && alpha >= max(2e-7*s.norm, 0.02*s.typical*p.total()/float64(len(p.w)))
}

func (p *problem) centresNeedFloat64(task solve.Ridge, s survey) bool {
	return !p.centresFitFloat32(s, floats.Min(task.Alphas)) || len(p.w) <= cmp.Or(p.Centres, defaultCentres) || !moderate(floats.Max(spreads(task)))
}

// ridgeBasis picks the centres for a square loss, and tells whether conjugate gradients will be the quicker way.
func ridgeBasis[T blas.Float](p *problem, task solve.Ridge, s survey) (b basis[T], iterative bool) {
	n, m, t := float64(len(p.w)), float64(cmp.Or(p.Centres, defaultCentres)), float64(task.Y.Rows)
	iterative = floats.Min(task.Alphas) > 0 && n*2*m > 12*n*(s.cost+productCost(t))+10*m*m && n > 8*m
	rowsPerCentre := 4
	if iterative {
		rowsPerCentre = 8
	}
	return newBasis[T](p, p.Centres, rowsPerCentre, task.Y.Rows), iterative
}

// nystromRidge solves among the centres' functions: by conjugate gradients for few targets, and through the
// normal equations when one pass costs less than a dozen of theirs.
func nystromRidge[T blas.Float](p *problem, task solve.Ridge, s survey) fitted {
	b, iterative := ridgeBasis[T](p, task, s)
	f := fitted{Report: Report{Solver: Nystrom, Exact: b.complete, Residual: new(float64)}, centres: b.centres, wide: blas.Size[T]() == 8}
	if p.run.Err() != nil {
		return f
	}
	if iterative {
		f.Solution, *f.Residual = p.iterate(task, 1, max(30, int(2*float64(b.Cols)/s.cost)), func(limits solve.Limits) (solve.Solution, []float64) {
			return b.Iterate(p.run, task, b.sketch, s.cost+productCost(float64(task.Y.Rows)), p.random(streamStart), limits)
		})
		if f.Solution.Converged {
			return f
		}
		p.run.Notef("conjugate gradients converge slowly here: summing the normal equations instead")
	}
	f.Solution, *f.Residual = b.OnePass(p.run, task)
	return f
}
