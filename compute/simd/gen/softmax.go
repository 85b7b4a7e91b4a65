package main

func init() {
	single := []int{4}
	families = append(families, family{name: "softmax", kernels: []kernel{
		{"peaks", []string{"x []T", "lanes []T"}, single, func(m machine) { reduce(m, maximum) }},
		{"totals", []string{"x []T", "lanes []T"}, single, func(m machine) { reduce(m, add) }},
		{"affine", []string{"x []T", "scale T", "shift T"}, single, func(m machine) { scaled(m, storeFirst) }},
		{"addScaled", []string{"y []T", "x []T", "a T"}, single, addScaled},
	}})
}

// reduce folds x into the first vector of lanes, whose values are neutral to start with.
func reduce(m machine, o op) {
	const next = 4
	x, lanes := m.base("x"), m.base("lanes")
	for v := range vec(4) {
		m.load(v, lanes, 0)
	}
	sweep(m, m.length("x"), []reg{x}, func(vectors vec) {
		for v := range vectors {
			m.load(next+v, x, int(v))
			m.do(o, v, v, next+v)
		}
	})
	for v := range vec(3) {
		m.do(o, 3, 3, v)
	}
	m.store(3, lanes, 0)
}

func addScaled(m machine) {
	const term, a = 4, 15
	y, x := m.base("y"), m.base("x")
	m.scalar(a, "a")
	sweep(m, m.length("y"), []reg{y, x}, func(vectors vec) {
		for v := range vectors {
			m.load(v, y, int(v))
			m.load(term+v, x, int(v))
			m.do(mulAdd, v, term+v, a)
			m.store(v, y, int(v))
		}
	})
}
