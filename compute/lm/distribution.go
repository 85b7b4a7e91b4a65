package lm

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/markern/markern/compute/lm/arpa"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/text"
)

// backoffSession is also the distribution after its current context.
//
// That is a few lists, one for each length of context. A word takes its probability from the
// longest that has it, times the backoffs of the longer contexts. What is learnt of a long
// list is kept, so no answer takes a pass over the vocabulary but the first.
type backoffSession struct {
	model *trie.Model
	batch trie.Batch
	state []trie.Context

	levels []level // from the empty context up, without the empty lists
	seen   bool

	lists      map[trie.List]*listFacts
	remembered int // entries in those
	looked     int // words whose row was known before their id
	top        []nextword.Candidate
}

type level struct {
	trie.List
	backoff float64 // the log10 backoffs of all longer contexts
	scratch listFacts
	best    nextword.Best
}

// listFacts is what is worth remembering of a list. Each part is worked out when first needed.
type listFacts struct {
	top      []nextword.Candidate // the most probable words after its context, with log10 probabilities
	complete bool                 // top has them all

	temperature float64
	running     []float64 // the tempered mass of the offered rows, up to the end of each drawStep slots
	own, hidden ladder    // those rows; and the same words one level down, where they no longer count
}

const (
	shortList     = 64 // slots; nothing is remembered of one
	drawStep      = 8
	maxRemembered = 1 << 26 // numbers of 8 bytes
)

func (s *backoffSession) setContext(context []text.ID) {
	clear(s.state)
	length := 0
	for _, w := range context {
		_, length = s.model.Advance(s.state, w)
	}
	s.seen = length == len(context)
}

// Score implements nextword.Scorer.
func (s *backoffSession) Score(context, ids []text.ID, logProbs []float32, lengths []uint8) error {
	s.setContext(context)
	s.model.ScoreAll(&s.batch, s.state, ids, logProbs, lengths)
	return s.model.Err()
}

func (s *backoffSession) Predict(contexts [][]text.ID, visit func(int, nextword.Distribution)) error {
	for i, context := range contexts {
		s.setContext(context)
		s.levels = slices.Grow(s.levels[:0], len(s.state)+1)[:1]
		s.levels[0].List, s.levels[0].backoff = s.model.List(0, trie.Context{}), 0
		for length, c := range s.state {
			for j := range s.levels {
				s.levels[j].backoff += float64(c.Backoff)
			}
			if n := len(s.levels); c.Extends() {
				s.levels = s.levels[:n+1]
				s.levels[n].List, s.levels[n].backoff = s.model.List(length+1, c), 0
			}
		}
		for j := range s.levels {
			s.levels[j].scratch.forget()
		}
		if s.remembered > maxRemembered {
			maps.DeleteFunc(s.lists, func(l trie.List, _ *listFacts) bool { return l != s.levels[0].List })
			s.remembered = 0
		}
		visit(i, s)
	}
	return s.model.Err()
}

func (f *listFacts) forget() { f.top, f.complete, f.temperature = f.top[:0], false, 0 }

func (s *backoffSession) facts(l *level) *listFacts {
	if l.Slots() <= shortList {
		return &l.scratch
	}
	f := s.lists[l.List]
	if f == nil {
		f = &listFacts{}
		s.lists[l.List], s.remembered = f, s.remembered+shortList
	}
	return f
}

func (s *backoffSession) word(l *level, slot int) text.ID {
	s.looked++
	return l.Word(slot, s.looked > 10_000)
}

func (s *backoffSession) Seen() (bool, float64) { return s.seen, math.NaN() }

func power10(x float64) float64 { return math.Exp(x * math.Ln10) }

// logProb returns the log10 probability of w under the levels below end, or minus infinity for arpa.Never.
func (s *backoffSession) logProb(w text.ID, end int) float64 {
	for j := end - 1; ; j-- {
		if slot := s.levels[j].Find(w); slot >= 0 {
			if p, _ := s.levels[j].LogProb(slot); p > arpa.Never {
				return float64(p) + s.levels[j].backoff
			}
			return math.Inf(-1)
		}
	}
}

func (s *backoffSession) Prob(w text.ID) float64 {
	if w == text.Begin {
		return 0
	}
	return power10(s.logProb(w, len(s.levels)))
}

// hiddenAbove tells whether a longer context than level j's has a row for w.
func (s *backoffSession) hiddenAbove(w text.ID, j int) bool {
	for j++; j < len(s.levels); j++ {
		if s.levels[j].Find(w) >= 0 {
			return true
		}
	}
	return false
}

// offered returns what yields the log10 probability in a slot of l, or minus infinity if it is empty or not offered.
func offered(l *level) func(slot int) float64 {
	unknown, begin := l.Find(text.Unknown), l.Find(text.Begin)
	return func(slot int) float64 {
		if p, ok := l.LogProb(slot); ok && p > arpa.Never && slot != unknown && slot != begin {
			return float64(p)
		}
		return math.Inf(-1)
	}
}

// tempered returns the facts of a level, with the running mass for a temperature.
func (s *backoffSession) tempered(l *level, temperature float64) *listFacts {
	f := s.facts(l)
	if f.temperature == temperature {
		return f
	}
	f.temperature, f.running, f.own.logProbs = temperature, f.running[:0], nil
	logProb, mass := offered(l), 0.0
	for slot := range l.Slots() {
		if mass += power10(logProb(slot) / temperature); slot%drawStep == drawStep-1 || slot == l.Slots()-1 {
			f.running = append(f.running, mass)
		}
	}
	if f != &l.scratch {
		s.remembered += len(f.running)
	}
	return f
}

// maxTries ends the drawing from a model so far from normalised that longer contexts hide nearly all its mass.
const maxTries = 1 << 16

// Draw picks a row from all the levels together, and tries again if a longer context has that word.
// In an interpolated model each level holds no more than the whole, so that takes a few tries at most.
func (s *backoffSession) Draw(random *rand.Rand, temperature float64) (text.ID, bool) {
	var (
		masses [32]float64
		facts  [32]*listFacts
		total  float64
	)
	for j := range s.levels {
		if facts[j] = s.tempered(&s.levels[j], temperature); len(facts[j].running) > 0 {
			masses[j] = facts[j].running[len(facts[j].running)-1] * power10(s.levels[j].backoff/temperature)
			total += masses[j]
		}
	}
	for try := 0; try < maxTries && total > 0 && total < math.Inf(1); try++ {
		j := nextword.Pick(random.Float64()*total, len(s.levels), func(j int) float64 { return masses[j] })
		l, running := &s.levels[j], facts[j].running
		at := (1 - random.Float64()) * running[len(running)-1]
		step := sort.SearchFloat64s(running, at)
		first, logProb := step*drawStep, offered(l)
		slot := first + nextword.Pick(running[step]-at, min(drawStep, l.Slots()-first), func(i int) float64 { return power10(logProb(first+i) / temperature) })
		if w := s.word(l, slot); !s.hiddenAbove(w, j) {
			return w, true
		}
	}
	if top := s.Top(1); len(top) > 0 {
		return top[0].Word, true
	}
	return 0, false
}

// ladder is falling log10 probabilities, with the running sum of their tempered values.
type ladder struct{ logProbs, running []float64 }

func newLadder(logProbs []float64, temperature float64) ladder {
	slices.Sort(logProbs)
	slices.Reverse(logProbs)
	l := ladder{logProbs, make([]float64, len(logProbs)+1)}
	for i, p := range logProbs {
		l.running[i+1] = l.running[i] + power10(p/temperature)
	}
	return l
}

func (l ladder) massAbove(logFloor float64) float64 {
	return l.running[sort.Search(len(l.logProbs), func(i int) bool { return l.logProbs[i] <= logFloor })]
}

func (s *backoffSession) MassAbove(floor, temperature float64) (mass float64) {
	logFloor := math.Log10(floor) + 1e-10 // so that rounding never puts a word above its own probability
	for j := range s.levels {
		l := &s.levels[j]
		f := s.tempered(l, temperature)
		if f.own.logProbs == nil {
			own, hidden, logProb := make([]float64, 0, l.Slots()), []float64(nil), offered(l)
			for slot := range l.Slots() {
				if _, ok := l.LogProb(slot); !ok {
					continue
				}
				if own = append(own, logProb(slot)); j > 0 {
					if w := s.word(l, slot); nextword.Offered(w) {
						hidden = append(hidden, s.logProb(w, j)-l.backoff)
					}
				}
			}
			if f.own, f.hidden = newLadder(own, temperature), newLadder(hidden, temperature); f != &l.scratch {
				s.remembered += 4 * len(own)
			}
		}
		mass += (f.own.massAbove(logFloor-l.backoff) - f.hidden.massAbove(logFloor-l.backoff)) * power10(l.backoff/temperature)
	}
	return max(mass, 0)
}
