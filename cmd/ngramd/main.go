// Command ngramd counts n-grams, and builds and queries n-gram language models and Markov chains. It has no cgo.
//
// The type grammar lists the commands. Each is a struct of flags whose method Run calls the library and prints the result:
// build.go makes token streams, counts and models, convert.go makes one model of others, query.go uses a model, and
// chain*.go analyse a chain. docs/commands.md is written from the flags by make docs.
package main

import (
	"os"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/simd"
)

type grammar struct {
	Tokenize tokenizeCmd `cmd:"" uses:"checkpoint" help:"Turn text into a token stream, which later commands read faster." example:"tokenize corpus.txt --tokens words --lowercase -o corpus.tok"`
	Count    countCmd    `cmd:"" uses:"checkpoint" help:"Count n-grams, or merge count files." example:"count corpus.txt --order 3 -o corpus.counts" example:"count corpus.counts more.txt -o both.counts"`
	Train    trainCmd    `cmd:"" uses:"checkpoint" help:"Train a language model." example:"train corpus.txt --order 5 -o model.lm" example:"train more.txt --order 3 --prune 0,0,1 -o more.arpa.gz"`
	Export   exportCmd   `cmd:"" help:"Write counts as a frequency list, or convert a model to or from ARPA." example:"export corpus.counts --order 2 --top 100 -o bigrams.tsv" example:"export model.lm -o model.arpa"`
	Score    scoreCmd    `cmd:"" help:"Score documents, or filter them by perplexity." example:"score model.lm test.txt --summary" example:"score model.lm test.txt --max-perplexity 800 -o clean.txt"`
	Eval     evalCmd     `cmd:"" help:"Judge a model's predictions on test text." example:"eval model.lm test.txt --report eval.html"`
	Next     nextCmd     `cmd:"" help:"List the most probable next words." example:"next model.lm 'the rays of' --top 5"`
	Generate generateCmd `cmd:"" uses:"seed" help:"Continue a prompt." example:"generate model.lm 'the rays of' --length 30 --temperature 0.8"`
	Mix      mixCmd      `cmd:"" help:"Interpolate models into one." example:"mix model.lm more.arpa.gz --validation heldout.txt -o mixed.lm"`
	Prune    pruneCmd    `cmd:"" help:"Shrink a model by relative entropy." example:"prune model.lm --threshold 1e-7 -o small.lm"`
	Chain    chainCmd    `cmd:"" uses:"seed" help:"Analyse a Markov chain." example:"chain weather.csv --from rain --to sun" example:"chain corpus.counts --order 2 --similar the"`
	Info     infoCmd     `cmd:"" help:"Describe a token stream, a count file or a model." example:"info model.lm"`
	Verify   verifyCmd   `cmd:"" help:"Check every byte of some files." example:"verify corpus.counts model.lm"`
	cli.Common
}

var program = cli.Program{
	Name: "ngramd", Description: "Count n-grams, and build and query n-gram language models.",
	Build: func() string { return "vector level " + simd.Active().String() },
}

func main() { os.Exit(cli.Main(program, &grammar{})) }
