package main

import (
	"bytes"
	"fmt"
	"strings"
)

// arm64 is the machine for NEON. avo does not know it, so it prints its own text.
type arm64 struct {
	text bytes.Buffer

	bytes           int            // of a float
	offsets         map[string]int // of the parameters
	general, labels int
}

// Scratch registers, beyond those that kernels use.
const (
	scratch    = "R15"
	scratchVec = vec(31)
)

func (*arm64) levels() []string { return []string{"NEON"} }

func (m *arm64) line(format string, args ...any) { fmt.Fprintf(&m.text, "\t"+format+"\n", args...) }

func (m *arm64) emit(name, _ string, size int, k kernel) {
	m.bytes, m.offsets, m.general, m.labels = size, map[string]int{}, 0, 0
	frame := 0
	for _, p := range k.params {
		param, kind, _ := strings.Cut(p, " ")
		m.offsets[param] = frame
		frame += map[string]int{"[]T": 24, "[]uint32": 24, "int": 8, "T": size}[kind]
	}
	fmt.Fprintf(&m.text, "\n// func %s%s\nTEXT ·%[1]s(SB), NOSPLIT, $0-%[3]d\n", name, k.signature(size), frame)
	k.body(m)
	m.line("RET")
}

func (m *arm64) assembly() ([]byte, error) {
	return append([]byte(header+"#include \"textflag.h\"\n"), m.text.Bytes()...), nil
}

func (m *arm64) size() int  { return m.bytes }
func (m *arm64) lanes() int { return 16 / m.bytes }

func (m *arm64) v(v vec) string {
	return fmt.Sprintf("V%d.%s", v, map[int]string{4: "S4", 8: "D2"}[m.bytes])
}

// fresh moves a value into a new general register.
func (m *arm64) fresh(from string) reg {
	m.line("MOVD %s, R%d", from, m.general)
	m.general++
	return reg(m.general - 1)
}

func (m *arm64) argument(param, part string, offset int) string {
	return fmt.Sprintf("%s%s+%d(FP)", param, part, m.offsets[param]+offset)
}

func (m *arm64) base(slice string) reg           { return m.fresh(m.argument(slice, "_base", 0)) }
func (m *arm64) length(slice string) reg         { return m.fresh(m.argument(slice, "_len", 8)) }
func (m *arm64) integer(param string) reg        { return m.fresh(m.argument(param, "", 0)) }
func (m *arm64) clone(r reg) reg                 { return m.fresh(fmt.Sprint("R", r)) }
func (m *arm64) advance(pointer reg, floats int) { m.line("ADD $%d, R%d", floats*m.bytes, pointer) }
func (m *arm64) advanceBy(pointer, floats reg) {
	m.line("ADD R%d<<%d, R%d", floats, m.bytes/4+1, pointer)
}

func (m *arm64) while(count reg, step int, body func()) {
	m.labels++
	label := m.labels
	m.line("B test%d\nloop%[1]d:", label)
	body()
	m.line("SUB $%d, R%d\ntest%d:", step, count, label)
	m.line("CMP $%d, R%d", step, count)
	m.line("BGE loop%d", label)
}

func (m *arm64) spread(dst vec, instruction, from string) {
	m.line("%s %s, %s", instruction, from, scratch)
	m.line("VDUP %s, %s", scratch, m.v(dst))
}

func (m *arm64) scalar(dst vec, param string) {
	m.spread(dst, map[int]string{4: "MOVWU", 8: "MOVD"}[m.bytes], m.argument(param, "", 0))
}

func (m *arm64) constant(dst vec, bits uint64)  { m.spread(dst, "MOVD", fmt.Sprintf("$%#x", bits)) }
func (m *arm64) broadcast(dst vec, pointer reg) { m.line("VLD1R (R%d), [%s]", pointer, m.v(dst)) }
func (m *arm64) load(dst vec, pointer reg, vectors int) {
	m.line("FMOVQ %d(R%d), F%d", 16*vectors, pointer, dst)
}
func (m *arm64) store(src vec, pointer reg, vectors int) {
	m.line("FMOVQ F%d, %d(R%d)", src, 16*vectors, pointer)
}
func (m *arm64) move(dst, src vec)         { m.line("VMOV V%d.B16, V%d.B16", src, dst) }
func (m *arm64) shiftLeft(v vec, bits int) { m.line("VSHL $%d, %s, %[2]s", bits, m.v(v)) }

// Go's assembler lacks most vector arithmetic on floats, so those instructions are written as words.
var encodings = map[op]struct {
	name string
	word uint32
}{
	add: {"FADD", 0x4e20d400}, sub: {"FSUB", 0x4ea0d400}, mul: {"FMUL", 0x6e20dc00}, divide: {"FDIV", 0x6e20fc00},
	minimum: {"FMIN", 0x4ea0f400}, maximum: {"FMAX", 0x4e20f400}, mulAdd: {"FMLA", 0x4e20cc00},
}

func (m *arm64) do(o op, dst, a, b vec) {
	if name, bitwise := map[op]string{and: "VAND", or: "VORR"}[o]; bitwise {
		m.line("%s V%d.B16, V%d.B16, V%d.B16", name, b, a, dst)
		return
	}
	e := encodings[o]
	word := e.word | uint32(m.bytes/8)<<22 | uint32(b)<<16 | uint32(a)<<5 | uint32(dst)
	m.line("WORD $%#x // %s %s, %s, %s", word, e.name, m.v(b), m.v(a), m.v(dst))
}

func (m *arm64) horner(p, x, c vec) {
	m.move(scratchVec, c)
	m.do(mulAdd, scratchVec, p, x)
	m.move(p, scratchVec)
}
