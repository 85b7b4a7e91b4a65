package markov

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/markern/markern/compute/job"
)

// Hitting describes T, the first time n ≥ 1 at which the chain is in a set of targets (Definition 1.11).
// From a target, that is the time of return.
type Hitting struct {
	Probability float64 // that T is finite
	Time        float64 // the expectation of T, which is infinite unless Probability is 1
}

// Passage is what happens from one state until the chain hits a target, or no longer can.
type Passage struct {
	Hitting
	// Arrivals has, for each state, the probability that it is the first target to be hit.
	Arrivals []float64
	// Visits has the expected number of times n < T at each state from which a target is accessible.
	Visits []float64
}

// ErrNotConverged reports that a chain mixes too slowly for iteration, and is too large for elimination.
var ErrNotConverged = errors.New("did not converge")

// stops returns the targets together with the states that lead to none.
func (g *graph) stops(targets []State) set {
	hopeful := newSet(g.Len())
	g.inflow().reach(hopeful, targets...)
	stops := newSet(g.Len(), targets...)
	for k := range stops {
		stops[k] |= ^hopeful[k]
	}
	return stops
}

// Passage follows the chain from a state to the targets. With all recurrent states as targets, that is absorption.
//
// It makes each stop restart the passage. The visits between two restarts are then in proportion
// to an invariant distribution, which converges as fast as the chain mixes, however rare the targets.
func (c *Chain) Passage(ctx context.Context, env job.Env, from State, targets []State, solver Solver) (Passage, error) {
	s := solver.begin(ctx, env, "follow the passage")
	defer s.phase.End()
	stops, isTarget := c.stops(targets), newSet(c.Len(), targets...)
	first, _ := c.Row(from)
	// The new state 0 is from at time 0, and every stop.
	states, local := append([]State{from}, c.reach(slices.Clone(stops), first...)...), make([]State, c.Len())
	slices.Sort(states[1:])
	for k, i := range states {
		local[i] = State(k)
	}
	restarting := newGraph(len(states), len(c.to)+len(first))
	for _, i := range states {
		to, p := c.Row(i)
		for k, j := range to {
			restarting.add(local[j], p[k])
		}
		restarting.endRow()
	}
	s.relative = true
	v, err := s.invariant(restarting)
	switch {
	case err != nil:
		return Passage{}, err
	case !v.Converged:
		return Passage{}, fmt.Errorf("the passage from %q %w in %d sweeps; raise --max-sweeps", c.Name(from), ErrNotConverged, v.Sweeps)
	case v.Probabilities[0] < 0x1p-1000:
		return Passage{}, fmt.Errorf("the passage from %q takes more than 1e300 steps, which is too long to describe", c.Name(from))
	}
	passage, certain := Passage{Arrivals: make([]float64, c.Len()), Visits: make([]float64, c.Len())}, true
	for k, i := range states {
		visits := v.Probabilities[k] / v.Probabilities[0]
		passage.Visits[i] += visits
		passage.Time += visits
		to, p := c.Row(i)
		for e, j := range to {
			if isTarget.has(j) {
				passage.Arrivals[j] += visits * p[e]
				passage.Probability += visits * p[e]
			} else if stops.has(j) {
				certain = false
			}
		}
	}
	passage.Hitting = passage.given(certain)
	return passage, nil
}

// given corrects for rounding, by what the graph alone tells: whether a target is certain to be hit.
func (h Hitting) given(certain bool) Hitting {
	if certain {
		return Hitting{1, h.Time}
	}
	return Hitting{min(h.Probability, 1), math.Inf(1)}
}

// Hitting returns the hitting of the targets from every state. It needs elimination, which a large and tangled chain rules out.
func (c *Chain) Hitting(ctx context.Context, env job.Env, targets []State) ([]Hitting, error) {
	phase := env.Begin("find the hitting times", 0, "states")
	defer phase.End()
	var r *reduction
	if len(c.to) < 1<<20 || c.thin() {
		r = c.reduce(ctx, env, c.stops(targets), false, hardWork)
	}
	if r == nil {
		return nil, errors.Join(ctx.Err(), errors.New("the chain is too large for hitting times from every state; choose one with --from"))
	}
	// These count from time 0, so a target is hit at once. Missed is the chance of no hit.
	n := c.Len()
	hit, missed, time := make([]wide, n), slices.Repeat([]wide{widen(1)}, n), make([]wide, n)
	for _, i := range targets {
		hit[i], missed[i] = widen(1), wide{}
	}
	for _, k := range slices.Backward(r.order) {
		hit[k], missed[k], time[k] = dot(r.rows[k], hit), dot(r.rows[k], missed), r.stay[k].plus(dot(r.rows[k], time))
	}
	all := make([]Hitting, n)
	for i := range all {
		h, certain := Hitting{Time: 1}, true
		to, p := c.Row(State(i))
		for k, j := range to {
			h, certain = Hitting{h.Probability + p[k]*hit[j].float(), h.Time + p[k]*time[j].float()}, certain && missed[j].m == 0
		}
		all[i] = h.given(certain)
	}
	phase.Add(int64(n))
	return all, nil
}
