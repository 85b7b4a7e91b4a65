package nextword

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/testkit"
)

// scrambled is a predictor whose probabilities are an arbitrary function of the whole context.
type scrambled struct{ lexicon text.Lexicon }

func newScrambled(t *testing.T, stream bool) scrambled {
	v, err := text.NewVocabulary("w0", "w1", "w2", "w3", "w4", "w5", "w6")
	testkit.Must(t, err)
	t.Cleanup(v.Close)
	return scrambled{text.Lexicon{Settings: text.Settings{Stream: stream}.Resolved(), Vocabulary: v}}
}

func (p scrambled) Lexicon() text.Lexicon { return p.lexicon }
func (scrambled) Context() int            { return 3 }
func (p scrambled) NewSession() Session   { return p }

func (p scrambled) after(context []text.ID) *Dense {
	seed := uint64(len(context))
	for _, w := range context {
		seed = 31*seed + uint64(w)
	}
	d := &Dense{Vocabulary: p.lexicon.Vocabulary}
	for w := range uint64(10) {
		d.Probabilities = append(d.Probabilities, float32(1+(seed+3*w)%10)/55)
	}
	return d
}

func (p scrambled) Predict(contexts [][]text.ID, visit func(int, Distribution)) error {
	for i, context := range contexts {
		visit(i, p.after(context))
	}
	return nil
}

// position is a token as the obvious loop sees it.
type position struct {
	line    int
	context []text.ID
	word    text.ID
}

func (p scrambled) positions(corpus string, oov OOV) (all []position) {
	var history []text.ID
	for i, line := range slices.Collect(strings.Lines(corpus)) {
		if !p.lexicon.Settings.Stream {
			history, line = []text.ID{text.Begin}, line+" </s>"
		}
		for word := range strings.FieldsSeq(line) {
			w, context := p.lexicon.Vocabulary.ID(word), history[max(0, len(history)-3):]
			if oov != Drop || w != text.Unknown {
				if history = append(history, w); oov != Skip || !slices.Contains(history[len(history)-len(context)-1:], text.Unknown) {
					all = append(all, position{i, context, w})
				}
			}
		}
	}
	return all
}

// eachReading runs a test on text that has lines longer than a chunk, read in every way.
func eachReading(t *testing.T, test func(t *testing.T, p scrambled, path string, oov OOV, want []position)) {
	corpus := testkit.Zipf(1, 50_000, 9) + strings.ReplaceAll(testkit.Zipf(2, 100_000, 9), "\n", "") + "\n" + testkit.Zipf(3, 100, 9)
	path := testkit.File(t, t.TempDir(), "text", corpus)
	for _, stream := range []bool{false, true} {
		for _, oov := range []OOV{AsUnknown, Drop, Skip} {
			p := newScrambled(t, stream)
			t.Run(fmt.Sprint(stream, oov), func(t *testing.T) { test(t, p, path, oov, p.positions(corpus, oov)) })
		}
	}
}

func TestScoreAgreesWithTheObviousLoop(t *testing.T) {
	eachReading(t, func(t *testing.T, p scrambled, path string, oov OOV, positions []position) {
		out, err := job.Create(job.Env{}, filepath.Join(t.TempDir(), "rows"))
		testkit.Must(t, err)
		defer out.Close()
		summary, err := Score(context.Background(), job.Env{Threads: 3}, p, []string{path}, out, ScoreOptions{OOV: oov})
		testkit.Must(t, err)
		testkit.Must(t, out.Commit())
		want := make([][2]float64, summary.Documents)
		for _, at := range positions {
			want[at.line] = [2]float64{want[at.line][0] + math.Log10(p.after(at.context).Prob(at.word)), want[at.line][1] + 1}
		}
		for i, row := range slices.Collect(strings.Lines(string(testkit.Content(t, out.Name)))) {
			var got [2]float64
			if _, err := fmt.Sscan(row, &got[0], &got[1]); err != nil || got[1] != want[i][1] || math.Abs(got[0]-want[i][0]) > 1e-6+1e-7*got[1] {
				t.Fatalf("line %d: got %q, want %v", i+1, row, want[i])
			}
		}
		if summary.Tokens != int64(len(positions)) {
			t.Errorf("got %d tokens, want %d", summary.Tokens, len(positions))
		}
	})
}

func TestEvaluateAgreesWithTheObviousLoop(t *testing.T) {
	eachReading(t, func(t *testing.T, p scrambled, path string, oov OOV, positions []position) {
		got, err := EvaluateFiles(context.Background(), job.Env{Threads: 3}, p, []string{path}, text.Format{}, EvalOptions{OOV: oov})
		testkit.Must(t, err)
		var n, nats, hits float64
		for _, at := range positions {
			if d := p.after(at.context); len(at.context) == 3 || !p.lexicon.Settings.Stream {
				if n, nats = n+1, nats-math.Log(d.Prob(at.word)); slices.ContainsFunc(d.Top(3), func(c Candidate) bool { return c.Word == at.word }) {
					hits++
				}
			}
		}
		if got.Positions != uint64(n) || got.Top3 != hits/n || math.Abs(*got.CrossEntropy-nats/n) > 1e-9 || got.MajorityWord != "w0" {
			t.Errorf("got %+v, want %v positions, %v nats and top-3 of %v", got, n, nats/n, hits/n)
		}
	})
}

func TestGreedyBreaksTiesAtRandom(t *testing.T) {
	d := &Dense{Vocabulary: newScrambled(t, false).lexicon.Vocabulary, Probabilities: []float32{0.25, 0, 0, 0.2, 0.1, 0.2, 0.2, 0.05, 0, 0}}
	chosen, random := map[text.ID]int{}, rand.New(rand.NewPCG(1, 1))
	for range 300 {
		w, _ := Decoding{}.Choose(d, random)
		chosen[w]++
	}
	if len(chosen) != 3 || min(chosen[3], chosen[5], chosen[6]) < 70 {
		t.Errorf("chose %v", chosen)
	}
}

func TestMixtureWeightsFindTheSource(t *testing.T) {
	// Of 100 tokens, 70 come from a model that gives the others nothing.
	first := append(slices.Repeat([]float32{0.1}, 70), make([]float32, 30)...)
	second := append(make([]float32, 70), slices.Repeat([]float32{0.9}, 30)...)
	if got := MixtureWeights([][]float32{first, second}); math.Abs(got[0]-0.7) > 1e-6 || math.Abs(got[1]-0.3) > 1e-6 {
		t.Errorf("got %v", got)
	}
}
