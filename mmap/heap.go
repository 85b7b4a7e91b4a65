package mmap

// PreferHugePages asks for huge pages under a large, untouched array of the Go heap, which then faults 512 times
// less often.
func PreferHugePages(data []byte) {
	if len(data) >= 2*hugePage { // the runtime starts so large an array on a page
		adviseHugePages(data)
	}
}

// Huge is make([]T, n) with PreferHugePages.
func Huge[T comparable](n int) []T {
	s := make([]T, n)
	PreferHugePages(Bytes(s))
	return s
}
