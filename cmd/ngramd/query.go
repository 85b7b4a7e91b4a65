package main

import (
	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/lm"
	"github.com/markern/markern/compute/nextword"
)

// modelArg is the model that a command queries.
type modelArg struct {
	Model string `arg:"" help:"A model or a count file."`
	cli.SettingsFlags
}

func (a modelArg) with(s *cli.Session, use func(lm.Model) error) error {
	model, err := lm.Open(s.Ctx, s.Env, a.Model)
	if err != nil {
		return err
	}
	defer model.Close()
	if err := model.Lexicon().Settings.Allow(a.Model, a.Settings()); err != nil {
		return err
	}
	return use(model)
}

type evalCmd struct {
	modelArg
	cli.EvalArgs
}

func (c *evalCmd) Run(s *cli.Session) error {
	return c.with(s, func(model lm.Model) error {
		metrics, err := c.Metrics(s, model)
		if err != nil {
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
