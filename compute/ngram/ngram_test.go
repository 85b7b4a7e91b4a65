package ngram

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/testkit"
	"github.com/markern/markern/internal/tiny"
)

var ctx = context.Background()

// slowCounts is the obvious twin of counting, for all orders up to order.
func slowCounts(corpus string, order int, stream bool) map[string]uint64 {
	sequences := []string{corpus}
	if !stream {
		sequences = nil
		for line := range strings.Lines(corpus) {
			sequences = append(sequences, "<s> "+line+" </s>")
		}
	}
	counts := map[string]uint64{}
	for _, sequence := range sequences {
		words := strings.Fields(sequence)
		for i := range words {
			for n := 1; n <= order && i+n <= len(words); n++ {
				counts[strings.Join(words[i:i+n], " ")]++
			}
		}
	}
	return counts
}

// allOrders reads a table as slowCounts would have it.
func allOrders(t rapid.TB, c *Counts) map[string]uint64 {
	counts := map[string]uint64{}
	testkit.Must(t, c.Each(ctx, job.Env{}, "", nil, func(_ int, r *Records) error {
		for state := range r.States() {
			for i, w := range state.Next {
				ids := append(slices.Clone(state.Context[state.Padding(c.Settings.Stream):]), w)
				for n := 0; n < len(ids) && state.Count[i] > 0; n++ {
					counts[c.Join(ids[n:])] += state.Count[i]
				}
			}
		}
		return nil
	}))
	if !c.Settings.Stream {
		counts["<s>"] = c.Ends
	}
	return counts
}

func countFile(t rapid.TB, env job.Env, output string, options Options, inputs ...string) []byte {
	_, err := CountFile(ctx, env, inputs, output, options)
	testkit.Must(t, err)
	return testkit.Content(t, output)
}

func TestCountsAgreeWithAMapWhateverTheTuning(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		corpus := testkit.Corpus().Draw(t, "corpus")
		options := Options{Order: rapid.SampledFrom([]int{1, 2, 3, 5, 9, MaxOrder}).Draw(t, "order")}
		options.Text.Settings.Stream = rapid.Bool().Draw(t, "stream")
		input, output := testkit.File(t, dir, "text", corpus), filepath.Join(dir, "counts")
		defer tiny.Set(1 << rapid.IntRange(0, 3).Draw(t, "scale"))()
		inMemory := countFile(t, job.Env{Threads: 12}, output, options, input) // a sort holds more with more threads
		if !bytes.Equal(inMemory, countFile(t, job.Env{Threads: rapid.IntRange(1, 5).Draw(t, "threads")}, output, options, input)) {
			t.Fatal("out of core gives other bytes")
		}
		c, err := Open(job.Env{}, output)
		testkit.Must(t, err)
		defer c.Close()
		want := slowCounts(corpus, options.Order, options.Text.Settings.Stream)
		if got := allOrders(t, c); !maps.Equal(got, want) {
			t.Fatal(gocmp.Diff(want, got))
		}
		summary, err := c.Summarise(ctx, job.Env{})
		testkit.Must(t, err)
		byOrder := make([]int64, options.Order)
		for gram := range want {
			byOrder[strings.Count(gram, " ")]++
		}
		if !slices.Equal(summary.NGrams, byOrder) {
			t.Fatalf("the summary has %v n-grams, want %v", summary.NGrams, byOrder)
		}
	})
}

func TestMergingGivesTheFileOfOneRun(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		defer tiny.Set(rapid.SampledFrom([]int{0, 1, 4}).Draw(t, "scale"))()
		options := Options{Order: rapid.IntRange(1, 5).Draw(t, "order")}
		var texts, inputs []string
		for i, corpus := range rapid.SliceOfN(testkit.Corpus(), 1, 3).Draw(t, "corpora") {
			texts = append(texts, testkit.File(t, dir, fmt.Sprint(i), corpus))
			if inputs = append(inputs, texts[i]); rapid.Bool().Draw(t, "counted") {
				inputs[i] += ".counts"
				countFile(t, job.Env{}, inputs[i], Options{Order: options.Order + rapid.IntRange(0, 2).Draw(t, "higher")}, texts[i])
			}
		}
		options.Text.Limits.MaxVocab = rapid.IntRange(0, 3).Draw(t, "vocabulary")
		output := filepath.Join(dir, "out")
		if !bytes.Equal(countFile(t, job.Env{}, output, options, texts...), countFile(t, job.Env{Threads: 3}, output, options, inputs...)) {
			t.Fatal("merging gives other bytes")
		}
	})
}

func TestCountsThatCannotMergeAreRefused(t *testing.T) {
	dir := t.TempDir()
	input := testkit.File(t, dir, "text", "a a b\n")
	plain, other := filepath.Join(dir, "plain"), filepath.Join(dir, "other")
	countFile(t, job.Env{}, plain, Options{Order: 3}, input)
	for want, options := range map[string]Options{
		"make both with the same options": {Order: 3, Text: text.Options{Settings: text.Settings{Lowercase: true}}},
		"rare words have become <unk>":    {Order: 3, Text: text.Options{Limits: text.Limits{MinCount: 2}}},
		"give the same --vocab":           {Order: 3, Text: text.Options{Limits: text.Limits{List: input}}},
		"up to order 2 only":              {Order: 2},
	} {
		countFile(t, job.Env{}, other, options, input)
		_, err := CountFile(ctx, job.Env{}, []string{plain, other}, filepath.Join(dir, "out"), Options{Order: 3})
		testkit.WantError(t, err, want)
	}
}

func TestRepeatCountsPassFourBillion(t *testing.T) {
	defer tiny.Set(1)()
	dir := t.TempDir()
	input := testkit.File(t, dir, "text", strings.Repeat("  3000000000 a b\n2\tb\n", 40))
	ws := job.Scratch(job.Env{})
	defer ws.Close()
	c, err := Count(ctx, ws, []string{input}, Options{Order: 2, Text: text.Options{Format: text.Format{Repeats: true}}})
	testkit.Must(t, err)
	defer c.Close()
	if got := allOrders(t, c); got["a b"] != 120e9 || got["b </s>"] != 120e9+80 || c.Tokens != 240e9+80 {
		t.Errorf("got %v", got)
	}
}

func TestBlocksMayLiePastFourGiB(t *testing.T) {
	defer tiny.Set(1)()
	ws := job.Scratch(job.Env{Temp: t.TempDir()})
	defer ws.Close()
	c := counter{ws: ws, fields: 1, limit: 100}
	testkit.Must(t, c.prepare(100, 1, 0))
	defer c.arena.Free()
	keys := make([]uint64, 100)
	for i := range keys {
		keys[i] = uint64(i) << c.lowBit(0)
	}
	state := &sinkState{Bytes: 1<<32 - 20} // the file is sparse
	testkit.Must(t, c.write(ctx, keys, state, target{}, nil))
	table, err := c.open(state, target{})
	testkit.Must(t, err)
	var r Records
	testkit.Must(t, table.Read(&r, []text.ID{90}, nil))
	if r.Len() != 10 || r.Next()[9] != 99 || table.entry(table.blocks()-1).offset() < 1<<32 {
		t.Errorf("read %v", r.Next())
	}
}

// Text cannot reach wide ids in a test, so this sorts random keys of every width.
func TestSortAtEveryWidth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, limit := range []text.ID{4, 100, 1 << 21, 1<<21 + 1, text.MaxWords} {
		for _, fields := range []int{1, 3, 5, 8, 12, 20, maxFields} {
			columns, counts := make([][]text.ID, fields), slices.Repeat([]uint64{1 << 40}, 3000)
			want := make([][]text.ID, len(counts))
			for i := range want {
				for f := range columns {
					id := random.Uint32N(limit) >> random.IntN(40)
					columns[f], want[i] = append(columns[f], id), append(want[i], id)
				}
			}
			ws := job.Scratch(job.Env{Threads: 3})
			c := counter{ws: ws, fields: fields, limit: limit}
			table, err := c.count(ctx, fixed{columns, counts}, target{}, nil)
			testkit.Must(t, err)
			var r Records
			testkit.Must(t, table.Read(&r, nil, nil))
			slices.SortFunc(want, slices.Compare)
			want = slices.CompactFunc(want, slices.Equal)
			for f, column := range r.expand(nil) {
				if !slices.EqualFunc(column, want, func(id text.ID, row []text.ID) bool { return id == row[f] }) || table.Tokens+table.Ends != 3000<<40 {
					t.Fatalf("%d fields below %d: field %d is wrong", fields, limit, f)
				}
			}
			ws.Close()
		}
	}
}

type fixed struct {
	columns [][]text.ID
	counts  []uint64
}

func (fixed) costly() bool                              { return true }
func (fixed) pieces() int                               { return 1 }
func (f fixed) size(int) int                            { return len(f.counts) }
func (f fixed) extent() (uint64, float64)               { return slices.Max(f.counts), 0 }
func (f fixed) fill(_ int, p *packer) ([]uint64, error) { return p.pack(f.columns, f.counts), nil }

func TestFrequencyListsAgreeWithAMap(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		defer tiny.Set(rapid.SampledFrom([]int{0, 1, 4}).Draw(t, "scale"))()
		corpus, stream := testkit.Corpus().Draw(t, "corpus"), rapid.Bool().Draw(t, "stream")
		options := ListOptions{AtLeast: rapid.Uint64Range(0, 3).Draw(t, "least"), Top: rapid.Int64Range(0, 30).Draw(t, "top"), Markers: rapid.Bool().Draw(t, "markers")}
		ws := job.Scratch(job.Env{})
		defer ws.Close()
		c, err := Count(ctx, ws, []string{testkit.File(t, dir, "text", corpus)}, Options{Order: 4, Text: text.Options{Settings: text.Settings{Stream: stream}}})
		testkit.Must(t, err)
		defer c.Close()
		out, err := job.Create(job.Env{}, filepath.Join(dir, "list"))
		testkit.Must(t, err)
		defer out.Close()
		testkit.Must(t, cmp.Or(c.WriteList(ctx, job.Env{}, out, options), out.Commit()))
		if diff := gocmp.Diff(slowList(c, slowCounts(corpus, 4, stream), options), string(testkit.Content(t, out.Name))); diff != "" {
			t.Fatal(diff)
		}
	})
}

func slowList(c *Counts, counts map[string]uint64, options ListOptions) string {
	list := "ngram\torder\tcount\tper_million\n"
	for n := 1; n <= c.Order; n++ {
		var (
			grams []string
			total float64
		)
		for gram, count := range counts {
			if strings.Count(gram, " ") == n-1 && gram != "<s>" && (options.Markers || !strings.Contains(gram, "s>")) {
				grams, total = append(grams, gram), total+float64(count)
			}
		}
		ids := func(gram string) (ids []text.ID) {
			for word := range strings.FieldsSeq(gram) {
				ids = append(ids, c.Vocabulary.ID(word))
			}
			return ids
		}
		slices.SortFunc(grams, func(a, b string) int {
			return cmp.Or(cmp.Compare(counts[b], counts[a]), slices.Compare(ids(a), ids(b)))
		})
		for i, gram := range grams {
			if counts[gram] >= options.AtLeast && (options.Top == 0 || int64(i) < options.Top) {
				list += fmt.Sprintf("%s\t%d\t%d\t%.6g\n", gram, n, counts[gram], 1e6*float64(counts[gram])/total)
			}
		}
	}
	return list
}

func TestCountingResumesAfterEachFailedWrite(t *testing.T) {
	defer tiny.Set(1)()
	dir := t.TempDir()
	inputs := []string{testkit.File(t, dir, "a", testkit.Zipf(1, 300, 30)), testkit.File(t, dir, "b", testkit.Zipf(2, 200, 60))}
	options := Options{Order: 3, Text: text.Options{Limits: text.Limits{MinCount: 2}}}
	testkit.FailEachWrite(t, "out", func(env job.Env, output string) error {
		_, err := CountFile(ctx, env, inputs, output, options)
		return err
	})
}

func TestRealTextAgreesWithAMap(t *testing.T) {
	path := testkit.Shared(t, "data/text/wikitext2-valid.txt")
	ws := job.Scratch(job.Env{})
	defer ws.Close()
	c, err := Count(ctx, ws, []string{path}, Options{Order: 5})
	testkit.Must(t, err)
	defer c.Close()
	corpus, err := os.ReadFile(path)
	testkit.Must(t, err)
	if !maps.Equal(allOrders(t, c), slowCounts(string(corpus), 5, false)) {
		t.Error("the counts differ")
	}
}

// FuzzBlock feeds the decoder directly, since a checksum guards it in a file.
func FuzzBlock(f *testing.F) {
	f.Add([]byte{0, 1, 0xc2, 0, 7, 0, 9, 3, 200, 1}, uint8(3))
	f.Fuzz(func(t *testing.T, data []byte, n uint8) {
		var r Records
		r.reset(3)
		r.raw = slices.Concat(data, make([]byte, columnSlack))
		if !r.appendBlock(entry{0, 0, 0, uint32(n) + 1, 0, 4, 5, 6}, 1000) {
			return
		}
		r.dropBefore(r.seek(cursor{}, []text.ID{4, 9}))
		for _, column := range r.expand(nil) {
			if len(column) != r.Len() || r.Len() > 0 && slices.Max(column) >= 1000 {
				t.Errorf("decoded %v for %d records", column, r.Len())
			}
		}
	})
}
