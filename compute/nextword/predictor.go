// Package nextword is the interface of a model that predicts the next word, and all
// that needs only that: metrics and sampling. N-gram and kernel models share it, so
// their figures compare.
package nextword

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/markern/markern/compute/text"
)

// Predictor is a model of the next word. It is safe for concurrent use.
type Predictor interface {
	Lexicon() text.Lexicon
	// Context returns how many words of history it uses.
	Context() int
	// NewSession returns scratch space for one goroutine.
	NewSession() Session
}

// Reading returns the lexicon that p reads text with. That is its own, unless it has a method
// ContextLexicon for a longer one, whose further words it takes as context but predicts as text.Unknown.
func Reading(p Predictor) text.Lexicon {
	if wider, ok := p.(interface{ ContextLexicon() text.Lexicon }); ok {
		return wider.ContextLexicon()
	}
	return p.Lexicon()
}

// reading is Reading, except that words are dropped or skipped by the vocabulary that p predicts.
func reading(p Predictor, oov OOV) text.Lexicon {
	if oov == Drop || oov == Skip {
		return p.Lexicon()
	}
	return Reading(p)
}

// target returns what a predictor of so many words takes w for, as the word to predict.
func target(w text.ID, words int) text.ID {
	if int(w) >= words {
		return text.Unknown
	}
	return w
}

// Session makes predictions for one goroutine.
type Session interface {
	// Predict calls visit with the distribution after each of contexts, in order; the
	// distribution is valid during that call. A context has at most Context words, the
	// oldest first. A shorter one is the start of a sequence, and then its first word is
	// text.Begin, unless the settings say Stream.
	Predict(contexts [][]text.ID, visit func(i int, d Distribution)) error
}

// Distribution is the probabilities of the words after one context. They sum to 1, or are all 0.
//
// All but text.Unknown and text.Begin are "offered", and only those are ever predicted.
type Distribution interface {
	Prob(w text.ID) float64
	// Top returns the k most probable offered words, or as many as have a probability
	// above 0, in the order of Rank. The result is valid until the next call.
	Top(k int) []Candidate
	// MassAbove returns the sum of p^(1/temperature) over the offered words whose p is above floor.
	MassAbove(floor, temperature float64) float64
	// Draw picks an offered word with a chance in proportion to p^(1/temperature), unless all are impossible.
	Draw(random *rand.Rand, temperature float64) (w text.ID, ok bool)
}

// Counted is the Distribution of an n-gram model.
type Counted interface {
	// Seen tells whether training met the whole context, and in what share of its
	// positions. That share is NaN if the model keeps no counts.
	Seen() (seen bool, share float64)
}

// Candidate is a word and its probability.
type Candidate struct {
	Word        text.ID
	Probability float64
}

// Offered tells whether a word may be predicted.
func Offered(w text.ID) bool { return w > text.Begin }

// Rank orders candidates by falling probability, and ties by the words' bytes.
func Rank(v *text.Vocabulary) func(a, b Candidate) int {
	return func(a, b Candidate) int {
		switch {
		case a.Probability > b.Probability:
			return -1
		case a.Probability < b.Probability:
			return 1
		}
		return bytes.Compare(v.Bytes(a.Word), v.Bytes(b.Word))
	}
}

// Best gathers the first K candidates by Rank, of those that are offered and possible, in O(1) time for each.
type Best struct {
	vocabulary *text.Vocabulary
	k          int
	kept       []Candidate
	worst      Candidate // of the K that were kept at the last trim
}

// Reset starts again, to keep k.
func (b *Best) Reset(v *text.Vocabulary, k int) {
	*b = Best{vocabulary: v, k: k, kept: b.kept[:0], worst: Candidate{Probability: math.SmallestNonzeroFloat64}}
}

// Wants tells whether a candidate of this probability could be among the best.
func (b *Best) Wants(probability float64) bool { return probability >= b.worst.Probability }

// Offer considers one candidate.
func (b *Best) Offer(w text.ID, probability float64) {
	if b.Wants(probability) {
		b.consider(Candidate{w, probability})
	}
}

func (b *Best) consider(c Candidate) {
	if !Offered(c.Word) || b.worst.Word != text.Unknown && Rank(b.vocabulary)(c, b.worst) > 0 {
		return
	}
	if b.kept = append(b.kept, c); len(b.kept)/2 > b.k {
		b.Ranked()
	}
}

// Ranked returns the best so far, in order.
func (b *Best) Ranked() []Candidate {
	slices.SortFunc(b.kept, Rank(b.vocabulary))
	if len(b.kept) >= b.k {
		if b.kept = b.kept[:b.k]; b.k > 0 {
			b.worst = b.kept[b.k-1]
		}
	}
	return b.kept
}

// Dense is a Distribution with a probability stored for each id.
type Dense struct {
	Vocabulary    *text.Vocabulary
	Probabilities []float32

	best Best
}

// Prob implements Distribution.
func (d *Dense) Prob(w text.ID) float64 { return float64(d.Probabilities[w]) }

// Top implements Distribution.
func (d *Dense) Top(k int) []Candidate {
	d.best.Reset(d.Vocabulary, k)
	for w, p := range d.Probabilities {
		d.best.Offer(text.ID(w), float64(p))
	}
	return d.best.Ranked()
}

// MassAbove implements Distribution.
func (d *Dense) MassAbove(floor, temperature float64) (mass float64) {
	for _, p := range d.Probabilities[text.End:] {
		if float64(p) > floor {
			mass += Temper(float64(p), temperature)
		}
	}
	return mass
}

// Draw implements Distribution.
func (d *Dense) Draw(random *rand.Rand, temperature float64) (text.ID, bool) {
	offered, mass := d.Probabilities[text.End:], d.MassAbove(0, temperature)
	return text.End + text.ID(Pick(random.Float64()*mass, len(offered), func(i int) float64 {
		return Temper(float64(offered[i]), temperature)
	})), mass > 0
}

// Temper returns p^(1/temperature).
func Temper(p, temperature float64) float64 {
	if temperature == 1 {
		return p
	}
	return math.Pow(p, 1/temperature)
}

// Pick returns the first of n weights at which their running sum passes at. If rounding
// leaves the sum short, it is the last that is above 0.
func Pick(at float64, n int, weight func(i int) float64) (picked int) {
	for i := 0; i < n && at >= 0; i++ {
		if w := weight(i); w > 0 {
			picked, at = i, at-w
		}
	}
	return picked
}
