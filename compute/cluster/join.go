package cluster

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/markern/markern/compute/job"
)

// State returns what a finished task tracked under a name, and holds nothing open.
func State[T any](t *Task, step string, index int, name string) (value T, err error) {
	ws, err := job.InFolder(t.Env, t.plan.taskFolder(step, index))
	if err != nil {
		return value, err
	}
	defer ws.Close()
	state, err := job.Track[T](ws, name)
	if err != nil {
		return value, err
	}
	return *state, nil
}

// Join ends a job whose output is those of a step's tasks, one after another.
func Join[T any](ctx context.Context, t *Task, step string, result T) error {
	out, err := t.Output()
	if err != nil {
		return err
	}
	for i := range t.plan.Steps[slices.IndexFunc(t.plan.Steps, func(s Step) bool { return s.Name == step })].Tasks {
		if err := cmp.Or(context.Cause(ctx), appendFile(out, t.From(step, i, t.OutputName()))); err != nil {
			return err
		}
	}
	if err := SetResult(t, result); err != nil {
		return err
	}
	return out.Commit()
}

// appendFile appends a file as it is, and so compressed if it was.
func appendFile(out *job.Output, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for buffer := make([]byte, 1<<20); ; {
		n, err := file.Read(buffer)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err = cmp.Or(err, out.Append(buffer[:n])); err != nil {
			return err
		}
	}
}
