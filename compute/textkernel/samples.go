package textkernel

import (
	"slices"

	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/text"
)

// passage is running text with text.Begin before each sequence. In a stream, which has no sequences, that id marks a cut.
type passage []text.ID

// passageOf copies a stream, each stretch as often as it counts.
func passageOf(s *text.Stream, size int) passage {
	p := append(make(passage, 0, size), text.Begin)
	s.Stretches(0, len(s.IDs), func(from, to int, times uint64) {
		for range times {
			for _, id := range s.IDs[from:to] {
				if p = append(p, id); id == text.End {
					p = append(p, text.Begin)
				}
			}
		}
	})
	return p
}

// Validation takes a twentieth of a text, up to mostHeld tokens, in blocks from all over it.
const (
	mostHeld   = 40_000
	heldBlocks = 10
)

// holdOut moves validation text out of p. A text of a few lines has none to spare.
func (p passage) holdOut() (training, held passage) {
	size := min(len(p)/20, mostHeld) / heldBlocks
	if size < 10 {
		return p, nil
	}
	// Cuts move on to the start of a sequence if one is near.
	cut := func(at int) int { return at + max(0, slices.Index(p[at:at+size], text.Begin)) }
	kept := 0
	for block := range heldBlocks {
		from := cut((2*block + 1) * len(p) / (2 * heldBlocks))
		to := cut(from + size)
		held = append(append(held, text.Begin), p[from:to]...)
		training, kept = append(append(training, p[kept:from]...), text.Begin), to
	}
	return append(training, p[kept:]...), held
}

// rename replaces each id by its entry in names.
func (p passage) rename(names []text.ID) passage {
	for i, id := range p {
		p[i] = names[id]
	}
	return p
}

// withoutRare returns a copy in which the words that occur under five times are <unk>, or as many of the rarest
// as make up a tenth of the text.
func (p passage) withoutRare(ids int) passage {
	const enough = 5
	counts, names := make([]int, ids), make([]text.ID, ids)
	for _, id := range p {
		counts[id]++
	}
	var tokens [enough + 1]int // of the words with each count
	for _, n := range counts {
		tokens[min(n, enough)] += n
	}
	least := 1
	for lost := tokens[1]; least < enough && lost <= len(p)/10; lost += tokens[least] {
		least++
	}
	for id, n := range counts {
		if n >= least || id < int(text.FirstWord) {
			names[id] = text.ID(id)
		}
	}
	return slices.Clone(p).rename(names)
}

// samples is the positions of a passage whose words a model learns to predict.
type samples struct {
	passage passage
	at      []int
	length  int     // of a context
	words   text.ID // ids from here on are known only as context
}

// samplesOf lists the positions that the evaluator would judge under the same options, up to limit if that is set.
func samplesOf(p passage, words int, stream bool, o Options, limit int) samples {
	s := samples{passage: p, length: o.Context, words: text.ID(words)}
	outside := func(id text.ID) bool { return id == text.Unknown || id >= s.words }
	if o.OOV == nextword.Drop {
		s.passage = slices.DeleteFunc(p, outside)
	}
	for i, id := range s.passage {
		context := s.before(i, s.length)
		if id == text.Begin || stream && context[0] == text.Begin || o.OOV == nextword.Skip && (outside(id) || slices.ContainsFunc(context, outside)) {
			continue
		}
		if s.at = append(s.at, i); len(s.at) == limit {
			break
		}
	}
	return s
}

// before returns up to length words before a position, as far back as the start of their sequence.
func (s samples) before(position, length int) []text.ID {
	from := position
	for from > 0 && position-from < length && (from == position || s.passage[from] != text.Begin) {
		from--
	}
	return s.passage[from:position]
}

func (s samples) len() int                { return len(s.at) }
func (s samples) context(i int) []text.ID { return s.before(s.at[i], s.length) }

func (s samples) target(i int) text.ID {
	if id := s.passage[s.at[i]]; id < s.words {
		return id
	}
	return text.Unknown
}

func (s samples) contexts() [][]text.ID {
	contexts := make([][]text.ID, s.len())
	for i := range contexts {
		contexts[i] = s.context(i)
	}
	return contexts
}

// span returns the samples from to to−1.
func (s samples) span(from, to int) samples {
	s.at = s.at[from:to]
	return s
}

// thinned returns at most n of the samples, evenly spaced.
func (s samples) thinned(n int) samples {
	if all := s.at; len(all) > n {
		s.at = make([]int, n)
		for i := range s.at {
			s.at[i] = all[i*len(all)/n]
		}
	}
	return s
}

// counts returns how often each word is the target.
func (s samples) counts() []float64 {
	counts := make([]float64, s.words)
	for i := range s.at {
		counts[s.target(i)]++
	}
	return counts
}
