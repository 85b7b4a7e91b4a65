package lm

import (
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/compute/lm/arpa"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/text"
)

// offered returns the log10 probabilities in n slots of a level from first on, until the next call.
// Those of slots that are empty or not offered are minus infinity.
func (s *backoffSession) offered(l *level, first, n int) []float64 {
	s.numbers = resize(s.numbers, n)
	l.LogProbs(s.numbers, first)
	for _, w := range [...]text.ID{text.Unknown, text.Begin} {
		if slot := l.Find(w); slot >= first && slot < first+n {
			s.numbers[slot-first] = math.Inf(-1)
		}
	}
	return s.numbers
}

// temper turns log10 probabilities into p^(1/temperature).
func temper(logProbs []float64, temperature float64) []float64 {
	for i, p := range logProbs {
		logProbs[i] = math.Float64frombits(simd.Select(p > arpa.Never, math.Float64bits(p/temperature), math.Float64bits(-1000)))
	}
	simd.Exp(logProbs, math.Ln10, 0)
	return logProbs
}

// tempered returns the facts of a level, with the running mass for a temperature.
func (s *backoffSession) tempered(l *level, temperature float64) *listFacts {
	f := s.facts(l)
	if f.temperature == temperature {
		return f
	}
	f.temperature, f.running, f.own.logProbs = temperature, f.running[:0], f.own.logProbs[:0]
	mass := 0.0
	for step := range slices.Chunk(temper(s.offered(l, 0, l.Slots()), temperature), drawStep) {
		mass += floats.Sum(step)
		f.running = append(f.running, mass)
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
		weights := temper(s.offered(l, step*drawStep, min(drawStep, l.Slots()-step*drawStep)), temperature)
		slot := step*drawStep + nextword.Pick(running[step]-at, len(weights), func(i int) float64 { return weights[i] })
		if w := s.wordsIn(l, append(s.slots[:0], uint32(slot)))[0]; !s.hiddenAbove(w, j) {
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

func (l *ladder) build(temperature float64) {
	slices.Sort(l.logProbs)
	slices.Reverse(l.logProbs)
	l.running = append(append(l.running[:0], 0), l.logProbs...)
	floats.CumSum(l.running[1:], temper(l.running[1:], temperature))
}

func (l *ladder) massAbove(logFloor float64) float64 {
	return l.running[sort.Search(len(l.logProbs), func(i int) bool { return l.logProbs[i] <= logFloor })]
}

// ladders returns the facts of level j, with its ladders for a temperature.
func (s *backoffSession) ladders(j int, temperature float64) *listFacts {
	l := &s.levels[j]
	f := s.tempered(l, temperature)
	if len(f.own.logProbs) > 0 {
		return f
	}
	own, hidden := slices.Grow(f.own.logProbs, l.Slots()), f.hidden.logProbs[:0]
	s.slots = s.slots[:0]
	for slot, p := range s.offered(l, 0, l.Slots()) {
		if p > math.Inf(-1) {
			own, s.slots = append(own, p), append(s.slots, uint32(slot))
		}
	}
	if j > 0 {
		hidden = slices.Grow(hidden, len(own))
		for _, w := range s.wordsIn(l, s.slots) {
			hidden = append(hidden, s.logProb(w, j)-s.levels[j-1].backoff)
		}
	}
	f.own.logProbs, f.hidden.logProbs = own, hidden
	f.own.build(temperature)
	if f.hidden.build(temperature); f != &l.scratch {
		s.remembered += 4 * len(own)
	}
	return f
}

func (s *backoffSession) MassAbove(floor, temperature float64) (mass float64) {
	logFloor := math.Log10(floor) + 1e-10 // so that rounding never puts a word above its own probability
	var lowerBackoff, lowerScale float64
	for j := range s.levels {
		f, backoff := s.ladders(j, temperature), s.levels[j].backoff
		scale := power10(backoff / temperature)
		mass += f.own.massAbove(logFloor-backoff)*scale - f.hidden.massAbove(logFloor-lowerBackoff)*lowerScale
		lowerBackoff, lowerScale = backoff, scale
	}
	return max(mass, 0)
}
