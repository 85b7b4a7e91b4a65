package main

import (
	"fmt"
	"strings"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/tabular"
)

type exportCmd struct {
	Model  string `arg:"" help:"A model from fit, or from LIBSVM's svm-train."`
	Output string `short:"o" required:"" placeholder:"FILE" help:"Where to write: our format if it ends in .krr, and otherwise LIBSVM's."`
}

func (c *exportCmd) Run(s *cli.Session) error {
	out, err := job.Create(s.Env, c.Output, c.Model)
	if err != nil {
		return err
	}
	defer out.Close()
	model, err := tabular.Open(s.Env, c.Model)
	if err != nil {
		return err
	}
	if strings.HasSuffix(strings.ToLower(c.Output), ".krr") {
		err = model.Write(s.Ctx, s.Env, out)
	} else if err = model.Export(out); err != nil {
		err = fmt.Errorf("%s: %w", c.Model, err)
	}
	if err != nil {
		return err
	}
	s.Env.Note("wrote " + c.Output)
	return cli.Summarise(s, model.Info())
}
