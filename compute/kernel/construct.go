package kernel

import (
	"errors"
	"fmt"
	"math"
	"math/cmplx"

	"gonum.org/v1/gonum/stat/combin"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/solve"
)

// CheckSemidefinite checks that the listed rows and columns of k are symmetric and positive semidefinite, to
// the rounding of float32. The error completes a sentence about k.
func CheckSemidefinite(r *solve.Run, k blas.Cells, rows []int) error {
	defer r.Scope()()
	n := len(rows)
	part := solve.Alloc[float64](r, n, n)
	solve.Fill(r, part, Given[float64]{k, rows, rows})
	if err := checkSymmetric(part, rows); err != nil {
		return err
	}
	slack := max(1e-300, 1e-5*math.Sqrt(float64(n))*largestOnDiagonal(part))
	if solve.Cholesky(r, solve.Dense[float64]{Matrix: part}, func(int) float64 { return slack }, 0) == nil {
		return errors.New("is not positive semidefinite, since it has a negative eigenvalue; check how it was made")
	}
	return r.Err()
}

func largestOnDiagonal(m blas.Matrix[float64]) (largest float64) {
	for i := range m.Rows {
		largest = max(largest, math.Abs(m.At(i, i)))
	}
	return largest
}

// checkSymmetric takes the rows' numbers for its message.
func checkSymmetric(m blas.Matrix[float64], rows []int) error {
	slack := 1e-4 * largestOnDiagonal(m)
	for i := range m.Rows {
		for j, v := range m.Row(i)[:i] {
			if !(math.Abs(v-m.At(j, i)) <= slack) {
				return fmt.Errorf("is not symmetric: row %d, column %d holds %.6g, and its mirror %.6g; check how it was made", rows[i]+1, rows[j]+1, v, m.At(j, i))
			}
		}
	}
	return nil
}

// FromInnerProduct returns the reproducing kernel K = M⁻¹ of the inner product ⟨u, v⟩ = uᵀMv on functions of the
// points 1 to n. The error completes a sentence about M.
func FromInnerProduct(m blas.Matrix[float64]) (Spec, error) {
	if m.Rows != m.Cols || m.Rows == 0 {
		return Spec{}, fmt.Errorf("is %d × %d; give a square matrix", m.Rows, m.Cols)
	}
	if err := checkSymmetric(m, solve.Sequence(0, m.Rows)); err != nil {
		return Spec{}, err
	}
	l, inverse := blas.Clone[float64](m), blas.New[float64](m.Dims())
	definite := blas.Potrf(l)
	for i := range m.Rows {
		inverse.Set(i, i, 1)
		definite = definite && l.At(i, i)*l.At(i, i) > 1e-13*m.At(i, i)
	}
	if !definite {
		return Spec{}, errors.New("gives some function a norm of zero or less, so it has no kernel; add a small multiple of the identity")
	}
	blas.Trsm(blas.RightTransposed, l, inverse)
	blas.Trsm(blas.Right, l, inverse)
	spec := Spec{Kind: Finite}
	for i := range solve.Mirror(inverse).Rows {
		spec.Table = append(spec.Table, inverse.Row(i))
	}
	return spec, nil
}

// FromOperator returns the kernel K = (RᵀR)⁻¹ of a regularisation operator, under which ‖f‖ = ‖R·f‖.
// The error completes a sentence about R.
func FromOperator(r blas.Matrix[float64]) (Spec, error) {
	m := blas.New[float64](r.Cols, r.Cols)
	blas.Syrk(blas.TN, 1, r, 0, m)
	return FromInnerProduct(solve.Mirror(m))
}

// FeatureMap is a user's φ, whose kernel is φ(x)·φ(x′).
type FeatureMap struct {
	// Size is the number of features, and Fill sets them.
	Size int
	Fill func(features, x []float64)
}

// At returns φ(x)·φ(y).
func (phi FeatureMap) At(x, y []float64) float64 {
	a, b := make([]float64, phi.Size), make([]float64, phi.Size)
	phi.Fill(a, x)
	phi.Fill(b, y)
	return blas.Dot(a, b)
}

// Lift returns φ of each row, made as it is read. A linear kernel on those is the map's kernel on x.
func (phi FeatureMap) Lift(x blas.Rows) blas.Rows { return lifted{phi, x} }

type lifted struct {
	phi FeatureMap
	x   blas.Rows
}

func (l lifted) Dims() (rows, cols int) {
	rows, _ = l.x.Dims()
	return rows, l.phi.Size
}

func (l lifted) ReadRow(dst []float64, i int) {
	_, cols := l.x.Dims()
	x := make([]float64, cols)
	l.x.ReadRow(x, i)
	l.phi.Fill(dst, x)
}

// PolynomialMap returns the explicit map of a polynomial kernel with a constant of zero or more, on rows of the
// given width. Its C(columns+degree, degree) features are the monomials, each times the root of its coefficient
// in the kernel's multinomial expansion.
func PolynomialMap(s Spec, columns int) FeatureMap {
	// A monomial is a choice of degree factors, with repeats, among √γ·x and √coef: so a combination of
	// columns+degree things, once the kth is lowered by k.
	monomials := combin.Combinations(columns+s.Degree, s.Degree)
	return FeatureMap{len(monomials), func(features, x []float64) {
		for m, choice := range monomials {
			value, repeats := 1.0, 0.0
			for k, c := range choice {
				if repeats++; k > 0 && c != choice[k-1]+1 {
					repeats = 1
				}
				factor := math.Sqrt(s.Coef)
				if c-k < columns {
					factor = math.Sqrt(s.Gamma) * x[c-k]
				}
				value *= factor * math.Sqrt(float64(k+1)/repeats)
			}
			features[m] = value
		}
	}}
}

// Bergman returns K_w(z) = 1/(1 − z·w̄)², the reproducing kernel of the analytic functions on the unit disc
// under ⟨f, g⟩ = ∫ f·ḡ dA/π.
func Bergman(z, w complex128) complex128 {
	d := 1 - z*cmplx.Conj(w)
	return 1 / (d * d)
}
