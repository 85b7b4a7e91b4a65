package main

func init() {
	both, rows := []int{4, 8}, []string{"lanes []T", "tags []T", "g []T", "down []T", "a []T", "b []T"}
	families = append(families, family{name: "pairs", kernels: []kernel{
		{"extremes", append(rows[:6:6], "up []T", "step T", "shift T"), both, extremes},
		{"partner", append(rows[:6:6], "high T", "own T"), both, partner},
	}})
}

// These agree with the constants of simd.Pairs.
const (
	tagBits = 10
	barred  = 1e30
	flat    = 1e-12
)

// keepBest raises best to v, whose last bits are first replaced by its place, so that the maximum tells where it was.
func keepBest(m machine, best, v, mask, tag vec) {
	m.do(and, v, v, mask)
	m.do(or, v, v, tag)
	m.do(maximum, best, best, v)
}

// alongRows runs body on one vector of each of the slices at a time.
func alongRows(m machine, slices []string, body func(load func(dst vec, slice string), at map[string]reg)) {
	at, pointers := map[string]reg{}, []reg{}
	for _, slice := range slices {
		at[slice] = m.base(slice)
		pointers = append(pointers, at[slice])
	}
	m.while(m.length("g"), m.lanes(), func() {
		body(func(dst vec, slice string) { m.load(dst, at[slice], 0) }, at)
		for _, p := range pointers {
			m.advance(p, m.lanes())
		}
	})
}

func extremes(m machine) {
	const high, low, g, x, y, tag, mask, step, shift = 0, 1, 2, 3, 4, 5, 6, 7, 8
	m.constant(mask, ^uint64(1<<tagBits-1))
	m.scalar(step, "step")
	m.scalar(shift, "shift")
	number(m, high, -barred)
	m.move(low, high)
	alongRows(m, []string{"tags", "g", "up", "down", "a", "b"}, func(load func(vec, string), at map[string]reg) {
		load(g, "g")
		load(x, "a")
		load(y, "b")
		m.do(sub, y, y, x)
		m.horner(y, step, shift)
		m.do(add, g, g, y)
		m.store(g, at["g"], 0)
		load(tag, "tags")
		load(x, "up")
		m.do(add, x, x, g)
		keepBest(m, high, x, mask, tag)
		load(y, "down")
		m.do(sub, y, y, g)
		keepBest(m, low, y, mask, tag)
	})
	lanes := m.base("lanes")
	m.store(high, lanes, 0)
	m.store(low, lanes, 1)
}

func partner(m machine) {
	const best, slope, curvature, x, mask, high, own, zero, least, twice = 0, 1, 2, 3, 4, 5, 6, 7, 8, 9
	m.constant(mask, ^uint64(1<<tagBits-1))
	m.scalar(high, "high")
	m.scalar(own, "own")
	number(m, zero, 0)
	number(m, least, flat)
	number(m, twice, -2)
	m.move(best, zero)
	alongRows(m, []string{"tags", "g", "down", "a", "b"}, func(load func(vec, string), _ map[string]reg) {
		load(slope, "down")
		load(x, "g")
		m.do(sub, slope, slope, x)
		m.do(add, slope, slope, high)
		m.do(maximum, slope, slope, zero)
		m.do(mul, slope, slope, slope)
		load(curvature, "b")
		load(x, "a")
		m.do(add, curvature, curvature, own)
		m.do(mulAdd, curvature, x, twice)
		m.do(maximum, curvature, curvature, least)
		m.do(divide, slope, slope, curvature)
		load(x, "tags")
		keepBest(m, best, slope, mask, x)
	})
	m.store(best, m.base("lanes"), 0)
}
