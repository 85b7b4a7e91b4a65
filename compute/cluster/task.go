package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
)

// Task is one run of one task of a step. What it opens is closed when the run ends.
type Task struct {
	Env   job.Env
	Index int
	// Workspace lies in the task's folder. Later steps get its files and tracked states from Open.
	Workspace *job.Workspace

	plan    Plan
	folder  string
	closers []func()
}

func (t *Task) path(name string) string { return filepath.Join(t.folder, name) }

// From returns the place of a file of a finished task.
func (t *Task) From(step string, index int, name string) string {
	return filepath.Join(t.plan.taskFolder(step, index), name)
}

// OutputName is the file of the last task that becomes the job's output. It ends as that does, and so is compressed alike.
func (t *Task) OutputName() string { return "output-" + filepath.Base(t.plan.Output) }

// Output starts the file called OutputName. The caller commits it.
func (t *Task) Output() (*job.Output, error) { return t.create(t.OutputName()) }

func (t *Task) create(name string) (*job.Output, error) {
	out, err := job.Create(t.Env, t.path(name))
	if err == nil {
		t.closers = append(t.closers, out.Close)
	}
	return out, err
}

// Open returns the workspace of a finished task.
func (t *Task) Open(step string, index int) (*job.Workspace, error) {
	ws, err := job.InFolder(t.Env, t.plan.taskFolder(step, index))
	if err == nil {
		t.closers = append(t.closers, ws.Close)
	}
	return ws, err
}

// Store writes a binary file of this task, whose sections fill adds.
func (t *Task) Store(ctx context.Context, name string, kind container.Kind, fill func(*container.Writer) error) error {
	out, err := t.create(name)
	if err != nil {
		return err
	}
	w, err := container.NewWriter(out, kind)
	if err != nil {
		return err
	}
	if err := fill(w); err != nil {
		return err
	}
	return w.Commit(ctx, t.Env)
}

// Load opens a binary file of a finished task.
func (t *Task) Load(step string, index int, name string, kind container.Kind) (*container.File, error) {
	f, err := container.Open(t.Env, t.From(step, index, name), kind)
	if err == nil {
		t.closers = append(t.closers, func() { f.Close() })
	}
	return f, err
}

// SetResult keeps the summary of the job, for whoever waits for it. The last task must call it.
func SetResult[T any](t *Task, result T) error {
	data, err := json.Marshal(result)
	if err != nil {
		return err
	}
	return os.WriteFile(t.path(resultFile), data, 0o666)
}

func (t *Task) close() {
	for _, release := range t.closers {
		release()
	}
}

// Run runs one task of the step called name, unless it is done.
func (p Plan) Run(ctx context.Context, env job.Env, name string, index int) error {
	identity, err := p.identity()
	if err != nil {
		return err
	}
	place, err := job.Place(p.Output, p.Inputs...)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(p.Steps, func(s Step) bool { return s.Name == name })
	if i < 0 || index < 0 || index >= p.Steps[i].Tasks {
		return job.UsageError(fmt.Sprintf("this job has no task %d of a step %q; see --step list", index, name))
	}
	if err := p.claim(identity); err != nil {
		return err
	}
	done := func() bool {
		_, err := os.Stat(p.taskFolder(name, index))
		return err == nil
	}
	if i > 0 && !done() {
		if missing := p.Missing(p.Steps[i-1]); len(missing) > 0 {
			return fmt.Errorf("task %d of the step %s is not done; run that step first", missing[0], p.Steps[i-1].Name)
		}
	}
	if !done() {
		// A twin that finishes first may clear away what this run reads, and then its failure is none.
		if err := p.attempt(ctx, env, i, index, place); err != nil && !done() {
			return err
		}
	}
	p.tidy(i, index)
	return nil
}

// attempt runs a task in a private folder. The last one moves its output to place.
func (p Plan) attempt(ctx context.Context, env job.Env, step, index int, place string) (err error) {
	final := p.taskFolder(p.Steps[step].Name, index)
	t := &Task{Env: env, Index: index, plan: p}
	if t.folder, err = makePrivate(final); err != nil {
		return err
	}
	defer os.RemoveAll(t.folder)
	if env.Temp == "" {
		t.Env.Temp = t.folder
	}
	if t.Workspace, err = job.InFolder(t.Env, t.folder); err != nil {
		return err
	}
	t.closers = append(t.closers, t.Workspace.Close)
	defer t.close()
	if err := job.Guard(func() error { return p.Steps[step].Run(ctx, t) }); err != nil {
		return err
	}
	if err := t.Workspace.Seal(); err != nil {
		return err
	}
	if step == len(p.Steps)-1 {
		made := t.path(t.OutputName())
		if err := os.WriteFile(t.path(sampleFile), sample(made), 0o666); err != nil {
			return err
		}
		if old, err := os.Stat(place); err == nil {
			_ = os.Chmod(made, old.Mode().Perm()) // not every file system has modes
		}
		if err := os.Rename(made, place); err != nil {
			return err
		}
	}
	return os.Rename(t.folder, final)
}

// tidy deletes what nothing will read again. The emptied folders stay, to tell that their tasks are done.
func (p Plan) tidy(step, index int) {
	var spent []string
	if step == len(p.Steps)-1 {
		for _, s := range p.Steps {
			spent = append(spent, s.Name)
		}
	} else if step > 0 && index == 0 {
		spent = p.Steps[step-1].Spends
	}
	entries, _ := os.ReadDir(p.Folder()) // space that is not freed harms no result
	for _, entry := range entries {
		name, rest, _ := strings.Cut(entry.Name(), ".")
		if !entry.IsDir() || !slices.Contains(spent, name) {
			continue
		}
		folder := filepath.Join(p.Folder(), entry.Name())
		if strings.Contains(rest, ".") { // a killed run's
			os.RemoveAll(folder)
			continue
		}
		files, _ := os.ReadDir(folder)
		for _, f := range files {
			// One file stays, since a twin's rename would replace an empty folder.
			if !slices.Contains([]string{resultFile, sampleFile, job.SealFile}, f.Name()) {
				os.Remove(filepath.Join(folder, f.Name()))
			}
		}
	}
}

// Adopt makes the file at path, which earlier tasks filled in place, this task's output.
func (t *Task) Adopt(path string) error {
	// A link leaves it for a twin or a repeat. Where there are no links, it can only move.
	err := os.Link(path, t.path(t.OutputName()))
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, os.ErrPermission) {
		return os.Rename(path, t.path(t.OutputName()))
	}
	return err
}
