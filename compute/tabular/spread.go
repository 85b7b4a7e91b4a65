package tabular

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/markern/markern/compute/cluster"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/solve"
	"github.com/markern/markern/compute/table"
)

// FitPlan is Fit as a cluster job, for the square loss with Nyström centres. Inputs lists every file that it depends on.
func FitPlan(t Training, inputs []string, output string, tasks int) (cluster.Plan, error) {
	settings, err := json.Marshal(t)
	if err = cmp.Or(t.Options.CheckStaged(), err); err != nil {
		return cluster.Plan{}, err
	}
	f := spreadFit{t, tasks}
	return cluster.Plan{Output: output, Inputs: inputs, Settings: "fit " + string(settings), Steps: []cluster.Step{
		{Name: "search", Tasks: t.Options.Searches(), Run: stage(t, f.search)},
		{Name: "centres", Tasks: 1, Run: stage(t, f.centres)},
		{Name: "sum", Tasks: tasks, Run: stage(t, f.sum)},
		{Name: "solve", Tasks: 1, Run: f.solve},
	}}, nil
}

type spreadFit struct {
	Training
	tasks int
}

// resultName is the state in which a task leaves what it found.
const resultName = "result"

// stage returns a step that reads the data, runs work, and keeps its result.
func stage[T any](training Training, work func(context.Context, *cluster.Task, learn.Staged) (T, error)) func(context.Context, *cluster.Task) error {
	return func(ctx context.Context, t *cluster.Task) error {
		result, err := job.Track[T](t.Workspace, resultName)
		if err != nil {
			return err
		}
		return training.read(ctx, t.Env, func(env job.Env, _ *table.Schema, data learn.Data, o learn.Options) error {
			*result, err = work(ctx, t, learn.Staged{Env: env, Data: data, Options: o})
			return err
		})
	}
}

func (f spreadFit) search(ctx context.Context, t *cluster.Task, s learn.Staged) (learn.Search, error) {
	return s.Search(ctx, t.Index)
}

func (f spreadFit) centres(ctx context.Context, t *cluster.Task, s learn.Staged) (c learn.Choice, err error) {
	searches := make([]learn.Search, f.Options.Searches())
	for i := range searches {
		if searches[i], err = cluster.State[learn.Search](t, "search", i, resultName); err != nil {
			return c, err
		}
	}
	return s.Choose(ctx, searches)
}

func (f spreadFit) sum(ctx context.Context, t *cluster.Task, s learn.Staged) (solve.Normal, error) {
	choice, err := cluster.State[learn.Choice](t, "centres", 0, resultName)
	if err != nil {
		return solve.Normal{}, err
	}
	return s.Sum(ctx, choice, t.Index, f.tasks)
}

func (f spreadFit) solve(ctx context.Context, t *cluster.Task) error {
	choice, err := cluster.State[learn.Choice](t, "centres", 0, resultName)
	if err != nil {
		return err
	}
	var all solve.Normal
	for i := range f.tasks {
		part, err := cluster.State[solve.Normal](t, "sum", i, resultName)
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		all.Add(part)
	}
	out, err := t.Output()
	if err != nil {
		return err
	}
	var outcome Outcome
	err = f.read(ctx, t.Env, func(env job.Env, schema *table.Schema, data learn.Data, o learn.Options) (err error) {
		outcome.Schema = schema
		outcome.Model.Model, outcome.Report, err = learn.Staged{Env: env, Data: data, Options: o}.Solve(ctx, choice, all)
		return err
	})
	if err != nil {
		return err
	}
	if err := cluster.SetResult(t, outcome.Summary()); err != nil {
		return err
	}
	return outcome.Write(ctx, t.Env, out)
}

// PredictPlan is Predict as a cluster job: each task predicts a range of the rows, and the last step joins them.
func PredictPlan(model string, p Prediction, output string, tasks int) (cluster.Plan, error) {
	predict := func(ctx context.Context, t *cluster.Task) error {
		rows, err := job.Track[int](t.Workspace, resultName)
		if err != nil {
			return err
		}
		m, err := Open(t.Env, model)
		if err != nil {
			return err
		}
		out, err := t.Output()
		if err != nil {
			return err
		}
		*rows, err = m.predictPart(ctx, t.Env, p, out, t.Index, tasks)
		return err
	}
	join := func(ctx context.Context, t *cluster.Task) error {
		rows, err := cluster.State[int](t, "predict", 0, resultName)
		if err != nil {
			return err
		}
		return cluster.Join(ctx, t, "predict", map[string]int{"rows": rows})
	}
	settings, err := json.Marshal(p)
	return cluster.Plan{
		Output: output, Inputs: []string{model, p.Data}, Settings: "predict " + string(settings),
		Steps: []cluster.Step{{Name: "predict", Tasks: tasks, Run: predict}, {Name: "join", Tasks: 1, Run: join}},
	}, err
}
