package lm

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/markern/markern/compute/cluster"
	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm/internal/kneserney"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
)

// Smoothing names an estimator.
type Smoothing string

// The estimators.
const (
	KneserNey  Smoothing = kneserney.Name // interpolated and modified, as KenLM computes it; the default
	AddK       Smoothing = "add-k"
	Unsmoothed Smoothing = "none"
)

// KneserNeyOptions prune a Kneser-Ney model and shape its unigrams.
type KneserNeyOptions = kneserney.Options

// Options say what model to train.
type Options struct {
	ngram.Options
	Smoothing Smoothing
	KneserNey KneserNeyOptions
	Storage   Storage
	// Markov is for AddK, whose K defaults to 1, and Unsmoothed.
	Markov MarkovSettings
}

// Result sums up a training job. Only Kneser-Ney fills in Estimate.
type Result struct {
	ngram.Result
	Smoothing Smoothing `json:"smoothing"`
	*Estimate
}

// Estimate is the rows and the discounts of each order.
type Estimate = kneserney.Result

func (o *Options) settle(output string) (err error) {
	if o.Storage, err = o.Storage.For(output); err != nil {
		return err
	}
	if o.Smoothing = cmp.Or(o.Smoothing, KneserNey); o.Smoothing == AddK {
		o.Markov.K = cmp.Or(o.Markov.K, 1)
	}
	kn := o.KneserNey
	switch k := o.Markov.K; {
	case !slices.Contains([]Smoothing{KneserNey, AddK, Unsmoothed}, o.Smoothing):
		return job.UsageError(fmt.Sprintf("unknown --smoothing %q; choose kneser-ney, add-k or none", o.Smoothing))
	case !(k >= 0 && k < math.MaxFloat32) || k > 0 && o.Smoothing != AddK:
		return job.UsageError("-k is a positive number, and goes with --smoothing add-k")
	case o.Markov.UniformUnseen && o.Smoothing != Unsmoothed:
		return job.UsageError("--unseen uniform goes with --smoothing none")
	case o.Smoothing != KneserNey && (len(kn.Prune) > 0 || kn.Keep != "" || kn.VocabPad > 0 || kn.UnknownTakesAll):
		return job.UsageError("--prune, --limit-vocab, --vocab-pad and --unk-takes-all go with --smoothing kneser-ney")
	case o.Smoothing != KneserNey && o.Storage != Storage{}:
		return job.UsageError(fmt.Sprintf("a model with --smoothing %s has no backoff form, so it can be neither ARPA nor quantised; write a .lm file, or use kneser-ney", o.Smoothing))
	case !slices.IsSorted(kn.Prune) || len(kn.Prune) > cmp.Or(o.Order, ngram.MaxOrder):
		return job.UsageError("--prune takes at most one threshold for each order, and they must not fall, as in 0,0,1")
	}
	return nil
}

// identify checks the options, and returns all that the model depends on.
func (o *Options) identify(inputs []string, output string) (settings string, files []string, err error) {
	if err := o.settle(output); err != nil {
		return "", nil, err
	}
	if files = o.Text.Files(inputs...); o.KneserNey.Keep != "" {
		// A bad list must not wait for the end of the counting.
		files, err = append(files, o.KneserNey.Keep), text.ReadList(o.KneserNey.Keep, false, func([]byte) error { return nil })
	}
	return fmt.Sprintf("train %v %v %#v %#v %#v", o.Options, o.Smoothing, o.KneserNey, o.Storage, o.Markov), files, err
}

// TrainPlan is Train as a cluster job, with so many tasks a step. It gives the same bytes.
func TrainPlan(inputs []string, output string, options Options, tasks int) (plan cluster.Plan, err error) {
	if plan.Settings, plan.Inputs, err = options.identify(inputs, output); err != nil {
		return plan, err
	}
	if options.Storage.needsModel() || job.IsCompressed(output) {
		return plan, job.UsageError("a cluster job writes a model file or plain ARPA; quantise, sort or compress that afterwards, with `ngramd export`")
	}
	counting, err := ngram.NewSpread(inputs, options.Options, tasks)
	if err != nil {
		return plan, err
	}
	if plan.Output, plan.Steps = output, counting.Steps(); options.Smoothing != KneserNey {
		plan.Steps = append(plan.Steps, ngram.JoinStep(counting, MarkovKind, func(w *container.Writer, counted ngram.Result) Result {
			container.AddJSON(w, "markov", options.Markov)
			return Result{Result: counted, Smoothing: options.Smoothing}
		}))
		return plan, nil
	}
	plan.Steps = append(plan.Steps, kneserney.Spread{
		Options: options.KneserNey, Counts: counting, Tasks: tasks, ARPA: options.Storage.ARPA,
		Report: func(t *cluster.Task, counted ngram.Result, estimate Estimate) error {
			return cluster.SetResult(t, Result{counted, KneserNey, &estimate})
		},
	}.Steps()...)
	return plan, nil
}

// Train writes the model of the inputs, which are text, token streams or count files.
// If it is stopped, the same call carries on.
func Train(ctx context.Context, env job.Env, inputs []string, output string, options Options) (Result, error) {
	settings, files, err := options.identify(inputs, output)
	if err != nil {
		return Result{}, err
	}
	ws, err := job.Resume(env, output, settings, files...)
	if err != nil {
		return Result{}, err
	}
	defer ws.Close()
	result := Result{Smoothing: options.Smoothing}
	if options.Smoothing == KneserNey {
		err := trainKneserNey(ctx, ws, inputs, options, &result)
		return result, err
	}
	w, err := container.NewWriter(ws.Output, MarkovKind)
	if err != nil {
		return Result{}, err
	}
	if result.Result, err = ngram.CountInto(ctx, ws, w, inputs, options.Options); err != nil {
		return Result{}, err
	}
	container.AddJSON(w, "markov", options.Markov)
	return result, w.Commit(ctx, env)
}

func trainKneserNey(ctx context.Context, ws *job.Workspace, inputs []string, options Options, result *Result) error {
	to, err := newDestination(ws.Output, options.Storage)
	if err != nil {
		return err
	}
	counts, err := ngram.Count(ctx, ws, inputs, options.Options)
	if err != nil {
		return err
	}
	defer counts.Close()
	result.Result, result.Estimate = counts.Result(), &Estimate{}
	if !to.needsModel() {
		*result.Estimate, err = kneserney.Write(ctx, ws, ws.Output, to.writer, counts, options.KneserNey)
		return err
	}
	// The model is first made in scratch space.
	draft, err := ws.Draft("model")
	if err != nil {
		return err
	}
	w, err := container.NewWriter(draft, trie.Kind)
	if err != nil {
		return err
	}
	if *result.Estimate, err = kneserney.Write(ctx, ws, draft, w, counts, options.KneserNey); err != nil {
		return err
	}
	counts.Vocabulary.Close()
	in, err := draft.Reopen()
	if err != nil {
		return err
	}
	m, err := Read(ctx, ws.Env(), in, text.Settings{})
	if err != nil {
		return err
	}
	defer m.Close()
	return to.Write(ctx, ws.Env(), m.(*Backoff))
}
