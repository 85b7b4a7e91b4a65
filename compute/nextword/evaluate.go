package nextword

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
)

// OOV says what becomes of test words outside the vocabulary.
type OOV string

// The choices.
const (
	AsUnknown OOV = "unk"  // score them as <unk>; the default
	Drop      OOV = "drop" // delete them from the text
	Skip      OOV = "skip" // skip every window that holds one
)

// EvalOptions choose the positions to judge.
type EvalOptions struct {
	OOV OOV
	// Window is how many words before a position Skip looks at, and a stream needs before its first.
	// It defaults to the model's context. Models that share it are judged on the same positions.
	Window int
}

// Metrics are those of section 3.2 of the thesis. Logarithms are natural, and shares lie in [0, 1].
type Metrics struct {
	Positions uint64 `json:"positions"`
	// Perplexity and CrossEntropy are nil if they are infinite.
	Perplexity   *float64 `json:"perplexity"`
	CrossEntropy *float64 `json:"cross_entropy"`
	// Entropy (3.19) and ConditionalEntropy (3.20) are those of the test text's own frequencies.
	Entropy            float64 `json:"entropy"`
	ConditionalEntropy float64 `json:"conditional_entropy"`

	Top1 float64 `json:"top1"`
	Top3 float64 `json:"top3"`
	Top5 float64 `json:"top5"`
	// Random is the chance of a uniform guess, and Majority the accuracy of always guessing MajorityWord.
	Random       float64 `json:"random"`
	Majority     float64 `json:"majority"`
	MajorityWord string  `json:"majority_word"`
	Unknown      float64 `json:"unknown"` // the share of positions whose word is <unk>

	ZeroProbability float64 `json:"zero_probability"`
	// LogLikelihoodFinite sums the finite terms of (3.24) and divides by all positions, as the
	// thesis does, so it improves as a model covers less. LogLikelihoodPerFinite divides by those terms.
	LogLikelihoodFinite    float64 `json:"log_likelihood_finite"`
	LogLikelihoodPerFinite float64 `json:"log_likelihood_per_finite"`
	// States is the distinct test contexts. KLFinite is (3.28) over those whose divergence is finite,
	// weighted by training frequency if the model keeps counts, and otherwise by test frequency.
	States           int64   `json:"states"`
	InfiniteKLStates int64   `json:"infinite_kl_states"`
	KLFinite         float64 `json:"kl_finite"`
	// UnseenContexts is nil unless the model is an n-gram model.
	UnseenContexts *float64 `json:"unseen_contexts,omitempty"`

	CommonestContext      string `json:"commonest_context"`
	CommonestContextCount uint64 `json:"commonest_context_count"`
}

// EvaluateFiles judges p on text files or token streams.
func EvaluateFiles(ctx context.Context, env job.Env, p Predictor, inputs []string, format text.Format, options EvalOptions) (Metrics, error) {
	stream, err := text.ReadKnown(ctx, env, inputs, reading(p, options.OOV), format, options.OOV == Drop)
	if err != nil {
		return Metrics{}, err
	}
	defer stream.Close()
	m, err := Evaluate(ctx, env, p, stream, options)
	if errors.Is(err, errNoPositions) {
		err = fmt.Errorf("%s: %w", inputs[0], err)
	}
	return m, err
}

var errNoPositions = errors.New("no position is left to judge; give more text, or another --oov")

// Evaluate judges p on a stream that text.ReadKnown made with p's lexicon, or with Reading(p).
func Evaluate(ctx context.Context, env job.Env, p Predictor, stream *text.Stream, options EvalOptions) (Metrics, error) {
	var (
		all      tally
		words    = make([]uint64, p.Lexicon().Vocabulary.Len())
		sessions = make([]Session, env.Workers())
	)
	err := EachState(ctx, env, stream, p.Context(), options, func(states []ngram.State) error {
		tallies := make([]tally, (len(states)+batchSize-1)/batchSize)
		err := job.ForEach(ctx, len(sessions), len(tallies), func(worker, i int) error {
			if sessions[worker] == nil {
				sessions[worker] = p.NewSession()
			}
			batch := states[i*batchSize : min((i+1)*batchSize, len(states))]
			return sessions[worker].Predict(Contexts(batch, p.Context()), func(j int, d Distribution) { tallies[i].judge(&batch[j], d, len(words)) })
		})
		for _, t := range tallies { // in order, so that threads change no digit
			all.add(t)
		}
		for _, state := range states {
			for i, w := range state.Next {
				words[target(w, len(words))] += state.Count[i]
			}
		}
		return err
	})
	if err != nil || all.positions == 0 {
		return Metrics{}, cmp.Or(err, errNoPositions)
	}
	return all.metrics(stream.Lexicon, words), nil
}

// batchSize is enough contexts for a kernel model's matrix products.
const batchSize = 256

// Contexts returns the last words, at most length, of the context of each state.
func Contexts(states []ngram.State, length int) [][]text.ID {
	contexts := make([][]text.ID, len(states))
	for i, state := range states {
		contexts[i] = state.Context[max(0, len(state.Context)-length):]
	}
	return contexts
}

// EachState visits the windows of a stream that options choose, for a model with so many words of
// context. Windows with the same context come as one state, without padding, so each is predicted once.
func EachState(ctx context.Context, env job.Env, stream *text.Stream, length int, options EvalOptions, visit func([]ngram.State) error) error {
	window := cmp.Or(options.Window, length)
	if window < length || window >= ngram.MaxOrder {
		return job.UsageError(fmt.Sprintf("--context must lie between the model's context, %d, and %d", length, ngram.MaxOrder-1))
	}
	ws := job.Scratch(env)
	defer ws.Close()
	counts, err := ngram.FromStream(ctx, ws, stream, window+1)
	if err != nil {
		return err
	}
	var (
		states   []ngram.State
		contexts []text.ID
	)
	return counts.Each(ctx, env, "evaluate", nil, func(_ int, r *ngram.Records) error {
		states, contexts = states[:0], contexts[:0]
		for state := range r.States() {
			s, padding := *state, state.Padding(stream.Settings.Stream)
			if options.OOV == Skip && s.Next[0] == text.Unknown {
				s.Next, s.Count = s.Next[1:], s.Count[1:]
			}
			if s.Total() == 0 || stream.Settings.Stream && padding > 0 || options.OOV == Skip && slices.Contains(s.Context, text.Unknown) {
				continue
			}
			contexts = append(contexts, s.Context[padding:]...)
			s.Context = slices.Clip(contexts[len(contexts)-(window-padding):])
			states = append(states, s)
		}
		return visit(states)
	})
}

// tally is the sums behind Metrics.
type tally struct {
	positions, zeros, unseen uint64
	hits                     [5]uint64 // by rank
	states, infinite         int64
	logLikelihood, surprise  float64
	klByTraining, klByTest   float64
	counted                  bool
	commonest                []text.ID
	commonestCount           uint64
}

func (t *tally) judge(state *ngram.State, d Distribution, words int) {
	total, surprise := state.Total(), state.Surprise()
	var (
		logLikelihood float64
		zeros         uint64
	)
	for i, w := range state.Next {
		if p := d.Prob(target(w, words)); p > 0 {
			logLikelihood += float64(state.Count[i]) * math.Log(p)
		} else {
			zeros += state.Count[i]
		}
	}
	for rank, c := range d.Top(len(t.hits)) {
		if i, found := slices.BinarySearch(state.Next, c.Word); found {
			t.hits[rank] += state.Count[i]
		}
	}
	t.add(tally{positions: total, zeros: zeros, states: 1, logLikelihood: logLikelihood, surprise: surprise, commonest: state.Context, commonestCount: total})
	trainingShare := math.NaN()
	if counted, ok := d.(Counted); ok {
		var seen bool
		if seen, trainingShare = counted.Seen(); !seen {
			t.unseen += total
		}
		t.counted = true
	}
	if zeros > 0 {
		t.infinite++
	} else if divergence := (-logLikelihood - surprise) / float64(total); math.IsNaN(trainingShare) { // (3.29)
		t.klByTest += divergence * float64(total)
	} else {
		t.klByTraining += divergence * trainingShare
	}
}

func (t *tally) add(o tally) {
	t.positions, t.zeros, t.unseen = t.positions+o.positions, t.zeros+o.zeros, t.unseen+o.unseen
	t.states, t.infinite, t.counted = t.states+o.states, t.infinite+o.infinite, t.counted || o.counted
	t.logLikelihood, t.surprise = t.logLikelihood+o.logLikelihood, t.surprise+o.surprise
	t.klByTraining, t.klByTest = t.klByTraining+o.klByTraining, t.klByTest+o.klByTest
	for rank, hits := range o.hits {
		t.hits[rank] += hits
	}
	if o.commonestCount > t.commonestCount {
		t.commonest, t.commonestCount = slices.Clone(o.commonest), o.commonestCount
	}
}

func (t *tally) metrics(lexicon text.Lexicon, words []uint64) Metrics {
	n := float64(t.positions)
	share := func(count uint64) float64 { return float64(count) / n }
	top3 := t.hits[0] + t.hits[1] + t.hits[2]
	majority := text.End + text.ID(slices.Index(words[text.End:], slices.Max(words[text.End:])))
	offered := len(words) - int(text.End)
	if lexicon.Settings.Stream {
		offered--
	}
	m := Metrics{
		Positions: t.positions, ConditionalEntropy: t.surprise / n,
		Top1: share(t.hits[0]), Top3: share(top3), Top5: share(top3 + t.hits[3] + t.hits[4]),
		Random: 1 / float64(max(offered, 1)), Majority: share(words[majority]), MajorityWord: lexicon.Vocabulary.Word(majority), Unknown: share(words[text.Unknown]),
		ZeroProbability: share(t.zeros), LogLikelihoodFinite: t.logLikelihood / n, LogLikelihoodPerFinite: t.logLikelihood / max(1, n-float64(t.zeros)),
		States: t.states, InfiniteKLStates: t.infinite, KLFinite: t.klByTraining + t.klByTest/n,
		CommonestContext: lexicon.Join(t.commonest), CommonestContextCount: t.commonestCount,
	}
	for _, count := range words {
		if count > 0 {
			m.Entropy -= share(count) * math.Log(share(count))
		}
	}
	if t.zeros == 0 {
		m.CrossEntropy, m.Perplexity = new(-m.LogLikelihoodFinite), new(min(math.Exp(-m.LogLikelihoodFinite), math.MaxFloat64))
	}
	if t.counted {
		m.UnseenContexts = new(share(t.unseen))
	}
	return m
}
