package kernel

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/markern/markern/blas"
)

func randomRows[T blas.Float](rng *rand.Rand, n, d int) (blas.Matrix[T], *blas.Sparse[T]) {
	dense, sparse := blas.New[T](n, d), blas.NewSparse[T](d)
	for i := range n {
		for j := range d {
			if rng.IntN(3) == 0 {
				dense.Set(i, j, T(rng.NormFloat64()))
				sparse.Put(int32(j), dense.At(i, j))
			}
		}
		sparse.EndRow()
	}
	return dense, sparse
}

func checkTile[T blas.Float](t *testing.T, spec Spec, k Matrix[T], a, b blas.Matrix[T]) {
	t.Helper()
	const row, col = 2, 3
	x, y := blas.Clone[float64](a), blas.Clone[float64](b)
	tile := k.Tile(blas.New[T](a.Rows-row, b.Rows-col), row, col)
	for i := range tile.Rows {
		for j, got := range tile.Row(i) {
			if want := spec.At(x.Row(row+i), y.Row(col+j)); !(math.Abs(float64(got)-want) <= 100*blas.Epsilon[T]()*(1+math.Abs(want))) {
				t.Fatalf("%v in %T at (%d, %d): got %v, want %v", spec, got, i, j, got, want)
			}
		}
	}
	for i, got := range k.Diagonal() {
		if want := spec.At(x.Row(i), x.Row(i)); math.Abs(got-want) > 1e-12*(1+want) {
			t.Fatalf("%v: diagonal %d is %v, want %v", spec, i, got, want)
		}
	}
}

func testTiles[T blas.Float](t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, spec := range []Spec{
		{Kind: Linear}, {Kind: Affine}, {Kind: Polynomial, Gamma: 0.2, Coef: 1, Degree: 3}, {Kind: Gaussian, Gamma: 0.3},
		{Kind: Laplacian, Gamma: 0.2}, {Kind: Sigmoid, Gamma: 0.1, Coef: -1}, {Kind: Fourier, Series: []float64{0.5, 0.3, 0.2}},
	} {
		for _, d := range []int{1, 5, 40} {
			a, sparseA := randomRows[T](rng, 3+rng.IntN(40), d)
			b, sparseB := randomRows[T](rng, 4+rng.IntN(150), d)
			checkTile(t, spec, Dense(spec, a).Against(Dense(spec, b)), a, b)
			if spec.Kind.Geometric() {
				checkTile(t, spec, Sparse(spec, sparseA).Against(Sparse(spec, sparseB)), a, b)
			}
		}
	}
	far, spec := blas.View(6, 1, []T{0, 1, 10000, 10001, 0.5, 10002}), Spec{Kind: Gaussian, Gamma: 1}
	checkTile(t, spec, Dense(spec, far).Against(Dense(spec, far)), far, far)
}

func TestTilesFollowTheFormulas(t *testing.T) {
	testTiles[float32](t)
	testTiles[float64](t)
}

func TestCosineSeries(t *testing.T) {
	want := 1 + 2*math.Cos(0.7) + 3*math.Cos(1.4) + 4*math.Cos(2.1)
	if got := cosineSeries([]float64{1, 2, 3, 4}, math.Cos(0.7)); math.Abs(got-want) > 1e-12 {
		t.Errorf("got %v, want %v", got, want)
	}
}
