package markov

import (
	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/mmap"
)

// contraction is an irreducible graph watched only at its forks, the states with a choice. Most contexts of a text
// have none. Skipping them shrinks each sweep, and spares the many that it takes to cross a long forced path.
type contraction struct {
	*graph
	whole *graph
	// order has the forks, ascending, and then each forced state after its successor.
	order []State
}

// contract returns nil if there is little to gain.
func (g *graph) contract() *contraction {
	forks, edges := mmap.Huge[State](g.Len())[:0], 0
	for i := range State(g.Len()) {
		if g.degree(i) > 1 {
			forks, edges = append(forks, i), edges+g.degree(i)
		}
	}
	if len(forks) == 0 || len(forks) > g.Len()/10*9 {
		return nil
	}
	c := &contraction{newGraph(len(forks), edges), g, g.inflow().reach(newSet(g.Len()), forks...)}
	nextFork := mmap.Huge[State](g.Len())
	for k, i := range c.order {
		if nextFork[i] = State(k); k >= len(forks) {
			nextFork[i] = nextFork[g.to[g.start[i]]]
		}
	}
	for _, i := range forks {
		for e := g.start[i]; e < g.start[i+1]; e++ {
			c.add(nextFork[g.to[e]], g.p[e])
		}
		c.endRow()
	}
	return c
}

// expand turns the invariant distribution of the forks into that of the whole.
func (c *contraction) expand(atForks []float64) []float64 {
	g, pi := c.whole, mmap.Huge[float64](c.whole.Len())
	for k, mass := range atForks {
		to, p := g.Row(c.order[k])
		for e, j := range to {
			pi[j] += mass * p[e]
		}
	}
	for k := len(c.order) - 1; k >= len(atForks); k-- {
		pi[g.to[g.start[c.order[k]]]] += pi[c.order[k]]
	}
	floats.Scale(1/floats.Sum(pi), pi)
	return pi
}
