package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/internal/testkit"
)

// predictiveVectors are the options of the word vectors that predicted the validation stories best.
const predictiveVectors = "--window 2 --sample 0"

// kneserNey trains the 5-gram model that a kernel model is mixed with and compared to.
func kneserNey(b *testing.B, options, corpus string) string {
	model := filepath.Join(b.TempDir(), "ngram.lm")
	run(b, exec.Command(program(b, "ngramd"), append(strings.Fields("train --order 5 "+options), corpus, "-o", model)...))
	return model
}

// mixedFit fits a mixed model for each seed, and reports the means of its time, and of its and its parts' figures on test text.
func mixedFit(b *testing.B, seeds int, fit string, fitPaths []string, judge, test string) {
	model, means := filepath.Join(b.TempDir(), "mixed.krr"), map[string]float64{}
	var mean usage
	for seed := 1; seed <= seeds; seed++ {
		ours := krrbatch(b, fmt.Sprint("text fit ", fit, " --seed ", seed), append(fitPaths, "-o", model)...)
		rows := decoded[struct{ Models []nextword.Metrics }](b, krrbatch(b, "text eval --parts "+judge, model, test)).Models
		mean.seconds, mean.peakMiB = mean.seconds+ours.seconds/float64(seeds), mean.peakMiB+ours.peakMiB/float64(seeds)
		means["positions"] += float64(rows[0].Positions)
		for i, part := range []string{"", "kernel-", "ngram-"} {
			means[part+"perplexity"] += *rows[i].Perplexity
			means[part+"top1-%"] += 100 * rows[i].Top1
		}
		b.Logf("seed %d: %.1f s, perplexity %.2f, top-1 %.2f%%", seed, ours.seconds, *rows[0].Perplexity, 100*rows[0].Top1)
	}
	report(b, mean, 1, "fits")
	for unit, sum := range means {
		b.ReportMetric(sum/float64(seeds), unit)
	}
}

// BenchmarkNextWord fits kernel models, mixes them with Kneser-Ney and judges them. WikiText-2 takes several minutes.
func BenchmarkNextWord(b *testing.B) {
	const split, test = storyFormat + "--docs 0:500 --validation-docs 1000:1100", storyFormat + "--docs 600:800"
	b.Run("stories-487-words", func(b *testing.B) {
		head, vectors := stories(b, predictiveVectors)
		ngram := kneserNey(b, storyTokens+"--docs 0:500 --min-count 20", head)
		mixedFit(b, 3, split+" --context 4", []string{head, "--vectors", vectors, "--mix", ngram}, test+" --oov skip", head)
	})
	b.Run("stories-min-count-3", func(b *testing.B) {
		head, vectors := stories(b, predictiveVectors)
		mixedFit(b, 1, split, []string{head, "--vectors", vectors, "--mix", kneserNey(b, storyTokens+"--docs 0:500 --min-count 3", head)}, test, head)
	})
	b.Run("stories-own-vectors", func(b *testing.B) {
		head := testkit.Shared(b, "data/text/tinystories-v2-train-head.txt")
		mixedFit(b, 1, split, []string{head, "--mix", kneserNey(b, storyTokens+"--docs 0:500 --min-count 3", head)}, test, head)
	})
	b.Run("wikitext-2", func(b *testing.B) {
		part := func(name string) string { return testkit.Shared(b, "data/text/wikitext2-"+name+".txt") }
		mixedFit(b, 1, "", []string{part("train"), "--validation", part("valid"), "--mix", kneserNey(b, "", part("train"))}, "", part("test"))
	})
}
