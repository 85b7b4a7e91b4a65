package table

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/internal/testkit"
)

func FuzzLeadingNumber(f *testing.F) {
	for _, seed := range []string{"-0", "1.5e-3,2", ".5", "5.", "1e", "1e+", "1e999", "123456789012345.6", "0,25;", "9007199254740993", "-.", "0x10"} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, text string, comma bool) {
		mark := map[bool]string{false: ".", true: ","}[comma]
		got, length := leadingNumber(text, mark[0])
		want, err := strconv.ParseFloat(strings.Replace(text[:length], mark, ".", 1), 64)
		if length > 0 && (err != nil || math.Float64bits(got) != math.Float64bits(want)) {
			t.Errorf("%q starts with %v, and strconv reads %v (%v)", text[:length], got, want, err)
		}
	})
}

func TestIndicesHaveALimit(t *testing.T) {
	s := blas.NewSparse[float64](0)
	if testkit.Must(t, AppendPairs(s, " 2147483646:1")); s.Cols != MaxIndex+1 {
		t.Errorf("%d columns", s.Cols)
	}
	for _, pair := range []string{" 2147483647:1", " 99999999999999999999999:1"} {
		testkit.WantError(t, AppendPairs(s, pair), "past the limit of 2147483646")
	}
}
