// Package lm trains, stores and queries n-gram language models.
//
// Train writes a model from text or counts. Open reads any of them, and ARPA, as a
// nextword.Predictor. A Backoff model can also score word by word, be mixed with others,
// pruned, and written again.
package lm

import (
	"context"
	"math"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm/arpa"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
)

// Model is any n-gram model: a *Backoff or a *Markov. Close it after use.
type Model interface {
	nextword.Predictor
	Close()
}

// Kinds is the binary files that hold a model. A count file is its unsmoothed model.
var Kinds = []container.Kind{trie.Kind, MarkovKind, ngram.Kind}

// arpaKind matches no container. It only lets the error for a wrong kind offer ARPA.
var arpaKind = container.Kind{Tag: "\xff", Name: "ARPA"}

// Open opens a model file or a count file, or reads ARPA into memory. ARPA stores no
// settings, so it takes those given; any other file fails if they contradict its own.
func Open(ctx context.Context, env job.Env, path string, settings text.Settings) (Model, error) {
	in, err := job.Open(path)
	if err != nil {
		return nil, err
	}
	return Read(ctx, env, in, settings)
}

// Read is Open for an input that has not been read from. It takes the input over.
func Read(ctx context.Context, env job.Env, in *job.Input, settings text.Settings) (Model, error) {
	if !container.Is(in.Head) && arpa.Plausible(in.Head) {
		defer in.Close()
		model, err := readARPA(ctx, env, in, settings)
		if err != nil {
			return nil, err
		}
		return &Backoff{model}, nil
	}
	f, err := container.Read(env, in, append(Kinds[:len(Kinds):len(Kinds)], arpaKind)...)
	if err != nil {
		return nil, err
	}
	m, err := Load(f)
	if err != nil {
		return nil, err
	}
	if err := m.Lexicon().Settings.Allow(f.Name, settings); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Load returns the model in f, which is of one of Kinds. It takes the file over.
func Load(f *container.File) (Model, error) {
	if f.Kind.Tag == trie.Kind.Tag {
		model, err := trie.Load(f)
		if err != nil {
			return nil, err
		}
		return &Backoff{model}, nil
	}
	counts, err := ngram.Load(f)
	if err != nil {
		return nil, err
	}
	m := &Markov{Counts: counts}
	if f.Kind.Tag == MarkovKind.Tag {
		if m.MarkovSettings, err = container.JSON[MarkovSettings](f, "markov"); err == nil && !(m.K >= 0 && m.K < math.MaxFloat32) {
			err = f.Damaged("its k is impossible")
		}
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// OpenBackoff is Open for a model that must have a backoff form.
func OpenBackoff(ctx context.Context, env job.Env, path string, settings text.Settings) (*Backoff, error) {
	m, err := Open(ctx, env, path, settings)
	if err != nil {
		return nil, err
	}
	backoff, ok := m.(*Backoff)
	if !ok {
		m.Close()
		return nil, noBackoffForm(path)
	}
	return backoff, nil
}
