package lm

import (
	"bytes"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/testkit"
	"github.com/markern/markern/internal/tiny"
)

func ofOrder(order int) Options { return Options{Options: ngram.Options{Order: order}} }

// drawJob returns random options, and the slow estimator with the same.
func drawJob(t *rapid.T, dir string) (Options, *slowEstimator) {
	e := &slowEstimator{
		order: rapid.SampledFrom([]int{1, 2, 3, 4, 5, 7, 12}).Draw(t, "order"), stream: rapid.Bool().Draw(t, "stream"),
		prune: rapid.SampledFrom([][]uint64{{0}, {0}, {0, 0, 1}, {0, 1, 2}, {1}}).Draw(t, "prune"),
	}
	e.prune = e.prune[:min(len(e.prune), e.order)]
	options := ofOrder(e.order)
	options.Text.Settings.Stream, options.KneserNey.Prune = e.stream, e.prune
	if rapid.IntRange(0, 3).Draw(t, "limit") == 0 {
		list := "w0\n"
		for i := 2; i < 200; i++ {
			list += fmt.Sprintf("w%d\n", i)
		}
		e.excluded, options.KneserNey.Keep = "w1", testkit.File(t, dir, "list", list)
	}
	return options, e
}

func TestKneserNeyFollowsItsDefinitionInEveryFormat(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		defer tiny.Set(rapid.SampledFrom([]int{0, 1, 2}).Draw(t, "scale"))()
		corpus := testkit.Corpus().Draw(t, "corpus")
		options, slow := drawJob(t, dir)
		input, env, want := testkit.File(t, dir, "text", corpus), job.Env{Threads: rapid.IntRange(1, 4).Draw(t, "threads")}, slow.estimate(corpus)
		arpa := train(t, env, filepath.Join(dir, rapid.SampledFrom([]string{"m.arpa", "m.arpa.gz"}).Draw(t, "name")), options, input)
		got := readSlowly(t, arpa)
		got.mustMatch(t, want, 2e-6)
		if len(got) < 400 {
			got.mustSumToOne(t, slow.order)
		}
		for _, path := range []string{arpa, train(t, env, filepath.Join(dir, "m.lm"), options, input)} {
			m := open(t, path)
			asSlow(t, m, filepath.Join(dir, "back")).mustMatch(t, got, 2e-7)
			m.Close()
		}
	})
}

func TestThreadsMemoryAndMergingNeverChangeAByte(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		options, _ := drawJob(t, dir)
		options.Text.Settings.Stream = false
		output := filepath.Join(dir, rapid.SampledFrom([]string{"m.arpa", "m.lm"}).Draw(t, "name"))
		a, b := testkit.File(t, dir, "a", testkit.Corpus().Draw(t, "a")), testkit.File(t, dir, "b", testkit.Corpus().Draw(t, "b"))
		want := testkit.Content(t, train(t, job.Env{Threads: 1}, output, options, a, b))
		defer tiny.Set(rapid.SampledFrom([]int{1, 2, 8}).Draw(t, "scale"))()
		env := job.Env{Threads: rapid.IntRange(1, 6).Draw(t, "threads")}
		if rapid.Bool().Draw(t, "merge") {
			_, err := ngram.CountFile(ctx, env, []string{a}, a+".counts", options.Options)
			testkit.Must(t, err)
			a += ".counts"
		}
		if !bytes.Equal(testkit.Content(t, train(t, env, output, options, a, b)), want) {
			t.Fatal("the bytes differ")
		}
	})
}

func TestTrainingResumesAfterEachFailedWrite(t *testing.T) {
	defer tiny.Set(2)()
	input := testkit.File(t, t.TempDir(), "text", testkit.Zipf(3, 160, 12))
	for name, storage := range map[string]Storage{"ARPA": {ARPA: true}, "model": {}, "quantised": {Quantize: 8}, "compressed": {ARPA: true}} {
		t.Run(name, func(t *testing.T) {
			options, suffix := ofOrder(3), map[string]string{"compressed": ".gz"}[name]
			options.Storage = storage
			testkit.FailEachWrite(t, "out"+suffix, func(env job.Env, output string) error {
				_, err := Train(ctx, env, []string{input}, output, options)
				return err
			})
		})
	}
}

func TestTheWorkedExample(t *testing.T) {
	dir := t.TempDir()
	result, err := Train(ctx, job.Env{}, []string{testkit.File(t, dir, "text", "a b\na b c\nb c\na c\nc\n")}, filepath.Join(dir, "m.lm"), ofOrder(3))
	testkit.Must(t, err)
	m := open(t, filepath.Join(dir, "m.lm"))
	defer m.Close()
	s, err := nextword.Score(ctx, job.Env{}, m, []string{testkit.File(t, dir, "test", "a b z")}, nil, nextword.ScoreOptions{})
	testkit.Must(t, err)
	if !slices.Equal(result.Fallback, []int{1, 2, 3}) || math.Abs(*s.Perplexity-5.486596) > 1e-5 || math.Abs(*s.PerplexityWithoutOOV-2.829550) > 1e-5 {
		t.Errorf("fell back at %v, with perplexities %v and %v", result.Fallback, *s.Perplexity, *s.PerplexityWithoutOOV)
	}
}

func TestHardTexts(t *testing.T) {
	dir := t.TempDir()
	model := func(corpus string, options Options) slowModel {
		return readSlowly(t, train(t, job.Env{}, filepath.Join(dir, "m.arpa"), options, testkit.File(t, dir, "text", corpus)))
	}
	clean := model("a b\n", ofOrder(2))
	clean.mustSumToOne(t, 2)
	for _, corpus := range []string{"a b", "<s> a b </s>\n", "a <s> b\r\n", "a\vb\x00\n"} {
		model(corpus, ofOrder(2)).mustMatch(t, clean, 0)
	}
	listed := ofOrder(2)
	listed.Text.Limits.List = testkit.File(t, dir, "list", "a q")
	m := model("a b\n", listed)
	m.mustSumToOne(t, 2)
	if _, hasB := m["b"]; hasB || m["q"][0] == 0 || m["a <unk>"][0] == 0 {
		t.Errorf("with a word list, got %v", m)
	}
	long := strings.Repeat("x", 300)
	model(long+" a "+long+" b "+long+" a\n", ofOrder(ngram.MaxOrder)).mustSumToOne(t, ngram.MaxOrder)
}

func TestUnigramOptions(t *testing.T) {
	dir := t.TempDir()
	input, options := testkit.File(t, dir, "text", "a b\n"), ofOrder(2)
	// Each of a, b and </s> has a count of 1 and gives up half of it.
	for want, kn := range map[float64]KneserNeyOptions{0.5 / 4: {}, 0.5 / 100: {VocabPad: 100}, 0.5: {UnknownTakesAll: true}} {
		options.KneserNey = kn
		if got := readSlowly(t, train(t, job.Env{}, filepath.Join(dir, "m.arpa"), options, input))["<unk>"][0]; math.Abs(got-math.Log10(want)) > 1e-6 {
			t.Errorf("%+v: <unk> has %v", kn, got)
		}
	}
}

func TestModelsMatchKenLMRowForRow(t *testing.T) {
	for name, c := range map[string]struct {
		expected string
		order    int
		prune    []uint64
	}{
		"pud-de":                    {"order3", 3, nil},
		"tinystories-v2-train-head": {"order5.prune-0-0-1", 5, []uint64{0, 0, 1}},
	} {
		options := ofOrder(c.order)
		options.KneserNey.Prune = c.prune
		got := train(t, job.Env{}, filepath.Join(t.TempDir(), "m.arpa"), options, testkit.Shared(t, "data/text/"+name+".txt"))
		readSlowly(t, got).mustMatch(t, readSlowly(t, testkit.Shared(t, "data/expected/"+name+"."+c.expected+".arpa.gz")), 1e-5)
	}
}

// wikiText returns a copy of a part of WikiText-2 in which <unk> is an ordinary word.
func wikiText(t *testing.T, dir, part string) string {
	content := testkit.Content(t, testkit.Shared(t, "data/text/wikitext2-"+part+".txt"))
	return testkit.File(t, dir, part, strings.ReplaceAll(string(content), "<unk>", "<rare>"))
}

func perplexity(t *testing.T, m *Backoff, paths ...string) float64 {
	t.Helper()
	s, err := nextword.Score(ctx, job.Env{}, m, paths, nil, nextword.ScoreOptions{})
	testkit.Must(t, err)
	return *s.Perplexity
}

func TestWikiTextPerplexities(t *testing.T) {
	dir := t.TempDir()
	training, test := wikiText(t, dir, "train"), wikiText(t, dir, "test")
	model := func(name string, options Options) *Backoff {
		m := open(t, train(t, job.Env{}, filepath.Join(dir, name), options, training))
		t.Cleanup(m.Close)
		return m
	}
	cut, quantised := ofOrder(5), ofOrder(5)
	cut.KneserNey.Prune, quantised.Storage.Quantize = []uint64{0, 1, 1}, 8
	full, pruned := model("full", ofOrder(5)), model("cut", cut)
	for want, m := range map[float64]*Backoff{226.0510: model("three", ofOrder(3)), 220.1386: full, 243.5385: pruned} {
		if got := perplexity(t, m, test); math.Abs(got-want) > 1e-3 {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	if got := perplexity(t, model("small", quantised), test); math.Abs(got/220.1386-1) > 0.005 {
		t.Errorf("quantised: got %v", got)
	}
	if !slices.Equal(pruned.NGrams(), []int64{33_280, 205_744, 201_431, 108_311, 52_179}) {
		t.Errorf("pruned by count: got the rows %v", pruned.NGrams())
	}
	byEntropy, err := Prune(ctx, job.Env{}, full, PruneOptions{Size: 600_945})
	testkit.Must(t, err)
	defer byEntropy.Close()
	if got := perplexity(t, byEntropy, test); got >= 243.5 {
		t.Errorf("pruned by entropy to the same size: got %v", got)
	}
}

func TestOptionsThatCannotWorkAreRefused(t *testing.T) {
	for want, options := range map[string]Options{
		"must not fall":     {KneserNey: KneserNeyOptions{Prune: []uint64{1, 0}}},
		"no backoff form":   {Smoothing: AddK, Storage: Storage{ARPA: true}},
		"from 4 to 16 bits": {Storage: Storage{Quantize: 20}},
		"between 1 and 32":  ofOrder(33),
		"goes with":         {Markov: MarkovSettings{K: 2}},
		"no such.txt":       {Options: ngram.Options{Text: text.Options{Limits: text.Limits{List: "no such.txt"}}}},
	} {
		dir := t.TempDir()
		_, err := Train(ctx, job.Env{}, []string{testkit.File(t, dir, "text", "a")}, filepath.Join(dir, "m"), options)
		testkit.WantError(t, err, want)
	}
}
