package blas

import (
	"math"
	"math/rand/v2"
	"testing"
)

// random returns a view into a wider matrix, so that strides matter.
func random[T Float](rng *rand.Rand, rows, cols int) Matrix[T] {
	m := New[T](rows+1, cols+2)
	for i := range m.Data {
		m.Data[i] = T(rng.NormFloat64())
	}
	return m.Slice(1, rows+1, 1, cols+1)
}

func product[T Float](a, b Matrix[T]) Matrix[float64] {
	c := New[float64](a.Rows, b.Cols)
	for i := range c.Rows {
		for j := range c.Cols {
			for k := range a.Cols {
				c.Data[i*c.Stride+j] += float64(a.At(i, k)) * float64(b.At(k, j))
			}
		}
	}
	return c
}

func lower[T Float](m Matrix[T]) Matrix[T] {
	l := Clone[T](m)
	for i := range l.Rows {
		clear(l.Row(i)[i+1:])
	}
	return l
}

func agree[T Float](t *testing.T, what string, got Matrix[T], want Matrix[float64]) {
	t.Helper()
	for i := range want.Rows {
		for j, w := range want.Row(i) {
			if !(math.Abs(float64(got.At(i, j))-w) <= 2000*Epsilon[T]()*(1+math.Abs(w))) {
				t.Fatalf("%s, %d×%d %T: (%d, %d) = %v, want %v", what, got.Rows, got.Cols, T(0), i, j, got.At(i, j), w)
			}
		}
	}
}

func TestAgainstTripleLoops(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, m := range []int{0, 1, 3, 4, 37} {
		for _, n := range []int{0, 1, 20, 131} {
			testProducts[float32](t, rng, m, n, rng.IntN(4)*7)
			testProducts[float64](t, rng, m, n, rng.IntN(4)*7)
			testFactors[float32](t, rng, m, n)
			testFactors[float64](t, rng, m, n)
		}
	}
}

func TestThinProducts(t *testing.T) {
	for _, k := range []int{288, 300} {
		testProducts[float32](t, rand.New(rand.NewPCG(1, 1)), 11, 301, k)
	}
}

func testProducts[T Float](t *testing.T, rng *rand.Rand, m, n, k int) {
	a, b := random[T](rng, m, k), random[T](rng, k, n)
	for form, factors := range [][2]Matrix[T]{NN: {a, b}, NT: {a, b.Transpose()}, TN: {a.Transpose(), b}} {
		c, want := random[T](rng, m, n), product(a, b)
		beta := []float64{0, 1, 0.5}[(form+k)%3]
		Add(want, beta, c)
		Gemm(Form(form), 1, factors[0], factors[1], T(beta), c)
		agree(t, "Gemm", c, want)
	}
	c := random[T](rng, n, n)
	Syrk(TN, 1, b, 0, c)
	agree(t, "Syrk", lower(c), lower(product(b.Transpose(), b)))
}

func testFactors[T Float](t *testing.T, rng *rand.Rand, m, n int) {
	l := random[T](rng, n, n)
	Syrk(NT, 0.1, random[T](rng, n, 3*n+5), 0, l)
	a := Clone[float64](lower(l))
	if !Potrf(l) {
		t.Fatal("Potrf refused a positive definite matrix")
	}
	agree(t, "Potrf", Clone[T](lower(product(lower(l), lower(l).Transpose()))), a)
	x := random[T](rng, m, n)
	for how, b := range []Matrix[float64]{
		Left: product(lower(l), x.Transpose()), Right: product(x, lower(l)), RightTransposed: product(x, lower(l).Transpose()),
	} {
		got := Clone[T](b)
		Trsm(Division(how), l, got)
		if Division(how) == Left {
			got = got.Transpose()
		}
		agree(t, "Trsm", got, Clone[float64](x))
	}
}

func TestPotrfRefuses(t *testing.T) {
	for _, bad := range []float32{2, float32(math.NaN())} {
		if Potrf(View(2, 2, []float32{1, 0, bad, 1})) {
			t.Errorf("factored a matrix with %v off the diagonal", bad)
		}
	}
}

func TestEigenRebuildsTheMatrix(t *testing.T) {
	a := random[float64](rand.New(rand.NewPCG(2, 2)), 30, 30)
	want := lower(a)
	values, ok := Eigen(a)
	if !ok || values[0] >= values[29] {
		t.Fatal(values, ok)
	}
	scaled := a.Transpose()
	for i := range scaled.Data {
		scaled.Data[i] *= values[i%30]
	}
	agree(t, "Eigen", lower(product(scaled, a)), want)
}

func TestSparseRows(t *testing.T) {
	s := NewSparse[float32](3)
	for i := range 3 {
		s.Put(int32(i), float32(i))
		s.EndRow()
	}
	got := []float64{9, 9, 9}
	s.RowRange(1, 3).PickRows([]int{1}).ReadRow(got, 0)
	if got[0] != 0 || got[1] != 0 || got[2] != 2 || len(s.Value) != 2 {
		t.Errorf("row %v of %+v", got, s)
	}
}
