package lm

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/text"
)

// Mix interpolates models into one, in memory. It has the rows of them all, each with the weighted
// sum of their probabilities, and backoffs that make each context sum to 1. The weights are scaled to sum to 1.
//
// A model gives no probability to a word that only the others know, and takes it for <unk> in a context.
func Mix(ctx context.Context, env job.Env, models []*Backoff, weights []float64) (*Backoff, error) {
	x, err := newMixer(models, weights)
	if err != nil {
		return nil, err
	}
	b, err := x.unigrams(env)
	if err != nil {
		return nil, err
	}
	phase := env.Begin("mix", x.rows(0), "rows")
	defer phase.End()
	for order := 2; x.rows(order) >= 0; order++ {
		if err := job.Guard(func() error { return x.addOrder(ctx, env, b, order, phase) }); err != nil {
			b.Close()
			return nil, err
		}
	}
	return &Backoff{&b.Model}, nil
}

type mixer struct {
	parts []mixPart
}

type mixPart struct {
	*trie.Model
	weight        float64
	toAll, toPart []text.ID // ids between this model's vocabulary and the mixture's
}

// CheckMix fails if the models cannot be mixed.
func CheckMix(models []*Backoff) error {
	if len(models) < 2 {
		return job.UsageError("give at least two models to mix")
	}
	for i, m := range models {
		if first := models[0].Lexicon().Settings; m.Lexicon().Settings != first {
			return fmt.Errorf("model %d was made with %s, but the first with %s; train them with the same options", i+1, m.Lexicon().Settings, first)
		}
	}
	return nil
}

func newMixer(models []*Backoff, weights []float64) (*mixer, error) {
	var total float64
	for _, weight := range weights {
		total += weight
	}
	if len(weights) != len(models) || slices.Min(append(weights, 0)) < 0 || !(total > 0 && total < math.Inf(1)) {
		return nil, job.UsageError(fmt.Sprintf("--weights takes %d numbers, one for each model, none negative and not all 0", len(models)))
	}
	x := &mixer{}
	for i, m := range models {
		x.parts = append(x.parts, mixPart{Model: m.trie, weight: weights[i] / total})
	}
	return x, CheckMix(models)
}

// rows returns the most rows that an order can have, or -1 if no model has it. Order 0 is all above the unigrams.
func (x *mixer) rows(order int) int64 {
	rows := int64(-1)
	for _, p := range x.parts {
		for i, o := range p.Orders {
			if i+1 == order || order == 0 && i > 0 {
				rows = max(rows, 0) + o.Rows
			}
		}
	}
	return rows
}

func (x *mixer) unigrams(env job.Env) (*trie.Builder, error) {
	all, err := text.NewVocabulary()
	if err != nil {
		return nil, err
	}
	var (
		probs  []float64
		tokens uint64
	)
	for i := range x.parts {
		p := &x.parts[i]
		unigrams := p.List(0, trie.Context{})
		p.toAll, tokens = make([]text.ID, unigrams.Slots()), tokens+p.Tokens
		for w := range p.toAll {
			if p.toAll[w], err = all.Add(p.Lexicon.Vocabulary.Bytes(text.ID(w))); err != nil {
				all.Close()
				return nil, err
			}
			logProb := unigrams.LogProb(w)
			probs = append(probs, make([]float64, all.Len()-len(probs))...)
			probs[p.toAll[w]] += p.weight * power10(float64(logProb))
		}
	}
	for i := range x.parts {
		x.parts[i].toPart = all.Translate(x.parts[i].Lexicon.Vocabulary)
	}
	logProbs := make([]float32, len(probs))
	for w, p := range probs {
		logProbs[w] = logOrNever(p)
	}
	b, err := trie.NewBuilder(env, text.Lexicon{Settings: x.parts[0].Lexicon.Settings, Vocabulary: all}, logProbs, make([]float32, len(probs)))
	if err == nil {
		b.Smoothing, b.Tokens = "mixture", tokens
	}
	return b, err
}

// mixScratch is one worker's space.
type mixScratch struct {
	batch    trie.Batch
	all, ids []text.ID // in the mixture's vocabulary, and in a part's
	matched  []uint8
	logProbs []float32
	sums     []float64
	repeated []bool
}

func (x *mixer) addOrder(ctx context.Context, env job.Env, b *trie.Builder, order int, phase *job.Phase) error {
	r, err := newRebuilder(env, b, x.rows(order))
	if err != nil {
		return err
	}
	scratches := make([]mixScratch, env.Workers())
	for i, p := range x.parts {
		if order > len(p.Orders) {
			continue
		}
		err := p.Walk(ctx, env, order, func(worker, slot int, g *trie.Grams) error {
			s, page := &scratches[worker], r.page(slot)
			x.weigh(s, i, g)
			for row, sum := range s.sums {
				if !s.repeated[row] {
					page.ids, page.logProbs = append(page.ids, s.all[row*order:][:order]...), append(page.logProbs, logOrNever(sum))
				}
			}
			r.prepare(worker, slot)
			phase.Add(int64(len(g.Rows)))
			return nil
		}, r.add)
		if err != nil {
			return err
		}
	}
	for _, p := range x.parts {
		if err := p.Err(); err != nil {
			return err
		}
	}
	return r.finish(ctx)
}

// weigh finds the mixed probability of some rows of one part, and which of them an earlier part has too.
func (x *mixer) weigh(s *mixScratch, source int, g *trie.Grams) {
	n, order := len(g.Rows), g.Order
	s.all, s.ids = resize(s.all, len(g.IDs)), resize(s.ids, len(g.IDs))
	s.sums, s.repeated, s.logProbs, s.matched = resize(s.sums, n), resize(s.repeated, n), resize(s.logProbs, n), resize(s.matched, n)
	for i, w := range g.IDs {
		s.all[i] = x.parts[source].toAll[w]
	}
	for row, r := range g.Rows {
		s.sums[row], s.repeated[row] = x.parts[source].weight*power10(float64(r.LogProb)), false
	}
	for i, p := range x.parts {
		if i == source {
			continue
		}
		for j, w := range s.all {
			s.ids[j] = p.toPart[w]
		}
		knows := func(j int) bool { return s.ids[j] != text.Unknown || s.all[j] == text.Unknown }
		p.Conditionals(&s.batch, s.ids, order, s.logProbs, s.matched)
		for row, logProb := range s.logProbs {
			if knows((row+1)*order - 1) {
				s.sums[row] += p.weight * power10(float64(logProb))
			}
			has := i < source && int(s.matched[row]) == order
			for j := row * order; has && j < (row+1)*order; j++ {
				has = knows(j)
			}
			s.repeated[row] = s.repeated[row] || has
		}
	}
}
