package markov

import (
	"context"
	"math"
	"strconv"

	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/internal/testkit"
)

var ctx, env = context.Background(), job.Env{}

// chainOf returns the chain on n states whose weights row gives.
func chainOf(t rapid.TB, n int, row func(i int, add func(j int, weight float64))) *Chain {
	var edges []Edge
	states := make([]string, n)
	for i := range n {
		states[i] = strconv.Itoa(i)
		row(i, func(j int, weight float64) { edges = append(edges, Edge{State(i), State(j), weight}) })
	}
	c, err := New(states, edges, Weights)
	testkit.Must(t, err)
	return c
}

// anyChain draws a small chain, often reducible or periodic.
func anyChain(t *rapid.T) *Chain {
	n, layers := rapid.IntRange(1, 12).Draw(t, "states"), rapid.IntRange(1, 3).Draw(t, "layers")
	return chainOf(t, n*layers, func(i int, add func(int, float64)) {
		for _, j := range rapid.SliceOfN(rapid.IntRange(0, n-1), 0, 4).Draw(t, "successors") {
			add(j*layers+(i+1)%layers, float64(rapid.IntRange(1, 5).Draw(t, "weight")))
		}
	})
}

func anyState(t *rapid.T, c *Chain) State { return rapid.SampledFrom(c.States()).Draw(t, "state") }

func analyse(t rapid.TB, c *Chain, solver Solver) (Classes, []Invariant) {
	classes, err := c.Classify(ctx, env)
	testkit.Must(t, err)
	invariants, err := c.Invariants(ctx, env, classes, solver)
	testkit.Must(t, err)
	return classes, invariants
}

func passage(t rapid.TB, c *Chain, solver Solver, from State, targets ...State) Passage {
	p, err := c.Passage(ctx, env, from, targets, solver)
	testkit.Must(t, err)
	return p
}

func law(t rapid.TB, c *Chain, from State, steps int) []float64 {
	p, err := c.Distribution(ctx, from, steps)
	testkit.Must(t, err)
	return p
}

func dense(c *Chain) *mat.Dense {
	m := mat.NewDense(c.Len(), c.Len(), nil)
	for i := range c.Len() {
		to, p := c.Row(State(i))
		for k, j := range to {
			m.Set(i, int(j), m.At(i, int(j))+p[k])
		}
	}
	return m
}

func power(c *Chain, n int) *mat.Dense {
	var m mat.Dense
	m.Pow(dense(c), n)
	return &m
}

// near demands agreement to seven digits.
func near(t rapid.TB, what string, got, want float64) {
	t.Helper()
	if got != want && !(math.Abs(got-want) <= 1e-7*math.Min(math.Abs(got), math.Abs(want))+1e-12) {
		t.Fatalf("%s is %.12g, want %.12g", what, got, want)
	}
}
