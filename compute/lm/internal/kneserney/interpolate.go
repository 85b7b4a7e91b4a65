package kneserney

import (
	"sync"

	"github.com/markern/markern/mmap"
)

// wideProbs is p(w|h) for a wide context h, which the first of its parts to need it works out.
type wideProbs struct {
	part  int
	under *wideProbs

	once  sync.Once
	err   error
	words wordIndex
	probs []float64
}

// resolve may use all of k's space.
func (w *writer) resolve(k *worker, h *wideProbs) error {
	h.once.Do(func() {
		p := &piece{part: h.part, under: h.under}
		if h.err = w.readManifest(p); h.err == nil {
			h.err = w.load(k, p)
		}
		if h.err == nil {
			w.interpolate(k, p.top)
			h.words, h.probs, k.probs[0] = k.words.clone(), k.probs[0], nil
		}
	})
	return h.err
}

// load makes the tree of a piece, with the probabilities of its base level.
func (w *writer) load(k *worker, p *piece) error {
	if p.under != nil {
		if err := w.resolve(k, p.under); err != nil {
			return err
		}
	}
	if part := w.parts[p.part]; part.Wide {
		stored := p.manifest[4*(1+w.buckets()):]
		k.extensions = resize(k.extensions, len(stored)/len(mmap.Bytes([]extension{{}})))
		copy(mmap.Bytes(k.extensions), stored)
		k.widen(part.Context, k.extensions)
	} else if err := k.read(w.counts.Table, part); err != nil {
		return err
	}
	k.probs[0], k.wordBuckets = resize(k.probs[0], len(k.words.ids)), resize(k.wordBuckets, len(k.words.ids))
	for i, word := range k.words.ids {
		if k.wordBuckets[i] = w.bucketOf[word]; p.under == nil {
			k.probs[0][i] = w.unigramProb(word)
		} else {
			k.probs[0][i] = p.under.probs[p.under.words.slot(word).number-1]
		}
	}
	return nil
}

// interpolate finds p(w|h) = (a(hw) − D(a(hw))) / S(h) + γ(h)·p(w|h′) for the rows of a level.
func (e *estimator) interpolate(k *worker, length int) {
	e.assess(&k.tree, length)
	rows, d := k.levels[length].rows, &e.discounts[length]
	k.weights = resize(k.weights, len(k.shapes))
	for i := range k.shapes {
		k.weights[i] = weights{1 / float64(int64(max(k.shapes[i].sum, 1))), k.shapes[i].gamma(d)}
	}
	k.probs[0], k.probs[1], k.logProbs = resize(k.probs[1], len(rows)), k.probs[0], resize(k.logProbs, len(rows))
	probs, lower, logProbs, weights, discounts := k.probs[0], k.probs[1], k.logProbs, k.weights, d.byCount()
	for i := range rows {
		r := &rows[i]
		h := &weights[r.context]
		probs[i] = float64((float64(int64(r.adjusted))-discounts[min(r.adjusted, 3)])*h.scale) + float64(h.gamma*lower[r.lower])
		logProbs[i] = log10(probs[i])
	}
}

// match finds the number of each row's answer, as the survey dealt out its requests.
func (w *writer) match(k *worker, p *piece, length int) {
	if len(p.answers[length]) == 0 {
		return
	}
	rows := k.levels[length].rows
	_, cells := p.cells(length, w.buckets())
	k.places, _ = startsOf(cells, k.places)
	k.answerOf = resize(k.answerOf, len(rows))
	places, answerOf, wordBuckets := k.places, k.answerOf, k.wordBuckets
	for i := range rows {
		if r := &rows[i]; r.status != padded {
			at := &places[wordBuckets[r.word]]
			answerOf[i] = *at
			*at++
		}
	}
}
