package textkernel

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/lm"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/solve"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/testkit"
)

// grammar returns lines such as "a3 b7 c3", whose last word repeats the number of the first. The best perplexity is √n.
func grammar(t *testing.T, seed uint64, lines, n int) string {
	var content strings.Builder
	random := rand.New(rand.NewPCG(seed, 0))
	for range lines {
		first := random.IntN(n)
		fmt.Fprintf(&content, "a%d b%d c%d\n", first, random.IntN(n), first)
	}
	return testkit.File(t, t.TempDir(), "grammar.txt", content.String())
}

// randomVectors returns a file of vectors for the words of grammar, and the word "extra".
func randomVectors(t *testing.T, n, dim int) string {
	var content strings.Builder
	random := rand.New(rand.NewPCG(9, 9))
	for i := range 3*n + 1 {
		if i == 3*n {
			content.WriteString("extra")
		} else {
			fmt.Fprintf(&content, "%c%d", 'a'+i%3, i/3)
		}
		for range dim {
			fmt.Fprintf(&content, " %.3f", random.NormFloat64())
		}
		content.WriteString("\n")
	}
	return testkit.File(t, t.TempDir(), "vectors.txt", content.String())
}

// One thread trains word vectors without a race.
var oneThread = job.Env{Threads: 1}

func fit(t *testing.T, input string, o Options) (*Model, Report) {
	t.Helper()
	env := oneThread
	if o.Vectors != "" {
		env.Threads = 2
	}
	ws := job.Scratch(env)
	defer ws.Close()
	m, report, err := Fit(t.Context(), ws, []string{input}, o)
	testkit.Must(t, err)
	t.Cleanup(m.Close)
	return m, report
}

func reopened(t *testing.T, m *Model) *Model {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.krr")
	out, err := job.Create(job.Env{}, path)
	testkit.Must(t, err)
	defer out.Close()
	testkit.Must(t, m.Write(t.Context(), job.Env{}, out))
	m, err = Open(job.Env{}, path)
	testkit.Must(t, err)
	t.Cleanup(m.Close)
	return m
}

// after returns the probability of every id after a prompt.
func after(t *testing.T, m *Model, prompt string) (probabilities []float64) {
	t.Helper()
	ids, err := nextword.History(m, prompt)
	testkit.Must(t, err)
	testkit.Must(t, m.NewSession().Predict([][]text.ID{ids[max(0, len(ids)-m.Context()):]}, func(_ int, d nextword.Distribution) {
		for id := range m.Predicted {
			probabilities = append(probabilities, d.Prob(text.ID(id)))
		}
	}))
	return probabilities
}

func perplexity(t *testing.T, m nextword.Predictor, input string) float64 {
	t.Helper()
	metrics, err := nextword.EvaluateFiles(t.Context(), job.Env{}, m, []string{input}, text.Format{}, nextword.EvalOptions{})
	testkit.Must(t, err)
	return *metrics.Perplexity
}

func TestEveryModelSumsToOneAndSurvivesItsFile(t *testing.T) {
	input, held, vectors := grammar(t, 1, 150, 4), grammar(t, 2, 40, 5), randomVectors(t, 4, 6)
	ridge := func(kind kernel.Kind, solver learn.Solver) learn.Options {
		return learn.Options{Kernel: kernel.Spec{Kind: kind}, Lambda: []float64{0.01}, Solver: solver, Schedule: solve.Schedule{Epochs: 50}}
	}
	stream := text.Options{Settings: text.Settings{Stream: true}}
	ngram := filepath.Join(t.TempDir(), "model.lm")
	_, err := lm.Train(t.Context(), job.Env{}, []string{input}, ngram, lm.Options{})
	testkit.Must(t, err)
	for name, o := range map[string]Options{
		"mixed":              {Vectors: vectors, Context: 1, Mix: ngram, Validation: []string{held}},
		"default":            {},
		"stream":             {Text: stream, Vectors: vectors, Context: 2},
		"one-hot inputs":     {Inputs: OneHot, Aggregate: Decay, Learn: learn.Options{Kernel: kernel.Spec{Kind: kernel.Gaussian}}},
		"few words":          {Text: text.Options{Limits: text.Limits{MaxVocab: 5}}, Vectors: vectors, OOV: nextword.Drop},
		"cosines":            {Text: stream, Vectors: vectors, Aggregate: Mean, Learn: ridge(kernel.Linear, learn.Auto)},
		"cosines by descent": {Vectors: vectors, Aggregate: Concat, Validation: []string{held}, Learn: ridge(kernel.Linear, learn.Descent)},
		"clipped":            {Vectors: vectors, Outputs: OneHot, Validation: []string{held}, Learn: ridge(kernel.Gaussian, learn.Cholesky)},
		"multinomial":        {Vectors: vectors, Context: 2, Validation: []string{held}, Learn: learn.Options{Loss: learn.Logistic, Lambda: []float64{0.01}}},
		"tempered":           {Text: stream, Inputs: OneHot, Temperature: 0.1, Learn: ridge(kernel.Linear, learn.Auto)},
	} {
		t.Run(name, func(t *testing.T) {
			m, _ := fit(t, input, o)
			stored := reopened(t, m)
			for _, prompt := range []string{"", "a1", "a1 b2", "never seen", "a0 b0 c0 a1 b1 c1 a2 extra"} {
				got, sum := after(t, m, prompt), 0.0
				for id, p := range got {
					if sum += p; (p > 1e-50) == slices.Contains(m.never(), text.ID(id)) {
						t.Errorf("after %q, id %d has probability %v", prompt, id, p)
					}
				}
				if !(math.Abs(sum-1) < 1e-5) {
					t.Errorf("after %q the probabilities sum to %v", prompt, sum)
				}
				if !slices.EqualFunc(got, after(t, stored, prompt), func(a, b float64) bool { return math.Abs(a-b) < 1e-5 }) {
					t.Errorf("after %q the stored model differs", prompt)
				}
			}
		})
	}
}

// The slow twin is (4.37) with a row for every sample, straight from the text.
func TestRidgeMatchesTheDenseFormula(t *testing.T) {
	const k, lambda = 2, 0.02
	input, vectors := grammar(t, 3, 30, 3), randomVectors(t, 3, 4)
	words := strings.Fields(string(testkit.Content(t, input)))
	for aggregate, weights := range map[Aggregate][k]float64{Mean: {0.5, 0.5}, Decay: {1. / 3, 2. / 3}, Concat: {1, 1}} {
		for _, inputs := range []Coding{Embedding, OneHot} {
			spec := kernel.Spec{Kind: kernel.Gaussian, Gamma: 0.7}
			m, report := fit(t, input, Options{
				Text: text.Options{Settings: text.Settings{Stream: true}}, Vectors: vectors, Context: k, Aggregate: aggregate, Inputs: inputs, Outputs: Embedding,
				Learn: learn.Options{Kernel: spec, Lambda: []float64{lambda}, NoIntercept: true},
			})
			n := len(words) - k
			x, y := denseSamples(m, words, weights[:])
			if want := denseLoss(t, spec, x, y, lambda); math.Abs(report.TrainLoss-want) > 1e-4 || report.DistinctRows >= n {
				t.Errorf("%s of %s: loss %v on %d distinct rows, want %v on fewer than %d", aggregate, inputs, report.TrainLoss, report.DistinctRows, want, n)
			}
		}
	}
}

func denseSamples(m *Model, words []string, weights []float64) (x, y *mat.Dense) {
	k := len(weights)
	n, width := len(words)-k, m.Encoder.wordWidth()
	x, y = mat.NewDense(n, k*width, nil), mat.NewDense(n, 4, nil)
	for i := range n {
		m.Encoder.vectors.ReadRow(y.RawRowView(i), int(m.known.Vocabulary.ID(words[i+k])))
		for j, weight := range weights {
			id, coded := int(m.known.Vocabulary.ID(words[i+j])), make([]float64, width)
			if m.Encoder.Inputs == OneHot {
				coded[id] = 1
			} else {
				m.Encoder.vectors.ReadRow(coded, id)
			}
			for c, v := range coded {
				if m.Encoder.Aggregate == Concat {
					c += j * width
				}
				x.Set(i, c, x.At(i, c)+weight*v)
			}
		}
	}
	return x, y
}

func denseLoss(t *testing.T, spec kernel.Spec, x, y *mat.Dense, lambda float64) float64 {
	n, _ := x.Dims()
	shifted := mat.NewDense(n, n, nil)
	shifted.Apply(func(i, j int, _ float64) float64 { return spec.At(x.RawRowView(i), x.RawRowView(j)) }, shifted)
	for i := range n {
		shifted.Set(i, i, shifted.At(i, i)+float64(n)*lambda)
	}
	var a mat.Dense
	testkit.Must(t, a.Solve(shifted, y))
	miss := float64(n) * lambda * mat.Norm(&a, 2) // Y − K·A = Nλ·A
	return miss * miss / float64(n)
}

func TestTheDefaultModelLearnsWhatNeedsTwoWords(t *testing.T) {
	m, report := fit(t, grammar(t, 4, 3000, 9), Options{Vectors: randomVectors(t, 9, 16)})
	if got := perplexity(t, m, grammar(t, 5, 500, 9)); got > 3.1 || !report.Converged || report.ValidationSamples < 400 {
		t.Errorf("perplexity %v where 3 is the best; report %+v", got, report)
	}
}

func TestTheSampledLossFindsTheWholeSoftmax(t *testing.T) {
	input, held := testkit.File(t, t.TempDir(), "zipf.txt", testkit.Zipf(1, 60_000, 6000)), testkit.File(t, t.TempDir(), "held.txt", testkit.Zipf(2, 3000, 6000))
	m, report := fit(t, input, Options{Inputs: OneHot, Context: 1, Validation: []string{held}, Learn: learn.Options{Centres: 16}})
	// The words are independent, so the frequent ones keep their share only if the sampling is corrected for.
	words := strings.Fields(string(testkit.Content(t, input)))
	top, err := nextword.Next(m, words[0], 1)
	testkit.Must(t, err)
	share := float64(len(words)-len(slices.DeleteFunc(slices.Clone(words), func(w string) bool { return w == top[0].Word }))) / float64(report.Samples)
	if m.Predicted <= wholeUpTo || math.Abs(top[0].Probability/share-1) > 0.1 {
		t.Errorf("of %d words, the first has probability %v and a share of %v", m.Predicted, top[0].Probability, share)
	}
}

func TestAMixtureBeatsItsPartsAndRanksAsItScores(t *testing.T) {
	dir := t.TempDir()
	input, held, ngram := testkit.File(t, dir, "a.txt", testkit.Zipf(1, 8000, 300)), testkit.File(t, dir, "b.txt", testkit.Zipf(2, 2000, 300)), filepath.Join(dir, "model.lm")
	_, err := lm.Train(t.Context(), job.Env{}, []string{input}, ngram, lm.Options{})
	testkit.Must(t, err)
	m, report := fit(t, input, Options{Context: 2, Mix: ngram, Validation: []string{held}, Learn: learn.Options{Lambda: []float64{1e-3}, Kernel: kernel.Spec{Kind: kernel.Linear}}})
	kernel, other := m.Parts()
	if mixed := perplexity(t, m, held); mixed >= min(perplexity(t, kernel, held), perplexity(t, other, held)) || math.Abs(math.Log(mixed)-*report.MixedLoss) > 1e-4 {
		t.Errorf("the mixture's perplexity is %v, and the fit reported a loss of %v", mixed, *report.MixedLoss)
	}
	for _, prompt := range strings.Fields(string(testkit.Content(t, held)))[:30] {
		want := after(t, m, prompt)[text.End:]
		slices.Sort(want)
		top, err := nextword.Next(m, prompt, 20)
		testkit.Must(t, err)
		for rank := range 20 {
			if top[rank].Probability != want[len(want)-1-rank] {
				t.Fatalf("after %q, rank %d has %v, want %v", prompt, rank, top[rank], want[len(want)-1-rank])
			}
		}
	}
}

func TestAContextMayHoldAnyWordWithAVector(t *testing.T) {
	list := testkit.File(t, t.TempDir(), "list.txt", "c0 c1 c2")
	m, _ := fit(t, grammar(t, 6, 1000, 3), Options{Vectors: randomVectors(t, 3, 8), Text: text.Options{Limits: text.Limits{List: list}}})
	m = reopened(t, m)
	if info := m.Info(); info.Vocabulary != 3 || info.ContextWords != 10 {
		t.Errorf("got %+v", info)
	}
	if p := after(t, m, "a1 b0")[m.predicted.Vocabulary.ID("c1")]; p < 0.9 {
		t.Errorf("c1 has probability %v after a1 b0", p)
	}
}

func TestSamplesAreThePositionsThatAreJudged(t *testing.T) {
	input := testkit.File(t, t.TempDir(), "zipf.txt", testkit.Zipf(3, 400, 60))
	for _, stream := range []bool{false, true} {
		for _, oov := range []nextword.OOV{nextword.AsUnknown, nextword.Drop, nextword.Skip} {
			m, report := fit(t, input, Options{
				Text: text.Options{Settings: text.Settings{Stream: stream}, Limits: text.Limits{MinCount: 4}}, Context: 3, Inputs: OneHot, OOV: oov,
				Learn: learn.Options{Kernel: kernel.Spec{Kind: kernel.Linear}, Lambda: []float64{1}},
			})
			metrics, err := nextword.EvaluateFiles(t.Context(), job.Env{}, m, []string{input}, text.Format{}, nextword.EvalOptions{OOV: oov})
			if err != nil || int(metrics.Positions) != report.Samples {
				t.Errorf("stream %v, oov %s: %d samples and %d positions: %v", stream, oov, report.Samples, metrics.Positions, err)
			}
		}
	}
}

func TestHoldingOutLosesAndRepeatsNothing(t *testing.T) {
	var p passage
	for id := range text.ID(9000) {
		if p = append(p, text.FirstWord+id); id%7 == 0 {
			p = append(p, text.Begin)
		}
	}
	training, held := slices.Clone(p).holdOut()
	words := func(p passage) []text.ID {
		return slices.Sorted(slices.Values(slices.DeleteFunc(p, func(id text.ID) bool { return id == text.Begin })))
	}
	if len(held) < len(p)/25 || !slices.Equal(words(append(training, held...)), words(p)) {
		t.Errorf("%d ids became %d and %d", len(p), len(training), len(held))
	}
}

func TestAResumedFitGivesTheSameModel(t *testing.T) {
	input, path, o := grammar(t, 7, 800, 4), filepath.Join(t.TempDir(), "model.krr"), Options{Decay: 0.5}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	env := job.Env{Threads: 1, CheckpointEvery: time.Nanosecond, BeforeWrite: func(path string) error {
		if strings.Contains(path, "descent") {
			interrupt()
		}
		return nil
	}}
	ws, err := job.Resume(env, path, "", input)
	testkit.Must(t, err)
	if _, _, err := Fit(ctx, ws, []string{input}, o); !errors.Is(err, context.Canceled) {
		t.Fatalf("the first run ended with %v", err)
	}
	ws.Close()
	ws, err = job.Resume(oneThread, path, "", input)
	testkit.Must(t, err)
	defer ws.Close()
	if saved, _ := job.Track[history](ws, "descent-history"); saved.Steps == 0 {
		t.Fatal("nothing was kept")
	}
	resumed, _, err := Fit(t.Context(), ws, []string{input}, o)
	testkit.Must(t, err)
	defer resumed.Close()
	if whole, _ := fit(t, input, o); !slices.Equal(after(t, resumed, "a1"), after(t, whole, "a1")) {
		t.Error("the resumed fit differs")
	}
}

func TestFitsPastTheBudgetAreRefused(t *testing.T) {
	input := testkit.File(t, t.TempDir(), "zipf.txt", testkit.Zipf(1, 20_000, 3000))
	for remedy, o := range map[string]learn.Options{"--centers": {Centres: 5000}, "--max-samples": {Lambda: []float64{1}}} {
		_, _, err := Fit(t.Context(), job.Scratch(job.Env{Memory: 100 << 20}), []string{input}, Options{Inputs: OneHot, Learn: o})
		testkit.WantError(t, err, remedy)
	}
}
