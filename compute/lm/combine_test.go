package lm

import (
	"math"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/testkit"
)

func smallModel(t *rapid.T, dir, name string) *Backoff {
	corpus := testkit.Zipf(rapid.Uint64().Draw(t, "seed"), rapid.IntRange(1, 150).Draw(t, "tokens"), 40)
	return open(t, train(t, job.Env{}, filepath.Join(dir, name), ofOrder(rapid.IntRange(1, 4).Draw(t, "order")), testkit.File(t, dir, "text", corpus)))
}

// prob is what a part of a mixture gives: nothing to a word that it lacks, which in a context is <unk>.
func (m slowModel) prob(words []string) float64 {
	for i, word := range words {
		if _, known := m[word]; !known {
			if words[i] = "<unk>"; i == len(words)-1 {
				return 0
			}
		}
	}
	return math.Pow(10, m.logProb(words))
}

func TestMixturesHaveEveryRowAndSumToOne(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		a, b := smallModel(t, dir, "a"), smallModel(t, dir, "b")
		defer a.Close()
		defer b.Close()
		mixed, err := Mix(ctx, job.Env{Threads: 3}, []*Backoff{a, b}, []float64{3, 1})
		testkit.Must(t, err)
		defer mixed.Close()
		rows := filepath.Join(dir, "rows")
		slowA, slowB, got, want := asSlow(t, a, rows), asSlow(t, b, rows), asSlow(t, mixed, rows), slowModel{}
		for _, part := range []slowModel{slowA, slowB} {
			for gram := range part {
				want[gram] = [2]float64{math.Log10(0.75*slowA.prob(strings.Fields(gram)) + 0.25*slowB.prob(strings.Fields(gram))), got[gram][1]}
			}
		}
		got.mustMatch(t, want, 1e-5)
		got.mustSumToOne(t, mixed.Order())
	})
}

func TestPruningKeepsAWholeModelOfTheSize(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		m := smallModel(t, dir, "m")
		defer m.Close()
		options := PruneOptions{Size: m.NGrams()[0] + rapid.Int64Range(0, 200).Draw(t, "size")}
		if rapid.Bool().Draw(t, "by threshold") {
			options = PruneOptions{Threshold: rapid.Float64Range(1e-6, 1e-2).Draw(t, "threshold")}
		}
		pruned, err := Prune(ctx, job.Env{Threads: 3}, m, options)
		testkit.Must(t, err)
		defer pruned.Close()
		full, got := asSlow(t, m, filepath.Join(dir, "rows")), asSlow(t, pruned, filepath.Join(dir, "rows"))
		got.mustSumToOne(t, m.Order())
		if options.Size > 0 && int64(len(got)) > options.Size || options.Size >= int64(len(full)) && len(got) != len(full) {
			t.Fatalf("%d rows of %d are left", len(got), len(full))
		}
		for gram, row := range got {
			_, suffix, longer := strings.Cut(gram, " ")
			if _, closed := got[suffix]; row[0] != full[gram][0] || longer && !closed {
				t.Fatalf("%q changed, or lost its suffix", gram)
			}
		}
	})
}

// The share of each row must be its frequency in text that the model generates.
func TestFlowFindsTheStationaryDistribution(t *testing.T) {
	dir := t.TempDir()
	m := open(t, train(t, job.Env{}, filepath.Join(dir, "m"), ofOrder(3), testkit.File(t, dir, "text", testkit.Zipf(1, 3000, 50))))
	defer m.Close()
	f, err := newFlow(ctx, job.Env{}, m.trie, job.Env{}.Begin("", 0, ""))
	testkit.Must(t, err)
	defer f.free()
	testkit.Must(t, f.settle(ctx))
	generator, err := nextword.NewGenerator(m, nextword.Decoding{Temperature: 1}, 1)
	testkit.Must(t, err)
	counts, tokens := make([]float64, m.NGrams()[0]), 0.0
	for tokens < 200_000 {
		words, _, err := generator.Continue(ctx, []text.ID{text.Begin}, 1000)
		testkit.Must(t, err)
		for _, w := range append(words, text.End) {
			counts[w], tokens = counts[w]+1, tokens+1
		}
	}
	for w := text.End; int(w) < len(counts); w++ {
		if got, want := float64(f.order(1)[w].share), counts[w]/tokens; math.Abs(got-want) > 0.02*want+0.001 {
			t.Errorf("word %d: got %v, want %v", w, got, want)
		}
	}
}

func TestAFittedMixtureBeatsBothParts(t *testing.T) {
	dir := t.TempDir()
	stories := strings.SplitAfter(string(testkit.Content(t, testkit.Shared(t, "data/text/tinystories-v2-train-head.txt"))), "\n")
	fit := []string{wikiText(t, dir, "valid"), testkit.File(t, dir, "fit", strings.Join(stories[:5000], ""))}
	test := []string{wikiText(t, dir, "test"), testkit.File(t, dir, "held", strings.Join(stories[5000:], ""))}
	wiki := open(t, train(t, job.Env{}, filepath.Join(dir, "a"), ofOrder(3), wikiText(t, dir, "train")))
	defer wiki.Close()
	tales := open(t, train(t, job.Env{}, filepath.Join(dir, "b"), ofOrder(3), testkit.Shared(t, "data/text/tinystories-more.txt")))
	defer tales.Close()
	weights, err := nextword.FitWeights(ctx, job.Env{}, []nextword.Predictor{wiki, tales}, fit, text.Format{})
	testkit.Must(t, err)
	mixed, err := Mix(ctx, job.Env{}, []*Backoff{wiki, tales}, weights)
	testkit.Must(t, err)
	defer mixed.Close()
	got, a, b := perplexity(t, mixed, test...), perplexity(t, wiki, test...), perplexity(t, tales, test...)
	if t.Logf("weights %.3f: perplexity %.1f, against %.1f and %.1f", weights, got, a, b); got >= min(a, b) {
		t.Fail()
	}
}
