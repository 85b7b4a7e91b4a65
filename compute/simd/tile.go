package simd

import "math"

var (
	exp32       = variants[func([]float32, float32, float32)]{Generic: expGo[float32]}
	exp64       = variants[func([]float64, float64, float64)]{Generic: expGo[float64]}
	expSum32    = variants[func(_, _ []float32, _ float32)]{Generic: expSumGo[float32]}
	expSum64    = variants[func(_, _ []float64, _ float64)]{Generic: expSumGo[float64]}
	power32     = variants[func([]float32, int, float32)]{Generic: powerGo[float32]}
	power64     = variants[func([]float64, int, float64)]{Generic: powerGo[float64]}
	manhattan32 = variants[func(_, _, _ []float32, _ int)]{Generic: manhattanGo[float32]}
	manhattan64 = variants[func(_, _, _ []float64, _ int)]{Generic: manhattanGo[float64]}
	squared32   = variants[func(_, _, _ []float32, _ int)]{Generic: squaredGo[float32]}
	squared64   = variants[func(_, _, _ []float64, _ int)]{Generic: squaredGo[float64]}
)

// Exp sets x[j] = exp(min(0, scale·x[j] + shift)).
//
// Results below about 2⁻⁶⁰ (2⁻⁵⁰⁰ in float64) are zero, so that a product of two is never subnormal:
// those slow a matrix product down many times on some processors.
func Exp[T Float](x []T, scale, shift T) {
	if len(x) < 16 {
		expGo(x, scale, shift)
		return
	}
	fast := pick[func([]T, T, T)](&exp32, &exp64)
	inPlace(x, func(from, to int) { fast(x[from:to], scale, shift) })
}

// ExpSum sets x[j] = exp(min(0, x[j] + bias[j] + shift)), with small results flushed as in Exp.
func ExpSum[T Float](x, bias []T, shift T) {
	if bias = bias[:len(x)]; len(x) < 16 {
		expSumGo(x, bias, shift)
		return
	}
	fast := pick[func(_, _ []T, _ T)](&expSum32, &expSum64)
	inPlace(x, func(from, to int) { fast(x[from:to], bias[from:], shift) })
}

// inPlace covers at least 16 values with whole vectors: the last 16 are restored, and computed again.
func inPlace[T Float](x []T, compute func(from, to int)) {
	n := len(x)
	if whole(n) == n {
		compute(0, n)
		return
	}
	last := [16]T(x[n-16:])
	compute(0, whole(n))
	copy(x[n-16:], last[:])
	compute(n-16, n)
}

// Power sets x[j] = (x[j] + shift)^degree.
func Power[T Float](x []T, degree int, shift T) {
	n := whole(len(x))
	pick[func([]T, int, T)](&power32, &power64)(x[:n], degree, shift)
	powerGo(x[n:], degree, shift)
}

// Manhattan sets dst[j] = Σₖ |x[k] − panel[k·stride+j]|: the panel holds one point in each column.
func Manhattan[T Float](dst, x, panel []T, stride int) {
	distances(pick[func(_, _, _ []T, _ int)](&manhattan32, &manhattan64), manhattanGo, dst, x, panel, stride)
}

// Squared sets dst[j] = Σₖ (x[k] − panel[k·stride+j])².
func Squared[T Float](dst, x, panel []T, stride int) {
	distances(pick[func(_, _, _ []T, _ int)](&squared32, &squared64), squaredGo, dst, x, panel, stride)
}

func distances[T Float](fast, twin func(_, _, _ []T, _ int), dst, x, panel []T, stride int) {
	if len(x) == 0 {
		clear(dst)
		return
	}
	if stride < len(dst) || len(panel) < (len(x)-1)*stride+len(dst) {
		panic("simd: the panel is too small")
	}
	n := whole(len(dst))
	fast(dst[:n], x, panel, stride)
	if n < len(dst) {
		twin(dst[n:], x, panel[n:], stride)
	}
}

func flushedExp[T Float](x T) T {
	floor := -499.5 * math.Ln2
	if _, single := any(x).(float32); single {
		floor = -59.5 * math.Ln2
	}
	if float64(x) < floor {
		return 0
	}
	return T(math.Exp(float64(min(x, 0))))
}

func expGo[T Float](x []T, scale, shift T) {
	for j, v := range x {
		x[j] = flushedExp(scale*v + shift)
	}
}

func expSumGo[T Float](x, bias []T, shift T) {
	for j, v := range x {
		x[j] = flushedExp(v + (bias[j] + shift))
	}
}

func powerGo[T Float](x []T, degree int, shift T) {
	for j, v := range x {
		product := T(1)
		for range degree {
			product *= v + shift
		}
		x[j] = product
	}
}

func manhattanGo[T Float](dst, x, panel []T, stride int) {
	clear(dst)
	for k, a := range x {
		for j, b := range panel[k*stride:][:len(dst)] {
			dst[j] += T(math.Abs(float64(a - b)))
		}
	}
}

func squaredGo[T Float](dst, x, panel []T, stride int) {
	clear(dst)
	for k, a := range x {
		for j, b := range panel[k*stride:][:len(dst)] {
			dst[j] += (a - b) * (a - b)
		}
	}
}
