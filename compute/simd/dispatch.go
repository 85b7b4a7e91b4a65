package simd

//go:generate go run -C gen .

// Float is the element type of a kernel.
type Float interface{ float32 | float64 }

// variants holds one kernel at each level. The portable twin is entered where the table is declared, and the
// generated files enter the others.
type variants[F any] [AVX512 + 1]F

// pick returns, of a kernel's two tables, the variant for F at the active level.
func pick[F, F32, F64 any](single *variants[F32], double *variants[F64]) F {
	if table, ok := any(single).(*variants[F]); ok {
		return table[active]
	}
	return any(double).(*variants[F])[active]
}

// whole is the part of n values that fills whole vectors at every level. Assembly takes that part, and the
// portable twin takes the rest.
func whole(n int) int { return n &^ 15 }
