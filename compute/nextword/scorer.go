package nextword

import (
	"context"
	"math"
	"slices"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
)

// Scorer scores running text, for one goroutine. A Session may be one, if it can do better than through Predict.
type Scorer interface {
	// Score sets the log10 probability of each of ids, which follow context, and the length of the
	// n-gram that gave it, or 0. The context is as for Predict. After text.End a new sequence starts.
	Score(context, ids []text.ID, logProbs []float32, lengths []uint8) error
}

// NewScorer returns a scorer of p.
func NewScorer(p Predictor) Scorer {
	session := p.NewSession()
	if scorer, ok := session.(Scorer); ok {
		return scorer
	}
	return &predictingScorer{session: session, length: p.Context(), words: p.Lexicon().Vocabulary.Len()}
}

type predictingScorer struct {
	session       Session
	length, words int
	history       []text.ID
	contexts      [][]text.ID
	sorted        [][]text.ID
	order         []int
}

func (s *predictingScorer) Score(context, ids []text.ID, logProbs []float32, lengths []uint8) error {
	// Each </s> is written as the <s> that follows it, so that every context is a slice of the history.
	s.history, s.contexts, s.order = append(append(s.history[:0], context...), ids...), s.contexts[:0], s.order[:0]
	start := 0
	for i, w := range ids {
		at := len(context) + i
		s.contexts, s.order = append(s.contexts, s.history[max(start, at-s.length):at]), append(s.order, i)
		if w == text.End {
			s.history[at], start = text.Begin, at
		}
	}
	// In the order of a count file, equal contexts come together and near ones share their reads.
	slices.SortFunc(s.order, func(a, b int) int { return compareLatestFirst(s.contexts[a], s.contexts[b]) })
	s.sorted = s.sorted[:0]
	for _, i := range s.order {
		if n := len(s.sorted); n == 0 || !slices.Equal(s.sorted[n-1], s.contexts[i]) {
			s.sorted = append(s.sorted, s.contexts[i])
		}
	}
	next := s.order
	for batch := range slices.Chunk(s.sorted, batchSize) {
		err := s.session.Predict(batch, func(j int, d Distribution) {
			for ; len(next) > 0 && slices.Equal(s.contexts[next[0]], batch[j]); next = next[1:] {
				logProbs[next[0]], lengths[next[0]] = float32(math.Log10(d.Prob(target(ids[next[0]], s.words)))), 0
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func compareLatestFirst(a, b []text.ID) int {
	for i := 1; i <= min(len(a), len(b)); i++ {
		if x, y := a[len(a)-i], b[len(b)-i]; x != y {
			return int(x) - int(y)
		}
	}
	return len(a) - len(b)
}

// batchTokens returns how many tokens p likes to score together, if it says so with a method BatchTokens.
func batchTokens(p Predictor) int {
	if batched, ok := p.(interface{ BatchTokens() int }); ok {
		return batched.BatchTokens()
	}
	return 0
}

// scored is a batch of text with its scores.
type scored struct {
	*text.Batch
	logProbs []float32
	lengths  []uint8
	// before is the context of the first token. It is right only once the batch is settled.
	before  []text.ID
	settled bool
}

// scoreText scores text in parallel. Work gets the batches, some of which are not yet settled
// because they start in the middle of a sequence. Finish then gets them in order, all settled.
func scoreText(ctx context.Context, env job.Env, p Predictor, inputs []string, format text.Format, oov OOV, work, finish func(slot int, s *scored) error) error {
	stream, length := p.Lexicon().Settings.Stream, p.Context()
	var start []text.ID
	if !stream && length > 0 {
		start = []text.ID{text.Begin}
	}
	scorers, slots, carried := make([]Scorer, env.Workers()+1), make([]scored, job.Slots(env.Workers())), slices.Clone(start)
	score := func(worker int, s *scored, n int) error {
		if scorers[worker] == nil {
			scorers[worker] = NewScorer(p)
		}
		return scorers[worker].Score(s.before, s.IDs[:n], s.logProbs, s.lengths)
	}
	return text.Scan{
		Lexicon: reading(p, oov), Format: format, Tokens: batchTokens(p), DropUnknown: oov == Drop,
		Work: func(worker, slot int, b *text.Batch) error {
			s, n := &slots[slot], len(b.IDs)
			*s = scored{b, slices.Grow(s.logProbs[:0], n)[:n], slices.Grow(s.lengths[:0], n)[:n], append(s.before[:0], start...), !stream && !b.Continued}
			if err := score(worker, s, n); err != nil {
				return err
			}
			return work(slot, s)
		},
		Finish: func(slot int, _ *text.Batch) error {
			s := &slots[slot]
			if !s.settled {
				s.before, s.settled = append(s.before[:0], carried...), true
				if err := score(env.Workers(), s, min(length, len(s.IDs))); err != nil {
					return err
				}
			}
			carried = append(append(carried[:0], s.before...), s.IDs[max(0, len(s.IDs)-length):]...)
			for i, w := range slices.Backward(carried) {
				if w == text.End {
					carried = append(append(carried[:0], text.Begin), carried[i+1:]...)
					break
				}
			}
			carried = slices.Delete(carried, 0, max(0, len(carried)-length))
			return finish(slot, s)
		},
	}.Run(ctx, env, "score", inputs)
}
