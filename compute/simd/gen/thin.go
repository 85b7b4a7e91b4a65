package main

import "github.com/mmcloughlin/avo/operand"

func init() {
	operands := []string{"c []T", "a []T", "b []T", "next []T", "depth int", "aStride int", "bStride int"}
	families = append(families, family{name: "thin", amd64Only: true, kernels: []kernel{
		{"thinNN", append(operands[:7:7], "cStride int"), []int{4}, func(m machine) { thinNN(m.(rowMachine)) }},
		{"thinNT", operands, []int{4}, func(m machine) { thinNT(m.(rowMachine)) }},
	}})
}

// thinRows is how many rows of A a block has.
const thinRows = 4

// block holds thinRows × width sums in registers, and after them width vectors of B and one of A.
type block struct {
	rowMachine
	width vec
}

func newBlock(m rowMachine) block {
	b := block{m, map[int]vec{8: 3, 16: 6}[m.lanes()]}
	for sum := range thinRows * b.width {
		number(m, sum, 0)
	}
	return b
}

func (b block) right(j vec) vec { return thinRows*b.width + j }
func (b block) left() vec       { return b.right(b.width) }

// rows returns pointers to the first n rows of an operand.
func (b block) rows(slice string, n vec) []reg {
	pointers, stride := []reg{b.base(slice)}, b.integer(slice+"Stride")
	for i := range n - 1 {
		pointers = append(pointers, b.clone(pointers[i]))
		b.advanceBy(pointers[i+1], stride)
	}
	return pointers
}

// accumulate multiplies the vectors of B by one from each row of A, and moves on by some floats.
func (b block) accumulate(a []reg, floats int, fetch func(row reg)) {
	for i, row := range a {
		fetch(row)
		b.advance(row, floats)
		for j := range b.width {
			b.do(mulAdd, j*thinRows+vec(i), b.left(), b.right(j))
		}
	}
}

func thinNN(m rowMachine) {
	b := newBlock(m)
	a, row, next, stride := b.rows("a", thinRows), m.base("b"), m.base("next"), m.integer("bStride")
	m.while(m.integer("depth"), 1, func() {
		for j := range b.width {
			m.load(b.right(j), row, int(j))
		}
		m.prefetch(next)
		m.advanceBy(row, stride)
		m.advanceBy(next, stride)
		b.accumulate(a, 1, func(row reg) { m.broadcast(b.left(), row) })
	})
	for i, c := range b.rows("c", thinRows) {
		for j := range b.width {
			m.load(b.left(), c, int(j))
			m.do(add, b.left(), b.left(), j*thinRows+vec(i))
			m.store(b.left(), c, int(j))
		}
	}
}

// thinNT stores its totals side by side, a row of B at a time.
func thinNT(m rowMachine) {
	b := newBlock(m)
	a, rows, next := b.rows("a", thinRows), b.rows("b", b.width), m.base("next")
	m.while(m.integer("depth"), m.lanes(), func() {
		for j, row := range rows {
			m.load(b.right(vec(j)), row, 0)
			m.advance(row, m.lanes())
		}
		m.prefetch(next)
		m.advance(next, m.lanes())
		b.accumulate(a, m.lanes(), func(row reg) { m.load(b.left(), row, 0) })
	})
	c := m.base("c")
	for j := range b.width {
		m.(*amd64).storeFourTotals(j*thinRows, b.left(), c)
		m.advance(c, thinRows)
	}
}

// storeFourTotals stores the sums of the lanes of four vectors from first on. It overwrites spare, and vectors 0 to 3.
func (m *amd64) storeFourTotals(first, spare vec, pointer reg) {
	half := *m
	half.width = 32
	for v := range vec(4) {
		if m.width == 64 {
			m.VEXTRACTF64X4(operand.U8(1), m.v(first+v), half.v(spare))
			half.do(add, v, first+v, spare)
		} else {
			half.move(v, first+v)
		}
	}
	m.VHADDPS(half.v(1), half.v(0), half.v(0))
	m.VHADDPS(half.v(3), half.v(2), half.v(2))
	m.VHADDPS(half.v(2), half.v(0), half.v(0))
	m.VEXTRACTF128(operand.U8(1), half.v(0), xmm(1))
	m.VADDPS(xmm(1), xmm(0), xmm(0))
	m.VMOVUPS(xmm(0), m.at(pointer, 0))
}
