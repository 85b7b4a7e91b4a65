package embed

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func file(t testing.TB, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// topics is text whose every line keeps to one of four topics, a to d, of ten words each.
func topics(t *testing.T) *text.Stream {
	var lines strings.Builder
	random := rand.New(rand.NewPCG(1, 2))
	for line := range 2000 {
		for range 6 {
			fmt.Fprintf(&lines, "%c%d ", 'a'+line%4, random.IntN(10))
		}
		fmt.Fprintf(&lines, "rare%d\n", line)
	}
	corpus := must(text.Load(t.Context(), job.Env{}, []string{file(t, "topics.txt", lines.String())}, text.Options{Limits: text.Limits{MinCount: 2}}))
	t.Cleanup(corpus.Close)
	return corpus
}

func train(t *testing.T, corpus *text.Stream, threads int, o Options) *Vectors {
	v, _, err := Train(t.Context(), job.Scratch(job.Env{Threads: threads}), corpus, o)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestWordsOfATopicAreNeighbours(t *testing.T) {
	corpus := topics(t)
	for _, method := range []Method{CBOW, SkipGram} {
		v := train(t, corpus, hogwildThreads, Options{Method: method, Dim: 20, Epochs: 5, Sample: 1})
		if len(v.Words) != 40 {
			t.Fatalf("%s: %d words have vectors, want the 40 that are not rare", method, len(v.Words))
		}
		for _, word := range v.Words {
			for _, n := range must(v.Nearest(t.Context(), job.Env{}, []Query{{Plus: []string{word}}}, 9))[0] {
				if n.Word[0] != word[0] {
					t.Fatalf("%s: %s is near %s", method, n.Word, word)
				}
			}
		}
	}
}

func TestOneThreadRepeatsFromItsSeed(t *testing.T) {
	corpus := topics(t)
	values := func(seed uint64) []float32 { return train(t, corpus, 1, Options{Epochs: 2, Seed: seed}).Matrix.Data }
	if first := values(1); !slices.Equal(first, values(1)) || slices.Equal(first, values(2)) {
		t.Error("the vectors do not follow from the seed")
	}
}

func TestResumedTrainingGivesTheSameVectors(t *testing.T) {
	corpus, path, options := topics(t), filepath.Join(t.TempDir(), "v.bin"), Options{Dim: 8, Epochs: 4}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	ws := must(job.Resume(job.Env{Threads: 1, CheckpointEvery: time.Nanosecond, BeforeWrite: func(path string) error {
		if strings.Contains(path, "checkpoint") {
			interrupt()
		}
		return nil
	}}, path, ""))
	if _, _, err := Train(ctx, ws, corpus, options); !errors.Is(err, context.Canceled) {
		t.Fatalf("the first run ended with %v", err)
	}
	ws.Close()
	ws = must(job.Resume(job.Env{Threads: 1}, path, ""))
	defer ws.Close()
	if done := *must(job.Track[int](ws, "vectors")); done == 0 {
		t.Fatal("nothing was kept")
	}
	got, _, err := Train(t.Context(), ws, corpus, options)
	if err != nil || !slices.Equal(got.Matrix.Data, train(t, corpus, 1, options).Matrix.Data) {
		t.Errorf("the resumed run differs: %v", err)
	}
}

// The slow twin of a CBOW step is the gradient of (4.23), written out.
func TestStepFollowsTheGradient(t *testing.T) {
	const dim, rate = 16, 0.1
	random, weights := rand.New(rand.NewPCG(5, 6)), make([]float32, 2*5*dim)
	m := newModel(Options{Dim: dim, Negative: 3}.resolved(1), []uint64{1, 1, 1, 1, 1}, []text.ID{0, 1, 2, 3, 4}, 5, weights)
	for i := range weights {
		weights[i] = random.Float32() - 0.5
	}
	want := slices.Clone(weights)
	in, out := weights[:5*dim], weights[5*dim:]
	for word, label := range map[int]float64{2: 1, 3: 0, 4: 0} {
		var u float64
		for j := range dim {
			u += float64((in[j] + in[dim+j]) / 2 * out[word*dim+j])
		}
		slope := float32(rate * (label - 1/(1+math.Exp(-u))))
		for j := range dim {
			want[j] += slope * out[word*dim+j]
			want[dim+j] += slope * out[word*dim+j]
			want[(5+word)*dim+j] += slope * (in[j] + in[dim+j]) / 2
		}
	}
	trainer := newTrainer(m)
	trainer.rate = rate
	trainer.cbow([]uint32{0, 1}, []uint32{2, 3, 2, 4}) // noise that is the word itself does not count
	for i := range want {
		if math.Abs(float64(weights[i]-want[i])) > 3e-4 {
			t.Fatalf("weight %d is %v, want %v", i, weights[i], want[i])
		}
	}
}

func TestSamplerFollowsItsWeights(t *testing.T) {
	const draws = 200_000
	weights, counts := []float64{50, 0, 1, 24, 25}, make([]float64, 5)
	sampler, random := NewSampler(weights), rand.NewPCG(7, 8)
	for range draws {
		counts[sampler.Draw(random.Uint64())]++
	}
	for i, w := range weights {
		if want := w / 100 * draws; math.Abs(counts[i]-want) > 4*math.Sqrt(want) {
			t.Errorf("drew %d %v times, want about %v", i, counts[i], want)
		}
	}
}

func TestEpochsSuitTheCorpus(t *testing.T) {
	for tokens, want := range map[float64]int{1e3: 100, 2e6: 15, 2e7: 5, 1e10: 5} {
		if got := (Options{}).resolved(tokens).Epochs; got != want {
			t.Errorf("%g tokens get %d epochs, want %d", tokens, got, want)
		}
	}
}

func TestVectorsPastTheBudgetAreRefused(t *testing.T) {
	_, _, err := Train(t.Context(), job.Scratch(job.Env{Memory: 20 << 20}), topics(t), Options{Dim: 50_000})
	if err == nil || !strings.Contains(err.Error(), "--dim") {
		t.Errorf("got %v", err)
	}
}
