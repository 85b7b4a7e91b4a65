package kneserney

import (
	"sync"

	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/text"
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
			h.err = w.withTree(k, p, func() {
				w.interpolate(k, p.top)
				if k.opens {
					h.words.reset(p.wideWords)
					h.probs = make([]float64, 0, p.wideWords)
				}
				k.numbers, h.probs = h.words.addAll(k.numbers, k.words.ids), append(h.probs, k.probs[0]...)
			})
		}
	})
	return h.err
}

// extensionBytes is the size of a word and its counts in a manifest.
const extensionBytes = 4 + 16

// withTree calls use while k holds the tree of a piece, or of each slice of a wide one.
func (w *writer) withTree(k *worker, p *piece, use func()) error {
	if p.under != nil {
		if err := w.resolve(k, p.under); err != nil {
			return err
		}
	}
	part := w.parts[p.part]
	if !part.Wide {
		if err := k.read(w.counts.Table, part); err != nil {
			return err
		}
		w.findBase(k, p)
		use()
		return nil
	}
	stored := p.manifest[len(p.manifest)-extensionBytes*p.wideWords:]
	rows := &extensions{mmap.Cast[text.ID](stored[16*p.wideWords:]), mmap.Cast[counts](stored[:16*p.wideWords])}
	return w.turns.take(p.wideWords, func() error {
		if k.whole = (shape{}); p.wideWords > wideStep() {
			_ = k.eachSlice(part.Context, rows, func() error { // this visit cannot fail
				w.assess(&k.tree, k.top)
				k.whole.add(k.shapes[0])
				return nil
			})
		}
		return k.eachSlice(part.Context, rows, func() error {
			w.findBase(k, p)
			use()
			return nil
		})
	})
}

// findBase finds the probabilities of the base level of a tree.
func (w *writer) findBase(k *worker, p *piece) {
	words := k.words.ids
	k.probs[0], k.wordBuckets = resize(k.probs[0], len(words)), gather(k.wordBuckets, w.bucketOf, words)
	if p.under != nil {
		for i, word := range words {
			k.probs[0][i] = p.under.probs[p.under.words.number(word)]
		}
		return
	}
	k.ids = gather(k.ids, w.unigrams.adjusted.Data, words)
	for i, count := range k.ids {
		k.probs[0][i] = w.unigrams.prob(words[i], uint64(count))
	}
}

// interpolate finds p(w|h) = (a(hw) − D(a(hw))) / S(h) + γ(h)·p(w|h′) for the rows of a level.
func (e *estimator) interpolate(k *worker, length int) {
	if e.assess(&k.tree, length); !k.opens || !k.closes {
		k.shapes[0] = k.whole
	}
	rows, d := k.levels[length].rows, &e.discounts[length]
	k.weights = resize(k.weights, len(k.shapes))
	for i := range k.shapes {
		k.weights[i] = weights{1 / float64(int64(max(k.shapes[i].sum, 1))), k.shapes[i].spare(d)}
	}
	k.probs[0], k.probs[1], k.logProbs = resize(k.probs[1], len(rows)), k.probs[0], resize(k.logProbs, len(rows))
	probs, lower, weights, discounts := k.probs[0][:len(rows)], k.probs[1], k.weights, d.byCount()
	for i := range rows {
		r := &rows[i]
		h := &weights[r.context]
		probs[i] = (float64(int64(r.adjusted)) - discounts[class(r.adjusted)] + float64(h.spare*lower[r.lower])) * h.scale
	}
	simd.Log10s(k.logProbs, probs)
}

// match finds the number of each row's answer, as the survey dealt out its requests.
func (w *writer) match(k *worker, p *piece, length int) {
	if len(p.answers[length]) == 0 {
		return
	}
	rows := k.levels[length].rows
	if k.opens {
		k.places, _ = startsOf(p.level(length, w.buckets()).cells, k.places)
	}
	k.answerOf = resize(k.answerOf, len(rows))
	places, answerOf, wordBuckets := k.places, k.answerOf, k.wordBuckets
	for i := range rows {
		if r := &rows[i]; r.status < padded {
			at := &places[wordBuckets[r.word]]
			answerOf[i] = *at
			*at++
		}
	}
}
