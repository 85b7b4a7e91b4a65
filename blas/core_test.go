//go:build cgo

package blas

import (
	"testing"

	"github.com/markern/markern/compute/simd"
)

func TestBetterCore(t *testing.T) {
	for _, c := range []struct {
		chosen string
		level  simd.Level
		want   string
	}{
		{"Prescott", simd.AVX2, "Haswell"}, {"Prescott", simd.AVX512, "SkylakeX"}, {"Zen", simd.AVX512, "SkylakeX"},
		{"Zen", simd.AVX2, ""}, {"Cooperlake", simd.AVX512, ""}, {"Prescott", simd.Generic, ""}, {"neoversen1", simd.NEON, ""},
	} {
		if got := betterCore(c.chosen, c.level); got != c.want {
			t.Errorf("betterCore(%s, %v) = %q, want %q", c.chosen, c.level, got, c.want)
		}
	}
}
