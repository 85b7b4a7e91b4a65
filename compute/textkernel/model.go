package textkernel

import (
	"context"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/lm"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/text"
)

// Model is a fitted next-word model, and a nextword.Predictor. Close it after use.
type Model struct {
	header
	// known has the ids of predicted, and then the words that only a context may hold.
	known, predicted text.Lexicon
	ngram            lm.Model
	ngramFile        *container.File
	closers          []func()
}

// header is the part of a model that its file holds as JSON. One of Softmax and Penalised is set.
type header struct {
	Predicted int         `json:"predicted"` // ids
	Encoder   encoder     `json:"encoder"`
	Outputs   Coding      `json:"outputs"`
	Kernel    kernel.Spec `json:"kernel"`
	Loss      learn.Loss  `json:"loss"`
	Samples   int         `json:"samples"`
	Softmax   *softmax    `json:"softmax,omitempty"`
	Penalised *penalised  `json:"penalised,omitempty"`
	// NGramWeight is the share of the n-gram model, if there is one.
	NGramWeight float64 `json:"ngram_weight,omitempty"`
}

// narrow makes the lexicon of the predicted words.
func (m *Model) narrow() (err error) {
	m.predicted = m.known
	if m.predicted.Vocabulary, err = text.NewVocabulary(wordsOf(m.known.Vocabulary, m.Predicted)...); err == nil {
		m.closers = append(m.closers, m.predicted.Vocabulary.Close)
	}
	return err
}

// Close frees the model's memory and files.
func (m *Model) Close() {
	for _, release := range m.closers {
		release()
	}
	m.closers = nil
}

// Lexicon returns the words that the model predicts.
func (m *Model) Lexicon() text.Lexicon { return m.predicted }

// ContextLexicon returns the words that a context may hold. It starts with the ids of Lexicon.
func (m *Model) ContextLexicon() text.Lexicon { return m.known }

// Context implements nextword.Predictor.
func (m *Model) Context() int { return m.whole().Context() }

// Decoding returns how to sample from the model by default: for cosines, the thesis's τ = 0.8 and K = 50.
func (m *Model) Decoding() nextword.Decoding {
	if m.Outputs == Embedding {
		return nextword.Decoding{Temperature: 0.8, TopK: 50}
	}
	return nextword.Decoding{Temperature: 1}
}

// never lists the ids that cannot come next.
func (m *Model) never() []text.ID {
	if m.known.Settings.Stream {
		return []text.ID{text.Begin, text.End}
	}
	return []text.ID{text.Begin}
}

// NewSession implements nextword.Predictor.
func (m *Model) NewSession() nextword.Session { return m.whole().NewSession() }

func (k kernelPart) NewSession() nextword.Session {
	return &session{Model: k.Model, dense: nextword.Dense{Vocabulary: k.predicted.Vocabulary}}
}

type session struct {
	*Model
	dense nextword.Dense
	scratch
}

// Predict scores many contexts in each matrix product.
func (s *session) Predict(contexts [][]text.ID, visit func(int, nextword.Distribution)) error {
	never := s.never()
	for from, size := 0, max(1, min(256, (16<<20)/s.Predicted)); from < len(contexts); from += size {
		part := contexts[from:min(len(contexts), from+size)]
		scores := sized(&s.scores, len(part), s.Predicted)
		if err := s.score(scores, part); err != nil {
			return err
		}
		for i := range part {
			row := scores.Row(i)
			if set(row, never, impossible); s.Penalised == nil {
				s.normaliser.Apply(row)
			} else {
				s.Penalised.normalise(row, len(row)-len(never), &s.normaliser)
			}
			set(row, never, 0)
			s.dense.Probabilities = row
			visit(from+i, &s.dense)
		}
	}
	return nil
}

func (s *session) score(scores blas.Matrix[float32], contexts [][]text.ID) error {
	if s.Penalised != nil {
		return s.scorePenalised(context.Background(), job.Env{Threads: 1}, scores, contexts)
	}
	s.Softmax.score(scores, contexts, &s.scratch)
	return nil
}

func set(row []float32, ids []text.ID, value float32) {
	for _, id := range ids {
		row[id] = value
	}
}

// Info describes a model.
type Info struct {
	Settings text.Settings `json:"text"`
	// Vocabulary counts the words that it predicts, and ContextWords those that a context may hold.
	Vocabulary   int        `json:"vocabulary"`
	ContextWords int        `json:"context_words"`
	Context      int        `json:"context"`
	Aggregate    Aggregate  `json:"aggregate"`
	Decay        float64    `json:"decay,omitempty"`
	Inputs       Coding     `json:"inputs"`
	Outputs      Coding     `json:"outputs"`
	Dim          int        `json:"dim,omitempty"`
	Kernel       string     `json:"kernel"`
	Loss         learn.Loss `json:"loss"`
	Lambda       *float64   `json:"lambda,omitempty"`
	Temperature  float64    `json:"temperature,omitempty"`
	Centres      int        `json:"centres"`
	Rank         int        `json:"rank,omitempty"`
	Samples      int        `json:"samples"`
	NGramOrder   int        `json:"ngram_order,omitempty"`
	NGramWeight  float64    `json:"ngram_weight,omitempty"`
}

// Info describes the model.
func (m *Model) Info() Info {
	e, markers := m.Encoder, int(text.FirstWord)
	info := Info{
		Settings: m.known.Settings, Vocabulary: m.Predicted - markers, ContextWords: m.known.Vocabulary.Len() - markers,
		Context: len(e.Weights), Aggregate: e.Aggregate, Decay: e.Decay, Inputs: e.Inputs, Outputs: m.Outputs, Dim: e.vectors.Cols,
		Kernel: m.Kernel.String(), Loss: m.Loss, Samples: m.Samples,
	}
	if p := m.Penalised; p != nil {
		info.Centres, info.Temperature, info.Lambda = p.functions.Centres(), p.Temperature, new(p.functions.Alpha[0]/p.functions.Weight)
	} else {
		info.Centres, info.Rank = len(m.Softmax.centres), m.Softmax.Rank
	}
	if m.ngram != nil {
		info.NGramOrder, info.NGramWeight = m.ngram.Context()+1, m.NGramWeight
	}
	return info
}
