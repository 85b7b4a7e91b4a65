package main

import (
	"fmt"
	"reflect"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
)

// rewriteFlags are those of the commands that read models and write one.
type rewriteFlags struct {
	Output string `short:"o" required:"" placeholder:"FILE" help:"Where to write. A model is ARPA if the name holds .arpa, or is -."`
	storageFlags
	cli.SettingsFlags
}

// rewrite writes what derive makes of the models at paths. Others is the further files that it reads.
func (f rewriteFlags) rewrite(s *cli.Session, paths, others []string, derive func([]*lm.Backoff) (*lm.Backoff, error)) error {
	to, err := lm.Create(s.Env, f.Output, f.storage(), append(others, paths...)...)
	if err != nil {
		return err
	}
	defer to.Close()
	var models []*lm.Backoff
	for _, path := range paths {
		m, err := lm.OpenBackoff(s.Ctx, s.Env, path, f.Settings())
		if err != nil {
			return err
		}
		defer m.Close()
		models = append(models, m)
	}
	result, err := derive(models)
	if err != nil {
		return err
	}
	defer result.Close()
	if err := to.Write(s.Ctx, s.Env, result); err != nil {
		return err
	}
	s.Env.Note(fmt.Sprintf("wrote %s, with rows by order %v", f.Output, result.NGrams()))
	return nil
}

type exportCmd struct {
	File string `arg:"" help:"A count file, a model file or ARPA."`
	rewriteFlags
	Order   []int  `group:"Frequency list" placeholder:"N" help:"Only the n-grams of these lengths."`
	AtLeast uint64 `group:"Frequency list" placeholder:"N" help:"Only those that occur at least this often."`
	Top     uint32 `group:"Frequency list" placeholder:"N" help:"Only this many of each length, the most frequent."`
	Markers bool   `group:"Frequency list" help:"Also those with <s> or </s>."`
	Raw     bool   `group:"Frequency list" help:"Put no apostrophe before text that a spreadsheet would take for a formula."`
}

func (c *exportCmd) Run(s *cli.Session) error {
	err := lm.Export(s.Ctx, s.Env, c.File, c.Output, lm.ExportOptions{
		Settings: c.Settings(), Storage: c.storage(),
		List: ngram.ListOptions{Orders: c.Order, AtLeast: c.AtLeast, Top: int64(c.Top), Markers: c.Markers, Raw: c.Raw},
	})
	if err != nil {
		return err
	}
	s.Env.Note("wrote " + c.Output)
	return cli.Summarise(s, map[string]string{"output": c.Output})
}

type mixCmd struct {
	Models []string `arg:"" name:"model" help:"Model files or ARPA."`
	rewriteFlags
	Weights    []float64 `xor:"weights" placeholder:"W" help:"A weight for each model, as in 0.7,0.3. The default is equal ones."`
	Validation []string  `xor:"weights" sep:"none" placeholder:"FILE" help:"Choose the weights on this held-out text. It may be repeated."`
	cli.FormatFlags
}

func (c *mixCmd) Run(s *cli.Session) error {
	if len(c.Models) < 2 || c.Weights != nil && len(c.Weights) != len(c.Models) {
		return job.UsageError("give at least two models and, with --weights, a weight for each")
	}
	if c.Validation == nil && !reflect.ValueOf(c.Format()).IsZero() {
		return job.UsageError("the options for documents describe the text of --validation; give that too")
	}
	var summary struct {
		Weights []float64 `json:"weights"`
		NGrams  []int64   `json:"ngrams"`
	}
	err := c.rewrite(s, c.Models, text.Options{Format: c.Format()}.Files(c.Validation...), func(models []*lm.Backoff) (mixed *lm.Backoff, err error) {
		if summary.Weights, err = c.weights(s, models); err != nil {
			return nil, err
		}
		s.Env.Note(fmt.Sprintf("weights: %.4g", summary.Weights))
		if mixed, err = lm.Mix(s.Ctx, s.Env, models, summary.Weights); err == nil {
			summary.NGrams = mixed.NGrams()
		}
		return mixed, err
	})
	if err != nil {
		return err
	}
	return cli.Summarise(s, summary)
}

func (c *mixCmd) weights(s *cli.Session, models []*lm.Backoff) ([]float64, error) {
	if err := lm.CheckMix(models); err != nil || c.Weights != nil {
		return c.Weights, err
	}
	predictors, equal := make([]nextword.Predictor, len(models)), make([]float64, len(models))
	for i, m := range models {
		predictors[i], equal[i] = m, 1/float64(len(models))
	}
	if c.Validation == nil {
		return equal, nil
	}
	return nextword.FitWeights(s.Ctx, s.Env, predictors, c.Validation, c.Format())
}

type pruneCmd struct {
	Model string `arg:"" help:"A model file or ARPA."`
	rewriteFlags
	Threshold float64 `placeholder:"SHARE" help:"Drop each n-gram whose loss would raise perplexity by less than this share, such as 1e-8."`
	Size      int64   `placeholder:"N" help:"Keep at most this many n-grams, of all orders together."`
}

func (c *pruneCmd) Run(s *cli.Session) error {
	options, summary := lm.PruneOptions{Threshold: c.Threshold, Size: c.Size}, map[string][]int64{}
	if err := options.Check(); err != nil {
		return err
	}
	err := c.rewrite(s, []string{c.Model}, nil, func(models []*lm.Backoff) (*lm.Backoff, error) {
		pruned, err := lm.Prune(s.Ctx, s.Env, models[0], options)
		if err == nil {
			summary["ngrams"] = pruned.NGrams()
		}
		return pruned, err
	})
	if err != nil {
		return err
	}
	return cli.Summarise(s, summary)
}
