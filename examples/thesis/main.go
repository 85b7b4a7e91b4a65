// Command thesis reproduces the experiments of Fresu's thesis on Markov chains and kernel methods, through the library.
//
//	go run ./examples/thesis [-o figure-4.1.png] STORIES [MORE...]
//
// STORIES is the start of TinyStoriesV2-GPT4-train.txt, 1,100 stories or more. MORE are further stories, for the
// word vectors only. It prints Tables 3.1 to 3.5 and 4.2 to 4.5 with the thesis's values in brackets, and draws
// Figure 4.1. See docs/thesis.md.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/plot"
	"github.com/markern/markern/compute/text"
)

// The thesis's splits, by story, and its context lengths.
var (
	training   = text.Ranges{{From: 0, To: 500}}
	test       = text.Ranges{{From: 600, To: 800}}
	validation = text.Ranges{{From: 1000, To: 1100}}
	orders     = [3]int{1, 2, 4}
)

const prompt = "once upon a time"

func stories(docs text.Ranges) text.Format {
	return text.Format{Separator: "<|endoftext|>", Docs: docs}
}

func main() {
	figure := flag.String("o", "figure-4.1.png", "where to draw Figure 4.1")
	encoding := flag.String("encoding", "latin1", "how chapter 3 reads the stories: latin1, as the thesis did, or utf-8")
	if flag.Parse(); flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: thesis [-o FIGURE] [-encoding NAME] STORIES [MORE...]")
		os.Exit(2)
	}
	if _, _, err := run(context.Background(), os.Stdout, flag.Args(), *encoding, *figure); err != nil {
		fmt.Fprintln(os.Stderr, "thesis:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, files []string, encoding, figure string) (chains [3]chain, ridges [3]ridge, err error) {
	picture, err := plot.Create(job.Env{}, figure, files...)
	if err != nil {
		return chains, ridges, err
	}
	defer picture.Close()
	if chains, err = chapter3(ctx, files[0], encoding); err != nil {
		return chains, ridges, err
	}
	printChapter3(out, chains)
	if ridges, err = chapter4(ctx, files); err != nil {
		return chains, ridges, err
	}
	printChapter4(out, ridges)
	if err := picture.Draw(ridges[0].Figure("Bigram (k = 1)"), ridges[1].Figure("Trigram (k = 2)"), ridges[2].Figure("Pentagram (k = 4)")); err != nil {
		return chains, ridges, err
	}
	_, err = fmt.Fprintf(out, "\nFigure 4.1 is in %s.\n", figure)
	return chains, ridges, err
}

// generate continues the prompt.
func generate(ctx context.Context, p nextword.Predictor, decoding nextword.Decoding, words int) (string, error) {
	generator, err := nextword.NewGenerator(p, decoding, 1)
	if err != nil {
		return "", err
	}
	history, err := nextword.History(p, prompt)
	if err != nil {
		return "", err
	}
	ids, _, err := generator.Continue(ctx, history, words)
	return prompt + " " + p.Lexicon().Join(ids), err
}

// row is a line of a table: our figure for each order, and the three that the thesis prints.
type row[R any] struct {
	name, format string
	ours         func(R) float64
	printed      string
}

func table[R any](out io.Writer, title string, results [3]R, rows []row[R]) {
	fmt.Fprintf(out, "\n%s\n", title)
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, "\tk = 1\tk = 2\tk = 4")
	for _, r := range rows {
		fmt.Fprint(w, r.name)
		for i, printed := range strings.Fields(r.printed) {
			fmt.Fprintf(w, "\t"+r.format+" [%s]", r.ours(results[i]), printed)
		}
		fmt.Fprintln(w)
	}
	w.Flush()
}
