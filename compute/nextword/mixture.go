package nextword

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/markern/markern/compute/text"
)

// Mixture is the predictor (1 − Weight)·Main + Weight·Other. The two predict the same ids. Main gets contexts in
// batches, and may read a longer lexicon; Other gets them one by one.
type Mixture struct {
	Main, Other Predictor
	Weight      float64
}

// Lexicon implements Predictor.
func (m Mixture) Lexicon() text.Lexicon { return m.Main.Lexicon() }

// ContextLexicon returns the lexicon that Main reads with.
func (m Mixture) ContextLexicon() text.Lexicon { return Reading(m.Main) }

// Context implements Predictor.
func (m Mixture) Context() int { return max(m.Main.Context(), m.Other.Context()) }

// NewSession implements Predictor.
func (m Mixture) NewSession() Session {
	return &mixed{Mixture: m, sessions: [2]Session{m.Main.NewSession(), m.Other.NewSession()}, dense: Dense{Vocabulary: m.Lexicon().Vocabulary}}
}

// mixed is a mixture's session, and the distribution at hand.
type mixed struct {
	Mixture
	sessions [2]Session
	parts    [2]Distribution

	contexts [][]text.ID
	narrowed []text.ID
	words    []text.ID
	best     Best
	dense    Dense // filled only for sampling
}

func (m *mixed) Predict(contexts [][]text.ID, visit func(int, Distribution)) error {
	m.contexts = m.contexts[:0]
	for _, context := range contexts {
		m.contexts = append(m.contexts, context[max(0, len(context)-m.Main.Context()):])
	}
	var failed error
	err := m.sessions[0].Predict(m.contexts, func(i int, main Distribution) {
		m.narrowed = m.narrowed[:0]
		for _, w := range contexts[i] {
			m.narrowed = append(m.narrowed, target(w, m.dense.Vocabulary.Len()))
		}
		failed = cmp.Or(failed, after(m.sessions[1], m.Other.Context(), m.narrowed, func(other Distribution) {
			m.parts, m.dense.Probabilities = [2]Distribution{main, other}, m.dense.Probabilities[:0]
			visit(i, m)
		}))
	})
	return cmp.Or(err, failed)
}

func (m *mixed) Prob(w text.ID) float64 {
	return (1-m.Weight)*m.parts[0].Prob(w) + m.Weight*m.parts[1].Prob(w)
}

// Top reads both rankings until no word further down in both could be among the best (Fagin's threshold algorithm).
func (m *mixed) Top(k int) []Candidate {
	for depth := 3 * k; ; depth *= 4 {
		var bound float64
		m.words = m.words[:0]
		for i, weight := range [2]float64{1 - m.Weight, m.Weight} {
			top := m.parts[i].Top(depth)
			for _, c := range top {
				m.words = append(m.words, c.Word)
			}
			if len(top) == depth && depth > 0 {
				bound += weight * top[depth-1].Probability
			}
		}
		slices.Sort(m.words)
		m.best.Reset(m.dense.Vocabulary, k)
		for _, w := range slices.Compact(m.words) {
			m.best.Offer(w, m.Prob(w))
		}
		if top := m.best.Ranked(); bound == 0 || len(top) == k && top[k-1].Probability > bound {
			return top
		}
	}
}

func (m *mixed) filled() *Dense {
	for w := len(m.dense.Probabilities); w < m.dense.Vocabulary.Len(); w++ {
		m.dense.Probabilities = append(m.dense.Probabilities, float32(m.Prob(text.ID(w))))
	}
	return &m.dense
}

// MassAbove rounds the floor as the probabilities are, so that a word's own is not above it.
func (m *mixed) MassAbove(floor, temperature float64) float64 {
	return m.filled().MassAbove(float64(float32(floor)), temperature)
}

func (m *mixed) Draw(random *rand.Rand, temperature float64) (text.ID, bool) {
	return m.filled().Draw(random, temperature)
}
