package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/markern/markern/compute/embed"
	"github.com/markern/markern/compute/textkernel"
	"github.com/markern/markern/internal/testkit"
)

// python runs a script, or skips.
func python(b *testing.B, script string, args ...string) usage {
	b.Helper()
	interpreter := os.Getenv("MARKERN_PYTHON")
	if interpreter == "" {
		b.Skip("needs a Python with scikit-learn and gensim: set MARKERN_PYTHON")
	}
	return run(b, exec.Command(interpreter, append([]string{script}, args...)...))
}

// pythonPeer runs peers.py, or skips.
func pythonPeer(b *testing.B, args ...string) usage {
	b.Helper()
	return python(b, testkit.Shared(b, "peers/peers.py"), args...)
}

// selfTimed gives a script's run the peer's name, and the seconds that it printed, which leave out its imports.
func selfTimed(b *testing.B, peer string, u usage) usage {
	u.program, u.seconds = peer, decoded[scores](b, u).Seconds
	return u
}

// decoded returns what a program printed as JSON.
func decoded[T any](b *testing.B, u usage) (value T) {
	b.Helper()
	testkit.Must(b, json.Unmarshal(u.output, &value))
	return value
}

// krrbatch runs krrbatch with the options in a string, and then with paths.
func krrbatch(b *testing.B, options string, paths ...string) usage {
	b.Helper()
	return run(b, exec.Command(program(b, "krrbatch"), slices.Concat(strings.Fields(options), paths, []string{"--json"})...))
}

// lettersCorpus returns the timing corpus in lower case with only its letters or, without it, generated text.
func lettersCorpus(b *testing.B) (path string, given bool) {
	corpus := os.Getenv("MARKERN_CORPUS")
	if corpus == "" {
		return testkit.File(b, b.TempDir(), "zipf.txt", testkit.Zipf(1, 2_000_000, 50_000)), false
	}
	letters := bytes.Map(func(c rune) rune {
		switch {
		case c == '\n' || 'a' <= c && c <= 'z':
			return c
		case 'A' <= c && c <= 'Z':
			return c - 'A' + 'a'
		}
		return ' '
	}, testkit.Content(b, corpus))
	for bytes.Contains(letters, []byte("  ")) {
		letters = bytes.ReplaceAll(letters, []byte("  "), []byte(" "))
	}
	return testkit.File(b, b.TempDir(), "letters.txt", string(letters)), true
}

// BenchmarkVectors trains word vectors with gensim's settings, and beside gensim if that and the corpus are there.
func BenchmarkVectors(b *testing.B) {
	corpus, given := lettersCorpus(b)
	for _, method := range [][2]string{{"cbow", "cbow"}, {"skipgram", "sg"}} {
		b.Run(method[0], func(b *testing.B) {
			debug.FreeOSMemory() // a child's peak starts at what we hold
			vectors := filepath.Join(b.TempDir(), "vectors.bin")
			ours := krrbatch(b, "vectors train --epochs 5 --threads 2 --method "+method[0], corpus, "-o", vectors)
			b.ReportMetric(ours.seconds*1e9, "ns/op")
			b.ReportMetric(5*float64(decoded[embed.Report](b, ours).Tokens)/ours.seconds, "tokens/s")
			if !given || os.Getenv("MARKERN_PYTHON") == "" {
				return
			}
			theirs := selfTimed(b, "gensim", pythonPeer(b, "word2vec", corpus, method[1]))
			scores := decoded[struct {
				Analogies float64
				WordSim   float64 `json:"wordsim353.tsv"`
				SimLex    float64 `json:"simlex999.txt"`
			}](b, theirs)
			compare(b, ours, theirs)
			score := func(options, set string) embed.Score {
				return decoded[struct{ Sets []embed.Score }](b, krrbatch(b, "vectors eval "+options, vectors, testkit.Shared(b, "data/words/"+set))).Sets[0]
			}
			for name, both := range map[string][2]float64{
				"analogies": {*score("--limit 30000", "questions-words.txt").Accuracy, scores.Analogies},
				"wordsim":   {*score("", "wordsim353.tsv").Spearman, scores.WordSim},
				"simlex":    {*score("", "simlex999.txt").Spearman, scores.SimLex},
			} {
				b.ReportMetric(both[0], name)
				b.ReportMetric(both[1], "peer-"+name)
			}
		})
	}
}

const (
	storyFormat = " --separator <|endoftext|> "
	storyTokens = storyFormat + "--tokens letters --lowercase --stream "
)

// stories returns the thesis's stories, and vectors trained with options on all but its test and validation stories.
func stories(b *testing.B, options string) (head, vectors string) {
	head, vectors = testkit.Shared(b, "data/text/tinystories-v2-train-head.txt"), filepath.Join(b.TempDir(), "stories.bin")
	krrbatch(b, "vectors train --docs 0:600,800:1000,1100: --min-count 3 --epochs 10"+storyTokens+options,
		head, testkit.Shared(b, "data/text/tinystories-more.txt"), "-o", vectors)
	return head, vectors
}

// thesisFit fits the first four-word contexts of the stories or, without those, of generated text, and takes the faster of two runs.
func thesisFit(b *testing.B, samples int, options string) (usage, textkernel.Report) {
	var corpus, vectors string
	if os.Getenv("MARKERN_SHARED") != "" {
		corpus, vectors = stories(b, "")
		options += storyTokens + "--docs 0:500"
	} else {
		corpus, vectors = testkit.File(b, b.TempDir(), "zipf.txt", testkit.Zipf(1, 200_000, 2000)), filepath.Join(b.TempDir(), "zipf.bin")
		krrbatch(b, "vectors train --epochs 5", corpus, "-o", vectors)
	}
	options += fmt.Sprint(" --min-count 20 --oov skip --context 4 --no-intercept --max-samples ", samples)
	ours := fastest(2, func() usage {
		return krrbatch(b, "text fit "+options, corpus, "--vectors", vectors, "-o", filepath.Join(b.TempDir(), "model.krr"))
	})
	b.ReportMetric(ours.seconds*1e9, "ns/op")
	return ours, decoded[textkernel.Report](b, ours)
}

// BenchmarkThesisDescent times the whole job with 1,960 epochs of Algorithm 1, beside one epoch of its dense form.
func BenchmarkThesisDescent(b *testing.B) {
	options := "--aggregate mean --kernel linear --lambda 0.05 --solver descent --epochs 1960 --patience 1960"
	if os.Getenv("MARKERN_SHARED") != "" {
		options += " --validation-docs 1000:1100"
	}
	ours, fit := thesisFit(b, 20_000, options)
	b.ReportMetric(float64(fit.Iterations), "epochs")
	if os.Getenv("MARKERN_PYTHON") != "" {
		compare(b, ours, denseEpoch(b))
	}
}

// BenchmarkThesisCholesky times the whole job of a Gaussian fit, and counts only the flops that its distinct rows need:
// half the kernel matrix, the factorisation and one solve. In the stories, the longer run has 20,000 of those.
func BenchmarkThesisCholesky(b *testing.B) {
	for _, samples := range []int{20_000, 24_900} {
		b.Run(fmt.Sprint(samples), func(b *testing.B) {
			ours, fit := thesisFit(b, samples, "--aggregate concat --kernel gaussian --gamma 0.125 --alpha 0.3 --solver cholesky")
			n, d := float64(fit.DistinctRows), float64(fit.Dim)
			rate, peak := (n*n*4*d+n*n*n/3+2*n*n*d)/ours.seconds/1e9, sgemmRate(b)
			report(b, ours, n, "rows")
			b.ReportMetric(n, "rows")
			b.ReportMetric(rate, "GFLOP/s")
			b.ReportMetric(peak, "sgemm-GFLOP/s")
			b.ReportMetric(rate/peak, "share-of-sgemm")
		})
	}
}
