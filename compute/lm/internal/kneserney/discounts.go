package kneserney

import "fmt"

// Discounts are D1, D2 and D3+ of one order.
type Discounts [3]float64

// fallback stands in where the counts are too few or too even for an estimate.
var fallback = Discounts{0.5, 1, 1.5}

// countsOfCounts has, at k from 1 to 4, how many n-grams have the adjusted count k.
type countsOfCounts [6]int64

// discounts is Chen and Goodman's estimate. A discount of 0 is refused too, since it can leave a context no mass to back off with.
func (t countsOfCounts) discounts() (d Discounts, ok bool) {
	y := float64(t[1]) / float64(t[1]+2*t[2])
	for k := 1; k <= 3; k++ {
		if d[k-1] = float64(k) - float64(k+1)*y*float64(t[k+1])/float64(t[k]); t[k] == 0 || !(d[k-1] > 0 && d[k-1] <= float64(k)) {
			return fallback, false
		}
	}
	return d, true
}

// byCount returns the discounts indexed by min(count, 3).
func (d Discounts) byCount() [4]float64 { return [4]float64{0, d[0], d[1], d[2]} }

// shape is all that a context's backoff depends on, but the discounts.
type shape struct {
	sum, kept uint64 // the adjusted counts of all its extensions, which is S, and of the kept ones, which is S − R
	few       uint64 // m1 in the low half and m2 in the high: how many kept ones have the count 1, and 2
	rows      uint64 // m1 + m2 + m3
}

// fewOf is what a count of each class adds to shape.few.
var fewOf = [4]uint64{0, 1, 1 << 32, 0}

func (s *shape) add(other shape) {
	*s = shape{s.sum + other.sum, s.kept + other.kept, s.few + other.few, s.rows + other.rows}
}

func (s *shape) m() (m1, m2, m3 uint64) {
	m1, m2 = s.few&(1<<32-1), s.few>>32
	return m1, m2, s.rows - m1 - m2
}

// spare is γ(h)·S, the mass that backs off. The conversions forbid fused multiplication, which only some processors would use.
func (s *shape) spare(d *Discounts) float64 {
	m1, m2, m3 := s.m()
	return float64(d[0]*float64(int64(m1))) + float64(d[1]*float64(int64(m2))) + float64(d[2]*float64(int64(m3))) + float64(int64(s.sum-s.kept))
}

// gamma is γ(h).
func (s *shape) gamma(d *Discounts) float64 {
	if s.sum == 0 {
		return 1
	}
	return s.spare(d) / float64(int64(s.sum))
}

// settle turns the survey into the discounts and the unigram distribution.
func (e *estimator) settle() (result Result) {
	if u := &e.unigrams; e.Totals[0].Rows == 0 || e.dropsUnigrams() {
		e.Totals[0] = e.surveyUnigrams()
		e.UnigramShape = [4]uint64{u.sum, u.kept, u.few, u.rows}
	} else { // an earlier run or step has done that
		u.shape = shape{e.UnigramShape[0], e.UnigramShape[1], e.UnigramShape[2], e.UnigramShape[3]}
	}
	result.Fallback = []int{}
	for i, total := range e.Totals {
		d, ok := total.Counts.discounts()
		if e.discounts, result.NGrams = append(e.discounts, d), append(result.NGrams, total.Rows); !ok {
			result.Fallback = append(result.Fallback, i+1)
		}
	}
	// Without t4, D3 is 3 and takes a word's whole count. In a text so small that no higher
	// order has an estimate, that would leave its commonest words as unlikely as <unk>.
	if len(result.Fallback) == e.order-1 && e.order > 1 && result.Fallback[0] > 1 && e.Totals[0].Counts[4] == 0 {
		e.discounts[0], result.Fallback = fallback, append([]int{1}, result.Fallback...)
	}
	if result.Discounts = e.discounts; len(result.Fallback) > 0 {
		e.env.Note(fmt.Sprintf("the counts of orders %v are too few or too even to estimate discounts from, so those use 0.5, 1 and 1.5", result.Fallback))
	}
	e.settleUnigrams()
	return result
}
