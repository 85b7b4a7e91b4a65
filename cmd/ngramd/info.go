package main

import (
	"bufio"
	"fmt"
	"os"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
)

type infoCmd struct {
	File  string `arg:"" help:"A token stream, a count file, a model file or ARPA."`
	Words bool   `help:"List the vocabulary instead, a word on each line in the order of their ids."`
}

// heading is what every description starts with.
type heading struct {
	Kind string `json:"kind"`
	text.Settings
}

func (c *infoCmd) Run(s *cli.Session) error {
	in, err := job.Open(c.File)
	if err != nil {
		return err
	}
	if text.StreamKind.Matches(in.Head) {
		return c.describeStream(s, in)
	}
	model, err := lm.Read(s.Ctx, s.Env, in, text.Settings{})
	if err != nil {
		return err
	}
	defer model.Close()
	if c.Words {
		return listWords(s, model.Lexicon().Vocabulary)
	}
	if m, ok := model.(*lm.Markov); ok {
		return describeCounts(s, m, ngram.Kind.Matches(in.Head))
	}
	summary, err := model.(*lm.Backoff).Summarise(s.Ctx, s.Env)
	if err != nil {
		return err
	}
	return cli.Print(s, struct {
		heading
		lm.Summary
	}{heading{"backoff model", model.Lexicon().Settings}, summary})
}

func (c *infoCmd) describeStream(s *cli.Session, in *job.Input) error {
	f, err := container.Read(s.Env, in, text.StreamKind)
	if err != nil {
		return err
	}
	stream, err := text.LoadStream(s.Ctx, s.Env, f)
	if err != nil {
		return err
	}
	defer stream.Close()
	if c.Words {
		return listWords(s, stream.Vocabulary)
	}
	summary, err := stream.Summarise(s.Ctx)
	if err != nil {
		return err
	}
	return cli.Print(s, struct {
		heading
		text.Summary
	}{heading{"token stream", stream.Settings}, summary})
}

func describeCounts(s *cli.Session, m *lm.Markov, bare bool) (err error) {
	description := struct {
		heading
		Smoothing lm.Smoothing `json:"smoothing,omitempty"`
		*lm.MarkovSettings
		ngram.Summary
	}{heading: heading{"counts", m.Lexicon().Settings}}
	if !bare {
		description.Kind, description.Smoothing, description.MarkovSettings = "Markov model", m.Smoothing(), &m.MarkovSettings
	}
	if description.Summary, err = m.Counts.Summarise(s.Ctx, s.Env); err != nil {
		return err
	}
	return cli.Print(s, description)
}

func listWords(s *cli.Session, v *text.Vocabulary) error {
	if s.JSON {
		words := make([]string, v.Len())
		for w := range words {
			words[w] = string(v.Bytes(text.ID(w)))
		}
		return cli.Print(s, map[string][]string{"words": words})
	}
	out := bufio.NewWriter(os.Stdout)
	for w := range text.ID(v.Len()) {
		fmt.Fprintf(out, "%s\n", v.Bytes(w))
	}
	return out.Flush()
}

type verifyCmd struct {
	Files []string `arg:"" name:"file" help:"Token streams, count files, model files or ARPA."`
}

func (c *verifyCmd) Run(s *cli.Session) error {
	return cli.Verify(s, c.Files, func(path string) error { return verify(s, path) })
}

// verify checks the checksums of a binary file. ARPA has none, so it is read instead.
func verify(s *cli.Session, path string) error {
	in, err := job.Open(path)
	if err != nil {
		return err
	}
	if !container.Is(in.Head) {
		model, err := lm.Read(s.Ctx, s.Env, in, text.Settings{})
		if err == nil {
			model.Close()
		}
		return err
	}
	f, err := container.Read(s.Env, in, append([]container.Kind{text.StreamKind}, lm.Kinds...)...)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Verify(s.Ctx, s.Env)
}
