package main

import (
	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/tabular"
	"github.com/markern/markern/compute/textkernel"
)

func openModel(s *cli.Session, path string) (*container.File, error) {
	return container.Open(s.Env, path, tabular.Kind, textkernel.Kind)
}

type infoCmd struct {
	File string `arg:"" help:"A model from fit or text fit."`
}

func (c *infoCmd) Run(s *cli.Session) error {
	f, err := openModel(s, c.File)
	if err != nil {
		return err
	}
	defer f.Close()
	if f.Kind.Tag == tabular.Kind.Tag {
		model, err := tabular.Read(f)
		if err != nil {
			return err
		}
		return cli.Print(s, model.Info())
	}
	model, err := textkernel.Load(f)
	if err != nil {
		return err
	}
	defer model.Close()
	return cli.Print(s, model.Info())
}

type verifyCmd struct {
	Files []string `arg:"" name:"file" help:"Models from fit or text fit."`
}

func (c *verifyCmd) Run(s *cli.Session) error {
	return cli.Verify(s, c.Files, func(path string) error {
		f, err := openModel(s, path)
		if err != nil {
			return err
		}
		defer f.Close()
		return f.Verify(s.Ctx, s.Env)
	})
}
