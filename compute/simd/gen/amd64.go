package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	avo "github.com/mmcloughlin/avo/reg"
)

// amd64 is the machine for AVX2 and AVX-512, on avo.
type amd64 struct {
	*build.Context
	constants map[string]operand.Mem

	bytes, width int // of a float and of a vector
	general      []avo.Register
	labels       int
}

func newAMD64() *amd64 {
	return &amd64{Context: build.NewContext(), constants: map[string]operand.Mem{}}
}

func (*amd64) levels() []string { return []string{"AVX2", "AVX512"} }

func (m *amd64) emit(name, level string, size int, k kernel) {
	m.bytes, m.width, m.general, m.labels = size, map[string]int{"AVX2": 32, "AVX512": 64}[level], nil, 0
	m.Function(name)
	m.Attributes(attr.NOSPLIT)
	m.SignatureExpr("func" + k.signature(size))
	k.body(m)
	m.VZEROUPPER()
	m.RET()
}

func (m *amd64) assembly() ([]byte, error) {
	file, err := m.Result()
	if err != nil {
		return nil, err
	}
	if err := pass.Compile.Execute(file); err != nil {
		return nil, err
	}
	return printer.NewGoAsm(printer.Config{Name: "gen"}).Print(file)
}

func (m *amd64) size() int  { return m.bytes }
func (m *amd64) lanes() int { return m.width / m.bytes }

// sized picks the single or the double form of an instruction.
func (m *amd64) sized(single, double func(...operand.Op)) func(...operand.Op) {
	if m.bytes == 4 {
		return single
	}
	return double
}

func (m *amd64) v(v vec) avo.Register {
	return avo.Vector.Lookup(avo.Index(v), map[int]avo.Spec{32: avo.S256, 64: avo.S512}[m.width])
}

func (m *amd64) keep(r avo.Register) reg {
	m.general = append(m.general, r)
	return reg(len(m.general) - 1)
}

func (m *amd64) at(pointer reg, vectors int) operand.Mem {
	return operand.Mem{Base: m.general[pointer], Disp: vectors * m.width}
}

func (m *amd64) argument(c gotypes.Component) reg { return m.keep(m.Load(c, m.GP64())) }
func (m *amd64) base(slice string) reg            { return m.argument(m.Param(slice).Base()) }
func (m *amd64) length(slice string) reg          { return m.argument(m.Param(slice).Len()) }
func (m *amd64) integer(param string) reg         { return m.argument(m.Param(param)) }

func (m *amd64) clone(r reg) reg {
	c := m.GP64()
	m.MOVQ(m.general[r], c)
	return m.keep(c)
}

func (m *amd64) advance(pointer reg, floats int) {
	m.ADDQ(operand.U32(floats*m.bytes), m.general[pointer])
}

func (m *amd64) advanceBy(pointer, floats reg) {
	m.LEAQ(m.at(pointer, 0).Idx(m.general[floats], uint8(m.bytes)), m.general[pointer])
}

func (m *amd64) while(count reg, step int, body func()) {
	m.labels++
	loop, test := fmt.Sprint("loop", m.labels), fmt.Sprint("test", m.labels)
	m.JMP(operand.LabelRef(test))
	m.Label(loop)
	body()
	m.SUBQ(operand.U32(step), m.general[count])
	m.Label(test)
	m.CMPQ(m.general[count], operand.U32(step))
	m.JGE(operand.LabelRef(loop))
}

func (m *amd64) spread(dst vec, from operand.Mem) {
	m.sized(m.VBROADCASTSS, m.VBROADCASTSD)(from, m.v(dst))
}

func (m *amd64) scalar(dst vec, param string) {
	b, err := m.Param(param).Resolve()
	if err != nil {
		panic(err)
	}
	m.spread(dst, b.Addr)
}

func (m *amd64) constant(dst vec, bits uint64) {
	name := fmt.Sprintf("c%x", bits)
	if _, ok := m.constants[name]; !ok {
		m.constants[name] = m.ConstData(name, operand.U64(bits))
	}
	m.spread(dst, m.constants[name])
}

func (m *amd64) broadcast(dst vec, pointer reg)          { m.spread(dst, m.at(pointer, 0)) }
func (m *amd64) load(dst vec, pointer reg, vectors int)  { m.VMOVUPS(m.at(pointer, vectors), m.v(dst)) }
func (m *amd64) store(src vec, pointer reg, vectors int) { m.VMOVUPS(m.v(src), m.at(pointer, vectors)) }
func (m *amd64) move(dst, src vec)                       { m.VMOVAPS(m.v(src), m.v(dst)) }

func (m *amd64) do(o op, dst, a, b vec) {
	map[op]func(...operand.Op){
		add:     m.sized(m.VADDPS, m.VADDPD),
		sub:     m.sized(m.VSUBPS, m.VSUBPD),
		mul:     m.sized(m.VMULPS, m.VMULPD),
		minimum: m.sized(m.VMINPS, m.VMINPD),
		maximum: m.sized(m.VMAXPS, m.VMAXPD),
		divide:  m.sized(m.VDIVPS, m.VDIVPD),
		and:     m.VANDPS,
		or:      m.VORPS,
		mulAdd:  m.sized(m.VFMADD231PS, m.VFMADD231PD),
	}[o](m.v(b), m.v(a), m.v(dst))
}

func (m *amd64) horner(p, x, c vec) {
	m.sized(m.VFMADD213PS, m.VFMADD213PD)(m.v(c), m.v(x), m.v(p))
}

func (m *amd64) shiftLeft(v vec, bits int) {
	m.sized(m.VPSLLD, m.VPSLLQ)(operand.U8(bits), m.v(v), m.v(v))
}
