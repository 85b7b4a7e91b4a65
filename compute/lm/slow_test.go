package lm

import (
	"bufio"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"pgregory.net/rapid"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/testkit"
)

var ctx = context.Background()

// slowModel is the obvious twin of a backoff model: the log10 probability and backoff of each n-gram.
type slowModel map[string][2]float64

func readSlowly(t rapid.TB, path string) slowModel {
	in, err := job.Open(path)
	testkit.Must(t, err)
	defer in.Close()
	m := slowModel{}
	for lines := bufio.NewScanner(in); lines.Scan(); {
		if fields := append(strings.Split(lines.Text(), "\t"), "0"); len(fields) > 2 {
			logProb, _ := strconv.ParseFloat(fields[0], 64)
			backoff, _ := strconv.ParseFloat(fields[2], 64)
			if _, twice := m[fields[1]]; twice {
				t.Fatalf("%s has %q twice", path, fields[1])
			}
			m[fields[1]] = [2]float64{logProb, backoff}
		}
	}
	return m
}

func (m slowModel) logProb(words []string) float64 {
	if row, ok := m[strings.Join(words, " ")]; ok {
		return row[0]
	}
	return m[strings.Join(words[:len(words)-1], " ")][1] + m.logProb(words[1:])
}

func (m slowModel) mustMatch(t rapid.TB, want slowModel, tolerance float64) {
	t.Helper()
	for gram, w := range want {
		if got, ok := m[gram]; !ok || !(math.Abs(got[0]-w[0]) <= tolerance && math.Abs(got[1]-w[1]) <= tolerance) {
			t.Fatalf("%q: got %v (%v), want %v", gram, got, ok, w)
		}
	}
	if len(m) != len(want) {
		t.Fatalf("got %d rows, want %d", len(m), len(want))
	}
}

// slowEstimator follows the definition of the model, with maps.
type slowEstimator struct {
	order         int
	stream        bool
	prune         []uint64
	excluded      string
	raw, adjusted map[string]uint64
}

func (e *slowEstimator) count(corpus string) {
	sequences := []string{"<s> " + corpus}
	if !e.stream {
		sequences = nil
		for line := range strings.Lines(corpus) {
			sequences = append(sequences, "<s> "+line+" </s>")
		}
	}
	e.raw, e.adjusted = map[string]uint64{}, map[string]uint64{"<unk>": 0, "</s>": 0}
	for _, sequence := range sequences {
		words := strings.Fields(sequence)
		for i := range words {
			for n := 1; n <= e.order && i+n <= len(words); n++ {
				e.raw[strings.Join(words[i:i+n], " ")]++
			}
		}
	}
	for gram, count := range e.raw {
		if _, suffix, longer := strings.Cut(gram, " "); longer {
			e.adjusted[suffix]++
		}
		if length(gram) == e.order || strings.HasPrefix(gram, "<s> ") {
			e.adjusted[gram] = count
		}
	}
	for gram := range e.adjusted {
		if e.stream && strings.HasPrefix(gram, "<s>") {
			delete(e.adjusted, gram)
		}
	}
	e.adjusted["<s>"] = 0
}

func length(gram string) int { return strings.Count(gram, " ") + 1 }

func contextOf(gram string) string { return gram[:max(0, strings.LastIndexByte(gram, ' '))] }

func (e *slowEstimator) keeps(gram string) bool {
	n := length(gram)
	return n == 1 && gram[0] == '<' || e.raw[gram] > e.prune[min(n, len(e.prune))-1] && !slices.Contains(strings.Fields(gram), e.excluded)
}

func (e *slowEstimator) discounts() [][4]float64 {
	t, d, failed := make([][6]float64, e.order+1), make([][4]float64, e.order+1), 0
	for gram, a := range e.adjusted {
		t[length(gram)][min(a, 5)]++
	}
	for n := e.order; n > 0; n-- {
		y, ok := t[n][1]/(t[n][1]+2*t[n][2]), n > 1 || e.order == 1 || failed < e.order-1 || t[1][4] > 0
		for k := 1; k <= 3; k++ {
			d[n][k] = float64(k) - float64(k+1)*y*t[n][k+1]/t[n][k]
			ok = ok && t[n][k] > 0 && d[n][k] > 0
		}
		if !ok {
			d[n], failed = [4]float64{0, 0.5, 1, 1.5}, failed+1
		}
	}
	return d
}

func (e *slowEstimator) estimate(corpus string) slowModel {
	e.count(corpus)
	d, sum, spare, outcomes := e.discounts(), map[string]float64{}, map[string]float64{}, 0.0
	for gram, a := range e.adjusted {
		if sum[contextOf(gram)] += float64(a); !e.keeps(gram) {
			spare[contextOf(gram)] += float64(a)
			continue
		}
		if spare[contextOf(gram)] += d[length(gram)][min(a, 3)]; length(gram) == 1 && gram != "<s>" && (gram != "</s>" || !e.stream) {
			outcomes++
		}
	}
	var p func(gram string) float64
	p = func(gram string) float64 {
		a, h, lower := e.adjusted[gram], contextOf(gram), 1/outcomes
		if _, suffix, longer := strings.Cut(gram, " "); longer {
			lower = p(suffix)
		}
		return (float64(a) - d[length(gram)][min(a, 3)] + spare[h]*lower) / sum[h]
	}
	m := slowModel{}
	for gram := range e.adjusted {
		row := [2]float64{math.Log10(p(gram)), 0}
		if sum[gram] > 0 {
			row[1] = math.Log10(spare[gram] / sum[gram])
		}
		if gram == "<s>" {
			row[0] = 0
		} else if gram == "</s>" && e.stream {
			row[0] = -99
		}
		if e.keeps(gram) {
			m[gram] = row
		}
	}
	return m
}

func train(t rapid.TB, env job.Env, output string, options Options, inputs ...string) string {
	t.Helper()
	_, err := Train(ctx, env, inputs, output, options)
	testkit.Must(t, err)
	return output
}

func open(t rapid.TB, path string) *Backoff {
	t.Helper()
	m, err := OpenBackoff(ctx, job.Env{}, path, text.Settings{})
	testkit.Must(t, err)
	return m
}

// asSlow writes a model as ARPA, and reads that.
func asSlow(t rapid.TB, m *Backoff, path string) slowModel {
	t.Helper()
	to, err := Create(job.Env{}, path, Storage{ARPA: true})
	testkit.Must(t, err)
	defer to.Close()
	testkit.Must(t, to.Write(ctx, job.Env{Threads: 3}, m))
	return readSlowly(t, path)
}

// mustSumToOne checks every context that has a row, and the empty one.
func (m slowModel) mustSumToOne(t rapid.TB, order int) {
	t.Helper()
	var words []string
	for gram := range m {
		if length(gram) == 1 && gram != "<s>" {
			words = append(words, gram)
		}
	}
	check := func(context []string) {
		var sum float64
		for _, w := range words {
			sum += math.Pow(10, m.logProb(append(context, w)))
		}
		if !(math.Abs(sum-1) < 1e-5) {
			t.Fatalf("after %q the probabilities sum to %v", context, sum)
		}
	}
	check(nil)
	for gram := range m {
		if length(gram) < order {
			check(strings.Fields(gram))
		}
	}
}
