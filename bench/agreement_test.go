package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"hash/maphash"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/markern/markern/internal/testkit"
)

// arpaRow is a row whose words are only hashed, so that a large model fits in memory.
type arpaRow struct {
	words            uint64
	logProb, backoff float32
}

func arpaRows(b *testing.B, seed maphash.Seed, path string) (rows []arpaRow) {
	file, err := os.Open(path)
	testkit.Must(b, err)
	defer file.Close()
	lines := bufio.NewScanner(file)
	for lines.Buffer(make([]byte, 1<<20), 1<<30); lines.Scan(); {
		if first, rest, isRow := bytes.Cut(lines.Bytes(), []byte{'\t'}); isRow {
			words, last, _ := bytes.Cut(rest, []byte{'\t'})
			logProb, _ := strconv.ParseFloat(string(first), 32)
			backoff, _ := strconv.ParseFloat(cmp.Or(string(last), "0"), 32)
			rows = append(rows, arpaRow{maphash.Bytes(seed, words), float32(logProb), float32(backoff)})
		}
	}
	slices.SortFunc(rows, func(a, b arpaRow) int { return cmp.Compare(a.words, b.words) })
	return rows
}

// BenchmarkAgreement compares our model of the corpus with lmplz's row for row, and the scores of both programs.
func BenchmarkAgreement(b *testing.B) {
	lmplz(b)
	ngramd(b, "train --order 5 -o", work("m.arpa"), corpus(b))
	seed, worst := maphash.MakeSeed(), 0.0
	ours, theirs := arpaRows(b, seed, work("m.arpa")), arpaRows(b, seed, work("kenlm.arpa"))
	if !slices.EqualFunc(ours, theirs, func(x, y arpaRow) bool {
		worst = max(worst, math.Abs(float64(x.logProb-y.logProb)), math.Abs(float64(x.backoff-y.backoff)))
		return x.words == y.words && worst <= 1e-5
	}) {
		b.Fatalf("%d rows against %d, which differ by %g", len(ours), len(theirs), worst)
	}
	b.ReportMetric(float64(len(ours)), "rows")
	b.ReportMetric(worst, "worst-row-error")

	buildBinary(b, "probing", "kenlm.probing")
	sentences := bytes.Split(kenlm(b, "query -v sentence", unseen(b), "", work("kenlm.probing")).output, []byte{'\n'})
	worst = 0
	for i, row := range slices.Collect(bytes.Lines(ngramd(b, "score", model(b), unseen(b)).output)) {
		var got, tokens, want float64
		_, errOurs := fmt.Sscan(string(row), &got, &tokens)
		_, errTheirs := fmt.Sscanf(string(sentences[i]), "Total: %g", &want)
		if worst = max(worst, math.Abs(got-want)/tokens); errOurs != nil || errTheirs != nil || worst > 1e-4 {
			b.Fatalf("line %d: %s against %s", i+1, row, sentences[i])
		}
	}
	b.ReportMetric(worst, "worst-token-error")
}

// BenchmarkKenLMLoadsOurARPA has KenLM build and query what train, mix and prune write for WikiText-2.
func BenchmarkKenLMLoadsOurARPA(b *testing.B) {
	wiki := func(part string) string {
		text := testkit.Content(b, testkit.Shared(b, "data/text/wikitext2-"+part+".txt"))
		return testkit.File(b, workDir, part, strings.ReplaceAll(string(text), "<unk>", "<rare>"))
	}
	training, test := wiki("train"), wiki("test")
	for _, c := range []struct {
		name, options string
		inputs        []string
	}{
		{"order3", "train --order 3", []string{training}},
		{"order5", "train --order 5", []string{training}},
		{"cut", "train --order 5 --prune 0,1,1", []string{training}},
		{"entropy", "prune --size 600945", []string{work("order5.arpa")}},
		{"mixed", "mix", []string{work("order3.arpa"), work("cut.arpa")}},
	} {
		arpa := work(c.name + ".arpa")
		ngramd(b, c.options+" -o", append([]string{arpa}, c.inputs...)...)
		ours := decoded[struct{ Perplexity float64 }](b, ngramd(b, "score --json", arpa, test)).Perplexity
		for _, kind := range []string{"probing", "trie"} {
			kenlm(b, "build_binary "+kind, "", "", arpa, arpa+kind)
			var theirs float64
			_, err := fmt.Sscanf(string(kenlm(b, "query -v summary", test, "", arpa+kind).output), "Perplexity including OOVs:\t%g", &theirs)
			if b.ReportMetric(theirs, c.name+"-perplexity"); err != nil || math.Abs(theirs/ours-1) > 1e-5 {
				b.Errorf("%s as %s: %v, and ours is %v: %v", c.name, kind, theirs, ours, err)
			}
		}
	}
}
