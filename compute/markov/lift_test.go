package markov

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/testkit"
)

// rows is a chain by its states' names.
type rows map[string]map[string]float64

func (r rows) add(from, to string, weight float64) {
	if r[from] == nil {
		r[from] = map[string]float64{}
	}
	r[from][to] += weight
}

func (r rows) normalised() rows {
	for _, row := range r {
		sum := 0.0
		for _, weight := range row {
			sum += weight
		}
		for to := range row {
			row[to] /= sum
		}
	}
	return r
}

func sameRows(t rapid.TB, c *Chain, want rows) {
	t.Helper()
	got := rows{}
	for _, i := range c.States() {
		to, p := c.Row(i)
		for k, j := range to {
			got.add(c.Name(i), c.Name(j), p[k])
		}
		if found, ok := c.Find(c.Name(i)); !ok || found != i {
			t.Fatalf("cannot find %q", c.Name(i))
		}
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-12, 0)); diff != "" {
		t.Fatal(diff)
	}
}

// slowLift is Proposition 1.25, with a window of k words.
func slowLift(sequences [][]string, k int, stream, absorb bool) rows {
	want := rows{}
	for _, words := range sequences {
		var path []string
		for end := 0; end <= len(words); end++ {
			if end >= k {
				path = append(path, strings.Join(words[end-k:end], " "))
			} else if !stream {
				path = append(path, strings.Join(append([]string{"<s>"}, words[:end]...), " "))
			}
		}
		if !absorb {
			path = append(path, path[0])
		} else if !stream {
			path = append(path, "</s>", "</s>")
		} else if last := path[len(path)-1]; !slices.Contains(path[:len(path)-1], last) {
			path = append(path, last)
		}
		for at, next := range path[1:] {
			want.add(path[at], next, 1)
		}
	}
	return want.normalised()
}

func lifted(t rapid.TB, dir, content string, order int, stream, absorb bool) *Chain {
	c, err := Open(ctx, env, []string{testkit.File(t, dir, "text", content)}, Options{
		Absorb: absorb, Counting: ngram.Options{Order: order, Text: text.Options{Settings: text.Settings{Stream: stream}}},
	})
	testkit.Must(t, err)
	return c
}

func TestLiftingAgreesWithItsSlowTwin(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		k, stream, absorb := rapid.IntRange(0, 4).Draw(t, "k"), rapid.Bool().Draw(t, "stream"), rapid.Bool().Draw(t, "absorb")
		content := "a b c d\n" + rapid.StringMatching(`([a-c]( [a-c]){0,9}\n){0,9}`).Draw(t, "text")
		if rapid.IntRange(0, 20).Draw(t, "large") == 20 {
			content += testkit.Zipf(1, 30_000, 300)
		}
		sequences := [][]string{strings.Fields(content)}
		if !stream {
			sequences = nil
			for line := range strings.Lines(content) {
				sequences = append(sequences, strings.Fields(line))
			}
		}
		c := lifted(t, dir, content, k+1, stream, absorb)
		defer c.Close()
		sameRows(t, c, slowLift(sequences, k, stream, absorb))
		if classes, v := analyse(t, c, Solver{}); !absorb && (!classes.Irreducible() || v[0].Method != Counts || v[0].Residual > 1e-12) {
			t.Fatalf("restarts gave %d classes, and the residual %v by %s", len(classes.List), v[0].Residual, v[0].Method)
		}
	})
}

// Rounding at a state with so many ways in leaves a residual above 1e-12, which must not send a text to the solvers.
func TestCountsAreInvariantHoweverManyTransitionsMeet(t *testing.T) {
	var lines []byte
	for i := range 300_000 {
		lines = append(strconv.AppendInt(lines, int64(i), 36), '\n')
	}
	c := lifted(t, t.TempDir(), string(lines), 2, false, false)
	defer c.Close()
	if _, v := analyse(t, c, Solver{}); v[0].Method != Counts || !v[0].Converged || v[0].Residual <= 1e-12 {
		t.Errorf("the residual is %v, by %s", v[0].Residual, v[0].Method)
	}
}

func TestAChainBeyondTheMemoryCapIsRefused(t *testing.T) {
	c, err := ngram.Count(ctx, job.Scratch(env), []string{testkit.File(t, t.TempDir(), "text", testkit.Zipf(1, 100_000, 5000))}, ngram.Options{})
	testkit.Must(t, err)
	defer c.Close()
	_, err = Lift(ctx, job.Env{Memory: job.ProcessOverhead + 1<<20}, c, LiftOptions{})
	testkit.WantError(t, err, "raise --memory")
}

func TestTheKernelComparesNextWords(t *testing.T) {
	c := lifted(t, t.TempDir(), "a b x a b y c d x c d y e f x a b", 3, true, false)
	defer c.Close()
	var states []State
	for _, name := range []string{"a b", "c d", "e f", "b x"} {
		i, _ := c.Find(name)
		states = append(states, i)
	}
	var written bytes.Buffer
	testkit.Must(t, Kernel{Chain: c}.Write(ctx, &written, states[1:], states[1:], false))
	if written.String() != "0.5,0.5,0\n0.5,1,0\n0,0,1\n" {
		t.Errorf("got %q", written.String())
	}
	near(t, "the kernel of the context that ends the stream", Kernel{Chain: c}.At(states[0], states[1]), 0.5)
	near(t, "the normalised kernel of equal rows", Kernel{c, true}.At(states[0], states[1]), 1)
	near(t, "the normalised kernel", Kernel{c, true}.At(states[0], states[2]), math.Sqrt(0.5))
}
