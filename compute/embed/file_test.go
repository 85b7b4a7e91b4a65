package embed

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
)

func TestFilesKeepEveryBit(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "1", "2.5", "</s>", "né", "cut\xc3", "\u00a0"}), 1, 9).Draw(t, "words")
		dim := rapid.IntRange(1, 12).Draw(t, "dim")
		values := rapid.SliceOfN(rapid.Float32Range(-1e30, 1e30), dim*len(words), dim*len(words)).Draw(t, "values")
		path := filepath.Join(dir, rapid.SampledFrom([]string{"v.bin", "v.txt", "v.BIN.gz", "v.vec.zst"}).Draw(t, "name"))
		out := must(job.Create(job.Env{}, path))
		defer out.Close()
		if err := (&Vectors{Words: words, Matrix: blas.View(len(words), dim, values)}).Write(t.Context(), job.Env{}, out, FormatOf(path)); err != nil {
			t.Fatal(err)
		}
		got, format, err := Read(t.Context(), job.Env{}, path, 0)
		if err != nil || format != FormatOf(path) || !slices.Equal(got.Words, words) || !slices.Equal(got.Matrix.Data, values) {
			t.Fatalf("read %+v as %s: %v", got, format, err)
		}
	})
}

const one, two = "\x00\x00\x80\x3f", "\x00\x00\x00\x40"

var spellings = map[string]string{
	"word2vec text":        "2 2\na 1.000000 2.000000 \nb 2.000000 1.000000 \n",
	"GloVe":                "a 1 2\nb 2 1",
	"Windows":              "\ufeff2 2\r\na 1 2\r\n\r\nb 2e0 +1\r\n\r\n",
	"tabs":                 "a\t1\t2\nb\t2  1\n",
	"binary":               "2 2\na " + one + two + "\nb " + two + one + "\n",
	"binary from gensim 3": "2 2\na " + one + two + "b " + two + one,
}

func TestEverySpellingReadsAlike(t *testing.T) {
	for name, content := range spellings {
		for limit, words := range [][]string{{"a", "b"}, {"a"}} {
			v, _, err := Read(t.Context(), job.Env{}, file(t, "v", content), limit)
			if err != nil || !slices.Equal(v.Words, words) || !slices.Equal(v.Matrix.Data, []float32{1, 2, 2, 1}[:2*len(words)]) {
				t.Errorf("%s: got %+v, %v", name, v, err)
			}
		}
	}
	if v, _, err := Read(t.Context(), job.Env{}, file(t, "v", "a 1 2\n. . . 3 4\n"), 0); err != nil || v.Words[1] != ". . ." {
		t.Errorf("a word with spaces: got %+v, %v", v, err)
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	for content, want := range map[string]string{
		"":                                 "no word vectors",
		"once upon a time\n":               `line 1: "time" is not a finite number`,
		"a 1 2\nb 1\n":                     "line 2: too few numbers",
		"2 2\na 1 2\n\nb 1 2 3\n":          "line 4: too many numbers",
		"a 1 nan\n":                        `"nan" is not a finite number`,
		"1 2\na 0,5 1,5\n":                 `"1,5" is not a finite number`,
		"3 2\na 1 2\n":                     "announces 3 vectors, but 1 follow",
		"2 1\nlong-word " + one + "b \x00": "ends within vector 2 of 2",
		"1 1\na " + one + "b " + one:       "more follows",
		"1 1\na \x00\x00\xc0\x7f":          "not finite",
		"4000000000 300\na " + one:         "too short",
		"\xba\x16\x4f\x2f":                 "fastText model",
	} {
		if _, _, err := Read(t.Context(), job.Env{}, file(t, "v.vec", content), 0); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "v.vec: ") {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, content := range spellings {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r := reader{env: job.Env{Threads: 1, Memory: 1 << 30}, limit: math.MaxInt}
		if r.read(t.Context(), data) == nil && (len(r.Words) != r.Matrix.Rows || len(r.Matrix.Data) > len(data) || !finite(r.Matrix.Data)) {
			t.Errorf("accepted %+v", &r.Vectors)
		}
	})
}

var testSets = map[string]string{
	"# credit\nWord 1\tWord 2\tHuman (mean)\na\tb\t1.5\nc\td\t2\n": "[{a b 1.5} {c d 2}] []",
	"A set of pairs\r\n\"a\";\"b\";1,5\r\n;;\r\nc;d;2\r\n":         "[{a b 1.5} {c d 2}] []",
	"word1,word2,POS,SimLex999,conc\na,b,N,1.5,9\nc, d, V, 2, 9":   "[{a b 1.5} {c d 2}] []",
	": section\na b c d\n\n: next\ne f g h":                        "[] [[a b c d] [e f g h]]",
	"a b 1\nc d\ne f 2\n":                                          "line 2 is not like the others",
	"a b c d\ne f g\n":                                             "line 2 is not like the others",
	"w1,w2,score\na,b,n/a\nc,d,1\n":                                "line 2 is not like the others",
	": section\na b c\ne f g h\n":                                  "line 2 is not like the others",
	"just words\n":                                                 "no test items found",
}

func TestTestSetsAsPeopleSaveThem(t *testing.T) {
	for content, want := range testSets {
		set, err := parseTestSet(content)
		got := fmt.Sprint(set.Pairs, set.Analogies)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", content, got, want)
		}
	}
}

func FuzzTestSet(f *testing.F) {
	for content := range testSets {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		if set, err := parseTestSet(content); err == nil && (len(set.Pairs) > 0) == (len(set.Analogies) > 0) {
			t.Errorf("accepted %+v", set)
		}
	})
}
