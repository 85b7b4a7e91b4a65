package lm

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/testkit"
)

const smallARPA = `\data\
ngram 1=5
ngram 2=3
ngram 3=1

\1-grams:
-1.5	<unk>
-99	<s>	-0.25
-0.75	</s>
-0.5	a	0.125
-6.25e-1	\b	-0.5

\2-grams:
-0.3	<s> a	-0.1
-0.123456789	a \b
-0.2	<unk> </s>

\3-grams:
-0.05	<s> a a

\end\
`

func TestDialectsOfARPA(t *testing.T) {
	dir := t.TempDir()
	want := readSlowly(t, testkit.File(t, dir, "plain", smallARPA))
	for name, replacements := range map[string][]string{
		"plain":          nil,
		"spaces":         {"\t", "  "},
		"CRLF":           {"\n", "\r\n"},
		"no blank lines": {"\n\n", "\n"},
		"no last LF":     {"\\end\\\n", "\\end\\"},
		"padded counts":  {"ngram ", "ngram  ", "=", "=    "},
		"a preamble":     {`\data\`, "\ufeff# made by a toolkit\nand more\n\n\\data\\"},
		"<UNK>":          {"<unk>", "<UNK>"},
		"-inf":           {"-99", "-inf"},
	} {
		t.Run(name, func(t *testing.T) {
			m := open(t, testkit.File(t, dir, "m", strings.NewReplacer(replacements...).Replace(smallARPA)))
			defer m.Close()
			asSlow(t, m, filepath.Join(dir, "rows")).mustMatch(t, want, 1e-7)
		})
	}
	m := open(t, testkit.File(t, dir, "m", strings.NewReplacer("-1.5\t<unk>\n", "", "1=5", "1=4", "<unk>", "a").Replace(smallARPA)))
	defer m.Close()
	v, state := m.Lexicon().Vocabulary, m.StartLong()
	// The trigram has no suffix "a a", and must be found all the same.
	if got := [...]float32{m.ScoreLong(&state, v.ID("a")), m.ScoreLong(&state, v.ID("a")), m.ScoreLong(&state, text.Unknown)}; got != [...]float32{-0.3, -0.05, -99.875} {
		t.Errorf("without <unk>: got %v", got)
	}
}

func TestMalformedARPANamesTheLine(t *testing.T) {
	dir := t.TempDir()
	for _, c := range [][3]string{
		{"-0.3\t<s> a", "-0.3\t<s>\n", "m: line 14: a row of order 2"},
		{"-0.2\t", "x\t", "line 16: a log10 probability"},
		{"-0.2\t", "0.2\t", "line 16: a log10 probability"},
		{"a \\b\n", "a c\n", `line 15: the word "c" is not among the unigrams`},
		{"<s> a a", "a a a", "line 19: the row's context"},
		{"<unk> </s>", "<s> a", `\2-grams: row 3 repeats`},
		{"-0.75\t</s>", "-0.75\ta", `line 10: the word "a" has a row already`},
		{"2=3", "2=2", "line 16: the header promises only 2 rows"},
		{"2=3", "2=4", "line 18: order 2 has 1 rows fewer"},
		{"2=3", "2=99999999999999", "line 3: 99999999999999 rows cannot fit"},
		{"\\end\\\n", "", "cut short"},
		{"\\3-grams", "\\4-grams", `line 18: expected \3-grams:`},
		{"\\data\\", "mmap lm http://kheafield.com/code format version 5", "is a KenLM binary model"},
		{"\\data\\", "iARPA\n\\data\\", "compile-lm"},
		{"\\data\\", "", "is not a markern file; give a backoff model"},
	} {
		_, err := Open(ctx, job.Env{}, testkit.File(t, dir, "m", strings.Replace(smallARPA, c[0], c[1], 1)), text.Settings{})
		testkit.WantError(t, err, c[2])
	}
}

// exercise takes a model down every path, and returns the scores that it gave.
func exercise(m *Backoff, output string) (scores []float32, err error) {
	words := text.ID(m.Lexicon().Vocabulary.Len())
	ids := make([]text.ID, 3000)
	for i := range ids {
		ids[i] = text.ID(i*i/7) % words
	}
	scores = make([]float32, len(ids))
	if err := nextword.NewScorer(m).Score(nil, ids, scores, make([]uint8, len(ids))); err != nil || output == "" {
		return scores, err
	}
	for _, decoding := range []nextword.Decoding{{}, {Temperature: 1}, {Temperature: 1, TopP: 0.9}} {
		generator, _ := nextword.NewGenerator(m, decoding, 1)
		if _, _, err := generator.Continue(ctx, []text.ID{text.Begin}, 3); err != nil {
			return nil, err
		}
	}
	to, err := Create(job.Env{}, output, Storage{ARPA: true})
	if err != nil {
		return nil, err
	}
	defer to.Close()
	return scores, to.Write(ctx, job.Env{Threads: 1}, m)
}

func TestADamagedModelGivesAnErrorOrTheRightScores(t *testing.T) {
	dir := t.TempDir()
	path := train(t, job.Env{}, filepath.Join(dir, "m.lm"), ofOrder(4), testkit.File(t, dir, "text", testkit.Zipf(1, 60_000, 500)))
	scoresOf := func(data []byte) ([]float32, error) {
		m, err := OpenBackoff(ctx, job.Env{}, testkit.File(t, dir, "copy", string(data)), text.Settings{})
		if err != nil {
			return nil, err
		}
		defer m.Close()
		return exercise(m, "")
	}
	whole, random, refused := testkit.Content(t, path), rand.New(rand.NewPCG(1, 1)), 0
	want, err := scoresOf(whole)
	testkit.Must(t, err)
	for range 100 {
		damaged := bytes.Clone(whole)
		at := random.IntN(len(damaged))
		for i := at; i < min(at+2000, len(damaged)); i++ {
			damaged[i] ^= 0x55
		}
		if got, err := scoresOf(damaged); err != nil {
			testkit.WantError(t, err, "copy")
			refused++
		} else if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("damage at %d changed the scores in silence", at)
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func mustNotBeABug(t *testing.T, err error) {
	if err != nil && strings.Contains(err.Error(), "internal error") {
		t.Fatal(err)
	}
}

func FuzzARPA(f *testing.F) {
	f.Add(smallARPA)
	f.Add("\\data\\\nngram 1=1\nngram 2=0\n\\1-grams:\n-1 a\n\\2-grams:\n\\end\\")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content string) {
		m, err := OpenBackoff(ctx, job.Env{Threads: 1}, testkit.File(t, dir, "m", content), text.Settings{})
		if mustNotBeABug(t, err); err != nil {
			return
		}
		defer m.Close()
		_, err = exercise(m, filepath.Join(dir, "again"))
		testkit.Must(t, err)
		again := open(t, filepath.Join(dir, "again"))
		defer again.Close()
		if fmt.Sprint(again.NGrams()) != fmt.Sprint(m.NGrams()) {
			t.Errorf("wrote %v rows, and read %v", m.NGrams(), again.NGrams())
		}
	})
}

// FuzzModel changes one section and stores the file with right checksums, so that only the reader's own checks stand.
func FuzzModel(f *testing.F) {
	dir := f.TempDir()
	names := []string{"model", "text", "spellings", "offsets", "index", "rows-1", "rows-2", "rows-3"}
	var sections [2][][]byte
	for i := range sections {
		options := ofOrder(3)
		options.Storage.Quantize = uint(4 * i)
		file, err := container.Open(job.Env{}, train(f, job.Env{}, filepath.Join(dir, "m.lm"), options, testkit.File(f, dir, "text", testkit.Zipf(1, 60, 15))), trie.Kind)
		testkit.Must(f, err)
		for which, name := range names {
			data, err := file.Bytes(name)
			testkit.Must(f, err)
			sections[i] = append(sections[i], bytes.Clone(data))
			f.Add(uint8(2*which+i), sections[i][which])
		}
		file.Close()
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		to, err := Create(job.Env{}, filepath.Join(dir, "m.lm"), Storage{})
		testkit.Must(t, err)
		defer to.Close()
		for i, name := range names {
			if i == int(which/2)%len(names) {
				to.writer.Add(name, data)
			} else {
				to.writer.Add(name, sections[which%2][i])
			}
		}
		testkit.Must(t, to.writer.Commit(ctx, job.Env{Threads: 1}))
		m, err := OpenBackoff(ctx, job.Env{}, filepath.Join(dir, "m.lm"), text.Settings{})
		if err == nil {
			defer m.Close()
			_, err = exercise(m, filepath.Join(dir, "again"))
		}
		mustNotBeABug(t, err)
	})
}

var irstlmScore = regexp.MustCompile(`(?m)^.*\t1 \[\d-gram\] (\S+)$`)

// irstlmScores returns IRSTLM's log10 probability of each token of a text that has its <s> and </s>.
func irstlmScores(t *testing.T, model, marked string) (scores []float64) {
	output, err := exec.Command("irstlm", "compile-lm", model, "--eval="+marked, "--debug=2").Output()
	testkit.Must(t, err)
	for _, match := range irstlmScore.FindAllSubmatch(output, -1) {
		score, err := strconv.ParseFloat(string(match[1]), 64)
		testkit.Must(t, err)
		scores = append(scores, score)
	}
	return scores
}

func TestIRSTLMReadsOurARPAAndWeReadItsOwn(t *testing.T) {
	if _, err := exec.LookPath("irstlm"); err != nil {
		t.Skip("needs IRSTLM: install the package irstlm")
	}
	dir := t.TempDir()
	mark := func(corpus string) string {
		return "<s> " + strings.ReplaceAll(corpus, "\n", " </s>\n<s> ") + " </s>\n"
	}
	corpus, test := testkit.Zipf(1, 20_000, 300), testkit.Zipf(2, 2000, 40)
	training, marked, theirs := testkit.File(t, dir, "text", mark(corpus)), testkit.File(t, dir, "test", mark(test)), filepath.Join(dir, "theirs.arpa")
	if output, err := exec.Command("irstlm", "tlm", "-tr="+training, "-n=3", "-lm=wb", "-bo=yes", "-o="+theirs).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	options := ofOrder(3)
	options.Storage.Sorted = true
	for _, path := range []string{train(t, job.Env{}, filepath.Join(dir, "ours.arpa"), options, training), theirs} {
		m, want := open(t, path), irstlmScores(t, path, marked)
		defer m.Close()
		var got []float64
		for line := range strings.SplitSeq(test, "\n") {
			state := m.StartLong()
			for word := range strings.FieldsSeq(line + " </s>") {
				got = append(got, float64(m.ScoreLong(&state, m.Lexicon().Vocabulary.ID(word))))
			}
		}
		if len(got) != len(want) {
			t.Fatalf("%s: %d scores, and IRSTLM has %d", path, len(got), len(want))
		}
		for i := range got {
			if math.Abs(got[i]-want[i]) > 0.0051 { // it prints two decimals
				t.Fatalf("%s: token %d has %v, and %v in IRSTLM", path, i, got[i], want[i])
			}
		}
	}
}
