package main

import (
	"math"

	"github.com/mmcloughlin/avo/operand"
	avo "github.com/mmcloughlin/avo/reg"
)

// These kernels mix integer lanes of several widths, which the common machine lacks, so they are for amd64 alone.
func init() {
	families = append(families, family{name: "exact", amd64Only: true, kernels: []kernel{
		{name: "decimals", params: []string{"dst []uint64", "x []T"}, sizes: []int{4}, body: decimals},
		{name: "log10s", params: []string{"dst []float32", "x []T"}, sizes: []int{8}, body: log10s},
		{name: "wordBits", params: []string{"dst []uint64", "x []byte"}, sizes: []int{4}, body: wordBits},
	}})
}

// eachVector runs body for each xLength elements of x, stepping through x and dst by so many bytes. AVX-512 takes the same code as AVX2.
func eachVector(m *amd64, xLength, xStep, dstStep int, setUp func(constant func(uint64) avo.VecVirtual) func(dst, x operand.Mem)) {
	dst, x := m.Load(m.Param("dst").Base(), m.GP64()), m.Load(m.Param("x").Base(), m.GP64())
	n := m.Load(m.Param("x").Len(), m.GP64())
	body := setUp(func(bits uint64) avo.VecVirtual {
		scalar, v := m.GP64(), m.YMM()
		m.MOVQ(operand.U64(bits), scalar)
		m.VMOVQ(scalar, v.AsX())
		m.VPBROADCASTQ(v.AsX(), v)
		return v
	})
	m.JMP(operand.LabelRef("check"))
	m.Label("next")
	body(operand.Mem{Base: dst}, operand.Mem{Base: x})
	m.ADDQ(operand.U8(xStep), x)
	m.ADDQ(operand.U8(dstStep), dst)
	m.Label("check")
	m.SUBQ(operand.U8(xLength), n)
	m.JGE(operand.LabelRef("next"))
}

// decimals halves a number three times: into two lanes below 10⁴, four below 100, and eight digits.
func decimals(generic machine) {
	m := generic.(*amd64)
	eachVector(m, 4, 16, 32, func(constant func(uint64) avo.VecVirtual) func(dst, x operand.Mem) {
		const words = 0x0001000100010001
		scale, half, last := constant(math.Float64bits(-1e7)), constant(math.Float64bits(0.5)), constant(1e8-1)
		per1e4, by1e4, per100, by100 := constant(0xd1b71759), constant(1e4), constant(5243*words), constant(100*words)
		per10, by10, zeros, none := constant(6554*words), constant(10*words), constant(0x3030*words), constant(0)
		return func(dst, x operand.Mem) {
			n, high, product, unusual := m.YMM(), m.YMM(), m.YMM(), m.YMM()
			m.VCVTPS2PD(x, n)
			m.VMULPD(scale, n, n)
			m.VADDPD(half, n, n)
			m.VCVTTPD2DQY(n, n.AsX())
			m.VPMOVZXDQ(n.AsX(), n)
			m.VPCMPGTQ(last, n, unusual)
			m.VPCMPEQQ(none, n, product)
			m.VPOR(product, unusual, unusual)
			join := func(bits int) {
				m.VPSUBW(product, n, n)
				m.VPSLLQ(operand.U8(bits), n, n)
				m.VPOR(high, n, n)
			}
			m.VPMULUDQ(per1e4, n, high)
			m.VPSRLQ(operand.U8(45), high, high)
			m.VPMULUDQ(by1e4, high, product)
			m.VPSUBQ(product, n, n)
			m.VPSLLQ(operand.U8(32), n, n)
			m.VPOR(high, n, n)
			m.VPMULHUW(per100, n, high)
			m.VPSRLW(operand.U8(3), high, high)
			m.VPMULLW(by100, high, product)
			join(16)
			m.VPMULHUW(per10, n, high)
			m.VPMULLW(by10, high, product)
			join(8)
			m.VPOR(zeros, n, n)
			m.VPANDN(n, unusual, n)
			m.VMOVDQU(n, dst)
		}
	})
}

// log10s does the very operations of its twin, in the same order, so that the two agree in every bit.
func log10s(generic machine) {
	m := generic.(*amd64)
	eachVector(m, 4, 32, 16, func(constant func(uint64) avo.VecVirtual) func(dst, x operand.Mem) {
		number := func(x float64) avo.VecVirtual { return constant(math.Float64bits(x)) }
		rootHalf, fraction := number(math.Sqrt2/2), constant(1<<52-1)
		one, integers, bias, log2 := number(1), number(1<<52), number(1<<52+1023), number(math.Ln2/math.Ln10)
		var series []avo.VecVirtual
		for k := 9; k > 0; k -= 2 {
			series = append(series, number(2*math.Log10E/float64(k)))
		}
		return func(dst, x operand.Mem) {
			exponent, s, square, sum := m.YMM(), m.YMM(), m.YMM(), m.YMM()
			m.VPADDQ(x, one, exponent)
			m.VPSUBQ(rootHalf, exponent, exponent)
			m.VPAND(fraction, exponent, s)
			m.VPADDQ(rootHalf, s, s)
			m.VPSRLQ(operand.U8(52), exponent, exponent)
			m.VPOR(integers, exponent, exponent)
			m.VSUBPD(bias, exponent, exponent)
			m.VMULPD(log2, exponent, exponent)
			m.VADDPD(one, s, sum)
			m.VSUBPD(one, s, s)
			m.VDIVPD(sum, s, s)
			m.VMULPD(s, s, square)
			m.VMOVAPD(series[0], sum)
			for _, c := range series[1:] {
				m.VMULPD(square, sum, sum)
				m.VADDPD(c, sum, sum)
			}
			m.VMULPD(s, sum, sum)
			m.VADDPD(exponent, sum, sum)
			m.VCVTPD2PSY(sum, sum.AsX())
			m.VMOVUPS(sum.AsX(), dst)
		}
	})
}

// wordBits marks the bytes that are not NUL, a space, or from tab to carriage return.
func wordBits(generic machine) {
	m := generic.(*amd64)
	eachVector(m, 32, 32, 4, func(constant func(uint64) avo.VecVirtual) func(dst, x operand.Mem) {
		const bytes = 0x0101010101010101
		notSpace, tab, controls, none := constant(0xdf*bytes), constant('\t'*bytes), constant(('\r'-'\t')*bytes), constant(0)
		return func(dst, x operand.Mem) {
			text, blank, mask := m.YMM(), m.YMM(), m.GP32()
			m.VMOVDQU(x, text)
			m.VPAND(notSpace, text, blank) // 0 for NUL and the space
			m.VPSUBB(tab, text, text)
			m.VPSUBUSB(controls, text, text) // 0 for the five controls
			m.VPMINUB(blank, text, text)
			m.VPCMPEQB(none, text, text)
			m.VPMOVMSKB(text, mask)
			m.NOTL(mask)
			m.MOVL(mask, dst)
		}
	})
}
