package kernel

import (
	"errors"
	"fmt"
	"math"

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
	largest := 0.0
	for i := range n {
		largest = max(largest, math.Abs(part.At(i, i)))
	}
	for i := range n {
		for j, v := range part.Row(i)[:i] {
			if !(math.Abs(v-part.At(j, i)) <= 1e-4*largest) {
				return fmt.Errorf("is not symmetric: row %d, column %d holds %.6g, and its mirror %.6g; check how it was made", rows[i]+1, rows[j]+1, v, part.At(j, i))
			}
		}
	}
	slack := max(1e-300, 1e-5*math.Sqrt(float64(n))*largest)
	if solve.Cholesky(r, solve.Dense[float64]{Matrix: part}, func(int) float64 { return slack }, 0) == nil {
		return errors.New("is not positive semidefinite, since it has a negative eigenvalue; check how it was made")
	}
	return r.Err()
}
