// Command ngramd counts n-grams, and builds and queries n-gram language models.
package main

import (
	"os"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/simd"
)

type grammar struct {
	cli.Common
	Tokenize tokenizeCmd      `cmd:"" help:"Turn text into a token stream."`
	Count    reportedCountCmd `cmd:"" help:"Count n-grams, or merge count files."`
	Train    trainCmd         `cmd:"" help:"Train a language model."`
	Export   exportCmd        `cmd:"" help:"Write counts as a frequency list, or convert a model to or from ARPA."`
	Score    scoreCmd         `cmd:"" help:"Score documents, or filter them by perplexity."`
	Eval     evalCmd          `cmd:"" help:"Judge a model's predictions on test text."`
	Next     nextCmd          `cmd:"" help:"List the most probable next words."`
	Generate generateCmd      `cmd:"" help:"Continue a prompt."`
	Mix      mixCmd           `cmd:"" help:"Interpolate models into one."`
	Prune    pruneCmd         `cmd:"" help:"Shrink a model by relative entropy."`
	Chain    chainCmd         `cmd:"" help:"Analyse a Markov chain."`
	Verify   verifyCmd        `cmd:"" help:"Check every byte of some files."`
	Info     infoCmd          `cmd:"" help:"Describe a file."`
}

func main() {
	os.Exit(cli.Main(cli.Program{
		Name: "ngramd", Description: "Count n-grams, and build and query n-gram language models.",
		Build: func() string { return "vector level " + simd.Active().String() }, Check: simd.Err,
	}, &grammar{}))
}
