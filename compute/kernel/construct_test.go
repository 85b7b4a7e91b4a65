package kernel

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mat"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/internal/testkit"
)

func same(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 1e-9*(1+math.Abs(want))) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// ⟨f, K_x⟩ = (R·f)·(R·K_x) must be f(x).
func TestOperatorKernelReproduces(t *testing.T) {
	r, _ := randomRows[float64](rand.New(rand.NewPCG(1, 1)), 30, 5)
	spec, err := FromOperator(r)
	testkit.Must(t, err)
	var rf, rk mat.VecDense
	f := mat.NewVecDense(5, []float64{3, -1, 4, 1, -5})
	rf.MulVec(mat.NewDense(30, 5, r.Data), f)
	for x := range 5 {
		section := mat.NewVecDense(5, nil)
		for y := range 5 {
			section.SetVec(y, spec.At([]float64{float64(x + 1)}, []float64{float64(y + 1)}))
		}
		rk.MulVec(mat.NewDense(30, 5, r.Data), section)
		same(t, "⟨f, K_x⟩", mat.Dot(&rf, &rk), f.AtVec(x))
	}
	_, err = FromOperator(blas.View(1, 2, []float64{1, -1}))
	testkit.WantError(t, err, "norm of zero")
	_, err = FromInnerProduct(blas.View(2, 2, []float64{2, 1, 0, 2}))
	testkit.WantError(t, err, "not symmetric")
}

func TestPolynomialMapGivesItsKernel(t *testing.T) {
	x, y := []float64{0.3, -1.2, 2}, []float64{1.5, 0.4, -0.7}
	for degree, size := range map[int]int{1: 4, 2: 10, 5: 56} {
		spec := Spec{Kind: Polynomial, Gamma: 0.7, Coef: 1.3, Degree: degree}
		phi := PolynomialMap(spec, 3)
		same(t, "φ(x)·φ(y)", phi.At(x, y), spec.At(x, y))
		same(t, "the number of features", float64(phi.Size), float64(size))
	}
}

// The inner product divides each product of Fourier coefficients by its λ.
func TestFourierKernelReproduces(t *testing.T) {
	const x = 0.8
	spec := Spec{Kind: Fourier, Series: []float64{1, 0.5, 0.1}}
	f := func(y float64) float64 { return 2 + math.Sin(y) - 3*math.Cos(2*y) }
	section := func(y float64) float64 { return spec.At([]float64{x}, []float64{y}) }
	product := 0.0
	for i, lambda := range spec.Series {
		for _, wave := range []func(float64) float64{math.Sin, math.Cos} {
			coefficient := func(g func(float64) float64) float64 {
				integral := quad.Fixed(func(y float64) float64 { return g(y) * wave(float64(i)*y) }, 0, 2*math.Pi, 40, nil, 0)
				return integral / math.Pi / float64(2-min(i, 1))
			}
			product += coefficient(f) * coefficient(section) / lambda
		}
	}
	same(t, "⟨f, K_x⟩", product, f(x))
}

func TestBergmanKernelReproduces(t *testing.T) {
	const w = 0.3 - 0.4i
	f := func(z complex128) complex128 { return cmplx.Exp(z) + 2i*z*z }
	for _, part := range []func(complex128) float64{func(z complex128) float64 { return real(z) }, func(z complex128) float64 { return imag(z) }} {
		integral := quad.Fixed(func(radius float64) float64 {
			return quad.Fixed(func(angle float64) float64 {
				z := cmplx.Rect(radius, angle)
				return part(f(z)*cmplx.Conj(Bergman(z, w))) * radius / math.Pi
			}, 0, 2*math.Pi, 100, nil, 0)
		}, 0, 1, 40, nil, 0)
		same(t, "⟨f, K_w⟩", integral, part(f(w)))
	}
}
