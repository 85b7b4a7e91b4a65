package bench

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"testing"

	"github.com/markern/markern/internal/testkit"
)

type chainFigures struct {
	States, Transitions int
	Residual            float64
	ClassCount          int `json:"class_count"`
	Stationary          []map[string]float64
}

// BenchmarkChain finds the classes and the invariant distribution of the corpus's chain on word pairs, with equal weights.
// Our time is the whole process. SciPy's starts once it has its matrix, and each of its solvers stops at eight times ours.
func BenchmarkChain(b *testing.B) {
	counts := once(b, "pairs.counts", func(path string) { ngramd(b, "count --order 3 -o", path, corpus(b)) })
	ours := median(func() usage { return ngramd(b, "chain --equal-weights --top 1 --json", counts) })
	got := decoded[chainFigures](b, ours)
	report(b, ours, float64(got.Transitions), "transitions")
	b.ReportMetric(got.Residual*1e9, "residual/1e-9")
	b.ReportMetric(ours.peakMiB*(1<<20)/float64(got.Transitions), "B/transition")
	python := os.Getenv("MARKERN_PYTHON")
	if python == "" {
		b.Log("set MARKERN_PYTHON to compare with SciPy")
		return
	}
	theirs := run(b, exec.Command(python, "testdata/chain.py", corpus(b), fmt.Sprint(8*ours.seconds)))
	want := decoded[struct {
		States, Classes            int
		Largest, Residual, Seconds float64
	}](b, theirs)
	b.Logf("SciPy: %s\nngramd: %s", theirs.output, ours.output)
	for _, largest := range got.Stationary[0] {
		if got.States != want.States || got.ClassCount != want.Classes || math.Abs(largest-want.Largest) > 1e-8+10*want.Residual {
			b.Error("the answers differ")
		}
	}
	theirs.program, theirs.seconds = "SciPy, stopped", want.Seconds
	compare(b, ours, theirs)
}

// BenchmarkSlowChains solves edge lists that no iteration could: a path of a million states, and a grid of 300 by 300.
func BenchmarkSlowChains(b *testing.B) {
	for _, shape := range [][2]int{{1_000_000, 1}, {300, 300}} {
		name := fmt.Sprintf("%dx%d", shape[0], shape[1])
		b.Run(name, func(b *testing.B) {
			var rows []byte
			for i := range shape[0] * shape[1] {
				if j := i + shape[0]; j < shape[0]*shape[1] {
					rows = fmt.Appendf(rows, "%d,%d\n%[2]d,%[1]d\n", i, j)
				}
				if (i+1)%shape[0] != 0 {
					rows = fmt.Appendf(rows, "%d,%d\n%[2]d,%[1]d\n", i, i+1)
				}
			}
			edges := testkit.File(b, b.TempDir(), "edges.csv", string(rows))
			report(b, ngramd(b, "chain --top 1 --json", edges), float64(shape[0]*shape[1]), "states")
		})
	}
}
