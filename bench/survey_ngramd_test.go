package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/testkit"
)

const surveyTokens = 300_000

// source gives a file, made for a size.
type source func(b *testing.B, size int) string

func training(b *testing.B, tokens int) string { return russian(b, 1, tokens) }
func heldOut(b *testing.B, tokens int) string  { return russian(b, 2, tokens) }

func through(tool string, plain source) source {
	return func(b *testing.B, size int) string { return compressed(b, tool, plain(b, size)) }
}

// made is what a command of ngramd makes of another source. The name ends the file's.
func made(name, options string, input source) source {
	return func(b *testing.B, size int) string {
		path := input(b, size)
		return once(b, filepath.Base(path)+"."+name, func(output string) { ngramd(b, options+" -o", output, path) })
	}
}

var (
	russianCounts = made("counts", "count --order 5", training)
	russianModel  = made("lm", "train --order 5", training)
	russianARPA   = made("arpa", "train --order 5", training)
)

func probing(b *testing.B, tokens int) string {
	return once(b, fmt.Sprint("probing-", tokens), func(path string) {
		run(b, exec.Command(peer(b, "build_binary"), russianARPA(b, tokens), path))
	})
}

// fresh returns the path of an output that does not exist, since removing the last one takes time.
func fresh(name string) string {
	os.Remove(work(name))
	return work(name)
}

// command is a job that runs ngramd on the sources. If the options end in -o and a name, it writes that file.
func command(name, options string, inputs ...source) surveyed {
	return surveyed{name: name, size: surveyTokens, unit: "tokens", ours: func(b *testing.B, size, threads int) usage {
		var paths []string
		for _, input := range inputs {
			paths = append(paths, input(b, size))
		}
		return run(b, discarding(writing(b, options, threads, paths...)))
	}}
}

func writing(b *testing.B, options string, threads int, paths ...string) *exec.Cmd {
	options, output, writes := strings.Cut(options, " -o ")
	if writes {
		paths = append(paths, "-o", fresh(output))
	}
	return ngramdCommand(b, options+threadsFlag(threads), paths...)
}

func (j surveyed) beside(peer string, theirs func(b *testing.B, size int) usage) surveyed {
	j.peer, j.theirs = peer, theirs
	return j
}

func (j surveyed) sized(size int, unit string) surveyed {
	j.size, j.unit = size, unit
	return j
}

func lmplzCommand(b *testing.B, order string) *exec.Cmd {
	return exec.Command(peer(b, "lmplz"), "-o", order, "-S", "1G", "--discount_fallback", "-T", workDir, "--arpa", fresh("peer.arpa"))
}

func (j surveyed) besideLmplz(order string, input source) surveyed {
	return j.beside("lmplz", func(b *testing.B, size int) usage { return run(b, reading(b, input(b, size), lmplzCommand(b, order))) })
}

func (j surveyed) besideQuery(verbosity string, model, input source) surveyed {
	return j.beside("query", func(b *testing.B, size int) usage {
		return run(b, discarding(reading(b, input(b, size), exec.Command(peer(b, "query"), "-v", verbosity, model(b, size)))))
	})
}

func BenchmarkSurveyBuild(b *testing.B) {
	const train = "train --order 5 -o out.arpa"
	catting := func(files func(*testing.B, int) []string) func(*testing.B, int) usage {
		return func(b *testing.B, size int) usage { return run(b, piping(b, lmplzCommand(b, "5"), files(b, size)...)) }
	}
	oneFile := func(b *testing.B, size int) []string { return []string{training(b, size)} }
	survey(b,
		command("tokenize", "tokenize -o out.tok", training),
		command("tokenize words lowercase", "tokenize --tokens words --lowercase -o out.tok", training),
		command("tokenize pattern", `tokenize --pattern \pL+ -o out.tok`, training),
		command("count", "count --order 5 -o out.counts", training).beside("count_ngrams", func(b *testing.B, size int) usage {
			cmd := exec.Command(peer(b, "count_ngrams"), "-o", "5", "-S", "1G", "-T", workDir, "--write_vocab_list", fresh("peer.words"))
			return run(b, discarding(reading(b, training(b, size), cmd)))
		}),
		command("count merge", "count -o out.counts", russianCounts, made("counts", "count --order 5", heldOut)),
		command("train Russian", train, training).besideLmplz("5", training),
		command("train Chinese characters", "train --order 7 --tokens chars -o out.arpa", chinese).besideLmplz("7", spacedChinese),
		command("train one line", train, oneLine).besideLmplz("5", oneLine),
		command("train gzip", train, through("gzip", training)).besideLmplz("5", through("gzip", training)),
		command("train xz", train, through("xz", training)).besideLmplz("5", through("xz", training)),
		command("train bzip2", train, through("bzip2", training)).besideLmplz("5", through("bzip2", training)),
		command("train zstd to gzip", "train --order 5 -o out.arpa.gz", through("zstd", training)),
		surveyed{name: "train many files", size: surveyTokens, unit: "tokens", ours: func(b *testing.B, size, threads int) usage {
			return run(b, writing(b, train, threads, manyFiles(b, size)...))
		}}.beside("cat, lmplz", catting(manyFiles)),
		surveyed{name: "train pipe to pipe", size: surveyTokens, unit: "tokens", ours: func(b *testing.B, size, threads int) usage {
			return run(b, discarding(piping(b, ngramdCommand(b, "train --order 5 -o - -"+threadsFlag(threads)), training(b, size))))
		}}.beside("cat, lmplz", catting(oneFile)),
		command("train model", "train --order 5 -o out.lm", training),
		command("train add-k", "train --order 5 --smoothing add-k --min-count 2 -o out.lm", training),
		surveyed{name: "ngram.CountFile", size: surveyTokens, unit: "tokens", ours: func(b *testing.B, size, threads int) usage {
			inputs, output := oneFile(b, size), fresh("out.counts")
			return call(b, threads, func(env job.Env) error {
				_, err := ngram.CountFile(b.Context(), env, inputs, output, ngram.Options{})
				return err
			})
		}},
		surveyed{name: "lm.Train", size: surveyTokens, unit: "tokens", ours: func(b *testing.B, size, threads int) usage {
			inputs, output := oneFile(b, size), fresh("out.lm")
			return call(b, threads, func(env job.Env) error {
				_, err := lm.Train(b.Context(), env, inputs, output, lm.Options{})
				return err
			})
		}},
	)
}

func BenchmarkSurveyConvert(b *testing.B) {
	buildBinary := func(options string) func(*testing.B, int) usage {
		return func(b *testing.B, size int) usage {
			args := append(strings.Fields(options), russianARPA(b, size), fresh("peer.binary"))
			return run(b, exec.Command(peer(b, "build_binary"), args...))
		}
	}
	survey(b,
		command("export counts", "export -o out.tsv", russianCounts),
		command("export to ARPA", "export -o out.arpa", russianModel),
		command("export from ARPA", "export -o out.lm", russianARPA).beside("build_binary", buildBinary("probing")),
		command("export quantised", "export --quantize 8 -o out.lm", russianARPA).beside("build_binary", buildBinary("-q 8 -b 8 trie")),
		command("mix", "mix -o out.lm", russianModel, made("lm", "train --order 5", heldOut)),
		command("prune", "prune --threshold 1e-7 -o out.lm", russianModel),
		command("info counts", "info", russianCounts),
		command("verify", "verify", russianModel),
	)
}

func BenchmarkSurveyQuery(b *testing.B) {
	prompt := func(*testing.B, int) string { return "бай вами" }
	firstLine := func(b *testing.B, _ int) string { return russian(b, 2, 20) }
	heldOutLine := func(b *testing.B, size int) string { return replaced(b, heldOut(b, size), "line", "\n", " ") }
	generate := func(name, options string) surveyed {
		return surveyed{name: name, size: 1000, unit: "samples", ours: func(b *testing.B, size, threads int) usage {
			return ngramd(b, fmt.Sprint("generate --samples ", size, options, threadsFlag(threads)), russianModel(b, 10*surveyTokens))
		}}
	}
	survey(b,
		command("score", "score", russianModel, heldOut).besideQuery("sentence", probing, heldOut),
		command("score words", "score --words", russianModel, heldOut).besideQuery("word", probing, heldOut),
		command("score one line", "score", russianModel, heldOutLine).besideQuery("sentence", probing, heldOutLine),
		command("score gzip", "score", russianModel, through("gzip", heldOut)).besideQuery("sentence", probing, through("gzip", heldOut)),
		command("score xz", "score", russianModel, through("xz", heldOut)).besideQuery("sentence", probing, through("xz", heldOut)),
		command("score bzip2", "score", russianModel, through("bzip2", heldOut)).besideQuery("sentence", probing, through("bzip2", heldOut)),
		command("score by ARPA", "score", russianARPA, heldOut).besideQuery("sentence", russianARPA, heldOut),
		command("score a sentence", "score", russianModel, firstLine).besideQuery("sentence", probing, firstLine).sized(surveyTokens, ""),
		command("eval", "eval", russianModel, heldOut),
		command("eval counts", "eval", russianCounts, heldOut),
		command("next", "next", russianModel, prompt).sized(surveyTokens, ""),
		generate("generate", " "),
		generate("generate top-p", " --top-p 0.9"),
		surveyed{name: "nextword.Score", size: surveyTokens, unit: "tokens", ours: func(b *testing.B, size, threads int) usage {
			path, inputs := russianModel(b, size), []string{heldOut(b, size)}
			return call(b, threads, func(env job.Env) error {
				model, err := lm.OpenBackoff(b.Context(), env, path, text.Settings{})
				if err == nil {
					defer model.Close()
					_, err = nextword.Score(b.Context(), env, model, inputs, nil, nextword.ScoreOptions{})
				}
				return err
			})
		}}.besideQuery("summary", probing, heldOut),
		surveyed{name: "Backoff.Score", size: surveyTokens, unit: "tokens", ours: wordByWord}.besideQuery("summary", probing, heldOut),
	)
}

// wordByWord scores text as a decoder does, on one thread.
func wordByWord(b *testing.B, tokens, _ int) usage {
	path, lines := russianModel(b, tokens), string(testkit.Content(b, heldOut(b, tokens)))
	return call(b, 1, func(env job.Env) error {
		model, err := lm.OpenBackoff(b.Context(), env, path, text.Settings{})
		if err != nil {
			return err
		}
		defer model.Close()
		for line := range strings.Lines(lines) {
			state, err := model.Start()
			if err != nil {
				return err
			}
			for word := range strings.SplitSeq(line[:len(line)-1], " ") {
				model.Score(&state, model.Lexicon().Vocabulary.ID(word))
			}
			model.Score(&state, text.End)
		}
		return model.Err()
	})
}

// links is a list of edges among a tenth as many pages, of which a few draw most links.
func links(b *testing.B, edges int) string {
	return written(b, fmt.Sprintf("links-%d.csv", edges), func() []byte {
		random, rows := rand.New(rand.NewPCG(1, 0)), []byte("from,to\n")
		popular := rand.NewZipf(random, 1.01, 50, uint64(edges/10-1))
		for i := range edges {
			rows = fmt.Appendf(rows, "page %d,page %d\n", i/10, popular.Uint64())
		}
		return rows
	})
}

func BenchmarkSurveyChain(b *testing.B) {
	survey(b,
		command("chain of word pairs", "chain --top 5", made("pairs", "count --order 3", training)),
		command("chain of links", "chain --top 5", links).sized(200_000, "edges"),
	)
}
