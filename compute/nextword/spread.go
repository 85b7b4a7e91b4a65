package nextword

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/markern/markern/compute/cluster"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
)

// Opener opens a model, calls use with it, and closes it.
type Opener func(ctx context.Context, env job.Env, use func(Predictor) error) error

// ScorePlan is Score as a cluster job: each task scores a share of the inputs, and the last step
// joins their rows. Model is the file that open reads, and about says all else that it depends on.
func ScorePlan(open Opener, model, about string, inputs []string, output string, options ScoreOptions, tasks int) (cluster.Plan, error) {
	options.Format.Share.Of = tasks
	settings, err := json.Marshal(options)
	if err = cmp.Or(options.check(), options.Format.Check(text.Settings{}), err); err != nil {
		return cluster.Plan{}, err
	}
	s := spread{open, inputs, options}
	return cluster.Plan{
		Output: output, Inputs: append(text.Options{Format: options.Format}.Files(inputs...), model), Settings: "score " + about + string(settings),
		Steps: []cluster.Step{{Name: "score", Tasks: tasks, Run: s.score}, {Name: "join", Tasks: 1, Run: s.join}},
	}, nil
}

type spread struct {
	open    Opener
	inputs  []string
	options ScoreOptions
}

func (s spread) score(ctx context.Context, t *cluster.Task) error {
	share, err := job.Track[totals](t.Workspace, "totals")
	if err != nil {
		return err
	}
	out, err := t.Output()
	if err != nil {
		return err
	}
	s.options.Format.Share.Index = t.Index
	err = s.open(ctx, t.Env, func(p Predictor) error {
		if p.Lexicon().Settings.Stream {
			return job.UsageError("a --stream model scores each document after the one before, so its text cannot be shared out; score it on one machine")
		}
		return share.score(ctx, t.Env, p, s.inputs, out, s.options)
	})
	if err != nil {
		return err
	}
	return out.Commit()
}

func (s spread) join(ctx context.Context, t *cluster.Task) error {
	var all totals
	for i := range s.options.Format.Share.Of {
		share, err := cluster.State[totals](t, "score", i, "totals")
		if err != nil {
			return err
		}
		if i == 0 {
			all = share
		} else {
			all.add(&share)
		}
	}
	summary, err := all.summarise(t.Env, s.inputs[0], s.options.Filter)
	if err != nil {
		return err
	}
	return cluster.Join(ctx, t, "score", summary)
}
