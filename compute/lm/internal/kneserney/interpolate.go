package kneserney

import (
	"slices"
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
				h.words, h.probs = k.words.clone(), slices.Clone(k.probs[0])
			})
		}
	})
	return h.err
}

// extensionBytes is the size of a word and its counts in a manifest.
const extensionBytes = 4 + 16

// withTree calls use while k holds the tree of a piece.
func (w *writer) withTree(k *worker, p *piece, use func()) error {
	if p.under != nil {
		if err := w.resolve(k, p.under); err != nil {
			return err
		}
	}
	rows := w.rowsOf(w.parts[p.part]) + 2*int64(len(p.manifest))/extensionBytes
	return w.crew.take(min(rows, w.MaxRows), func() error {
		err := w.load(k, p)
		if err == nil {
			use()
		}
		return err
	}, func() { *k, p.oversized = worker{}, true })
}

// load makes the tree of a piece, with the probabilities of its base level.
func (w *writer) load(k *worker, p *piece) error {
	if part := w.parts[p.part]; part.Wide {
		stored := p.manifest[4*(manifestHead+w.buckets()):]
		rows, n := &k.extensions, len(stored)/extensionBytes
		rows.Words, rows.Counts = mmap.Cast[text.ID](stored[:4*n]), resize(rows.Counts, n)
		copy(mmap.Bytes(rows.Counts), stored[4*n:])
		k.widen(part.Context, rows)
	} else if err := k.read(w.counts.Table, part); err != nil {
		return err
	}
	words := k.words.ids
	k.probs[0], k.wordBuckets = resize(k.probs[0], len(words)), gather(k.wordBuckets, w.bucketOf, words)
	if p.under != nil {
		for i, word := range words {
			k.probs[0][i] = p.under.probs[p.under.words.number(word)]
		}
		return nil
	}
	k.ids = gather(k.ids, w.unigrams.adjusted.Data, words)
	for i, count := range k.ids {
		k.probs[0][i] = w.unigrams.prob(words[i], uint64(count))
	}
	return nil
}

// interpolate finds p(w|h) = (a(hw) − D(a(hw))) / S(h) + γ(h)·p(w|h′) for the rows of a level.
func (e *estimator) interpolate(k *worker, length int) {
	e.assess(&k.tree, length)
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
	k.places, _ = startsOf(p.level(length, w.buckets()).cells, k.places)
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
