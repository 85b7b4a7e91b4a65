package lm

import (
	"context"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/text"
)

// Summary describes a backoff model.
type Summary struct {
	Order      int     `json:"order"`
	Smoothing  string  `json:"smoothing"`
	Tokens     uint64  `json:"tokens"`     // of the training text; 0 if that is unknown
	Vocabulary int     `json:"vocabulary"` // without <unk>, <s> and </s>
	NGrams     []int64 `json:"ngrams"`
	States     int64   `json:"states"`         // full-length contexts that have a row
	Bits       uint    `json:"quantized_bits"` // 0 for float32
}

// Summarise reads the model's contexts of full length.
func (m *Backoff) Summarise(ctx context.Context, env job.Env) (Summary, error) {
	top := m.trie.Orders[m.Order()-1]
	s := Summary{Order: m.Order(), Smoothing: m.trie.Smoothing, Tokens: m.trie.Tokens, Vocabulary: m.Lexicon().Vocabulary.Len() - int(text.FirstWord), NGrams: m.NGrams()}
	if top.ProbBits != trie.FullProbBits {
		s.Bits = top.ProbBits
	}
	var err error
	s.States, err = m.trie.States(ctx, env)
	return s, err
}

// Smoothing returns the estimator that the settings amount to.
func (s MarkovSettings) Smoothing() Smoothing {
	if s.K > 0 {
		return AddK
	}
	return Unsmoothed
}
