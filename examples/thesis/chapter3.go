package main

import (
	"context"
	"fmt"
	"io"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
)

// chain is the results of one Markov chain.
type chain struct {
	counts ngram.Summary
	test   nextword.Metrics
	sample string
	next   [len(contexts)][]nextword.Suggestion
}

// contexts are those of Table 3.2, with what it prints.
var contexts = [...]struct{ words, printed string }{
	{prompt, "there 0.847, in 0.127, a 0.023, two 0.003"},
	{"there was a little", "boy 0.369, girl 0.357, dog 0.071, rabbit 0.012, bunny 0.012"},
	{"one day a little", "girl 0.419, boy 0.339, bird 0.048, red 0.032, fish 0.016"},
}

func chapter3(ctx context.Context, file, encoding string) (chains [3]chain, err error) {
	for i := 0; i < len(orders) && err == nil; i++ {
		chains[i], err = markov(ctx, []string{file}, encoding, orders[i])
	}
	return chains, err
}

// markov fits the chain of order k by maximum likelihood, and judges it.
func markov(ctx context.Context, files []string, encoding string, k int) (c chain, err error) {
	env := job.Env{}
	ws, format := job.Scratch(env), stories(training)
	defer ws.Close()
	format.Encoding = encoding
	settings := text.Settings{Tokens: text.Words, Lowercase: true, Stream: true}
	counts, err := ngram.Count(ctx, ws, files, ngram.Options{Order: k + 1, Text: text.Options{Settings: settings, Format: format}})
	if err != nil {
		return c, err
	}
	model := &lm.Markov{Counts: counts}
	defer model.Close()
	if c.counts, err = counts.Summarise(ctx, env); err != nil {
		return c, err
	}
	format.Docs = test
	if c.test, err = nextword.EvaluateFiles(ctx, env, model, files, format, nextword.EvalOptions{OOV: nextword.Drop}); err != nil {
		return c, err
	}
	for i, context := range contexts {
		if c.next[i], err = nextword.Next(model, context.words, 5); err != nil {
			return c, err
		}
	}
	c.sample, err = generate(ctx, model, nextword.Decoding{Temperature: 1}, 76)
	return c, err
}

func printChapter3(out io.Writer, chains [3]chain) {
	fmt.Fprintln(out, "The thesis's values are in brackets.\n\nTable 3.1: generated text (random, so the thesis's differs)")
	for i, c := range chains {
		fmt.Fprintf(out, "k = %d: %s\n", orders[i], c.sample)
	}
	fmt.Fprintln(out, "\nTable 3.2: the next word at k = 4 (ties are in another order)")
	for i, context := range contexts {
		fmt.Fprintf(out, "%s:", context.words)
		for _, s := range chains[2].next[i] {
			fmt.Fprintf(out, " %s %.3f,", s.Word, s.Probability)
		}
		fmt.Fprintf(out, " [%s]\n", context.printed)
	}
	table(out, "Table 3.3: sparsity", chains, []row[chain]{
		{"possible states", "%.7g", func(c chain) float64 { return c.counts.PossibleStates }, "2940 8643600 7.47e13"},
		{"observed states", "%.0f", func(c chain) float64 { return float64(c.counts.States) }, "2940 26922 69603"},
		{"observed, %", "%.4g", func(c chain) float64 { return 100 * c.counts.ObservedShare }, "100.00 0.3115 ≈0"},
		{"entries above zero, %", "%.4g", func(c chain) float64 { return 100 * c.counts.Density }, "0.3115 0.000216 ≈0"},
	})
	table(out, "Table 3.4: information on the test set", chains, []row[chain]{
		{"zero probability, %", "%.2f", func(c chain) float64 { return 100 * c.test.ZeroProbability }, "23.43 58.84 90.72"},
		{"finite log-likelihood ÷ all positions", "%.4f", func(c chain) float64 { return c.test.LogLikelihoodFinite }, "-2.4927 -0.7130 -0.0600"},
		{"the same ÷ finite positions", "%.4f", func(c chain) float64 { return c.test.LogLikelihoodPerFinite }, "none none none"},
		{"states with infinite KL", "%.0f", func(c chain) float64 { return float64(c.test.InfiniteKLStates) }, "1402 11701 27814"},
		{"test states", "%.0f", func(c chain) float64 { return float64(c.test.States) }, "1578 13150 28967"},
		{"finite KL", "%.4f", func(c chain) float64 { return c.test.KLFinite }, "0.0192 0.0560 0.0173"},
	})
	table(out, "Table 3.5: prediction", chains, []row[chain]{
		{"top-1, %", "%.2f", func(c chain) float64 { return 100 * c.test.Top1 }, "20.81 20.17 6.96"},
		{"top-3, %", "%.2f", func(c chain) float64 { return 100 * c.test.Top3 }, "34.20 29.26 8.62"},
		{"top-5, %", "%.2f", func(c chain) float64 { return 100 * c.test.Top5 }, "41.15 32.93 9.02"},
		{"unseen contexts, %", "%.2f", func(c chain) float64 { return 100 * *c.test.UnseenContexts }, "0.00 5.12 80.59"},
		{"positions", "%.0f", func(c chain) float64 { return float64(c.test.Positions) }, "32362 32361 32359"},
		{"count of the commonest context", "%.0f", func(c chain) float64 { return float64(c.test.CommonestContextCount) }, "2050 176 104"},
		{"its share, %", "%.2f", func(c chain) float64 { return 100 * float64(c.test.CommonestContextCount) / float64(c.test.Positions) }, "6.33 0.54 0.32"},
		{"random guess, %", "%.3f", func(c chain) float64 { return 100 * c.test.Random }, "0.034 0.034 0.034"},
		{"majority guess, %", "%.2f", func(c chain) float64 { return 100 * c.test.Majority }, "6.33 6.33 6.34"},
	})
	fmt.Fprintf(out, "commonest contexts: %s; %s; %s [the; a big; once upon a time]\n",
		chains[0].test.CommonestContext, chains[1].test.CommonestContext, chains[2].test.CommonestContext)
}
