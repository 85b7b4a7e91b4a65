package simd

import "math"

var (
	peaks32     = variants[func(x, lanes []float32)]{Generic: peaksGo}
	totals32    = variants[func(x, lanes []float32)]{Generic: totalsGo}
	affine32    = variants[func(x []float32, scale, shift float32)]{Generic: affineGo}
	addScaled32 = variants[func(y, x []float32, a float32)]{Generic: addScaledGo}
)

// Affine sets x[j] = scale·x[j] + shift.
func Affine(x []float32, scale, shift float32) {
	n := whole(len(x))
	affine32[active](x[:n], scale, shift)
	affineGo(x[n:], scale, shift)
}

// AddScaled sets y[j] += a·x[j].
func AddScaled(y []float32, a float32, x []float32) {
	n := whole(len(y))
	x = x[:len(y)]
	addScaled32[active](y[:n], x, a)
	addScaledGo(y[n:], x[n:], a)
}

// Softmax is the scratch space of a softmax, for one goroutine.
type Softmax struct{ lanes [16]float32 }

// Apply sets x[j] = exp(x[j]) / Σ exp(x), plus a floor of 2⁻⁶⁰ that keeps every probability above zero.
func (s *Softmax) Apply(x []float32) {
	peak := s.reduce(x, peaks32[active], peaksGo, -math.MaxFloat32)
	Exp(x, 1, -peak)
	Affine(x, 1/s.reduce(x, totals32[active], totalsGo, 0), 0x1p-60)
}

func (s *Softmax) reduce(x []float32, fast, twin func(x, lanes []float32), neutral float32) float32 {
	for i := range s.lanes {
		s.lanes[i] = neutral
	}
	n := whole(len(x))
	fast(x[:n], s.lanes[:])
	twin(x[n:], s.lanes[:])
	twin(s.lanes[1:], s.lanes[:])
	return s.lanes[0]
}

func peaksGo(x, lanes []float32) {
	peak := lanes[0]
	for _, v := range x {
		if v > peak {
			peak = v
		}
	}
	lanes[0] = peak
}

func totalsGo(x, lanes []float32) {
	total := float64(lanes[0])
	for _, v := range x {
		total += float64(v)
	}
	lanes[0] = float32(total)
}

func addScaledGo(y, x []float32, a float32) {
	for j := range y {
		y[j] += a * x[j]
	}
}

func affineGo(x []float32, scale, shift float32) {
	for j, v := range x {
		x[j] = scale*v + shift
	}
}
