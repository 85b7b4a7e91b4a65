package markov

import (
	"math"
	"slices"
	"sync"
	"unsafe"

	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/mmap"
)

// graph is a sparse matrix by rows: row i is the entries from start[i] up to start[i+1].
type graph struct {
	start []uint32
	to    []State
	p     []float64

	transposing sync.Once
	transposed  *graph
}

// newGraph returns a graph without rows, with room for so many.
func newGraph(states, edges int) *graph {
	return &graph{start: mmap.Huge[uint32](states + 1)[:1], to: mmap.Huge[State](edges)[:0], p: mmap.Huge[float64](edges)[:0]}
}

func (g *graph) add(to State, p float64) { g.to, g.p = append(g.to, to), append(g.p, p) }

func (g *graph) endRow() { g.start = append(g.start, uint32(len(g.to))) }

// Len returns the number of states.
func (g *graph) Len() int { return len(g.start) - 1 }

// Transitions returns the number of transitions.
func (g *graph) Transitions() int { return len(g.to) }

// Row returns the successors of a state and their probabilities, which must not be changed.
func (g *graph) Row(i State) ([]State, []float64) {
	from, to := g.start[i], g.start[i+1]
	return g.to[from:to], g.p[from:to]
}

func (g *graph) degree(i State) int { return int(g.start[i+1] - g.start[i]) }

// normalise turns weights into probabilities, and returns the sum of each row.
func (g *graph) normalise(equal bool) []float64 {
	sums := mmap.Huge[float64](g.Len())
	for i := range sums {
		_, p := g.Row(State(i))
		for k := range p {
			if equal {
				p[k] = 1
			}
			sums[i] += p[k]
		}
		for k := range p {
			p[k] /= sums[i]
		}
	}
	return sums
}

// balances tells whether as much weight enters each state as leaves it. Sums of counts are exact,
// whereas the residual of their shares grows with the commonest state's transitions.
func (g *graph) balances() bool {
	surplus := mmap.Huge[float64](g.Len())
	for i := range State(g.Len()) {
		for e := g.start[i]; e < g.start[i+1]; e++ {
			surplus[i] -= g.p[e]
			surplus[g.to[e]] += g.p[e]
		}
	}
	return !slices.ContainsFunc(surplus, func(s float64) bool { return math.Abs(s) > 1e-7 })
}

// step sets y = xP.
func (g *graph) step(y, x []float64) {
	clear(y)
	for i, mass := range x {
		for e := g.start[i]; e < g.start[i+1] && mass != 0; e++ {
			y[g.to[e]] += mass * g.p[e]
		}
	}
}

// residual returns ‖xP − x‖₁.
func (g *graph) residual(x []float64) (sum float64) {
	y := mmap.Huge[float64](len(x))
	g.step(y, x)
	for i := range x {
		sum += math.Abs(y[i] - x[i])
	}
	return sum
}

// inflow returns the transpose without its diagonal, and with row j divided by the chance of
// leaving j. Then πP = π reads πⱼ = Σᵢ inflow[j][i]·πᵢ, and a state that lingers slows nothing.
func (g *graph) inflow() *graph {
	g.transposing.Do(func() {
		n := g.Len()
		// Counting two places ahead makes ends[j+1] the start of row j, and filling makes it the end.
		ends, leaving := mmap.Huge[uint32](n+2), mmap.Huge[float64](n)
		for i := range State(n) {
			for e := g.start[i]; e < g.start[i+1]; e++ {
				if j := g.to[e]; j != i {
					ends[j+2]++
					leaving[i] += g.p[e]
				}
			}
		}
		for j := range n + 1 {
			ends[j+1] += ends[j]
		}
		t := &graph{start: ends[:n+1], to: mmap.Huge[State](int(ends[n+1])), p: mmap.Huge[float64](int(ends[n+1]))}
		for i := range State(n) {
			for e := g.start[i]; e < g.start[i+1]; e++ {
				if j := g.to[e]; j != i {
					t.to[ends[j+1]], t.p[ends[j+1]] = i, g.p[e]/leaving[j]
					ends[j+1]++
				}
			}
		}
		g.transposed = t
	})
	return g.transposed
}

// restrict returns the graph on some states that no edge leaves, in that order. Local is scratch space for each state.
func (g *graph) restrict(states, local []State) *graph {
	edges := 0
	for k, i := range states {
		local[i], edges = State(k), edges+g.degree(i)
	}
	sub := newGraph(len(states), edges)
	for _, i := range states {
		to, p := g.Row(i)
		for k, j := range to {
			sub.add(local[j], p[k])
		}
		sub.endRow()
	}
	return sub
}

// set has a bit for each state, so that millions fit in the cache.
type set []uint64

func newSet(n int, members ...State) set {
	s := make(set, n/64+1)
	for _, i := range members {
		s.add(i)
	}
	return s
}

func (s set) has(i State) bool { return s[i/64]>>(i%64)&1 != 0 }
func (s set) add(i State)      { s[i/64] |= 1 << (i % 64) }

// reach adds to seen the seeds and all that they lead to without entering a state that it held before.
// It returns those states, breadth first. Rows are prefetched a batch at a time, so that their cache misses overlap.
func (g *graph) reach(seen set, seeds ...State) []State {
	queue, length := mmap.Huge[State](g.Len()+1), 0
	visit := func(states []State) {
		for _, j := range states {
			queue[length] = j
			length += simd.Bit(!seen.has(j))
			seen.add(j)
		}
	}
	visit(seeds)
	var offsets [256]int
	for done := 0; done < length; {
		batch := queue[done:min(length, done+len(offsets))]
		for k, i := range batch {
			offsets[k] = 4 * int(g.start[i])
		}
		simd.Prefetch(unsafe.Pointer(unsafe.SliceData(g.to)), offsets[:len(batch)], 4)
		for _, i := range batch {
			visit(g.to[g.start[i]:g.start[i+1]])
		}
		done += len(batch)
	}
	return queue[:length]
}
