// Package markov analyses finite Markov chains, as chapter 1 of the thesis does: classes,
// invariant distributions, passage times, simulation and the transition kernel.
//
// A chain is sparse, and comes from n-gram counts, a matrix or a list of edges.
// Nothing here recurses, and no result depends on the number of threads.
package markov

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
)

// State numbers a state of a chain, from 0.
type State = uint32

// MaxTransitions is the most transitions, and the most states, that a chain may have.
const MaxTransitions = 1<<31 - 2

// rowTolerance is how far from 1 a row may sum. It admits probabilities written with six decimals.
const rowTolerance = 1e-5

// Chain is a homogeneous Markov chain. It is safe for concurrent use.
type Chain struct {
	*graph
	names
	// Start is where sequences begin, or else the first state.
	Start State

	// symbols is what each transition emits: the next word of a lifted chain, and otherwise the next state.
	symbols  []uint32
	alphabet int
	// silent is the symbol of a stream's restart, which is no word of its text.
	silent uint32
	// balanced, if set, is how often a closed walk visits each state, and so in proportion to π.
	balanced []float64
	close    func()
}

const noSymbol = math.MaxUint32

// names spells states.
type names interface {
	// Name returns what a state is called.
	Name(State) string
	// Find returns the state with a name.
	Find(name string) (State, bool)
}

type labels struct {
	list  []string
	index func() map[string]State
}

func newLabels(list []string) labels {
	return labels{list, sync.OnceValue(func() map[string]State {
		index := make(map[string]State, len(list))
		for i, name := range list {
			index[name] = State(i)
		}
		return index
	})}
}

func (l labels) Name(s State) string { return l.list[s] }

func (l labels) Find(name string) (State, bool) {
	s, ok := l.index()[name]
	return s, ok
}

// Edge is a transition, with its probability or weight.
type Edge struct {
	From, To State
	Weight   float64
}

// Entries says what the numbers on a chain's edges are.
type Entries uint8

// The choices.
const (
	Probabilities Entries = iota // each row sums to 1
	Weights                      // each row is divided by its sum, and an empty one absorbs (3.17)
	Equal                        // as Weights, with 1 for every weight above 0
)

// RowError reports a row of probabilities that does not sum to 1.
type RowError struct {
	State State
	Name  string
	Sum   float64
}

func (e *RowError) Error() string {
	return fmt.Sprintf("the row of state %q sums to %.9g, not 1; mend it, or give --weights to have each row divided by its sum", e.Name, e.Sum)
}

// New returns the chain on the named states. It reorders edges. Repeated edges add up.
func New(states []string, edges []Edge, entries Entries) (*Chain, error) {
	n := len(states)
	if n == 0 || n+len(edges) > MaxTransitions {
		return nil, errors.New("a chain needs from 1 to 2³¹ states and transitions")
	}
	for _, e := range edges {
		if int(max(e.From, e.To)) >= n || !(e.Weight >= 0 && e.Weight <= math.MaxFloat64) {
			return nil, fmt.Errorf("the edge %v needs states below %d, and a finite weight that is not negative", e, n)
		}
	}
	place := func(e Edge) int { return int(e.From)<<32 | int(e.To) }
	slices.SortFunc(edges, func(a, b Edge) int { return place(a) - place(b) })
	g := newGraph(n, len(edges))
	for i := range State(n) {
		first, sum := len(g.to), 0.0
		for ; len(edges) > 0 && edges[0].From == i; edges = edges[1:] {
			e := edges[0]
			if sum += e.Weight; len(g.to) > first && g.to[len(g.to)-1] == e.To {
				g.p[len(g.p)-1] += e.Weight
			} else if e.Weight > 0 {
				g.add(e.To, e.Weight)
			}
		}
		switch {
		case entries == Probabilities && math.Abs(sum-1) > rowTolerance:
			return nil, &RowError{i, states[i], sum}
		case math.IsInf(sum, 0):
			return nil, fmt.Errorf("the weights of state %q overflow; scale them down", states[i])
		case sum == 0:
			g.add(i, 1)
		}
		g.endRow()
	}
	g.normalise(entries == Equal)
	return &Chain{graph: g, names: newLabels(states), symbols: g.to, alphabet: n, silent: noSymbol}, nil
}

// Close releases the counts of a chain from Open. Its states then have no names.
func (c *Chain) Close() {
	if c.close != nil {
		c.close()
	}
}
