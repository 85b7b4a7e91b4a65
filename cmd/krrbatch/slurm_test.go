package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/markern/markern/internal/slurmtest"
	"github.com/markern/markern/internal/testkit"
)

func TestOnSlurm(t *testing.T) {
	slurmtest.Run(t, func() {
		dir := filepath.Join(t.TempDir(), `it's a "folder"`)
		testkit.Must(t, os.Mkdir(dir, 0o700))
		t.Chdir(dir)
		const rows = 5000
		rng, table := rand.New(rand.NewPCG(1, 1)), []byte("a,b,y\n")
		for range rows {
			a, b := rng.NormFloat64(), rng.NormFloat64()
			table = fmt.Appendf(table, "%g,%g,%g\n", a, b, math.Sin(2*a)+b+0.1*rng.NormFloat64())
		}
		testkit.File(t, dir, "it's.csv", string(table))
		predictions := func(name string, flags ...string) []string {
			fit := strings.Fields("krrbatch fit it's.csv --target y --centers 60 --gamma 0.01,0.5,20 --alpha 0.1,10 -o")
			slurmtest.Command(t, slices.Concat(fit, []string{name + ".krr"}, flags)...)
			slurmtest.Command(t, append([]string{"krrbatch", "predict", name + ".krr", "it's.csv", "-o", name + ".csv"}, flags...)...)
			return strings.Fields(string(testkit.Content(t, name+".csv")))
		}
		want, got := predictions("one machine's"), predictions("a cluster's", "--slurm", "--tasks", "3")
		if len(got) != rows+1 || got[0] != "y" {
			t.Fatalf("%d lines, headed %q", len(got), got[0])
		}
		for i := 1; i <= rows; i++ {
			a, err := strconv.ParseFloat(got[i], 64)
			testkit.Must(t, err)
			b, err := strconv.ParseFloat(want[i], 64)
			if testkit.Must(t, err); math.Abs(a-b) > 1e-3 {
				t.Fatalf("row %d is %v, and on one machine %v", i, a, b)
			}
		}
	})
}
