package simd

import "testing"

func TestChoose(t *testing.T) {
	levels := Levels()
	for _, want := range levels {
		if got, err := Choose(want.String()); got != want || err != nil {
			t.Errorf("Choose(%q) = %v, %v", want, got, err)
		}
	}
	for _, name := range []string{"", "AVX512"} {
		if got, _ := Choose(name); got != levels[len(levels)-1] {
			t.Errorf("Choose(%q) = %v, want the machine's best of %v", name, got, levels)
		}
	}
	if _, err := Choose("sse"); err == nil {
		t.Error("an unknown level was accepted")
	}
}
