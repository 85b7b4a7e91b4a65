package main

import "math"

func init() {
	both := []int{4, 8}
	distance := []string{"dst []T", "x []T", "panel []T", "stride int"}
	families = append(families, family{name: "tile", kernels: []kernel{
		{"exp", []string{"x []T", "scale T", "shift T"}, both, func(m machine) { scaled(m, storeExp) }},
		{"expSum", []string{"x []T", "bias []T", "shift T"}, both, expSum},
		{"power", []string{"x []T", "degree int", "shift T"}, both, power},
		{"manhattan", distance, both, func(m machine) { distances(m, false) }},
		{"squared", distance, both, func(m machine) { distances(m, true) }},
	}})
}

// number fills dst with x.
func number(m machine, dst vec, x float64) {
	if m.size() == 4 {
		m.constant(dst, uint64(math.Float32bits(float32(x))))
	} else {
		m.constant(dst, math.Float64bits(x))
	}
}

// sweep runs body over count floats, four vectors at a time to hide latency and then singly, and moves the pointers.
func sweep(m machine, count reg, pointers []reg, body func(vectors vec)) {
	for _, vectors := range []int{4, 1} {
		m.while(count, vectors*m.lanes(), func() {
			body(vec(vectors))
			for _, p := range pointers {
				m.advance(p, vectors*m.lanes())
			}
		})
	}
}

// scaled passes scale·x + shift, in the first registers, to store.
func scaled(m machine, store func(m machine, dst reg, vectors vec)) {
	const scale, shift = 14, 15
	x := m.base("x")
	m.scalar(scale, "scale")
	m.scalar(shift, "shift")
	sweep(m, m.length("x"), []reg{x}, func(vectors vec) {
		for v := range vectors {
			m.load(v, x, int(v))
			m.horner(v, scale, shift)
		}
		store(m, x, vectors)
	})
}

// storeFirst stores the first registers as they are.
func storeFirst(m machine, dst reg, vectors vec) {
	for v := range vectors {
		m.store(v, dst, int(v))
	}
}

func expSum(m machine) {
	const b, shift = 14, 15
	x, bias := m.base("x"), m.base("bias")
	m.scalar(shift, "shift")
	sweep(m, m.length("x"), []reg{x, bias}, func(vectors vec) {
		for v := range vectors {
			m.load(v, x, int(v))
			m.load(b, bias, int(v))
			m.do(add, b, b, shift)
			m.do(add, v, v, b)
		}
		storeExp(m, x, vectors)
	})
}

// storeExp stores exp(min(x, 0)) of the first registers, as 2ⁿ·exp(r) with x = n·ln 2 + r. It uses registers 0 to 13.
//
// Adding a large constant rounds x/ln 2 to n and leaves n+floor in the low bits, from where a shift makes it an
// exponent field. At n = −floor that field is zero, which flushes the result without a comparison. The
// polynomial's coefficients make up the difference between floor and the format's own bias.
func storeExp(m machine, dst reg, vectors vec) {
	const t, p, c, d = 4, 8, 12, 13
	mantissa, bias, floor, degree := 23, 127, 60, 7
	if m.size() == 8 {
		mantissa, bias, floor, degree = 52, 1023, 500, 13
	}
	taylor := func(k int) float64 { return math.Ldexp(1/math.Gamma(float64(k+1)), bias-floor) }
	each := func(f func(v vec)) {
		for v := range vectors {
			f(v)
		}
	}
	number(m, c, 0)
	number(m, d, -float64(floor)*math.Ln2)
	each(func(v vec) { m.do(minimum, v, v, c); m.do(maximum, v, v, d) })
	number(m, c, math.Log2E)
	number(m, d, math.Ldexp(1.5, mantissa)+float64(floor))
	each(func(v vec) { m.move(t+v, d); m.do(mulAdd, t+v, v, c) })
	number(m, c, -math.Ln2)
	each(func(v vec) { m.do(sub, p+v, t+v, d); m.do(mulAdd, v, p+v, c); m.shiftLeft(t+v, mantissa) })
	number(m, c, taylor(degree))
	each(func(v vec) { m.move(p+v, c) })
	for k := degree - 1; k >= 0; k-- {
		number(m, c, taylor(k))
		each(func(v vec) { m.horner(p+v, v, c) })
	}
	each(func(v vec) { m.do(mul, p+v, p+v, t+v); m.store(p+v, dst, int(v)) })
}

func power(m machine) {
	const product, shift = 4, 15
	x, degree := m.base("x"), m.integer("degree")
	m.scalar(shift, "shift")
	sweep(m, m.length("x"), []reg{x}, func(vectors vec) {
		for v := range vectors {
			m.load(v, x, int(v))
			m.do(add, v, v, shift)
			number(m, product+v, 1)
		}
		m.while(m.clone(degree), 1, func() {
			for v := range vectors {
				m.do(mul, product+v, product+v, v)
			}
		})
		for v := range vectors {
			m.store(product+v, x, int(v))
		}
	})
}

func distances(m machine, squared bool) {
	const difference, coordinate, magnitude = 4, 14, 15
	dst, panel, stride := m.base("dst"), m.base("panel"), m.integer("stride")
	m.constant(magnitude, 1<<(8*m.size()-1)-1)
	sweep(m, m.length("dst"), []reg{dst, panel}, func(vectors vec) {
		for sum := range vectors {
			number(m, sum, 0)
		}
		x, row := m.base("x"), m.clone(panel)
		m.while(m.length("x"), 1, func() {
			m.broadcast(coordinate, x)
			for sum := range vectors {
				d := difference + sum
				m.load(d, row, int(sum))
				m.do(sub, d, d, coordinate)
				if squared {
					m.do(mulAdd, sum, d, d)
				} else {
					m.do(and, d, d, magnitude)
					m.do(add, sum, sum, d)
				}
			}
			m.advance(x, 1)
			m.advanceBy(row, stride)
		})
		storeFirst(m, dst, vectors)
	})
}
