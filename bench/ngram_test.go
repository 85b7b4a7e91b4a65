package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"hash/maphash"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/markern/markern/internal/testkit"
)

func work(name string) string { return filepath.Join(workDir, name) }

// corpus returns the timing corpus, or else generated text.
func corpus(b *testing.B) string {
	if path := os.Getenv("MARKERN_CORPUS"); path != "" {
		return path
	}
	return once(b, "corpus", func(path string) {
		testkit.File(b, workDir, filepath.Base(path), testkit.Zipf(1, 3_000_000, 1_000_000))
	})
}

// once returns the path of a file that create makes the first time.
func once(b *testing.B, name string, create func(path string)) string {
	b.Helper()
	if _, err := os.Stat(work(name)); err != nil {
		create(work(name))
	}
	return work(name)
}

func ngramd(b *testing.B, options string, paths ...string) usage {
	b.Helper()
	return run(b, ngramdCommand(b, options, paths...))
}

func ngramdCommand(b *testing.B, options string, paths ...string) *exec.Cmd {
	return exec.Command(program(b, "ngramd"), slices.Concat(strings.Fields(options), paths, []string{"--quiet"})...)
}

// median runs a job three times, and returns the middle one by time.
func median(job func() usage) usage {
	runs := []usage{job(), job(), job()}
	slices.SortFunc(runs, func(a, b usage) int { return cmp.Compare(a.seconds, b.seconds) })
	return runs[1]
}

// build times a command of ngramd that writes output from the input, and reports its tokens a second.
func build(b *testing.B, options, input, output string) usage {
	b.Helper()
	u := median(func() usage {
		os.Remove(work(output))
		return ngramd(b, options+" --json -o", work(output), input)
	})
	b.ReportMetric(u.seconds*1e9, "ns/op")
	b.ReportMetric(u.peakMiB, "peak-MiB")
	b.ReportMetric(decoded[struct{ Tokens float64 }](b, u).Tokens/u.seconds, "tokens/s")
	return u
}

var kenlmRuns = map[string]usage{}

// kenlm runs a program of KenLM once for all the benchmarks. It reads input and writes output, where those are given.
func kenlm(b *testing.B, command, input, output string, paths ...string) usage {
	b.Helper()
	words, key := strings.Fields(command), fmt.Sprint(command, input, paths)
	if _, done := kenlmRuns[key]; !done {
		cmd := exec.Command(peer(b, words[0]), append(words[1:], paths...)...)
		if input != "" {
			reading(b, input, cmd)
		}
		if output != "" {
			file, err := os.Create(output)
			testkit.Must(b, err)
			defer file.Close()
			cmd.Stdout = file
		}
		kenlmRuns[key] = run(b, cmd)
	}
	return kenlmRuns[key]
}

func lmplz(b *testing.B) usage {
	return kenlm(b, "lmplz -o 5 -S 4G -T", corpus(b), work("kenlm.arpa"), workDir)
}

func buildBinary(b *testing.B, options, name string) usage {
	lmplz(b)
	return kenlm(b, "build_binary "+options, "", "", work("kenlm.arpa"), work(name))
}

// beside reports a peer's run too, if KenLM is installed.
func beside(b *testing.B, ours usage, theirs func() usage) {
	if _, err := exec.LookPath("lmplz"); err != nil {
		b.Log("KenLM's programs are not on PATH, so there is no ratio")
		return
	}
	compare(b, ours, theirs())
}

func BenchmarkTokenize(b *testing.B) { build(b, "tokenize", corpus(b), "m.tok") }

func BenchmarkCount(b *testing.B) {
	beside(b, build(b, "count --order 5", corpus(b), "m.counts"), func() usage {
		return kenlm(b, "count_ngrams -o 5 -S 4G --write_vocab_list", corpus(b), work("kenlm.counts"), work("kenlm.words"), "-T", workDir)
	})
}

func BenchmarkTrain(b *testing.B) {
	b.Run("to=arpa", func(b *testing.B) {
		beside(b, build(b, "train --order 5", corpus(b), "m.arpa"), func() usage { return lmplz(b) })
	})
	b.Run("to=model", func(b *testing.B) {
		beside(b, build(b, "train --order 5", corpus(b), "m.lm"), func() usage {
			first, second := lmplz(b), buildBinary(b, "probing", "kenlm.probing")
			return usage{program: "lmplz, build_binary", seconds: first.seconds + second.seconds, peakMiB: max(first.peakMiB, second.peakMiB)}
		})
	})
	b.Run("from=arpa", func(b *testing.B) {
		theirs := buildBinary(b, "probing", "kenlm.probing")
		compare(b, median(func() usage { return ngramd(b, "export -o", work("imported.lm"), work("kenlm.arpa")) }), theirs)
	})
}

func BenchmarkTrainThreads(b *testing.B) {
	one := build(b, "train --order 5 --threads 1", corpus(b), "m.arpa")
	b.ReportMetric(one.seconds/build(b, "train --order 5 --threads 2", corpus(b), "m.arpa").seconds, "two-over-one")
}

// scratchMiB returns the most that a job added to the disk, less its output so far.
func scratchMiB(output string, job func()) float64 {
	used := func() (n int64) {
		var disk syscall.Statfs_t
		var file syscall.Stat_t
		if syscall.Statfs(workDir, &disk) == nil {
			n = int64(disk.Blocks-disk.Bfree) * int64(disk.Bsize) //nolint:unconvert // its type depends on the system
		}
		for _, name := range []string{output, "." + output + ".partial"} {
			if syscall.Stat(work(name), &file) == nil {
				n -= 512 * file.Blocks
			}
		}
		return n
	}
	os.Remove(work(output))
	syscall.Sync() // the disk frees a deleted file late, and it would count as scratch
	start, done, peak := used(), make(chan struct{}), make(chan int64)
	go func() {
		// A peak must last two looks, or it is only the moment between the two measurements.
		for most, last := start, start; ; {
			select {
			case <-done:
				peak <- most
				return
			case <-time.After(20 * time.Millisecond):
				now := used()
				most, last = max(most, min(now, last)), now
			}
		}
	}()
	job()
	close(done)
	return float64(<-peak-start) / (1 << 20)
}

func BenchmarkOutOfCore(b *testing.B) {
	const options = "train --order 5 --memory 256MiB"
	ours := build(b, options, corpus(b), "m.arpa")
	b.ReportMetric(scratchMiB("m.arpa", func() { ngramd(b, options+" -o", work("m.arpa"), corpus(b)) }), "scratch-MiB")
	beside(b, ours, func() (theirs usage) {
		defer os.Remove(work("small.arpa"))
		b.ReportMetric(scratchMiB("small.arpa", func() { theirs = kenlm(b, "lmplz -o 5 -S 256M -T", corpus(b), work("small.arpa"), workDir) }), "peer-scratch-MiB")
		return theirs
	})
}

// derived writes a text of so many pieces, each made from the corpus.
func derived(b *testing.B, name string, pieces int, piece func(i int, text []byte) []byte) string {
	return once(b, name, func(path string) {
		file, err := os.Create(path)
		text := testkit.Content(b, corpus(b))
		for i := 0; i < pieces && err == nil; i++ {
			_, err = file.Write(piece(i, text))
		}
		testkit.Must(b, cmp.Or(err, file.Close()))
	})
}

// BenchmarkTenfold trains on ten copies of the corpus that share no word, so on ten times the n-grams and the vocabulary.
func BenchmarkTenfold(b *testing.B) {
	large := derived(b, "tenfold", 10, func(i int, text []byte) []byte {
		mark := string(rune(0x0e + i)) // a control character, which the corpus lacks
		return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte(" "), []byte(mark+" ")), []byte("\n"), []byte(mark+"\n"))
	})
	defer os.Remove(large)
	defer os.Remove(work("large.arpa"))
	base := build(b, "train --order 5 --memory 1GiB", corpus(b), "m.arpa")
	u := ngramd(b, "train --order 5 --memory 1GiB --json -o", work("large.arpa"), large)
	b.ReportMetric(u.seconds*1e9, "ns/op")
	b.ReportMetric(u.peakMiB, "peak-MiB")
	b.ReportMetric(decoded[struct{ Tokens float64 }](b, u).Tokens/u.seconds, "tokens/s")
	b.ReportMetric(u.seconds/base.seconds, "times-as-long")
}

func BenchmarkOddCorpora(b *testing.B) {
	const line = "one line of eight words again and again\n"
	for _, c := range []struct {
		name, options string
		change        func(int, []byte) []byte
	}{
		{"characters", "--order 10 --tokens chars", func(_ int, text []byte) []byte { return text[:bytes.LastIndexByte(text[:len(text)/6], '\n')+1] }},
		{"repeated-line", "--order 5", func(_ int, text []byte) []byte { return bytes.Repeat([]byte(line), len(text)/len(line)) }},
		{"one-line", "--order 5", func(_ int, text []byte) []byte { return bytes.ReplaceAll(text, []byte("\n"), []byte(" ")) }},
	} {
		b.Run(c.name, func(b *testing.B) { build(b, "train "+c.options, derived(b, c.name, 1, c.change), "m.arpa") })
	}
}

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

func model(b *testing.B) string {
	return once(b, "m.lm", func(path string) { ngramd(b, "train --order 5 -o", path, corpus(b)) })
}

// unseen is WikiText-2 and TinyStories.
func unseen(b *testing.B) string {
	return once(b, "unseen", func(path string) {
		var text []byte
		for _, name := range []string{"wikitext2-train", "wikitext2-valid", "wikitext2-test", "tinystories-more"} {
			text = append(text, testkit.Content(b, testkit.Shared(b, "data/text/"+name+".txt"))...)
		}
		testkit.Must(b, os.WriteFile(path, text, 0o600))
	})
}

func BenchmarkScore(b *testing.B) {
	for _, text := range []string{"training", "unseen"} {
		for _, threads := range []string{"1", "2"} {
			b.Run("text="+text+"/threads="+threads, func(b *testing.B) {
				path := map[string]func(*testing.B) string{"training": corpus, "unseen": unseen}[text](b)
				ours := median(func() usage { return ngramd(b, "score --json --threads "+threads, model(b), path) })
				b.ReportMetric(ours.seconds*1e9, "ns/op")
				b.ReportMetric(decoded[struct{ Tokens float64 }](b, ours).Tokens/ours.seconds, "tokens/s")
				beside(b, ours, func() usage {
					buildBinary(b, "probing", "kenlm.probing")
					kenlm(b, "query -v summary", os.DevNull, "", work("kenlm.probing")) // brings it into the cache
					return kenlm(b, "query -v summary", path, "", work("kenlm.probing"))
				})
			})
		}
	}
}

func BenchmarkGenerate(b *testing.B) {
	for name, options := range map[string]string{"plain": "", "tempered": "--temperature 0.8", "top-k": "--top-k 40", "top-p": "--top-p 0.9"} {
		b.Run(name, func(b *testing.B) {
			u := ngramd(b, "generate --samples 10000 "+options, model(b))
			b.ReportMetric(u.seconds*1e9, "ns/op")
			b.ReportMetric(float64(len(bytes.Fields(u.output)))/u.seconds, "words/s")
		})
	}
}

func BenchmarkModelSize(b *testing.B) {
	megabytes := func(path string) float64 {
		info, err := os.Stat(path)
		testkit.Must(b, err)
		return float64(info.Size()) / 1e6
	}
	perplexity := func(model string) float64 {
		return decoded[struct{ Perplexity float64 }](b, ngramd(b, "score --json", model, unseen(b))).Perplexity
	}
	ngramd(b, "export --quantize 8 -o", work("small.lm"), model(b))
	b.ReportMetric(megabytes(model(b)), "MB")
	b.ReportMetric(megabytes(work("small.lm")), "quantised-MB")
	b.ReportMetric(100*(perplexity(work("small.lm"))/perplexity(model(b))-1), "perplexity-change-%")
	buildBinary(b, "trie", "kenlm.trie")
	buildBinary(b, "-q 8 -b 8 -a 255 trie", "kenlm.small")
	b.ReportMetric(megabytes(work("kenlm.trie")), "peer-MB")
	b.ReportMetric(megabytes(work("kenlm.small")), "peer-quantised-MB")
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
