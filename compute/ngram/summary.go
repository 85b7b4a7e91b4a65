package ngram

import (
	"context"
	"math"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
)

// Summary describes counts as a Markov chain whose states are the contexts of length k = Order-1.
type Summary struct {
	Order      int    `json:"order"`
	Tokens     uint64 `json:"tokens"`
	Sequences  uint64 `json:"sequences"`
	Vocabulary int    `json:"vocabulary"` // without <unk>, <s> and </s>
	// NGrams is the distinct n-grams of each order, with <s> and </s> where they occur.
	NGrams []int64 `json:"ngrams"`
	// States is the full-length contexts that have a successor.
	States int64 `json:"states"`
	// PossibleStates is V^k, where V counts the distinct tokens, or the largest float64 if that is more.
	PossibleStates float64 `json:"possible_states"`
	ObservedShare  float64 `json:"observed_share"` // States / V^k
	// Density is the share of the transition matrix that is not zero: it has a row for each possible state, and a column for each word.
	Density float64 `json:"density"`
	// Positions is the tokens that are predicted: all, and each </s>, but not the first k of a stream.
	Positions uint64 `json:"positions"`
	// ConditionalEntropy is H(next | context) over those positions, in nats.
	ConditionalEntropy float64 `json:"conditional_entropy"`
}

// Padding returns how many of the oldest words of a state's context are no part of the text:
// all its <s> in a stream, and otherwise all but one.
func (s *State) Padding(stream bool) (n int) {
	for n < len(s.Context) && s.Context[n] == text.Begin {
		n++
	}
	if stream {
		return n
	}
	return max(n-1, 0)
}

// Total returns the count of the state.
func (s *State) Total() (total uint64) {
	for _, count := range s.Count {
		total += count
	}
	return total
}

// Surprise returns the state's count times the entropy of its next word, in nats.
func (s *State) Surprise() (nats float64) {
	if len(s.Count) == 1 {
		return 0
	}
	total := float64(s.Total())
	for _, count := range s.Count {
		if count > 0 {
			nats += float64(count) * math.Log(total/float64(count))
		}
	}
	return nats
}

// Summarise reads all the counts.
func (c *Counts) Summarise(ctx context.Context, env job.Env) (Summary, error) {
	k, stream := c.Order-1, c.Settings.Stream
	s := Summary{Order: c.Order, Tokens: c.Tokens, Sequences: c.Ends, Vocabulary: c.Result().Vocabulary, NGrams: make([]int64, c.Order)}
	// Below the top order, an n-gram either is a context or ends in </s>.
	previous, sinceEnd := make([]text.ID, k), -1
	first := true
	err := c.Each(ctx, env, "summarise", nil, func(_ int, r *Records) error {
		for state := range r.States() {
			shared := state.Shared
			for !first && shared < k && state.Context[k-1-shared] == previous[k-1-shared] {
				shared++ // across runs
			}
			first, sinceEnd = false, min(sinceEnd, shared)
			copy(previous, state.Context)
			length := k - state.Padding(stream)
			for n := shared; n < length; n++ {
				s.NGrams[n]++
			}
			if s.addState(state, length, sinceEnd) {
				sinceEnd = k
			}
			if total := state.Total(); length == k || !stream {
				s.Positions, s.ConditionalEntropy = s.Positions+total, s.ConditionalEntropy+state.Surprise()
			}
		}
		return nil
	})
	if stream {
		s.Sequences = 0
	} else if k == 0 {
		s.NGrams[0]++ // <s>, which no context shows at this order
	}
	s.ConditionalEntropy /= float64(max(s.Positions, 1))
	s.PossibleStates = min(math.Pow(float64(s.NGrams[0]), float64(k)), math.MaxFloat64)
	s.ObservedShare = float64(s.States) / s.PossibleStates
	s.Density = float64(s.NGrams[k]) / s.PossibleStates / float64(s.NGrams[0])
	return s, err
}

// addState counts the n-grams of a state that are not contexts. Its context has length real words,
// of which the last state that could end shares sinceEnd. It tells whether this one can end.
func (s *Summary) addState(state *State, length, sinceEnd int) (ends bool) {
	k, successors := s.Order-1, int64(0)
	for i, w := range state.Next {
		if state.Count[i] > 0 {
			successors, ends = successors+1, ends || w == text.End
		}
	}
	for n := sinceEnd + 1; ends && n <= min(length, k-1); n++ {
		s.NGrams[n]++
	}
	if length == k && successors > 0 {
		s.States, s.NGrams[k] = s.States+1, s.NGrams[k]+successors
	}
	return ends
}
