package lm

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/ngram"
)

// Smoothing names an estimator.
type Smoothing string

// The estimators.
const (
	AddK       Smoothing = "add-k"
	Unsmoothed Smoothing = "none"
)

// Options say what model to train.
type Options struct {
	ngram.Options
	Smoothing Smoothing
	// Markov is for AddK, whose K defaults to 1, and Unsmoothed.
	Markov MarkovSettings
}

// Result sums up a training job.
type Result struct {
	ngram.Result
	Smoothing Smoothing `json:"smoothing"`
}

// Train writes the model of the inputs, which are text, token streams or count files.
// If it is stopped, the same call carries on.
func Train(ctx context.Context, env job.Env, inputs []string, output string, options Options) (Result, error) {
	if options.Smoothing == AddK {
		options.Markov.K = cmp.Or(options.Markov.K, 1)
	}
	if k := options.Markov.K; !(k >= 0 && k < math.MaxFloat32) || k > 0 && options.Smoothing != AddK {
		return Result{}, job.UsageError("-k is a positive number, and goes with --smoothing add-k")
	}
	ws, err := job.Resume(env, output, fmt.Sprint("train ", options), options.Text.Files(inputs...)...)
	if err != nil {
		return Result{}, err
	}
	defer ws.Close()
	w, err := container.NewWriter(ws.Output, MarkovKind)
	if err != nil {
		return Result{}, err
	}
	counted, err := ngram.CountInto(ctx, ws, w, inputs, options.Options)
	if err != nil {
		return Result{}, err
	}
	container.AddJSON(w, "markov", options.Markov)
	return Result{counted, options.Smoothing}, w.Commit(ctx, env)
}
