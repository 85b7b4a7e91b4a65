package main

import (
	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/lm"
)

type infoCmd struct {
	File string `arg:"" help:"A count file or model."`
}

func (c *infoCmd) Run(s *cli.Session) error {
	model, err := lm.Open(s.Ctx, s.Env, c.File)
	if err != nil {
		return err
	}
	defer model.Close()
	summary, err := model.(*lm.Markov).Counts.Summarise(s.Ctx, s.Env)
	if err != nil {
		return err
	}
	return cli.Print(s, summary)
}
