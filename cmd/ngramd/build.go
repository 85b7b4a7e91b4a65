package main

import (
	"fmt"
	"os"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/cluster"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/report"
	"github.com/markern/markern/compute/text"
)

// corpusArgs is what the commands that read training text share.
type corpusArgs struct {
	Inputs  []string `arg:"" name:"input" help:"${inputs}; - is standard input."`
	Output  string   `short:"o" required:"" placeholder:"FILE" help:"${output}"`
	Repeats bool     `help:"Each line starts with the number of times that it counts, as from uniq -c."`
	cli.CorpusFlags
}

func (a corpusArgs) textOptions() text.Options {
	options := a.Options()
	options.Format.Repeats = a.Repeats
	return options
}

type tokenizeCmd struct {
	corpusArgs `set:"inputs=Text or token streams" set:"output=The token stream to write."`
}

func (c *tokenizeCmd) Run(s *cli.Session) error {
	summary, err := text.TokenizeFile(s.Ctx, s.Env, c.Inputs, c.Output, c.textOptions())
	if err != nil {
		return err
	}
	s.Env.Note(fmt.Sprintf("wrote %s: %d tokens, %d distinct words", c.Output, summary.Tokens, summary.Vocabulary))
	return cli.Summarise(s, summary)
}

// countArgs is what count and train share.
type countArgs struct {
	corpusArgs `set:"inputs=Text, token streams or count files"`
	Order      int `placeholder:"N" positive:"" help:"The length of the n-grams, up to 32. The default is that of the count files, or else 5."`
}

func (c *countArgs) options() ngram.Options {
	return ngram.Options{Order: c.Order, Text: c.textOptions()}
}

func (c *countArgs) note(s *cli.Session, r ngram.Result) {
	s.Env.Note(fmt.Sprintf("wrote %s: order %d, %d tokens, %d distinct words", c.Output, r.Order, r.Tokens, r.Vocabulary))
}

type countCmd struct {
	countArgs `set:"output=The count file to write."`
	cli.ReportFlag
	cli.ClusterFlags
}

func (c *countCmd) Run(s *cli.Session) error {
	if c.Report == "" {
		return c.count(s)
	}
	if info, err := os.Stat(c.Output); c.Clustered() || c.Output == job.Stdio || err == nil && !info.Mode().IsRegular() {
		return job.UsageError("--report reads the counts back on this machine; give -o a file, and no cluster options")
	}
	page, err := c.OpenReport(s, c.textOptions().Files(c.Inputs...))
	if err != nil {
		return err
	}
	defer page.Close()
	if err := c.count(s); err != nil {
		return err
	}
	counts, err := ngram.Open(s.Env, c.Output)
	if err != nil {
		return err
	}
	defer counts.Close()
	summary, content, err := report.Counts(s.Ctx, s.Env, counts)
	if err != nil {
		return err
	}
	return cli.WriteReport(page, summary, content)
}

func (c *countCmd) count(s *cli.Session) error {
	options := c.options()
	if c.Clustered() {
		return c.RunPlan(s, false, func(tasks int) (cluster.Plan, error) { return ngram.CountPlan(c.Inputs, c.Output, options, tasks) })
	}
	result, err := ngram.CountFile(s.Ctx, s.Env, c.Inputs, c.Output, options)
	if err != nil {
		return err
	}
	c.note(s, result)
	return cli.Summarise(s, result)
}

type trainCmd struct {
	countArgs `set:"output=The model to write. It is ARPA if its name holds .arpa, or is -."`

	Smoothing   string   `group:"Estimator" placeholder:"KIND" enum:"kneser-ney,add-k,none" default:"kneser-ney" help:"kneser-ney (the default), add-k or none."`
	Prune       []uint64 `group:"Estimator" placeholder:"N" help:"Drop the n-grams that occur at most this often, by order, as in 0,0,1. The last number repeats."`
	LimitVocab  string   `group:"Estimator" placeholder:"FILE" help:"Drop the n-grams that hold a word outside this list, where --vocab would make it <unk>."`
	VocabPad    uint32   `group:"Estimator" placeholder:"N" help:"Spread the unigrams' spare mass as if there were at least N words."`
	UnkTakesAll bool     `group:"Estimator" help:"Give all the unigrams' spare mass to <unk>, as SRILM does."`
	K           float64  `group:"Estimator" short:"k" name:"add" placeholder:"K" positive:"" help:"What add-k adds to every count. The default is 1."`
	Unseen      string   `group:"Estimator" placeholder:"HOW" enum:"zero,uniform" default:"zero" help:"Without smoothing, the probabilities after an unseen context: zero (the default) or uniform."`
	storageFlags
	Sorted bool `group:"Model file" help:"Write ARPA with its rows sorted first word first, as IRSTLM needs and the other commands always do."`
	cli.ClusterFlags
}

func (c *trainCmd) Run(s *cli.Session) error {
	options := lm.Options{
		Options: c.options(), Smoothing: lm.Smoothing(c.Smoothing), Markov: lm.MarkovSettings{K: c.K, UniformUnseen: c.Unseen == "uniform"},
		KneserNey: lm.KneserNeyOptions{Prune: c.Prune, Keep: c.LimitVocab, VocabPad: int(c.VocabPad), UnknownTakesAll: c.UnkTakesAll},
		Storage:   c.storage(),
	}
	options.Storage.Sorted = c.Sorted
	if c.Clustered() {
		return c.RunPlan(s, false, func(tasks int) (cluster.Plan, error) { return lm.TrainPlan(c.Inputs, c.Output, options, tasks) })
	}
	result, err := lm.Train(s.Ctx, s.Env, c.Inputs, c.Output, options)
	if err != nil {
		return err
	}
	c.note(s, result.Result)
	if result.Estimate != nil {
		s.Env.Note(fmt.Sprintf("rows by order: %v; discounts: %.4g", result.NGrams, result.Discounts))
	}
	return cli.Summarise(s, result)
}

// storageFlags say how a backoff model is written.
type storageFlags struct {
	ARPA     bool  `group:"Model file" name:"arpa" help:"Write ARPA, whatever the output's name."`
	Quantize uint8 `group:"Model file" placeholder:"BITS" help:"Store each probability in this many bits, such as 8, for a smaller file."`
}

func (f storageFlags) storage() lm.Storage {
	return lm.Storage{ARPA: f.ARPA, Quantize: uint(f.Quantize)}
}
