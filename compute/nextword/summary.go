package nextword

import (
	"fmt"
	"math"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
)

// sums are the scores of a document, or of many.
type sums struct {
	LogProb, UnknownLogProb float64 // of the known words, and of the others
	Tokens, Unknown         int64
}

func (s *sums) add(o sums) {
	*s = sums{s.LogProb + o.LogProb, s.UnknownLogProb + o.UnknownLogProb, s.Tokens + o.Tokens, s.Unknown + o.Unknown}
}

func (s sums) total() float64 { return s.LogProb + s.UnknownLogProb }

func (s sums) perplexity() float64 {
	return math.Exp(-math.Ln10 * s.total() / float64(max(s.Tokens, 1)))
}

// Summary sums up scored text. What is infinite is nil.
type Summary struct {
	Documents            int64    `json:"documents"`
	Kept                 *int64   `json:"kept,omitempty"`
	Tokens               int64    `json:"tokens"`
	OOV                  int64    `json:"oov"`
	LogProbability       *float64 `json:"log10_probability"`
	Perplexity           *float64 `json:"perplexity"`
	PerplexityWithoutOOV *float64 `json:"perplexity_without_oov"`
	// Quantiles are those of the documents' perplexities, within 0.05%, by percent.
	Quantiles map[string]*float64 `json:"quantiles"`
}

func finite(x float64) *float64 {
	if math.IsInf(x, 0) || math.IsNaN(x) {
		return nil
	}
	return &x
}

// suspectUnknown is a share of unknown words that text in the model's language and tokens seldom reaches.
const suspectUnknown = 0.25

// totals is all that a Summary is made from. Those of several shares of the text add up.
type totals struct {
	All             sums
	Documents, Kept int64
	Left            int64 // unknown words that were dropped or skipped
	Perplexities    histogram
	Settings        text.Settings
}

func (t *totals) add(other *totals) {
	t.All.add(other.All)
	t.Documents, t.Kept, t.Left = t.Documents+other.Documents, t.Kept+other.Kept, t.Left+other.Left
	for middle, n := range other.Perplexities.bins {
		t.Perplexities.add(middle, n)
	}
}

func (t *totals) summarise(env job.Env, name string, filter Filter) (Summary, error) {
	if t.Documents == 0 {
		return Summary{}, fmt.Errorf("%s: no documents found; check the file, and the options that choose documents", name)
	}
	if share := float64(t.All.Unknown+t.Left) / float64(t.All.Tokens+t.Left); share > suspectUnknown {
		env.Warn(fmt.Sprintf("%.0f%% of the tokens are unknown to the model; the text may be tokenised unlike its training text, which was read with %s", 100*share, t.Settings))
	}
	known := sums{LogProb: t.All.LogProb, Tokens: t.All.Tokens - t.All.Unknown}
	s := Summary{
		Documents: t.Documents, Tokens: t.All.Tokens, OOV: t.All.Unknown, LogProbability: finite(t.All.total()),
		Perplexity: finite(t.All.perplexity()), PerplexityWithoutOOV: finite(known.perplexity()), Quantiles: map[string]*float64{},
	}
	if filter.limits() {
		s.Kept = &t.Kept
	}
	var total, below int64
	for _, n := range t.Perplexities.bins {
		total += n
	}
	percents := []int64{1, 5, 10, 25, 50, 75, 90, 95, 99}
	for middle, n := range t.Perplexities.bins {
		for below += n; len(percents) > 0 && 100*below >= percents[0]*total; percents = percents[1:] {
			s.Quantiles[fmt.Sprintf("%02d", percents[0])] = finite(float64(middle))
		}
	}
	return s, nil
}
