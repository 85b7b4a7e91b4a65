package embed

import "math"

// Sampler draws numbers in proportion to fixed weights, with one memory access each (Walker's alias method).
type Sampler []cell

// A cell gives its own number if 32 random bits fall below own, and alias otherwise.
type cell struct{ own, alias uint32 }

// NewSampler returns the sampler of weights, of which one at least is above zero.
func NewSampler(weights []float64) Sampler {
	var total float64
	for _, w := range weights {
		total += w
	}
	s, mass := make(Sampler, len(weights)), make([]float64, len(weights))
	var light, heavy []uint32
	file := func(i uint32) {
		if mass[i] < 1 {
			light = append(light, i)
		} else {
			heavy = append(heavy, i)
		}
	}
	for i, w := range weights {
		s[i].alias, mass[i] = uint32(i), w/total*float64(len(s))
		file(uint32(i))
	}
	for len(light) > 0 && len(heavy) > 0 {
		l, h := light[len(light)-1], heavy[len(heavy)-1]
		light, heavy = light[:len(light)-1], heavy[:len(heavy)-1]
		s[l] = cell{uint32(mass[l] * math.MaxUint32), h}
		mass[h] -= 1 - mass[l]
		file(h)
	}
	return s
}

// Draw turns 64 random bits into a number.
func (s Sampler) Draw(bits uint64) uint32 {
	i := uint32(bits >> 32 * uint64(len(s)) >> 32)
	c := s[i]
	// A mask, because a branch here would be mispredicted half the time.
	own := uint32((uint64(uint32(bits)) - uint64(c.own)) >> 32)
	return i&own | c.alias&^own
}
