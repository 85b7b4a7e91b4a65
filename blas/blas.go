package blas

import (
	"math"

	"gonum.org/v1/gonum/blas"

	"github.com/markern/markern/compute/simd"
)

// Form says which of a product's two factors are transposed.
type Form uint8

// The forms of a product.
const (
	NN Form = iota // A·B
	NT             // A·Bᵀ
	TN             // Aᵀ·B
)

// thin is the most rows for which products of vectors beat one matrix product, which first packs its operands.
const thin = 3

// routines are the back end's functions for one element type.
type routines[T Float] struct {
	gemm  func(tA, tB blas.Transpose, m, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int)
	gemv  func(tA blas.Transpose, m, n int, alpha T, a []T, lda int, x []T, incX int, beta T, y []T, incY int)
	syrk  func(ul blas.Uplo, t blas.Transpose, n, k int, alpha T, a []T, lda int, beta T, c []T, ldc int)
	trsm  func(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha T, a []T, lda int, b []T, ldb int)
	trsv  func(ul blas.Uplo, tA blas.Transpose, d blas.Diag, n int, a []T, lda int, x []T, incX int)
	potrf func(a Matrix[T]) bool
}

var (
	single = routines[float32]{backEnd.Sgemm, backEnd.Sgemv, backEnd.Ssyrk, backEnd.Strsm, backEnd.Strsv, spotrf}
	double = routines[float64]{backEnd.Dgemm, backEnd.Dgemv, backEnd.Dsyrk, backEnd.Dtrsm, backEnd.Dtrsv, dpotrf}
)

// routinesFor checks that the operands suit the back end's 32-bit integers, and returns its functions.
func routinesFor[T Float](operands ...Matrix[T]) *routines[T] {
	for _, m := range operands {
		if max(m.Rows, m.Cols, m.Stride) > math.MaxInt32 {
			panic("blas: a dimension passes 2³¹")
		}
	}
	if r, ok := any(&single).(*routines[T]); ok {
		return r
	}
	return any(&double).(*routines[T])
}

func transpose(yes bool) blas.Transpose {
	if yes {
		return blas.Trans
	}
	return blas.NoTrans
}

func (m Matrix[T]) shape(transposed bool) (rows, cols int) {
	if transposed {
		return m.Cols, m.Rows
	}
	return m.Rows, m.Cols
}

// Gemm sets C = alpha·A·B + beta·C, with A or B transposed as form says.
func Gemm[T Float](form Form, alpha T, a, b Matrix[T], beta T, c Matrix[T]) {
	m, k := a.shape(form == TN)
	inner, n := b.shape(form == NT)
	checkShape(k == inner && m == c.Rows && n == c.Cols)
	r := routinesFor(a, b, c)
	if beta == 0 { // some of OpenBLAS's kernels clear C at a quarter of this speed, and some keep a NaN in it
		c.Clear()
		beta = 1
	}
	switch {
	case m == 0 || n == 0:
	case k == 0:
		scale(c, beta)
	case m <= thin && form != TN:
		for i := range m {
			r.gemv(transpose(form == NN), b.Rows, b.Cols, alpha, b.Data, b.Stride, a.Row(i), 1, beta, c.Row(i), 1)
		}
	case m <= 128 && min(n, k) >= 256 && alpha == 1 && beta == 1 && form != TN && unpacked(form, a, b, c):
	default:
		r.gemm(transpose(form == TN), transpose(form == NT), m, n, k, alpha, a.Data, a.Stride, b.Data, b.Stride, beta, c.Data, c.Stride)
	}
}

// unpacked adds a float32 product with few rows to C, on simd's kernels, and its edges on the back end. It reports
// false, with nothing done, where those kernels do not apply.
func unpacked[T Float](form Form, a, b, c Matrix[T]) bool {
	product := simd.ThinNN
	if form == NT {
		product = simd.ThinNT
	}
	strided := func(m Matrix[T]) simd.Strided {
		data, _ := any(m.Data).([]float32)
		return simd.Strided{Data: data, Stride: m.Stride}
	}
	if Size[T]() != 4 {
		return false
	}
	rows, cols := product(c.Rows, c.Cols, a.Cols, strided(a), strided(b), strided(c))
	if rows == 0 {
		return false
	}
	Gemm(form, 1, a.RowRange(rows, a.Rows), b, 1, c.RowRange(rows, c.Rows))
	if form == NT {
		b = b.RowRange(cols, b.Rows)
	} else {
		b = b.ColRange(cols, b.Cols)
	}
	Gemm(form, 1, a.RowRange(0, rows), b, 1, c.Slice(0, rows, cols, c.Cols))
	return true
}

func scale[T Float](m Matrix[T], by T) {
	if by == 0 {
		m.Clear()
	} else {
		Add(m, by-1, m)
	}
}

// Syrk sets the lower triangle of C to alpha·A·Aᵀ + beta·C for the form NT, or alpha·Aᵀ·A + beta·C for TN.
func Syrk[T Float](form Form, alpha T, a Matrix[T], beta T, c Matrix[T]) {
	n, k := a.shape(form == TN)
	checkShape(form != NN && n == c.Rows && n == c.Cols)
	if n == 0 || k == 0 {
		scale(c, beta)
		return
	}
	routinesFor(a, c).syrk(blas.Lower, transpose(form == TN), n, k, alpha, a.Data, a.Stride, beta, c.Data, c.Stride)
}

// Division names a way to divide B by a lower triangular L.
type Division uint8

// The divisions.
const (
	Left            Division = iota // L⁻¹·B
	Right                           // B·L⁻¹
	RightTransposed                 // B·L⁻ᵀ, which solves L·x = b for each row b
)

// Trsm divides B in place by the lower triangle of L.
//
// It halves L until it is small, so that nearly all the work is in Gemm, whose kernels are much the faster.
func Trsm[T Float](how Division, l, b Matrix[T]) {
	_, n := b.shape(how == Left)
	checkShape(l.Rows == n && l.Cols == n)
	r := routinesFor(l, b)
	switch {
	case b.Rows == 0 || b.Cols == 0:
	case how != Left && b.Rows <= thin:
		for i := range b.Rows {
			r.trsv(blas.Lower, transpose(how == Right), blas.NonUnit, n, l.Data, l.Stride, b.Row(i), 1)
		}
	case n <= 48:
		side := blas.Right
		if how == Left {
			side = blas.Left
		}
		r.trsm(side, blas.Lower, transpose(how == RightTransposed), blas.NonUnit, b.Rows, b.Cols, 1, l.Data, l.Stride, b.Data, b.Stride)
	default:
		trsmInHalves(how, l, b)
	}
}

func trsmInHalves[T Float](how Division, l, b Matrix[T]) {
	n := l.Rows
	h := (n/2 + 15) &^ 15
	first, below, second := l.Slice(0, h, 0, h), l.Slice(h, n, 0, h), l.Slice(h, n, h, n)
	switch how {
	case Left:
		Trsm(how, first, b.RowRange(0, h))
		Gemm(NN, -1, below, b.RowRange(0, h), 1, b.RowRange(h, n))
		Trsm(how, second, b.RowRange(h, n))
	case Right:
		Trsm(how, second, b.ColRange(h, n))
		Gemm(NN, -1, b.ColRange(h, n), below, 1, b.ColRange(0, h))
		Trsm(how, first, b.ColRange(0, h))
	case RightTransposed:
		Trsm(how, first, b.ColRange(0, h))
		Gemm(NT, -1, b.ColRange(0, h), below, 1, b.ColRange(h, n))
		Trsm(how, second, b.ColRange(h, n))
	}
}

// Potrf overwrites the lower triangle of a symmetric A with L, where A = L·Lᵀ.
// It reports false if A is not positive definite in this precision.
func Potrf[T Float](a Matrix[T]) bool {
	checkShape(a.Rows == a.Cols && len(a.Data) >= (a.Rows-1)*a.Stride+a.Cols)
	if a.Rows > 0 && !routinesFor(a).potrf(a) {
		return false
	}
	return a.Rows == 0 || a.At(a.Rows-1, a.Rows-1) > 0 // a NaN anywhere reaches the last pivot
}

// MaxEigen is the largest order that Eigen takes: beyond it LAPACK's workspace passes 2³¹ elements.
const MaxEigen = 32000

// Eigen overwrites a symmetric A, given by its lower triangle, with its eigenvectors, one in each row, and
// returns their eigenvalues in ascending order. It reports false if the iteration fails, as it does on a NaN.
func Eigen(a Matrix[float64]) (values []float64, ok bool) {
	checkShape(a.Rows == a.Cols && a.Rows <= MaxEigen && len(a.Data) >= (a.Rows-1)*a.Stride+a.Cols)
	values = make([]float64, a.Rows)
	return values, a.Rows == 0 || dsyev(a, values) && !math.IsNaN(values[0])
}
