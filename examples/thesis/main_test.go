package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/markern/markern/internal/testkit"
)

const head = "data/text/tinystories-v2-train-head.txt"

// For each order: training tokens, states, test positions, those with zero probability, the finite log-likelihood,
// test states, those with infinite KL, the finite KL, unseen contexts in %, and top-1, top-3 and top-5 hits.
var chapter3Figures = map[string][3]string{
	"latin1": {
		"81599 2940 32362 7583 -2.4927 1578 1402 0.0192 0.00 6774 11070 13318",
		"81599 26922 32361 19040 -0.7130 13150 11701 0.0560 23.43 6615 9525 10651",
		"81599 69603 32359 29355 -0.0600 28967 27814 0.0173 80.59 2259 2801 2915",
	},
	"utf-8": {
		"81512 2927 32359 7578 -2.4926 1577 1401 0.0189 0.00 6776 11073 13331",
		"81512 26851 32358 19029 -0.7135 13147 11697 0.0562 23.42 6620 9529 10663",
		"81512 69494 32356 29346 -0.0601 28963 27805 0.0176 80.57 2264 2806 2920",
	},
}

func checkChapter3(t *testing.T, chains [3]chain, encoding string) {
	for i, c := range chains {
		m, n := c.test, float64(c.test.Positions)
		got := fmt.Sprintf("%d %d %d %.0f %.4f %d %d %.4f %.2f %.0f %.0f %.0f", c.counts.Tokens, c.counts.States, m.Positions, n*m.ZeroProbability,
			m.LogLikelihoodFinite, m.States, m.InfiniteKLStates, m.KLFinite, 100**m.UnseenContexts, n*m.Top1, n*m.Top3, n*m.Top5)
		if want := chapter3Figures[encoding][i]; got != want {
			t.Errorf("k = %d:\n got %s\nwant %s", orders[i], got, want)
		}
	}
	if there := chains[2].next[0][0]; there.Word != "there" || math.Abs(there.Probability-254.0/300) > 1e-9 {
		t.Errorf("after %q comes %+v, want there at 254/300", prompt, there)
	}
}

func TestChapter3OnTheTextAsWritten(t *testing.T) {
	chains, err := chapter3(t.Context(), testkit.Shared(t, head), "utf-8")
	testkit.Must(t, err)
	checkChapter3(t, chains, "utf-8")
}

func TestTheThesisIsReproduced(t *testing.T) {
	var printed strings.Builder
	files, figure := []string{testkit.Shared(t, head), testkit.Shared(t, "data/text/tinystories-more.txt")}, filepath.Join(t.TempDir(), "figure.png")
	chains, ridges, err := run(t.Context(), &printed, files, "latin1", figure)
	testkit.Must(t, err)
	checkChapter3(t, chains, "latin1")
	for i, want := range []struct {
		counts     string // words; training, distinct, validation and test samples
		loss, top1 float64
	}{
		{"487 20000 479 12322 23642", 0.9186, 0.1867},
		{"487 20000 6603 10435 20098", 0.9438, 0.1281},
		{"487 20000 16442 7560 14733", 0.9524, 0.0793},
	} {
		r := ridges[i]
		counts := fmt.Sprint(r.Vocabulary, r.Samples, r.training.States, r.ValidationSamples, r.test.Positions)
		if counts != want.counts || math.Abs(r.TrainLoss-want.loss) > 0.01 || math.Abs(r.test.Top1-want.top1) > 0.01 {
			t.Errorf("k = %d: got %s, loss %.4f and top-1 %.4f; want %v", orders[i], counts, r.TrainLoss, r.test.Top1, want)
		}
	}
	for _, part := range []string{"3.1", "3.2", "3.3", "3.4", "3.5", "4.2", "4.3", "4.4", "4.5"} {
		if !strings.Contains(printed.String(), "Table "+part) {
			t.Errorf("Table %s is missing", part)
		}
	}
	if info, err := os.Stat(figure); err != nil || info.Size() < 10_000 {
		t.Errorf("the figure is missing: %v", err)
	}
}

// Without the stories, any text in their form still runs every step.
func TestAnyStoriesRun(t *testing.T) {
	dir := t.TempDir()
	file := testkit.File(t, dir, "stories.txt", strings.Repeat("Once upon a time there was a cat.\n<|endoftext|>\n", 1100))
	chains, ridges, err := run(t.Context(), new(strings.Builder), []string{file}, "utf-8", filepath.Join(dir, "figure.svg"))
	testkit.Must(t, err)
	if chains[1].test.Top1 != 1 || ridges[0].Vocabulary != 7 {
		t.Errorf("got top-1 %v and %d words, want 1 and 7", chains[1].test.Top1, ridges[0].Vocabulary)
	}
}
