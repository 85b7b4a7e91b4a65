package lm

import (
	"maps"
	"math"
	"slices"

	"github.com/markern/markern/compute/lm/arpa"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/text"
)

// backoffSession is also the distribution after its current context.
//
// That is a few lists, one for each length of context. A word takes its probability from the
// longest that has it, times the backoffs of the longer contexts. What is learnt of a long
// list is kept, so no answer takes a pass over the vocabulary but the first.
type backoffSession struct {
	model *trie.Model
	batch trie.Batch
	state []trie.Context

	levels []level // from the empty context up, without the empty lists
	seen   bool

	lists      map[trie.List]*listFacts
	remembered int // entries in those
	looked     int // words whose row was known before their id

	// Scratch space for answers.
	top     []nextword.Candidate
	numbers []float64
	slots   []uint32
	words   []text.ID
}

type level struct {
	trie.List
	backoff float64 // the log10 backoffs of all longer contexts
	scratch listFacts
	best    nextword.Best
}

// listFacts is what is worth remembering of a list. Each part is worked out when first needed.
type listFacts struct {
	top      []nextword.Candidate // the most probable words after its context, with log10 probabilities
	complete bool                 // top has them all

	temperature float64
	running     []float64 // the tempered mass of the offered rows, up to the end of each drawStep slots
	own, hidden ladder    // those rows; and the same words one level down, where they no longer count
}

const (
	shortList     = 64 // slots; nothing is remembered of one
	drawStep      = 8
	maxRemembered = 1 << 26 // numbers of 8 bytes
)

func (s *backoffSession) setContext(context []text.ID) {
	clear(s.state)
	length := 0
	for _, w := range context {
		_, length = s.model.Advance(s.state, w)
	}
	s.seen = length == len(context)
}

// Score implements nextword.Scorer.
func (s *backoffSession) Score(context, ids []text.ID, logProbs []float32, lengths []uint8) error {
	s.setContext(context)
	s.model.ScoreAll(&s.batch, s.state, ids, logProbs, lengths)
	return s.model.Err()
}

func (s *backoffSession) Predict(contexts [][]text.ID, visit func(int, nextword.Distribution)) error {
	for i, context := range contexts {
		s.setContext(context)
		s.levels = slices.Grow(s.levels[:0], len(s.state)+1)[:1]
		s.levels[0].List, s.levels[0].backoff = s.model.List(0, trie.Context{}), 0
		for length, c := range s.state {
			for j := range s.levels {
				s.levels[j].backoff += float64(c.Backoff)
			}
			if n := len(s.levels); c.Extends() {
				s.levels = s.levels[:n+1]
				s.levels[n].List, s.levels[n].backoff = s.model.List(length+1, c), 0
			}
		}
		for j := range s.levels {
			s.levels[j].scratch.forget()
		}
		if s.remembered > maxRemembered {
			maps.DeleteFunc(s.lists, func(l trie.List, _ *listFacts) bool { return l != s.levels[0].List })
			s.remembered = 0
		}
		visit(i, s)
	}
	return s.model.Err()
}

func (f *listFacts) forget() { f.top, f.complete, f.temperature = f.top[:0], false, 0 }

func (s *backoffSession) facts(l *level) *listFacts {
	if l.Slots() <= shortList {
		return &l.scratch
	}
	f := s.lists[l.List]
	if f == nil {
		f = &listFacts{}
		s.lists[l.List], s.remembered = f, s.remembered+shortList
	}
	return f
}

// wordsIn returns the words in some slots of a level, until the next call.
func (s *backoffSession) wordsIn(l *level, slots []uint32) []text.ID {
	s.looked, s.words = s.looked+len(slots), resize(s.words, len(slots))
	l.Words(s.words, slots, s.looked > 10_000)
	return s.words
}

func (s *backoffSession) Seen() (bool, float64) { return s.seen, math.NaN() }

func power10(x float64) float64 { return math.Exp(x * math.Ln10) }

// logProb returns the log10 probability of w under the levels below end, or minus infinity for arpa.Never.
func (s *backoffSession) logProb(w text.ID, end int) float64 {
	for j := end - 1; ; j-- {
		if slot := s.levels[j].Find(w); slot >= 0 {
			if p := s.levels[j].LogProb(slot); p > arpa.Never {
				return float64(p) + s.levels[j].backoff
			}
			return math.Inf(-1)
		}
	}
}

func (s *backoffSession) Prob(w text.ID) float64 {
	if w == text.Begin {
		return 0
	}
	return power10(s.logProb(w, len(s.levels)))
}

// hiddenAbove tells whether a longer context than level j's has a row for w.
func (s *backoffSession) hiddenAbove(w text.ID, j int) bool {
	for j++; j < len(s.levels); j++ {
		if s.levels[j].Find(w) >= 0 {
			return true
		}
	}
	return false
}
