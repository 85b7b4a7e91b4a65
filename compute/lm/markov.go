package lm

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/mmap"
)

// MarkovKind is an unsmoothed or add-k model. It has the sections of a count file, and:
//
//	markov  JSON: the MarkovSettings
var MarkovKind = container.Kind{Tag: "markov", Name: "a Markov model", Maker: "ngramd train --smoothing none", Version: 1}

// MarkovSettings turn counts into probabilities: p(w|h) = (N(h,w) + K) / (N(h) + K·V),
// where V counts the words, <unk> and, unless the text is a stream, </s>.
// With K = 0 that is the maximum-likelihood estimate of the thesis's chapter 3.
type MarkovSettings struct {
	K float64 `json:"k"`
	// UniformUnseen gives every word the same probability after an unseen context, in place of none.
	UniformUnseen bool `json:"uniform_unseen"`
}

// Markov is a model that is its counts. It predicts from the whole context, and never backs off.
type Markov struct {
	Counts *ngram.Counts
	MarkovSettings
}

// Lexicon implements nextword.Predictor.
func (m *Markov) Lexicon() text.Lexicon { return m.Counts.Lexicon }

// Context implements nextword.Predictor.
func (m *Markov) Context() int { return m.Counts.Order - 1 }

// BatchTokens tells nextword.Score to sort enough contexts together that several share each block of counts that is decoded.
func (m *Markov) BatchTokens() int { return int(m.Counts.Records / 64) }

// Close closes the counts.
func (m *Markov) Close() { m.Counts.Close() }

// NewSession implements nextword.Predictor.
func (m *Markov) NewSession() nextword.Session {
	s := &markovSession{Markov: m, finder: m.Counts.NewFinder(), first: text.End, wide: map[string]*successors{}}
	if m.Counts.Settings.Stream {
		s.first = text.FirstWord
	}
	return s
}

// successors is a row of the transition counts, sorted by word.
type successors struct {
	words  []text.ID
	counts []uint64
	total  uint64
}

// markovSession is also the distribution after its current context.
type markovSession struct {
	*Markov
	finder *ngram.Finder
	first  text.ID // of the offered words that can occur

	*successors
	scratch     successors
	added, norm float64 // p = (count + added) / norm

	wide        map[string]*successors // rows that took several blocks to read
	wideWords   int
	best, fixed nextword.Best
	alphabet    []nextword.Candidate // the first offered words by their bytes
}

const (
	wideRow      = 4096
	maxWideWords = 1 << 22
)

func (s *markovSession) Predict(contexts [][]text.ID, visit func(int, nextword.Distribution)) error {
	for i, context := range contexts {
		if err := s.find(context); err != nil {
			return err
		}
		if s.added = s.K; s.total == 0 && s.UniformUnseen {
			s.added = 1
		}
		s.norm = float64(s.total) + s.added*float64(s.offered()+1)
		visit(i, s)
	}
	return nil
}

func (s *markovSession) offered() int { return s.Counts.Vocabulary.Len() - int(s.first) }

func (s *markovSession) find(context []text.ID) error {
	if s.successors = s.wide[contextKey(context)]; s.successors != nil {
		return nil
	}
	row := &s.scratch
	s.successors, *row = row, successors{words: row.words[:0], counts: row.counts[:0]}
	// The start of a stream has a short context, which stands for all that end with it.
	sums := map[text.ID]uint64{}
	short := len(context) < s.Context() && s.Counts.Settings.Stream
	err := s.finder.Successors(context, func(next []text.ID, counts []uint64) {
		for i, count := range counts {
			if row.total += count; short {
				sums[next[i]] += count
			} else {
				row.words, row.counts = append(row.words, next[i]), append(row.counts, count)
			}
		}
	})
	if short {
		for _, w := range slices.Sorted(maps.Keys(sums)) {
			row.words, row.counts = append(row.words, w), append(row.counts, sums[w])
		}
	}
	if err == nil && (short || len(row.words) > wideRow) && s.wideWords < maxWideWords {
		s.wide[contextKey(context)] = &successors{slices.Clone(row.words), slices.Clone(row.counts), row.total}
		s.wideWords += len(row.words)
	}
	return err
}

func contextKey(context []text.ID) string { return string(mmap.Bytes(context)) }

// Count returns how often w followed the context.
func (s *markovSession) Count(w text.ID) uint64 {
	if i, found := slices.BinarySearch(s.words, w); found {
		return s.counts[i]
	}
	return 0
}

func (s *markovSession) probability(count uint64) float64 {
	if s.norm == 0 {
		return 0
	}
	return (float64(count) + s.added) / s.norm
}

func (s *markovSession) Prob(w text.ID) float64 {
	if w != text.Unknown && w < s.first {
		return 0
	}
	return s.probability(s.Count(w))
}

func (s *markovSession) Seen() (bool, float64) {
	positions := s.Counts.Tokens + s.Counts.Ends
	if s.Counts.Settings.Stream {
		positions = s.Counts.Tokens - min(uint64(s.Context()), s.Counts.Tokens-1)
	}
	return s.total > 0, float64(s.total) / float64(positions)
}

// seenWeight returns the tempered probability of successor i, or 0 if it is not offered.
func (s *markovSession) seenWeight(i int, temperature float64) float64 {
	if s.words[i] < s.first {
		return 0
	}
	return nextword.Temper(s.probability(s.counts[i]), temperature)
}

// unseen returns how many offered words never followed the context.
func (s *markovSession) unseen() int {
	markers, _ := slices.BinarySearch(s.words, s.first)
	return s.offered() - (len(s.words) - markers)
}

func (s *markovSession) Top(k int) []nextword.Candidate {
	v := s.Counts.Vocabulary
	s.best.Reset(v, k)
	for i, w := range s.words {
		s.best.Offer(w, s.seenWeight(i, 1))
	}
	top := s.best.Ranked()
	if s.added == 0 || len(top) == k {
		return top
	}
	if len(s.alphabet) < min(k, s.offered()) {
		s.fixed.Reset(v, 2*k)
		for w := s.first; int(w) < v.Len(); w++ {
			s.fixed.Offer(w, 1)
		}
		s.alphabet = s.fixed.Ranked()
	}
	for _, c := range s.alphabet[:min(k, len(s.alphabet))] {
		if len(top) < k && s.Count(c.Word) == 0 {
			top = append(top, nextword.Candidate{Word: c.Word, Probability: s.probability(0)})
		}
	}
	return top
}

func (s *markovSession) masses(floor, temperature float64) (seen, unseen float64) {
	for i, count := range s.counts {
		if s.probability(count) > floor {
			seen += s.seenWeight(i, temperature)
		}
	}
	if s.probability(0) > floor {
		unseen = float64(s.unseen()) * nextword.Temper(s.probability(0), temperature)
	}
	return seen, unseen
}

func (s *markovSession) MassAbove(floor, temperature float64) float64 {
	seen, unseen := s.masses(floor, temperature)
	return seen + unseen
}

func (s *markovSession) Draw(random *rand.Rand, temperature float64) (text.ID, bool) {
	seen, unseen := s.masses(0, temperature)
	if seen+unseen == 0 {
		return 0, false
	}
	if at := random.Float64() * (seen + unseen); at < seen || unseen == 0 {
		return s.words[nextword.Pick(at, len(s.words), func(i int) float64 { return s.seenWeight(i, temperature) })], true
	}
	for {
		if w := s.first + text.ID(random.IntN(s.offered())); s.Count(w) == 0 {
			return w, true
		}
	}
}
