package lm

import (
	"context"
	"math"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/mmap"
)

// flow finds P(h), how often each context occurs in the text that a model generates.
//
// Stolcke takes it from the chain rule. But Kneser-Ney's lower orders count distinct predecessors,
// not occurrences, so that makes the commonest contexts look ten times too rare. The model's
// own stationary distribution does not, and a few steps of the chain come close enough to it.
type flow struct {
	orders []*mmap.Array[node] // by order from 1, and then by slot
}

type node struct {
	parent, suffix       uint32  // slots in the order below: without the last word, and without the first
	prob, lower, backoff float32 // p(w|h), p(w|h′) and α(hw)
	share                float32 // P(hw)
	reaching             float32 // the mass that asks this context's list, having no longer one or backing off from it
	next                 float32 // P(hw) after one more step
	exists, ends         bool    // the slot holds a row; its word is </s>
}

const (
	noSuffix  = math.MaxUint32
	nodeBytes = 36 + 4 + 8 // with its worth and its context's sums
	flowSteps = 8
)

func (f *flow) order(n int) []node { return f.orders[n-1].Data }

func (f *flow) free() {
	for _, nodes := range f.orders {
		nodes.Free()
	}
}

func newFlow(ctx context.Context, env job.Env, m *trie.Model, phase *job.Phase) (*flow, error) {
	f, locators := &flow{}, make([]locator, env.Workers())
	for order := 1; order <= len(m.Orders); order++ {
		nodes, err := mmap.Make[node](int(m.Orders[order-1].Slots))
		if f.orders = append(f.orders, nodes); err == nil {
			err = m.Walk(ctx, env, order, func(worker, _ int, g *trie.Grams) error {
				f.link(m, &locators[worker], g)
				phase.Add(int64(len(g.Rows)))
				return nil
			}, nil)
		}
		if err != nil {
			f.free()
			return nil, err
		}
	}
	return f, nil
}

// link fills in the nodes of some rows, with the chain rule as the first guess at their shares.
func (f *flow) link(m *trie.Model, l *locator, g *trie.Grams) {
	var (
		suffixes []int64
		lower    []float32
	)
	if g.Order > 1 {
		suffixes, lower = l.suffixes(m, g.IDs, g.Order)
	}
	for i, r := range g.Rows {
		word := g.Words(i)[g.Order-1]
		n := node{parent: uint32(r.Parent), backoff: float32(power10(float64(r.Backoff))), exists: true, ends: word == text.End}
		if word != text.Begin {
			n.prob = float32(power10(float64(r.LogProb)))
		}
		if n.share = n.prob; g.Order > 1 {
			n.share, n.suffix = n.prob*f.order(g.Order - 1)[r.Parent].share, uint32(suffixes[i])
			if word != text.Begin {
				n.lower = float32(power10(float64(lower[i])))
			}
		} else if word == text.Begin {
			end := m.List(0, trie.Context{}).LogProb(int(text.End))
			n.share = float32(power10(float64(end)))
		}
		f.order(g.Order)[r.Slot] = n
	}
}

// settle runs the chain. Each step takes one pass over the rows, from the top order down.
func (f *flow) settle(ctx context.Context) error {
	for range flowSteps {
		for order := len(f.orders); order > 1; order-- {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			f.step(f.order(order), f.order(order-1), order < len(f.orders))
		}
		f.stepUnigrams()
	}
	return nil
}

// step finds the new shares of the rows of one order, to which the orders above have added theirs.
func (f *flow) step(rows, below []node, contexts bool) {
	for i := range below {
		below[i].reaching = below[i].share
	}
	for i := 0; contexts && i < len(rows); i++ {
		if r := &rows[i]; r.exists && !r.ends && r.suffix != noSuffix {
			below[r.suffix].reaching -= r.share - r.backoff*r.reaching
		}
	}
	for i := range rows {
		if r := &rows[i]; r.exists {
			h := &below[r.parent]
			if r.share, r.next = max(r.next+r.prob*h.reaching, 0), 0; r.suffix != noSuffix {
				// The order below will count this word as backing off from h, which it does not.
				below[r.suffix].next += r.share - h.backoff*h.reaching*r.lower
			}
		}
	}
}

func (f *flow) stepUnigrams() {
	words, reaching := f.order(1), 0.0
	for i := range words {
		if w := &words[i]; !w.ends {
			reaching += float64(w.backoff * w.reaching)
		}
	}
	for i := range words {
		w := &words[i]
		w.share, w.next = max(w.next+w.prob*float32(reaching), 0), 0
	}
	words[text.Begin].share = words[text.End].share // a sequence starts as often as one ends
}
