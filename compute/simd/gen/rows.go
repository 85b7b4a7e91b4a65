package main

import (
	"github.com/mmcloughlin/avo/operand"
	avo "github.com/mmcloughlin/avo/reg"
)

func init() {
	single := []int{4}
	picked := []string{"table []T", "ids []uint32"}
	with := func(params ...string) []string { return append(picked[:2:2], params...) }
	on := func(body func(rowMachine)) func(machine) { return func(m machine) { body(m.(rowMachine)) } }
	families = append(families, family{name: "rows", kernels: []kernel{
		{"dots", with("x []T", "dst []T"), single, on(dots)},
		{"gather", with("weights []T", "sum []T"), single, on(func(m rowMachine) { exchange(m, true, false) })},
		{"scatter", with("weights []T", "x []T"), single, on(func(m rowMachine) { exchange(m, false, true) })},
		{"exchange", with("weights []T", "x []T", "sum []T"), single, on(func(m rowMachine) { exchange(m, true, true) })},
		{"prefetch", with("width int"), single, on(prefetch)},
	}})
}

// rowMachine adds what it takes to work on scattered rows of a float32 table.
type rowMachine interface {
	machine
	assign(dst, src reg)
	// nextRow points dst at the row of table that ids names, and moves ids on.
	nextRow(dst, table, ids, width reg)
	// storeTotal stores the sum of v's lanes. It overwrites v and spare.
	storeTotal(v, spare vec, pointer reg)
	prefetch(pointer reg)
}

// spans runs body over count floats and moves the pointers. Seven vectors at once hold a word vector of 100
// dimensions under AVX-512, and twice seven leave two of the sixteen registers to work with.
func spans(m machine, count reg, pointers []reg, body func(vectors vec)) {
	for _, vectors := range []int{7, 3, 1} {
		m.while(count, vectors*m.lanes(), func() {
			body(vec(vectors))
			for _, p := range pointers {
				m.advance(p, vectors*m.lanes())
			}
		})
	}
}

func dots(m rowMachine) {
	const even, odd, a, b = 0, 1, 2, 3
	table, ids, x, width, dst := m.base("table"), m.base("ids"), m.base("x"), m.length("x"), m.base("dst")
	row, at, left := m.clone(table), m.clone(x), m.clone(width)
	m.while(m.length("ids"), 1, func() {
		m.nextRow(row, table, ids, width)
		m.assign(at, x)
		m.assign(left, width)
		number(m, even, 0)
		number(m, odd, 0)
		spans(m, left, []reg{row, at}, func(vectors vec) {
			for v := range vectors {
				m.load(a, row, int(v))
				m.load(b, at, int(v))
				m.do(mulAdd, v%2, a, b)
			}
		})
		m.do(add, even, even, odd)
		m.storeTotal(even, odd, dst)
		m.advance(dst, 1)
	})
}

// exchange adds the weighted rows to sum if it reads, and adds x to them if it writes. A span of x and
// of sum stays in registers while the rows pass.
func exchange(m rowMachine, reads, writes bool) {
	const sums, xs, weight, r = 0, 7, 14, 15
	type held struct {
		first   vec
		pointer reg
	}
	table, firstID, firstWeight, rows := m.base("table"), m.base("ids"), m.base("weights"), m.length("ids")
	var operands []held
	var width reg
	if reads {
		operands, width = append(operands, held{sums, m.base("sum")}), m.length("sum")
	}
	if writes {
		operands, width = append(operands, held{xs, m.base("x")}), m.length("x")
	}
	pointers := []reg{table}
	for _, o := range operands {
		pointers = append(pointers, o.pointer)
	}
	row, ids, weights, left := m.clone(table), m.clone(firstID), m.clone(firstWeight), m.clone(rows)
	spans(m, m.clone(width), pointers, func(vectors vec) {
		for _, o := range operands {
			for v := range vectors {
				m.load(o.first+v, o.pointer, int(v))
			}
		}
		m.assign(ids, firstID)
		m.assign(weights, firstWeight)
		m.assign(left, rows)
		m.while(left, 1, func() {
			m.nextRow(row, table, ids, width)
			m.broadcast(weight, weights)
			m.advance(weights, 1)
			for v := range vectors {
				if m.load(r, row, int(v)); reads {
					m.do(mulAdd, sums+v, r, weight)
				}
				if writes {
					m.do(mulAdd, r, xs+v, weight)
					m.store(r, row, int(v))
				}
			}
		})
		for v := vec(0); reads && v < vectors; v++ {
			m.store(sums+v, operands[0].pointer, int(v))
		}
	})
}

func prefetch(m rowMachine) {
	const line = 16
	table, ids, width := m.base("table"), m.base("ids"), m.integer("width")
	row, left := m.clone(table), m.clone(width)
	m.while(m.length("ids"), 1, func() {
		m.nextRow(row, table, ids, width)
		m.assign(left, width)
		m.while(left, line, func() {
			m.prefetch(row)
			m.advance(row, line)
		})
	})
}

func (m *amd64) assign(dst, src reg)  { m.MOVQ(m.general[src], m.general[dst]) }
func (m *amd64) prefetch(pointer reg) { m.PREFETCHT0(m.at(pointer, 0)) }

func (m *amd64) nextRow(dst, table, ids, width reg) {
	m.MOVLQZX(m.at(ids, 0), m.general[dst])
	m.advance(ids, 1)
	m.IMULQ(m.general[width], m.general[dst])
	m.LEAQ(m.at(table, 0).Idx(m.general[dst], 4), m.general[dst])
}

func (m *amd64) storeTotal(v, spare vec, pointer reg) {
	narrow := *m
	if narrow.width = 32; m.width == 64 {
		m.VEXTRACTF64X4(operand.U8(1), m.v(v), narrow.v(spare))
		narrow.do(add, v, v, spare)
	}
	low, high := xmm(v), xmm(spare)
	m.VEXTRACTF128(operand.U8(1), narrow.v(v), high)
	m.VADDPS(high, low, low)
	m.VMOVHLPS(low, low, high)
	m.VADDPS(high, low, low)
	m.VMOVSHDUP(low, high)
	m.VADDSS(high, low, low)
	m.VMOVSS(low, m.at(pointer, 0))
}

func xmm(v vec) avo.Register { return avo.Vector.Lookup(avo.Index(v), avo.S128) }

func (m *arm64) assign(dst, src reg)  { m.line("MOVD R%d, R%d", src, dst) }
func (m *arm64) prefetch(pointer reg) { m.line("PRFM (R%d), PLDL1KEEP", pointer) }

func (m *arm64) nextRow(dst, table, ids, width reg) {
	m.line("MOVWU.P 4(R%d), R%d", ids, dst)
	m.line("MUL R%d, R%d", width, dst)
	m.line("ADD R%d<<2, R%d, R%[1]d", dst, table)
}

func (m *arm64) storeTotal(v, _ vec, pointer reg) {
	for range 2 {
		m.line("WORD $%#x // FADDP %s, %[2]s, %[2]s", 0x6e20d400|uint32(v)<<16|uint32(v)<<5|uint32(v), m.v(v))
	}
	m.line("FMOVS F%d, (R%d)", v, pointer)
}
