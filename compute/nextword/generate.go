package nextword

import (
	"context"
	"math/rand/v2"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
)

// History returns what a predictor knows after a prompt that starts a sequence.
func History(p Predictor, prompt string) ([]text.ID, error) {
	ids, err := Reading(p).Tokenize(prompt)
	if !p.Lexicon().Settings.Stream {
		ids = append([]text.ID{text.Begin}, ids...)
	}
	return ids, err
}

// after calls visit with the distribution that follows history.
func after(s Session, context int, history []text.ID, visit func(Distribution)) error {
	return s.Predict([][]text.ID{history[max(0, len(history)-context):]}, func(_ int, d Distribution) { visit(d) })
}

// Suggestion is a likely next word.
type Suggestion struct {
	Word        string  `json:"word"`
	Probability float64 `json:"probability"`
	Count       uint64  `json:"count,omitempty"` // in training, if the model keeps counts
}

// Next returns the k most probable words after a prompt.
func Next(p Predictor, prompt string, k int) ([]Suggestion, error) {
	history, err := History(p, prompt)
	if err != nil {
		return nil, err
	}
	next := []Suggestion{}
	err = after(p.NewSession(), p.Context(), history, func(d Distribution) {
		counts, _ := d.(interface{ Count(text.ID) uint64 })
		for i, c := range d.Top(min(k, p.Lexicon().Vocabulary.Len())) {
			if next = append(next, Suggestion{Word: p.Lexicon().Vocabulary.Word(c.Word), Probability: c.Probability}); counts != nil {
				next[i].Count = counts.Count(c.Word)
			}
		}
	})
	return next, err
}

// Decoding says how a distribution becomes a word: tempered, then cut to the top K, then to the top P.
type Decoding struct {
	Temperature float64 // 1 samples the model as it is; 0 is greedy, with random ties
	TopK        int     // 0 keeps all
	TopP        float64 // the fewest words with this share of the mass, and any that tie with the last; 0 or 1 keeps all
}

// Below coldest, tempered probabilities may underflow, and all but the first coldTop words are negligible.
const (
	coldest = 0.05
	coldTop = 1024
	// A nucleus that so many draws miss is hardly more than the best word, or belongs to a damaged model.
	nucleusTries = 1 << 14
)

// Choose picks the next word. It returns false if no offered word is possible.
func (o Decoding) Choose(d Distribution, random *rand.Rand) (text.ID, bool) {
	nucleus := o.TopP > 0 && o.TopP < 1
	var top []Candidate
	switch {
	case o.Temperature == 0:
		top, o.Temperature, nucleus = tiedBest(d), 1, false
	case o.TopK > 0:
		top = d.Top(o.TopK)
	case o.Temperature < coldest:
		top = d.Top(coldTop)
	case nucleus:
		return o.drawNucleus(d, random)
	default:
		return d.Draw(random, o.Temperature)
	}
	if len(top) == 0 {
		return 0, false
	}
	weight := func(i int) float64 { return Temper(top[i].Probability/top[0].Probability, o.Temperature) }
	if nucleus {
		n, mass := 0, o.TopP*sum(len(top), weight)
		for ; n < len(top) && (mass > 0 || top[n].Probability == top[n-1].Probability); n++ {
			mass -= weight(n)
		}
		top = top[:n]
	}
	return top[Pick(random.Float64()*sum(len(top), weight), len(top), weight)].Word, true
}

func sum(n int, weight func(int) float64) (total float64) {
	for i := range n {
		total += weight(i)
	}
	return total
}

func tiedBest(d Distribution) []Candidate {
	for k := 2; ; k *= 4 {
		top := d.Top(k)
		for i, c := range top {
			if c.Probability < top[0].Probability {
				return top[:i]
			}
		}
		if len(top) < k {
			return top
		}
	}
}

// drawNucleus draws until the word is in the nucleus, which takes at most 1/TopP tries on average however many words that holds.
func (o Decoding) drawNucleus(d Distribution, random *rand.Rand) (text.ID, bool) {
	mass := o.TopP * d.MassAbove(0, o.Temperature)
	for range nucleusTries {
		if w, ok := d.Draw(random, o.Temperature); !ok || d.MassAbove(d.Prob(w), o.Temperature) <= mass*(1-1e-9) {
			return w, ok
		}
	}
	o.Temperature = 0
	return o.Choose(d, random)
}

// Stop is why generation ended.
type Stop string

// The reasons to stop.
const (
	StopLength Stop = "length"   // as many words as were asked for
	StopEnd    Stop = "end"      // the model chose </s>
	StopUnseen Stop = "dead end" // the model gives no word a chance after this context
)

// Generator continues prompts. It is for one goroutine.
type Generator struct {
	predictor Predictor
	session   Session
	decoding  Decoding
	random    *rand.Rand
}

// NewGenerator returns a generator whose choices follow from seed.
func NewGenerator(p Predictor, decoding Decoding, seed uint64) (*Generator, error) {
	if !(decoding.Temperature >= 0) || decoding.TopK < 0 || !(decoding.TopP >= 0 && decoding.TopP <= 1) {
		return nil, job.UsageError("--temperature and --top-k cannot be negative, and --top-p lies between 0 and 1")
	}
	return &Generator{p, p.NewSession(), decoding, rand.New(rand.NewPCG(seed, 0))}, nil
}

// Continue returns up to n words that follow history, which History gives, without the closing </s>.
func (g *Generator) Continue(ctx context.Context, history []text.ID, n int) ([]text.ID, Stop, error) {
	start := len(history)
	history = history[:start:start]
	for range n {
		var (
			word     text.ID
			possible bool
		)
		err := after(g.session, g.predictor.Context(), history, func(d Distribution) { word, possible = g.decoding.Choose(d, g.random) })
		switch {
		case err != nil:
			return nil, "", err
		case ctx.Err() != nil:
			return nil, "", context.Cause(ctx)
		case !possible:
			return history[start:], StopUnseen, nil
		case word == text.End:
			return history[start:], StopEnd, nil
		}
		history = append(history, word)
	}
	return history[start:], StopLength, nil
}
