package lm

import (
	"cmp"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/testkit"
)

func TestEveryWayOfScoringAgreesWithTheRows(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		options, _ := drawJob(t, dir)
		options.Text.Settings.Stream, options.Storage.Quantize = false, rapid.SampledFrom([]uint{0, 4, 8}).Draw(t, "bits")
		m := open(t, train(t, job.Env{}, filepath.Join(dir, "m.lm"), options, testkit.File(t, dir, "text", testkit.Corpus().Draw(t, "corpus"))))
		defer m.Close()
		slow, v := asSlow(t, m, filepath.Join(dir, "rows")), m.Lexicon().Vocabulary
		var (
			ids  []text.ID
			want []float64
		)
		for line := range strings.Lines(testkit.Corpus().Draw(t, "test")) {
			history, state := []string{"<s>"}, m.StartLong()
			for word := range strings.FieldsSeq(line + " </s>") {
				ids, history = append(ids, v.ID(word)), append(history, v.Word(v.ID(word)))
				want = append(want, slow.logProb(history[max(0, len(history)-m.Order()):]))
				if got := m.ScoreLong(&state, v.ID(word)); math.Abs(float64(got)-want[len(want)-1]) > 1e-5 {
					t.Fatalf("%q: got %v, want %v", history, got, want[len(want)-1])
				}
			}
		}
		got := make([]float32, len(ids))
		testkit.Must(t, nextword.NewScorer(m).Score([]text.ID{text.Begin}[:min(1, m.Context())], ids, got, make([]uint8, len(ids))))
		if !slices.EqualFunc(got, want, func(a float32, b float64) bool { return math.Abs(float64(a)-b) < 1e-5 }) {
			t.Fatalf("in a batch: got %v, want %v", got, want)
		}
	})
}

func TestStatesAllocateNothingAndShareAModel(t *testing.T) {
	dir := t.TempDir()
	m := open(t, train(t, job.Env{}, filepath.Join(dir, "m.lm"), ofOrder(5), testkit.File(t, dir, "text", testkit.Zipf(1, 50_000, 3000))))
	defer m.Close()
	start, err := m.Start()
	testkit.Must(t, err)
	sentence := func() (total float32) {
		state := start
		for w := range text.ID(2000) {
			total += m.Score(&state, w*w%1000)
		}
		return total
	}
	var (
		group  sync.WaitGroup
		totals [8]float32
	)
	for i := range totals {
		group.Go(func() { totals[i] = sentence() })
	}
	group.Wait()
	if allocations := testing.AllocsPerRun(3, func() { sentence() }); allocations != 0 || slices.Min(totals[:]) != slices.Max(totals[:]) || m.Err() != nil {
		t.Errorf("%v allocations, the totals %v, and %v", allocations, totals, m.Err())
	}
	long := open(t, train(t, job.Env{}, filepath.Join(dir, "m.lm"), ofOrder(7), filepath.Join(dir, "text")))
	defer long.Close()
	_, err = long.Start()
	testkit.WantError(t, err, "use StartLong")
}

// anyModel trains a model of any kind.
func anyModel(t *rapid.T, dir string) Model {
	options := rapid.SampledFrom([]Options{{}, {}, {Smoothing: AddK}, {Smoothing: Unsmoothed, Markov: MarkovSettings{UniformUnseen: true}}}).Draw(t, "kind")
	options.Order, options.Text.Settings.Stream = rapid.IntRange(1, 4).Draw(t, "order"), rapid.Bool().Draw(t, "stream")
	corpus := testkit.Zipf(rapid.Uint64().Draw(t, "seed"), rapid.IntRange(1, 4000).Draw(t, "tokens"), 400) + " <unk>"
	m, err := Open(ctx, job.Env{}, train(t, job.Env{}, filepath.Join(dir, "m.lm"), options, testkit.File(t, dir, "text", corpus)), text.Settings{})
	testkit.Must(t, err)
	return m
}

// bruteForce ranks the whole vocabulary by Prob, and returns the sum over all words too.
func bruteForce(d nextword.Distribution, v *text.Vocabulary) (ranked []nextword.Candidate, sum float64) {
	for w := range text.ID(v.Len()) {
		p := d.Prob(w)
		if sum += p; p > 0 && nextword.Offered(w) {
			ranked = append(ranked, nextword.Candidate{Word: w, Probability: p})
		}
	}
	slices.SortFunc(ranked, nextword.Rank(v))
	return ranked, sum
}

func TestDistributionsAgreeWithABruteForcePass(t *testing.T) {
	dir := t.TempDir()
	prompt := rapid.SliceOfN(rapid.SampledFrom([]string{"w0", "w0", "w1", "w2", "w9", "unheard"}), 0, 4)
	rapid.Check(t, func(t *rapid.T) {
		m := anyModel(t, dir)
		defer m.Close()
		var contexts [][]text.ID
		for _, words := range rapid.SliceOfN(prompt, 1, 6).Draw(t, "prompts") {
			history, err := nextword.History(m, strings.Join(words, " "))
			testkit.Must(t, err)
			contexts = append(contexts, history[max(0, len(history)-m.Context()):])
		}
		testkit.Must(t, m.NewSession().Predict(contexts, func(_ int, d nextword.Distribution) {
			ranked, sum := bruteForce(d, m.Lexicon().Vocabulary)
			k, temperature := rapid.IntRange(1, 500).Draw(t, "k"), rapid.SampledFrom([]float64{0.5, 1, 2}).Draw(t, "temperature")
			if top := d.Top(k); math.Abs(sum-1) > 1e-5 || !slices.Equal(top, ranked[:min(k, len(ranked))]) {
				t.Fatalf("the sum is %v, and the top %v, want %v", sum, top, ranked[:min(k, len(ranked))])
			}
			var floor, want float64
			if k%2 == 1 && len(ranked) > 0 { // none is offered where only <unk> ever followed
				floor = ranked[k%len(ranked)].Probability
			}
			for _, c := range ranked {
				if c.Probability > floor {
					want += nextword.Temper(c.Probability, temperature)
				}
			}
			if got := d.MassAbove(floor, temperature); math.Abs(got-want) > 1e-9*(1+want) {
				t.Fatalf("the mass above %v is %v, want %v", floor, got, want)
			}
		}))
	})
}

// chances returns what a decoding should sample, given all the ranked words.
func chances(ranked []nextword.Suggestion, o nextword.Decoding) map[string]float64 {
	ranked = ranked[:min(len(ranked), cmp.Or(o.TopK, len(ranked)))]
	var total, mass float64
	for _, c := range ranked {
		total += nextword.Temper(c.Probability, o.Temperature)
	}
	weights := map[string]float64{}
	for i, c := range ranked {
		if o.TopP > 0 && mass >= o.TopP*total && c.Probability < ranked[i-1].Probability {
			break
		}
		weights[c.Word] = nextword.Temper(c.Probability, o.Temperature)
		mass += weights[c.Word]
	}
	for word := range weights {
		weights[word] /= mass
	}
	return weights
}

func TestSampledFrequenciesMatchNext(t *testing.T) {
	dir := t.TempDir()
	input := testkit.File(t, dir, "text", testkit.Zipf(5, 8000, 300))
	for _, smoothing := range []Smoothing{KneserNey, AddK} {
		options := ofOrder(3)
		options.Smoothing = smoothing
		m, err := Open(ctx, job.Env{}, train(t, job.Env{}, filepath.Join(dir, "m.lm"), options, input), text.Settings{})
		testkit.Must(t, err)
		defer m.Close()
		ranked, err := nextword.Next(m, "w1 w0", 1000)
		testkit.Must(t, err)
		v, random := m.Lexicon().Vocabulary, rand.New(rand.NewPCG(1, 1))
		for _, o := range []nextword.Decoding{{Temperature: 1}, {Temperature: 0.6}, {Temperature: 1.5, TopP: 0.7}, {Temperature: 1, TopK: 20, TopP: 0.9}} {
			const draws = 40_000
			drawn, want := map[string]float64{}, chances(ranked, o)
			testkit.Must(t, m.NewSession().Predict([][]text.ID{{v.ID("w1"), v.ID("w0")}}, func(_ int, d nextword.Distribution) {
				for range draws {
					w, _ := o.Choose(d, random)
					drawn[v.Word(w)]++
				}
			}))
			for w := range text.ID(v.Len()) {
				if expected := draws * want[v.Word(w)]; math.Abs(drawn[v.Word(w)]-expected) > 5*math.Sqrt(expected)+min(expected*1e9, 2) {
					t.Errorf("%s, %+v: drew %s %v times, want about %.1f", smoothing, o, v.Word(w), drawn[v.Word(w)], expected)
				}
			}
		}
	}
}

func TestMaximumLikelihoodIsTheRatioOfCounts(t *testing.T) {
	dir := t.TempDir()
	options := ofOrder(3)
	options.Smoothing, options.Text.Settings.Stream = Unsmoothed, true
	m, err := Open(ctx, job.Env{}, train(t, job.Env{}, filepath.Join(dir, "m.lm"), options, testkit.File(t, dir, "text", "a b c a b d\nc b c a b c")), text.Settings{})
	testkit.Must(t, err)
	defer m.Close()
	for prompt, want := range map[string][]nextword.Suggestion{
		"a b": {{Word: "c", Probability: 2.0 / 3, Count: 2}, {Word: "d", Probability: 1.0 / 3, Count: 1}},
		"b":   {{Word: "c", Probability: 0.75, Count: 3}, {Word: "d", Probability: 0.25, Count: 1}},
		"d a": {},
	} {
		if got, err := nextword.Next(m, prompt, 5); err != nil || !slices.Equal(got, want) {
			t.Errorf("after %q: got %v, %v", prompt, got, err)
		}
	}
}
