package markov

import "math"

// wide is the number m·2^(256e), which is not negative. Chances in a long chain
// pass float64's range: the ends of an urn with 2,000 balls have 2⁻²⁰⁰⁰.
type wide struct {
	m float64 // 0, or from 2⁻¹²⁸ to 2¹²⁸
	e int
}

func widen(m float64) wide { return wide{m, 0}.settled() }

func (a wide) settled() wide {
	for a.m > 0x1p128 {
		a = wide{a.m * 0x1p-256, a.e + 1}
	}
	for a.m < 0x1p-128 && a.m != 0 {
		a = wide{a.m * 0x1p256, a.e - 1}
	}
	return a
}

func (a wide) times(b wide) wide { return wide{a.m * b.m, a.e + b.e}.settled() }
func (a wide) over(b wide) wide  { return wide{a.m / b.m, a.e - b.e}.settled() }
func (a wide) float() float64    { return math.Ldexp(a.m, 256*a.e) }

func (a wide) plus(b wide) wide {
	if a.e != b.e {
		if a.m == 0 || b.m != 0 && a.e < b.e {
			a, b = b, a
		}
		b.m = wide{b.m, b.e - a.e}.float()
	}
	return wide{a.m + b.m, a.e}.settled()
}
