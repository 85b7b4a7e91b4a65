package lm

import (
	"slices"

	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/text"
)

// locator is one worker's space for finding the contexts and the suffixes of rows.
type locator struct {
	batch trie.Batch
	ids   []text.ID
	slots []int64
	lower []float32
}

// parents returns the slot of the context of each n-gram of an order in m, or -1.
func (l *locator) parents(m *trie.Model, grams []text.ID, order int) []int64 {
	l.slots = resize(l.slots, len(grams)/order)
	m.Locate(&l.batch, grams, order, order-1, l.slots)
	return l.slots
}

// suffixes returns what trie.Model.Lower finds.
func (l *locator) suffixes(m *trie.Model, grams []text.ID, order int) (slots []int64, logProbs []float32) {
	l.slots, l.lower = resize(l.slots, len(grams)/order), resize(l.lower, len(grams)/order)
	m.Lower(&l.batch, grams, order, l.slots, l.lower)
	return l.slots, l.lower
}

func resize[T comparable](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
