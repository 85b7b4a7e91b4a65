package lm

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/text"
)

// PruneOptions say how far to prune. Exactly one is set.
type PruneOptions struct {
	// Threshold drops each row whose loss alone would raise the model's perplexity by less than this share, as SRILM's -prune does.
	Threshold float64
	// Size is the most rows to keep, of all orders together.
	Size int64
}

// Check fails unless exactly one option is set.
func (o PruneOptions) Check() error {
	if !(o.Threshold >= 0) || o.Size < 0 || (o.Threshold > 0) == (o.Size > 0) {
		return job.UsageError("give either --threshold, such as 1e-8, or --size, above 0")
	}
	return nil
}

// Prune returns a smaller model, in memory, by relative entropy (Stolcke, 1998). Unigrams all
// stay. So do the context and the suffix of each row that stays, which KenLM's tables rely on.
func Prune(ctx context.Context, env job.Env, m *Backoff, options PruneOptions) (*Backoff, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	if words := m.NGrams()[0]; options.Size > 0 && options.Size < words {
		return nil, fmt.Errorf("--size %d is below the model's %d unigrams, which always stay; raise it, or train with --max-vocab", options.Size, words)
	}
	var rows, slots int64
	for _, o := range m.trie.Orders {
		rows, slots = rows+o.Rows, slots+o.Slots
	}
	if _, err := env.Fit("pruning this model", nodeBytes*slots, 0); err != nil {
		return nil, err
	}
	if slots > trie.MaxBuilt {
		return nil, fmt.Errorf("a model of more than %d rows cannot be pruned in memory; train it with --prune", int64(trie.MaxBuilt))
	}
	p := &pruner{Model: m.trie, env: env, phase: env.Begin("prune", 2*rows, "rows")}
	defer p.phase.End()
	flow, err := newFlow(ctx, env, m.trie, p.phase)
	if err != nil {
		return nil, err
	}
	defer flow.free()
	if err := flow.settle(ctx); err != nil {
		return nil, err
	}
	p.appraise(flow)
	flow.free()
	floor := float32(math.Log1p(options.Threshold))
	if options.Size > 0 {
		floor = p.floorFor(options.Size - m.NGrams()[0])
	}
	return p.rebuild(ctx, floor)
}

type pruner struct {
	*trie.Model
	env   job.Env
	phase *job.Phase
	// worth is, by order and slot, the relative entropy that dropping a row would cost,
	// or that of a row which needs it, if that is more. It is 0 only where there is no row.
	worth [][]float32
}

// appraise finds what dropping each row would cost, in nats. With α′ the backoff of its context h afterwards, that is
//
//	−P(h)·( p(w|h)·(log α′·p(w|h′) − log p(w|h)) + (log α′ − log α)·(1 − Σ p(·|h)) ).
func (p *pruner) appraise(f *flow) {
	p.worth = make([][]float32, len(p.Orders)+1)
	if len(p.Orders) > 1 {
		p.worth[len(p.Orders)] = make([]float32, len(f.order(len(p.Orders))))
	}
	for order := len(p.Orders); order > 1; order-- {
		rows, contexts := f.order(order), f.order(order-1)
		covered, own, below := make([][2]float64, len(contexts)), p.worth[order], make([]float32, len(contexts))
		for _, r := range rows {
			covered[r.parent][0] += float64(r.prob)
			covered[r.parent][1] += float64(r.lower)
		}
		for slot, r := range rows {
			if !r.exists {
				continue
			}
			prob, lower := float64(r.prob), float64(r.lower)
			left, lowerLeft := max(1-covered[r.parent][0], leftOver), max(1-covered[r.parent][1], leftOver)
			after := (left + prob) / (lowerLeft + lower)
			cost := -float64(contexts[r.parent].share) * (prob*math.Log(after*lower/prob) + math.Log(after*lowerLeft/left)*left)
			if own[slot] = max(own[slot], math.SmallestNonzeroFloat32); cost > float64(own[slot]) { // and so never NaN
				own[slot] = float32(cost)
			}
			if below[r.parent] = max(below[r.parent], own[slot]); r.suffix != noSuffix {
				below[r.suffix] = max(below[r.suffix], own[slot])
			}
		}
		if order > 2 {
			p.worth[order-1] = below
		}
	}
}

// floorFor returns the lowest worth that no more than n rows reach.
func (p *pruner) floorFor(n int64) float32 {
	all := slices.Concat(p.worth...)
	if slices.Sort(all); n >= int64(len(all)) {
		return math.SmallestNonzeroFloat32
	}
	return math.Nextafter32(all[int64(len(all))-1-n], math.MaxFloat32)
}

func (p *pruner) rebuild(ctx context.Context, floor float32) (*Backoff, error) {
	lexicon, err := p.Lexicon.Subset(func(text.ID) bool { return true })
	if err != nil {
		return nil, err
	}
	unigrams := p.List(0, trie.Context{})
	logProbs := make([]float32, unigrams.Slots())
	for w := range logProbs {
		logProbs[w] = unigrams.LogProb(w)
	}
	b, err := trie.NewBuilder(p.env, lexicon, logProbs, make([]float32, len(logProbs)))
	if err != nil {
		return nil, err
	}
	b.Smoothing, b.Tokens = p.Smoothing, p.Tokens
	for order := 2; order <= len(p.Orders) && err == nil; order++ {
		err = job.Guard(func() error { return p.keepOrder(ctx, b, order, max(floor, math.SmallestNonzeroFloat32)) })
	}
	if err = cmp.Or(err, p.Err()); err != nil {
		b.Close()
		return nil, err
	}
	return &Backoff{&b.Model}, nil
}

func (p *pruner) keepOrder(ctx context.Context, b *trie.Builder, order int, floor float32) error {
	var kept int64
	for _, worth := range p.worth[order] {
		if worth >= floor {
			kept++
		}
	}
	r, err := newRebuilder(p.env, b, kept)
	if err != nil {
		return err
	}
	err = p.Walk(ctx, p.env, order, func(worker, slot int, g *trie.Grams) error {
		page := r.page(slot)
		for i, row := range g.Rows {
			if p.worth[order][row.Slot] >= floor {
				page.ids, page.logProbs = append(page.ids, g.Words(i)...), append(page.logProbs, row.LogProb)
			}
		}
		r.prepare(worker, slot)
		p.phase.Add(int64(len(g.Rows)))
		return nil
	}, r.add)
	if err != nil {
		return err
	}
	return r.finish(ctx)
}
