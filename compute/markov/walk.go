package markov

import (
	"cmp"
	"context"
	"iter"
	"math/rand/v2"
	"slices"
)

// Distribution returns the law of the chain after so many steps from a state: a row of P^steps (Lemma 1.4).
func (c *Chain) Distribution(ctx context.Context, from State, steps int) ([]float64, error) {
	return c.evolve(ctx, from, steps, func([]float64) {})
}

// FirstPassage returns f⁽¹⁾ to f⁽ˢᵗᵉᵖˢ⁾ of Definition 1.11: the chance that the targets are first hit at each step.
func (c *Chain) FirstPassage(ctx context.Context, from State, targets []State, steps int) (f []float64, err error) {
	_, err = c.evolve(ctx, from, steps, func(law []float64) {
		arrived := 0.0
		for _, j := range targets {
			arrived, law[j] = arrived+law[j], 0
		}
		f = append(f, arrived)
	})
	return f, err
}

// evolve moves the law of the chain on, and lets visit change it after each step.
func (c *Chain) evolve(ctx context.Context, from State, steps int, visit func(law []float64)) ([]float64, error) {
	law, next := make([]float64, c.Len()), make([]float64, c.Len())
	for law[from] = 1; steps > 0 && ctx.Err() == nil; steps-- {
		c.step(next, law)
		law, next = next, law
		visit(law)
	}
	return law, ctx.Err()
}

// Walk yields an endless random path, starting with from itself.
func (c *Chain) Walk(from State, seed uint64) iter.Seq[State] {
	return func(yield func(State) bool) {
		cumulative := slices.Clone(c.p)
		for i := range c.Len() {
			for e := c.start[i] + 1; e < c.start[i+1]; e++ {
				cumulative[e] += cumulative[e-1]
			}
		}
		random := rand.New(rand.NewPCG(seed, 0))
		for i := from; yield(i); {
			k, _ := slices.BinarySearch(cumulative[c.start[i]:c.start[i+1]-1], random.Float64())
			i = c.to[int(c.start[i])+k]
		}
	}
}

// Simulate returns Nₙ(i)/n of the ergodic theorem (1.23): the share of a random path of n states that each state takes.
func (c *Chain) Simulate(ctx context.Context, from State, n int, seed uint64) ([]float64, error) {
	shares, done := make([]float64, c.Len()), 0
	for i := range c.Walk(from, seed) {
		shares[i]++
		if done++; done >= n || done%(1<<16) == 0 && ctx.Err() != nil {
			break
		}
	}
	for i := range shares {
		shares[i] /= float64(done)
	}
	return shares, ctx.Err()
}

// Top returns the places of the k largest values above 0, from the largest down. Ties go to the earlier.
func Top(values []float64, k int) (top []int) {
	floor := 0.0
	trim := func() {
		slices.SortFunc(top, func(a, b int) int { return cmp.Or(cmp.Compare(values[b], values[a]), a-b) })
		if top = top[:min(k, len(top))]; len(top) == k && k > 0 {
			floor = values[top[k-1]]
		}
	}
	for i, v := range values {
		if v > floor {
			if top = append(top, i); len(top)/2 > k {
				trim()
			}
		}
	}
	trim()
	return top
}
