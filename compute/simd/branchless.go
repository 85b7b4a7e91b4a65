package simd

// The compiler turns min, max and if into branches wherever the result goes into an address.
// Hot loops whose choices cannot be predicted use these instead.

// Bit returns 1 for true and 0 for false.
func Bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Select returns a if cond holds, and otherwise b.
func Select[T ~int | ~int32 | ~int64 | ~uint32 | ~uint64](cond bool, a, b T) T {
	return b ^ (a^b)&-T(Bit(cond))
}
