//go:build cgo

package blas

import "github.com/markern/markern/compute/simd"

// coreLevels gives the vector level of OpenBLAS's x86 kernels; older ones count as generic.
var coreLevels = map[string]simd.Level{
	"Haswell": simd.AVX2, "Zen": simd.AVX2,
	"SkylakeX": simd.AVX512, "Cooperlake": simd.AVX512, "SapphireRapids": simd.AVX512,
}

// betterCore names the kernels that OpenBLAS should run in place of those it chose, or nothing if it chose well.
// It falls back to its oldest kernels on a processor newer than itself, at a quarter of the speed.
func betterCore(chosen string, level simd.Level) string {
	if coreLevels[chosen] >= level {
		return ""
	}
	return map[simd.Level]string{simd.AVX2: "Haswell", simd.AVX512: "SkylakeX"}[level]
}
