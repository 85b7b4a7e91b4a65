//go:build amd64 || arm64

package simd

import "unsafe"

// Prefetch starts loading the cache line at each of the byte offsets from base, without
// waiting. Hundreds of misses then overlap, where plain loads manage a handful.
// An offset outside any mapping is harmless.
//
//go:noescape
func Prefetch(base unsafe.Pointer, offsets []int)
