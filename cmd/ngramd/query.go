package main

import (
	"cmp"
	"context"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/cluster"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/report"
)

// modelArg is the model that a command queries.
type modelArg struct {
	Model string `arg:"" help:"A model file, ARPA, or a count file."`
	cli.SettingsFlags
}

func (a modelArg) with(s *cli.Session, use func(lm.Model) error) error {
	model, err := lm.Open(s.Ctx, s.Env, a.Model, a.Settings())
	if err != nil {
		return err
	}
	defer model.Close()
	return use(model)
}

type scoreCmd struct {
	modelArg
	cli.ScoreArgs
	cli.ClusterFlags
}

func (c *scoreCmd) Run(s *cli.Session) error {
	if c.Clustered() {
		open := func(_ context.Context, _ job.Env, use func(nextword.Predictor) error) error {
			return c.with(s, func(model lm.Model) error { return use(model) })
		}
		return c.RunPlan(s, c.Summary, func(tasks int) (cluster.Plan, error) {
			return nextword.ScorePlan(open, c.Model, c.Settings().String(), c.Texts, cmp.Or(c.Output, job.Stdio), c.Options(), tasks)
		})
	}
	out, err := c.Create(s, c.Model)
	if err != nil {
		return err
	}
	defer out.Close()
	return c.with(s, func(model lm.Model) error { return out.Score(model) })
}

type evalCmd struct {
	modelArg
	cli.EvalArgs
	cli.ReportFlag
}

func (c *evalCmd) Run(s *cli.Session) error {
	page, err := c.OpenReport(s, c.Files(c.Model))
	if err != nil {
		return err
	}
	defer page.Close()
	return c.with(s, func(model lm.Model) error {
		metrics, err := c.Metrics(s, model)
		if err != nil {
			return err
		}
		if err := page.WriteAccuracy(report.Judged{Name: c.Model, Metrics: metrics}); err != nil {
			return err
		}
		return cli.Print(s, metrics)
	})
}

type nextCmd struct {
	modelArg
	cli.NextArgs
}

func (c *nextCmd) Run(s *cli.Session) error {
	return c.with(s, func(model lm.Model) error { return c.Suggest(s, model) })
}

type generateCmd struct {
	modelArg
	cli.GenerateArgs
}

func (c *generateCmd) Run(s *cli.Session) error {
	return c.with(s, func(model lm.Model) error { return c.Generate(s, model, nextword.Decoding{Temperature: 1}) })
}
