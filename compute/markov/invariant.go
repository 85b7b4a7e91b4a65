package markov

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/compute/job"
)

// Tolerance bounds the L1 residual of a converged distribution, and the distance between an iteration's two starts.
const Tolerance = 1e-9

// DefaultSweeps is how long an iteration runs, unless a Solver says otherwise.
const DefaultSweeps = 10_000

const (
	patience = 500     // sweeps, after which elimination gets its real try
	hardWork = 1 << 32 // the multiplications of that try
)

// Method is how a distribution was found.
type Method string

// The methods.
const (
	Counts      Method = "counts"      // a text with restarts is a closed walk, so its frequencies are invariant
	Elimination Method = "elimination" // exact but for rounding
	Iteration   Method = "iteration"
)

// Solver says how to find invariant distributions. The zero value takes the cheapest method that works.
type Solver struct {
	// Sweeps is the most that an iteration makes.
	Sweeps int
	// Only, if it is Iteration, rules out the other methods.
	Only Method
}

// Invariant is the invariant distribution on a closed class.
type Invariant struct {
	Class
	// Probabilities has π for each of States. Its inverse is the expected return time (Theorem 1.20).
	// Unless Converged it is only the last estimate.
	Probabilities []float64
	Converged     bool
	Residual      float64 // ‖πP − π‖₁
	EntropyRate   float64 // −Σᵢ πᵢ Σⱼ pᵢⱼ log pᵢⱼ, in nats
	Method        Method
	Sweeps        int
}

// Invariants returns the distribution of each closed class. Every invariant distribution is a mixture of them.
func (c *Chain) Invariants(ctx context.Context, env job.Env, classes Classes, solver Solver) ([]Invariant, error) {
	s := solver.begin(ctx, env, "find the invariant distributions")
	defer s.phase.End()
	var all []Invariant
	local := make([]State, c.Len())
	for _, class := range classes.List {
		if !class.Closed {
			continue
		}
		g, v := c.graph, Invariant{}
		if !classes.Irreducible() {
			g = c.restrict(class.States, local)
		} else if c.balanced != nil && solver.Only != Iteration {
			v = g.judge(floats.ScaleTo(make([]float64, c.Len()), 1/floats.Sum(c.balanced), c.balanced), Counts)
			v.Converged = true
		}
		if !v.Converged {
			var err error
			if v, err = s.invariant(g); err != nil {
				return nil, err
			}
		}
		v.Class, v.EntropyRate = class, g.entropyRate(v.Probabilities)
		all = append(all, v)
	}
	return all, nil
}

func (g *graph) judge(pi []float64, method Method) Invariant {
	residual := g.residual(pi)
	return Invariant{Probabilities: pi, Residual: residual, Converged: residual < Tolerance, Method: method}
}

func (g *graph) entropyRate(pi []float64) (rate float64) {
	last, log := 1.0, 0.0 // most probabilities repeat the one before
	for i, share := range pi {
		_, row := g.Row(State(i))
		for _, p := range row {
			if p != last && p > 0 {
				last, log = p, math.Log(p)
			}
			rate -= share * p * log
		}
	}
	return rate
}

// solving is a Solver at work.
type solving struct {
	Solver
	ctx   context.Context
	env   job.Env
	phase *job.Phase
	// relative asks that even the smallest probabilities be accurate.
	relative bool
}

func (s Solver) begin(ctx context.Context, env job.Env, name string) solving {
	s.Sweeps = cmp.Or(s.Sweeps, DefaultSweeps)
	phase := env.Begin(name, 0, "sweeps")
	env.Threads, env.Memory = env.Workers(), env.Budget() // once, and not for each of a million classes
	return solving{Solver: s, ctx: ctx, env: env, phase: phase}
}

// invariant solves an irreducible graph: by elimination if that is cheap, and else by iteration.
// Chains that mix slowly tend to have narrow cuts, and so little fill. Elimination therefore gets a longer try if iteration drags.
func (s solving) invariant(g *graph) (Invariant, error) {
	eliminate := func(work int) []float64 {
		if s.Only == Iteration {
			return nil
		}
		return g.eliminate(s.ctx, s.env, work)
	}
	if g.Len() == 1 {
		return g.judge([]float64{1}, Elimination), nil
	} else if edges := len(g.to); edges < 1<<18 || g.thin() {
		if pi := eliminate(min(1<<24, 1000*edges) + 8*edges); pi != nil {
			return g.judge(pi, Elimination), nil
		}
	}
	if forks := g.contract(); forks != nil {
		v, err := s.invariant(forks.graph)
		return g.judge(forks.expand(v.Probabilities), v.Method).after(v.Sweeps, v.Converged), err
	}
	ordered, order, cuts := g.byPhase()
	it := newIteration(ordered, cuts, s.env.Threads)
	agreed, err := it.run(s.ctx, s.phase, min(patience, s.Sweeps), s.relative)
	if err == nil && !agreed {
		if pi := eliminate(hardWork); pi != nil {
			return g.judge(pi, Elimination), nil
		}
		agreed, err = it.run(s.ctx, s.phase, s.Sweeps, s.relative)
	}
	pi := it.distribution()
	if order != nil {
		for k, p := range slices.Clone(pi) {
			pi[order[k]] = p
		}
	}
	return g.judge(pi, Iteration).after(it.sweeps, agreed), err
}

// after adds the outcome of the iteration that led to v.
func (v Invariant) after(sweeps int, converged bool) Invariant {
	v.Converged, v.Sweeps = v.Converged && converged, sweeps
	return v
}

// thin tells whether a graph is little more than a path, which elimination solves in linear time.
func (g *graph) thin() bool {
	inflow, paths := g.inflow(), 0
	for i := State(0); int(i) < g.Len() && paths <= 8*g.Len(); i++ {
		paths += g.degree(i) * inflow.degree(i)
	}
	return paths <= 8*g.Len()
}

// byPhase sorts the states of a periodic graph into the groups that it cycles through, which end at cuts.
// A sweep that takes them in turn is one step of P^period, which is aperiodic. Order is nil if nothing moved.
func (g *graph) byPhase() (ordered *graph, order []State, cuts []int) {
	depth := make([]int32, g.Len())
	groups := make([][]State, g.period(0, depth, func(State) bool { return true }))
	if len(groups) == 1 {
		return g, nil, []int{g.Len()}
	}
	for i, d := range depth {
		groups[int(d)%len(groups)] = append(groups[int(d)%len(groups)], State(i))
	}
	for _, group := range groups {
		order = append(order, group...)
		cuts = append(cuts, len(order))
	}
	return g.restrict(order, make([]State, g.Len())), order, cuts
}
