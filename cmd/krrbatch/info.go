package main

import (
	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/container"
)

// modelKind is a file that info and verify take.
type modelKind struct {
	container.Kind
	describe func(s *cli.Session, f *container.File) error
}

var modelKinds = []modelKind{}

func openModel(s *cli.Session, path string, use func(f *container.File, kind modelKind) error) error {
	var kinds []container.Kind
	byTag := map[string]modelKind{}
	for _, k := range modelKinds {
		kinds, byTag[k.Tag] = append(kinds, k.Kind), k
	}
	f, err := container.Open(s.Env, path, kinds...)
	if err != nil {
		return err
	}
	defer f.Close()
	return use(f, byTag[f.Kind.Tag])
}

type infoCmd struct {
	File string `arg:"" help:"A model."`
}

func (c *infoCmd) Run(s *cli.Session) error {
	return openModel(s, c.File, func(f *container.File, kind modelKind) error { return kind.describe(s, f) })
}

type verifyCmd struct {
	File string `arg:"" help:"A model."`
}

func (c *verifyCmd) Run(s *cli.Session) error {
	return openModel(s, c.File, func(f *container.File, _ modelKind) error {
		if err := f.Verify(s.Ctx, s.Env); err != nil {
			return err
		}
		return cli.Print(s, struct {
			Bytes int64 `json:"bytes"`
			Whole bool  `json:"whole"`
		}{f.Size(), true})
	})
}
