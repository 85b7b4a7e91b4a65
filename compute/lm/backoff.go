package lm

import (
	"fmt"

	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
)

// Backoff is a smoothed model: a mapped model file, or ARPA read into memory. It is safe for concurrent use.
type Backoff struct{ trie *trie.Model }

// Lexicon returns the vocabulary, and how the model tokenises text.
func (m *Backoff) Lexicon() text.Lexicon { return m.trie.Lexicon }

// Order returns the length of the longest n-grams.
func (m *Backoff) Order() int { return len(m.trie.Orders) }

// Context implements nextword.Predictor.
func (m *Backoff) Context() int { return m.Order() - 1 }

// NGrams returns the rows of each order.
func (m *Backoff) NGrams() []int64 {
	rows := make([]int64, m.Order())
	for i, o := range m.trie.Orders {
		rows[i] = o.Rows
	}
	return rows
}

// Close releases the model.
func (m *Backoff) Close() { m.trie.Close() }

// Err returns the damage that scoring has met in the file, if any. Pages are checked as they
// are first used, so ask before relying on scores.
func (m *Backoff) Err() error { return m.trie.Err() }

// MaxStateOrder is the highest order that a State serves.
const MaxStateOrder = 6

// State is all that a model remembers of the words so far, in 60 bytes. Two states that are equal
// give equal scores from then on, so a decoder may merge them. The zero value is no context at all.
type State struct {
	contexts [MaxStateOrder - 1]trie.Context
}

// LongState is a State for any order.
type LongState struct {
	contexts [ngram.MaxOrder - 1]trie.Context
}

// Start returns the state at the start of a sequence. It fails if the order needs a LongState.
func (m *Backoff) Start() (s State, err error) {
	if m.Order() > MaxStateOrder {
		return s, fmt.Errorf("a State serves orders up to %d, and the model has order %d; use StartLong", MaxStateOrder, m.Order())
	}
	m.start(s.contexts[:m.Context()])
	return s, nil
}

// StartLong is Start for any order.
func (m *Backoff) StartLong() (s LongState) {
	m.start(s.contexts[:m.Context()])
	return s
}

func (m *Backoff) start(state []trie.Context) {
	if clear(state); !m.Lexicon().Settings.Stream {
		m.trie.Start(state)
	}
}

// Score returns the log10 probability of w, an id of the model's vocabulary, and adds w to the state. It does not allocate.
func (m *Backoff) Score(s *State, w text.ID) float32 {
	logProb, _ := m.trie.Advance(s.contexts[:m.Context()], w)
	return logProb
}

// ScoreLong is Score for any order.
func (m *Backoff) ScoreLong(s *LongState, w text.ID) float32 {
	logProb, _ := m.trie.Advance(s.contexts[:m.Context()], w)
	return logProb
}

// NewSession implements nextword.Predictor. The session is also a nextword.Scorer, which is
// several times as fast as Score for whole texts.
func (m *Backoff) NewSession() nextword.Session {
	return &backoffSession{model: m.trie, state: make([]trie.Context, m.Context()), lists: map[trie.List]*listFacts{}}
}
