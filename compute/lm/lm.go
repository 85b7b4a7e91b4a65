// Package lm trains, stores and queries n-gram language models.
package lm

import (
	"context"
	"math"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/ngram"
)

// Model is any n-gram model. Close it after use.
type Model interface {
	nextword.Predictor
	Close()
}

// Open opens a model file. A count file opens as its unsmoothed model.
func Open(_ context.Context, env job.Env, path string) (Model, error) {
	f, err := container.Open(env, path, MarkovKind, ngram.Kind)
	if err != nil {
		return nil, err
	}
	return loadMarkov(f)
}

func loadMarkov(f *container.File) (m *Markov, err error) {
	m = &Markov{}
	if m.Counts, err = ngram.Load(f); err != nil || f.Kind.Tag != MarkovKind.Tag {
		return m, err
	}
	if m.MarkovSettings, err = container.JSON[MarkovSettings](f, "markov"); err == nil && !(m.K >= 0 && m.K < math.MaxFloat32) {
		err = f.Damaged("its k is impossible")
	}
	if err != nil {
		m.Close()
	}
	return m, err
}
