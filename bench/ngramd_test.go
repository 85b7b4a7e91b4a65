package bench

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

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
	reportTokens(b, u)
	return u
}

// reportTokens reports a run that printed its tokens as JSON.
func reportTokens(b *testing.B, u usage) {
	b.Helper()
	report(b, u, decoded[struct{ Tokens float64 }](b, u).Tokens, "tokens")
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
