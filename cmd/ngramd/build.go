package main

import (
	"fmt"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/cluster"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
)

// corpusArgs is what the commands that read training text share.
type corpusArgs struct {
	Inputs []string `arg:"" name:"input" help:"Text, token streams or, except for tokenize, count files; - is standard input."`
	Output string   `short:"o" required:"" placeholder:"FILE" help:"Where to write the result."`
	cli.CorpusFlags
	Repeats bool `group:"Documents" help:"Each line starts with the number of times that it counts, as from uniq -c."`
}

func (a corpusArgs) textOptions() text.Options {
	options := a.Options()
	options.Format.Repeats = a.Repeats
	return options
}

type tokenizeCmd struct{ corpusArgs }

func (c *tokenizeCmd) Run(s *cli.Session) error {
	summary, err := text.TokenizeFile(s.Ctx, s.Env, c.Inputs, c.Output, c.textOptions())
	if err != nil {
		return err
	}
	s.Env.Note(fmt.Sprintf("wrote %s: %d tokens, %d distinct words", c.Output, summary.Tokens, summary.Vocabulary))
	return cli.Summarise(s, summary)
}

type countCmd struct {
	corpusArgs
	cli.ClusterFlags
	Order *int `placeholder:"N" help:"The length of the n-grams, up to 32. The default is that of the count files, or else 5."`
}

func (c *countCmd) options() (ngram.Options, error) {
	options := ngram.Options{Text: c.textOptions()}
	if c.Order != nil {
		if options.Order = *c.Order; options.Order < 1 {
			return options, job.UsageError("--order must be at least 1")
		}
	}
	return options, nil
}

func (c *countCmd) Run(s *cli.Session) error {
	options, err := c.options()
	if err != nil {
		return err
	}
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

func (c *countCmd) note(s *cli.Session, r ngram.Result) {
	s.Env.Note(fmt.Sprintf("wrote %s: order %d, %d tokens, %d distinct words", c.Output, r.Order, r.Tokens, r.Vocabulary))
}

type trainCmd struct {
	countCmd
	Smoothing   string   `enum:"kneser-ney,add-k,none" default:"kneser-ney" help:"The estimator: kneser-ney, add-k or none."`
	Prune       []uint64 `placeholder:"0,0,1" help:"Drop the n-grams of each order that occur at most this often. The last number repeats."`
	LimitVocab  string   `group:"Vocabulary" placeholder:"FILE" help:"Drop the n-grams that hold a word outside this list, where --vocab would make it <unk>."`
	VocabPad    uint32   `group:"Vocabulary" placeholder:"N" help:"Spread the unigrams' spare mass as if there were at least N words."`
	UnkTakesAll bool     `group:"Vocabulary" help:"Give all that mass to <unk>, as SRILM does."`
	storageFlags
	K      float64 `short:"k" name:"add" placeholder:"K" help:"What add-k adds to every count. The default is 1."`
	Unseen string  `enum:"zero,uniform" default:"zero" help:"Without smoothing, the probabilities after an unseen context: zero or uniform."`
}

func (c *trainCmd) Run(s *cli.Session) error {
	counting, err := c.options()
	if err != nil {
		return err
	}
	options := lm.Options{
		Options: counting, Smoothing: lm.Smoothing(c.Smoothing), Markov: lm.MarkovSettings{K: c.K, UniformUnseen: c.Unseen == "uniform"},
		KneserNey: lm.KneserNeyOptions{Prune: c.Prune, Keep: c.LimitVocab, VocabPad: int(c.VocabPad), UnknownTakesAll: c.UnkTakesAll},
		Storage:   c.storage(),
	}
	if c.Clustered() {
		return c.RunPlan(s, false, func(tasks int) (cluster.Plan, error) { return lm.TrainPlan(c.Inputs, c.Output, options, tasks) })
	}
	result, err := lm.Train(s.Ctx, s.Env, c.Inputs, c.Output, options)
	if err != nil {
		return err
	}
	if c.note(s, result.Result); result.Estimate != nil {
		s.Env.Note(fmt.Sprintf("rows by order: %v; discounts: %.4g", result.NGrams, result.Discounts))
	}
	return cli.Summarise(s, result)
}

// storageFlags say how a backoff model is written.
type storageFlags struct {
	ARPA     bool  `group:"Model file" name:"arpa" help:"Write ARPA, as an output with .arpa in its name does, and as - does."`
	Sorted   bool  `group:"Model file" aliases:"irstlm" help:"Write ARPA with its rows sorted first word first, as IRSTLM needs."`
	Quantize uint8 `group:"Model file" placeholder:"BITS" help:"Store each probability in this many bits, such as 8."`
}

func (f storageFlags) storage() lm.Storage {
	return lm.Storage{ARPA: f.ARPA, Sorted: f.Sorted, Quantize: uint(f.Quantize)}
}
