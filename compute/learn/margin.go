package learn

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/solve"
)

// byDecomposition tells whether the loss has a kink, and the rows are few enough for its exact dual.
func (p *problem) byDecomposition() bool {
	return (p.Loss == Hinge || p.Loss.Regresses()) && p.Solver != Nystrom && p.Solver != Primal && (p.Solver != Auto || len(p.w) <= exactRows)
}

// machine is one function of an SVM: a target, or a pair of classes.
type machine struct {
	rows []int
	y    []float64
	solve.Machine
	wide bool
}

func (p *problem) machines() (machines []*machine) {
	for k := range p.y.Rows {
		machines = append(machines, &machine{rows: solve.Sequence(0, len(p.w)), y: p.y.Row(k)})
	}
	members := make([][]int, len(p.sample.classes))
	for i, class := range p.class {
		members[class] = append(members[class], i)
	}
	eachPair(len(members), func(_, first, second int) {
		y := slices.Concat(slices.Repeat([]float64{1}, len(members[first])), slices.Repeat([]float64{-1}, len(members[second])))
		machines = append(machines, &machine{rows: slices.Concat(members[first], members[second]), y: y})
	})
	return machines
}

// decompose solves the exact dual at each alpha, from the largest down, so that each starts within the next one's bounds.
func (p *problem) decompose(alphas []float64) []fitted {
	fits, s, machines := make([]fitted, len(alphas)), p.survey(), p.machines()
	bytes := p.held(true, 14, min(len(machines), p.run.Env.Threads)) + int64(24*len(p.w)*max(p.y.Rows, len(p.sample.classes)))
	p.run.Notef("solver: decomposition of the dual, in %s", job.Bytes(bytes))
	if !p.needs(bytes, fmt.Sprintf("an exact SVM on %d rows", len(p.w)), "--centers 1000 for an approximate one") {
		return fits
	}
	// The largest go first, so that no thread ends long after the others.
	bySize := slices.SortedStableFunc(slices.Values(machines), func(a, b *machine) int { return len(b.rows) - len(a.rows) })
	for i, alpha := range slices.Backward(alphas) {
		if len(machines) == 1 {
			p.train(p.run, machines[0], 1/(2*alpha), s)
		} else {
			phase, end := p.run.Begin("decomposition", len(machines), "machines")
			p.run.Fork(len(machines), len(machines), func(sub *solve.Run, k int) {
				p.train(sub, bySize[k], 1/(2*alpha), s)
				phase.Add(1)
			})
			end()
		}
		if p.run.Err() == nil {
			fits[i] = p.assemble(machines, alpha)
		}
	}
	return fits
}

func (p *problem) train(r *solve.Run, m *machine, c float64, s survey) {
	n, w := len(m.rows), solve.Gather(p.w, m.rows)
	if n == 0 { // a fold may lack both classes
		m.Converged = true
		return
	}
	task := solve.Margin{
		Y: m.y, Low: make([]float64, n), High: make([]float64, n), Epsilon: p.Epsilon, Intercept: !p.NoIntercept,
		Tolerance: 1e-3, Gap: 1e-4, MaxSteps: max(5_000_000, 200*n),
	}
	for i, y := range m.y {
		if p.Loss != Hinge || y > 0 {
			task.High[i] = c * w[i]
		}
		if p.Loss != Hinge || y < 0 {
			task.Low[i] = -c * w[i]
		}
	}
	spread := 1.0
	if p.Loss != Hinge {
		spread = spreads(solve.Ridge{Y: blas.View(1, n, m.y), Weights: w})[0]
	}
	if task.Tolerance *= spread; p.rough {
		task.Tolerance, task.Gap, task.MaxSteps = 20*task.Tolerance, 0.05, 30*n+20_000
	}
	// Rounding disturbs a row's value by about ε·C·k·√n, and by the blur of its neighbours. Both must stay well within the tolerance.
	noise := c * max(blas.Epsilon[float32]()*s.largest*floats.Norm(w, 2), s.blur*s.norm/math.Sqrt(float64(len(p.w))))
	if m.wide = m.wide || s.wide || noise > task.Tolerance/5 || !moderate(c); !m.wide {
		m.Machine = solve.Decompose(r, gram[float32](r, p.Kernel, p.x.pick(m.rows)), task, m.Beta)
		m.wide = !m.Converged && m.Steps < task.MaxSteps
	}
	if m.wide {
		m.Machine = solve.Decompose(r, gram[float64](r, p.Kernel, p.x.pick(m.rows)), task, m.Beta)
	}
}

// assemble keeps the rows that some machine rests on: by class, with a coefficient against each other class, or
// with one for each target.
func (p *problem) assemble(machines []*machine, alpha float64) fitted {
	f := fitted{Solution: solve.NewSolution(len(machines), 0), Report: Report{Solver: Decomposition, Exact: true, Gap: new(float64)}, centres: []int{}}
	place, classes := make([]int, len(p.w)), len(p.sample.classes)
	for k, m := range machines {
		for at, beta := range m.Beta {
			if i := m.rows[at]; beta != 0 && place[i] == 0 {
				place[i], f.centres = 1, append(f.centres, i)
			}
		}
		f.Intercept[k], f.Loss[k], f.Norm[k], f.wide = m.Intercept, 2*alpha*m.Cost, m.Norm, f.wide || m.wide
		f.Solution.Iterations += m.Steps
		f.Solution.Converged, *f.Gap = f.Solution.Converged && m.Converged, math.Min(math.MaxFloat64, max(*f.Gap, m.Gap))
	}
	slices.Sort(f.centres)
	if f.Coef = blas.New[float64](max(p.y.Rows, classes-1), len(f.centres)); classes > 0 {
		slices.SortStableFunc(f.centres, func(a, b int) int { return p.class[a] - p.class[b] })
		f.support = make([]int, classes)
	}
	for at, i := range f.centres {
		if place[i] = at; classes > 0 {
			f.support[p.class[i]]++
		}
	}
	put := func(k int, row func(i int) int) {
		for at, beta := range machines[k].Beta {
			if i := machines[k].rows[at]; beta != 0 {
				f.Coef.Set(row(i), place[i], beta)
			}
		}
	}
	for k := range p.y.Rows {
		put(k, func(int) int { return k })
	}
	eachPair(classes, func(pair, first, second int) {
		put(pair, func(i int) int { return rivalIndex(p.class[i], first+second-p.class[i]) })
	})
	return f
}
