package bench

import (
	"bytes"
	"cmp"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/markern/markern/internal/testkit"
)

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
	reportTokens(b, u)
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

func BenchmarkScore(b *testing.B) {
	for _, text := range []string{"training", "unseen"} {
		for _, threads := range []string{"1", "2"} {
			b.Run("text="+text+"/threads="+threads, func(b *testing.B) {
				path := map[string]func(*testing.B) string{"training": corpus, "unseen": unseen}[text](b)
				ours := median(func() usage { return ngramd(b, "score --json --threads "+threads, model(b), path) })
				reportTokens(b, ours)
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
			report(b, u, float64(len(bytes.Fields(u.output))), "words")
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
