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
	p := &pruner{Model: m.trie, env: env, worth: make([][]float32, m.Order()+1)}
	var rows, slots int64
	for _, o := range p.Orders[1:] {
		rows, slots = rows+o.Rows, slots+o.Slots
	}
	if _, err := env.Fit("pruning this model", 8*slots, 0); err != nil {
		return nil, err
	}
	p.phase = env.Begin("prune", 2*rows, "rows")
	defer p.phase.End()
	for order := 2; order <= m.Order(); order++ {
		p.worth[order] = make([]float32, p.Orders[order-1].Slots)
	}
	for order := m.Order(); order > 1; order-- {
		if err := p.appraise(ctx, order); err != nil {
			return nil, err
		}
	}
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

type appraisal struct {
	locator
	lower, worth []float32
}

func (p *pruner) appraise(ctx context.Context, order int) error {
	pages := make([]appraisal, job.Slots(p.env.Workers()))
	return p.Walk(ctx, p.env, order, func(_, slot int, g *trie.Grams) error {
		a, suffixes := &pages[slot], g.IDs[min(1, len(g.IDs)):]
		a.lower, a.worth, a.slots = resize(a.lower, len(g.Rows)), resize(a.worth, len(g.Rows)), resize(a.slots, len(g.Rows))
		p.Conditionals(&a.batch, suffixes, order, order-1, a.lower)
		p.Locate(&a.batch, suffixes, order, order-1, a.slots)
		for from, to := 0, 0; from < len(g.Rows); from = to {
			for to < len(g.Rows) && g.Rows[to].Parent == g.Rows[from].Parent {
				to++
			}
			relativeEntropies(g.Rows[from:to], a.lower[from:to], a.worth[from:to])
		}
		return nil
	}, func(slot int, g *trie.Grams) error {
		a, own, below := &pages[slot], p.worth[order], p.worth[order-1]
		for i, r := range g.Rows {
			own[r.Slot] = max(own[r.Slot], a.worth[i], math.SmallestNonzeroFloat32)
			for _, needed := range [...]int64{r.Parent, a.slots[i]} {
				if order > 2 && needed >= 0 {
					below[needed] = max(below[needed], own[r.Slot])
				}
			}
		}
		p.phase.Add(int64(len(g.Rows)))
		return nil
	})
}

// relativeEntropies finds what dropping each row of one context h would cost, in nats. With α′ the backoff afterwards, that is
//
//	−P(h)·( p(w|h)·(log α′·p(w|h′) − log p(w|h)) + (log α′ − log α)·(1 − Σ p(·|h)) ).
func relativeEntropies(rows []trie.Gram, lower, costs []float32) {
	left, lowerLeft := 1.0, 1.0
	for i, r := range rows {
		left, lowerLeft = left-power10(float64(r.LogProb)), lowerLeft-power10(float64(lower[i]))
	}
	left, lowerLeft = max(left, leftOver), max(lowerLeft, leftOver)
	history, logAlpha := power10(float64(rows[0].LogJoint)), math.Log(left/lowerLeft)
	for i, r := range rows {
		p := power10(float64(r.LogProb))
		logAfter := math.Log((left + p) / (lowerLeft + power10(float64(lower[i]))))
		cost := -history * (p*(logAfter+math.Ln10*float64(lower[i]-r.LogProb)) + (logAfter-logAlpha)*left)
		if costs[i] = 0; cost > 0 { // and so never NaN
			costs[i] = float32(cost)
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
		logProbs[w], _ = unigrams.LogProb(w)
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
