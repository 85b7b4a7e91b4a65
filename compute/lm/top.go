package lm

import (
	"math/bits"

	"github.com/markern/markern/compute/lm/arpa"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/nextword"
)

func (s *backoffSession) Top(k int) []nextword.Candidate {
	j := len(s.levels) - 1
	top := s.topOf(j, min(k, s.model.Lexicon.Vocabulary.Len()))
	s.top = s.top[:0]
	for _, c := range top[:min(k, len(top))] {
		if c.Probability = power10(c.Probability + s.levels[j].backoff); c.Probability > 0 {
			s.top = append(s.top, c)
		}
	}
	return s.top
}

// topOf returns at least the first k words after the context of level j, or all. Those are the
// level's own rows, merged with the other words of the level below. That depends on the context
// alone, so a long list remembers it, and a query goes down only as far as the first long list.
func (s *backoffSession) topOf(j, k int) []nextword.Candidate {
	l := &s.levels[j]
	f := s.facts(l)
	if f.complete || len(f.top) >= k {
		return f.top
	}
	if f != &l.scratch {
		k = 1 << bits.Len(uint(k-1)) // so that a rising k takes few passes over the list
		s.remembered += 2 * k
	}
	own, top, rank := s.bestRows(l, k), f.top[:0], nextword.Rank(s.model.Lexicon.Vocabulary)
	var lower []nextword.Candidate
	for i := 0; j > 0 && len(top) < k; i++ {
		if i == len(lower) {
			if lower = s.topOf(j-1, max(k, 2*i)); i == len(lower) {
				break
			}
		}
		c := lower[i]
		for c.Probability += s.levels[j-1].backoff - l.backoff; len(own) > 0 && rank(own[0], c) < 0; own = own[1:] {
			top = append(top, own[0])
		}
		if len(top) < k && l.Find(c.Word) < 0 {
			top = append(top, c)
		}
	}
	top = append(top, own...)
	f.top, f.complete = top[:min(k, len(top))], len(top) < k
	return f.top
}

// bestRows returns the first k rows of a level, with log10 probabilities.
func (s *backoffSession) bestRows(l *level, k int) []nextword.Candidate {
	// Best takes what is above 0 for possible, and a shift orders as an exponential does.
	l.best.Reset(s.model.Lexicon.Vocabulary, k)
	for first := 0; first < l.Slots(); first += trie.BatchSize {
		s.numbers, s.slots = resize(s.numbers, min(trie.BatchSize, l.Slots()-first)), s.slots[:0]
		l.LogProbs(s.numbers, first)
		for i, p := range s.numbers {
			if l.best.Wants(p - arpa.Never) {
				s.slots = append(s.slots, uint32(first+i))
			}
		}
		for i, w := range s.wordsIn(l, s.slots) {
			l.best.Offer(w, s.numbers[int(s.slots[i])-first]-arpa.Never)
		}
	}
	rows := l.best.Ranked()
	for i := range rows {
		rows[i].Probability += arpa.Never
	}
	return rows
}
