package main

import (
	"fmt"
	"slices"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/compute/textkernel"
)

// textModelArg is the model that a command queries.
type textModelArg struct {
	Model string `arg:"" help:"A model from text fit, or an n-gram model."`
	cli.SettingsFlags
}

func (a textModelArg) with(s *cli.Session, use func(nextword.Predictor) error) error {
	model, err := textkernel.OpenAny(s.Ctx, s.Env, a.Model, a.Settings())
	if err != nil {
		return err
	}
	defer model.Close()
	return use(model)
}

type textScoreCmd struct {
	textModelArg
	cli.ScoreArgs
}

func (c *textScoreCmd) Run(s *cli.Session) error {
	out, err := c.Create(s, c.Model)
	if err != nil {
		return err
	}
	defer out.Close()
	return c.with(s, out.Score)
}

type textNextCmd struct {
	textModelArg
	cli.NextArgs
}

func (c *textNextCmd) Run(s *cli.Session) error {
	return c.with(s, func(model nextword.Predictor) error { return c.Suggest(s, model) })
}

type textGenerateCmd struct {
	textModelArg
	cli.GenerateArgs
}

func (c *textGenerateCmd) Run(s *cli.Session) error {
	return c.with(s, func(model nextword.Predictor) error {
		if kernel, ok := model.(*textkernel.Model); ok {
			return c.Generate(s, model, kernel.Decoding())
		}
		return c.Generate(s, model, nextword.Decoding{Temperature: 1})
	})
}

type textEvalCmd struct {
	textModelArg
	cli.EvalArgs
	cli.ReportFlag
	Beside []string `placeholder:"FILE" sep:"none" help:"Judge this kernel or n-gram model too, on the same positions. It may be repeated."`
	Parts  bool     `help:"Judge the two parts of a mixed model too."`
}

// judged is a model's row in a comparison.
type judged struct {
	Model string `json:"model"`
	nextword.Metrics
	predictor nextword.Predictor
}

func (c *textEvalCmd) Run(s *cli.Session) error {
	page, err := c.OpenReport(s, c.Files(append([]string{c.Model}, c.Beside...)...))
	if err != nil {
		return err
	}
	defer page.Close()
	var rows []judged
	settings := c.Settings()
	for _, path := range append([]string{c.Model}, c.Beside...) {
		model, err := textkernel.OpenAny(s.Ctx, s.Env, path, settings)
		if err != nil {
			return err
		}
		defer model.Close()
		rows, settings = append(rows, judged{Model: path, predictor: model}), model.Lexicon().Settings
		if mixed, ok := model.(*textkernel.Model); ok && c.Parts {
			if kernel, ngram := mixed.Parts(); ngram != nil {
				rows = append(rows, judged{Model: path + " (kernel)", predictor: kernel}, judged{Model: path + " (n-gram)", predictor: ngram})
			}
		}
	}
	if c.Parts && len(rows) == 1+len(c.Beside) {
		return job.UsageError("--parts needs a model that was fitted with --mix")
	}
	if err := c.judge(s, rows); err != nil {
		return err
	}
	if err := reportAccuracy(page, rows); err != nil {
		return err
	}
	if len(rows) == 1 {
		return cli.Print(s, rows[0].Metrics)
	} else if s.JSON {
		return cli.Print(s, struct {
			nextword.Metrics
			Models []judged `json:"models"`
		}{rows[0].Metrics, rows})
	}
	table := cli.NewTable()
	fmt.Fprintln(table, "model\tpositions\tperplexity\ttop1\ttop3\ttop5\tmajority\tunknown")
	for _, r := range rows {
		perplexity := cli.Optional("%.2f", r.Perplexity, "infinite")
		fmt.Fprintf(table, "%s\t%d\t%s\t%.4f\t%.4f\t%.4f\t%.4f\t%.4f\n", r.Model, r.Positions, perplexity, r.Top1, r.Top3, r.Top5, r.Majority, r.Unknown)
	}
	return table.Flush()
}

// judge fills in the metrics, on the positions that suit the longest context.
func (c *textEvalCmd) judge(s *cli.Session, rows []judged) (err error) {
	if len(rows) > 1 && slices.Contains(c.Texts, job.Stdio) {
		return job.UsageError("each model reads the text anew, so it cannot be standard input; give a file")
	}
	args, first := c.EvalArgs, rows[0].predictor.Lexicon()
	for _, r := range rows {
		if c.Context == 0 {
			args.Context = max(args.Context, uint8(r.predictor.Context()))
		}
		own := r.predictor.Lexicon()
		if own.Settings != first.Settings || own.Vocabulary.Len() != first.Vocabulary.Len() || slices.Contains(own.Vocabulary.Translate(first.Vocabulary)[text.FirstWord:], text.Unknown) {
			s.Env.Warn(fmt.Sprintf("%s and %s have different vocabularies or text settings, so their figures do not compare", rows[0].Model, r.Model))
		}
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		rows[i].Metrics, err = args.Metrics(s, rows[i].predictor)
	}
	return err
}
