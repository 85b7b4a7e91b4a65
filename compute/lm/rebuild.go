package lm

import (
	"context"
	"math"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm/arpa"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/text"
)

// rebuilder adds one order to a model whose rows are given without backoffs, and sets the
// backoffs of the order below so that every context sums to 1:
//
//	α(h) = (1 − Σ p(w|h)) / (1 − Σ p(w|h′))   over the w that have a row after h.
type rebuilder struct {
	builder  *trie.Builder
	order    int
	covered  [][2]float64 // by slot of the order below: the two sums
	locators []locator
	pages    []rebuilt
}

// rebuilt is some new rows. The caller fills the first two fields.
type rebuilt struct {
	ids      []text.ID
	logProbs []float32
	probs    [][2]float64 // p(w|h) and p(w|h′)
	incoming []trie.Incoming
}

func newRebuilder(env job.Env, b *trie.Builder, atMost int64) (*rebuilder, error) {
	if err := b.Open(atMost); err != nil {
		return nil, err
	}
	return &rebuilder{
		builder: b, order: len(b.Orders) + 1, covered: make([][2]float64, b.Orders[len(b.Orders)-1].Slots),
		locators: make([]locator, env.Workers()), pages: make([]rebuilt, job.Slots(env.Workers())),
	}, nil
}

// page returns the emptied page of a slot.
func (r *rebuilder) page(slot int) *rebuilt {
	p := &r.pages[slot]
	p.ids, p.logProbs = p.ids[:0], p.logProbs[:0]
	return p
}

// prepare is the parallel part of adding a page, whose rows' contexts must all be rows.
func (r *rebuilder) prepare(worker, slot int) {
	p, l := &r.pages[slot], &r.locators[worker]
	p.probs, p.incoming = resize(p.probs, len(p.logProbs)), resize(p.incoming, len(p.logProbs))
	for i, parent := range l.parents(&r.builder.Model, p.ids, r.order) {
		p.incoming[i] = trie.Incoming{Parent: uint32(parent), Word: p.ids[(i+1)*r.order-1], LogProb: p.logProbs[i]}
	}
	_, lower := l.suffixes(&r.builder.Model, p.ids, r.order)
	for i, logProb := range p.logProbs {
		p.probs[i] = [2]float64{power10(float64(logProb)), power10(float64(lower[i]))}
	}
}

// add is the ordered part, as a trie.Walk's finish.
func (r *rebuilder) add(slot int, _ *trie.Grams) error {
	p := &r.pages[slot]
	for i, row := range p.incoming {
		if sums := &r.covered[row.Parent]; row.Word != text.Begin {
			sums[0], sums[1] = sums[0]+p.probs[i][0], sums[1]+p.probs[i][1]
		}
	}
	r.builder.Add(p.incoming)
	return nil
}

// leftOver is the least mass that a context is taken to have left, since float32 cannot tell less from none.
const leftOver = 1e-7

func (r *rebuilder) finish(ctx context.Context) error {
	for slot, sums := range r.covered {
		if sums[0] > 0 {
			r.builder.SetBackoff(int64(slot), float32(math.Log10(max(1-sums[0], leftOver)/max(1-sums[1], leftOver))))
		}
	}
	r.covered = nil
	return r.builder.CloseOrder(ctx)
}

func logOrNever(p float64) float32 { return float32(max(math.Log10(p), arpa.Never)) }
