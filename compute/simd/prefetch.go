//go:build amd64 || arm64

package simd

import "unsafe"

// Prefetch starts loading the first and last cache line of size bytes at each of the offsets
// from base, without waiting. Hundreds of misses then overlap, where plain loads manage a handful.
// An offset outside any mapping is harmless.
//
//go:noescape
func Prefetch(base unsafe.Pointer, offsets []int, size int)
