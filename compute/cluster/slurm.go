package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/markern/markern/compute/job"
)

// Slurm submits a plan as a job array for each step, each waiting for the one before.
// The queue is the only record of what was submitted: all the jobs of a plan share a name.
type Slurm struct {
	Plan
	// Command runs a task once "--step NAME --index N" is added, in the current folder.
	Command []string
	// Options are passed to sbatch.
	Options []string
}

// Script returns the batch script of a step.
func (s Slurm) Script(step Step) (string, error) {
	dir, err := os.Getwd()
	words := make([]string, len(s.Command))
	for i, word := range s.Command {
		words[i] = job.ShellWord(word)
	}
	// They go before any "--", after which all words are inputs.
	end := slices.Index(append(slices.Clip(s.Command), "--"), "--")
	words = slices.Insert(words, end, "--step", step.Name, "--index", `"$SLURM_ARRAY_TASK_ID"`)
	return fmt.Sprintf("#!/bin/sh\n#SBATCH --array=0-%d\ncd %s || exit\nexec %s\n", step.Tasks-1, job.ShellWord(dir), strings.Join(words, " ")), err
}

func (s Slurm) jobName() string {
	folder, _ := filepath.Abs(s.Folder()) // if this fails, so does Script
	return fmt.Sprintf("markern-%.4x", sha256.Sum256([]byte(folder)))
}

// Log returns the file that a task's messages go to.
func (s Slurm) Log(step string, task int) string {
	return filepath.Join(s.Folder(), "logs", fmt.Sprint(step, ".", task, ".log"))
}

func slurm(ctx context.Context, input, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	output, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("%s is not on PATH; run this on a Slurm login node, or drive the steps by hand with --step", program)
	} else if err != nil {
		return "", fmt.Errorf("%s failed: %s; check the --sbatch options and the state of the cluster", program, strings.TrimSpace(stderr.String()))
	}
	return string(output), nil
}

// queue is the id of the array of each task that is waiting or running, by step.
type queue map[string]map[int]string

func (s Slurm) queue(ctx context.Context) (queue, error) {
	rows, err := slurm(ctx, "", "squeue", "--noheader", "--array", "--me", "--name="+s.jobName(), "--format=%F %K %k",
		"--states=PENDING,CONFIGURING,RUNNING,SUSPENDED,REQUEUED")
	q := queue{}
	for row := range strings.Lines(rows) {
		var (
			id, step string
			task     int
		)
		if _, err := fmt.Sscan(row, &id, &task, &step); err != nil {
			return nil, fmt.Errorf("squeue printed %q, which is not understood; unset SQUEUE_FORMAT and its kin", row)
		}
		if q[step] == nil {
			q[step] = map[int]string{}
		}
		q[step][task] = id
	}
	return q, err
}

func (q queue) arrays(steps ...Step) (ids []string) {
	for _, step := range steps {
		for _, id := range q[step.Name] {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func cancel(ctx context.Context, ids []string) (err error) {
	if len(ids) > 0 {
		_, err = slurm(ctx, "", "scancel", append([]string{"--quiet"}, ids...)...)
	}
	return err
}

// lost returns the first step with tasks that are neither done nor in the queue, and those tasks.
// The queue must have been read first, or a task that ends in between would seem lost.
func (s Slurm) lost(q queue) (step int, tasks []int) {
	for i, step := range s.Steps {
		if tasks := slices.DeleteFunc(s.Missing(step), func(task int) bool { return q[step.Name][task] != "" }); len(tasks) > 0 {
			return i, tasks
		}
	}
	return len(s.Steps), nil
}

// Submit submits the tasks that are neither done nor in the queue, and the steps after them.
func (s Slurm) Submit(ctx context.Context, env job.Env) error {
	err := s.Prepare(env, func() error {
		_, err := slurm(ctx, "", "scancel", "--quiet", "--me", "--name="+s.jobName())
		return err
	})
	if err != nil {
		return err
	}
	q, err := s.queue(ctx)
	if err != nil {
		return err
	}
	first, tasks := s.lost(q)
	if tasks == nil {
		env.Note("nothing to submit: every task is done or in the queue")
		return nil
	}
	// The later steps wait for a task that will never succeed.
	if err := cancel(ctx, q.arrays(s.Steps[first+1:]...)); err != nil {
		return err
	}
	var after []string
	for _, id := range q.arrays(s.Steps[:first]...) {
		after = append(after, "afterany:"+id)
	}
	for i, step := range s.Steps[first:] {
		if i > 0 {
			tasks = s.Missing(step)
		}
		id, err := s.submit(ctx, step, tasks, after)
		if err != nil {
			return err
		}
		env.Note(fmt.Sprintf("submitted %d of %d tasks of the step %s as job %s", len(tasks), step.Tasks, step.Name, id))
		after = []string{"afterok:" + id}
		for _, running := range q.arrays(step) {
			if i == 0 {
				after = append(after, "afterany:"+running)
			}
		}
	}
	return nil
}

func (s Slurm) submit(ctx context.Context, step Step, tasks []int, after []string) (id string, err error) {
	script, errScript := s.Script(step)
	logs, errLogs := filepath.Abs(filepath.Join(s.Folder(), "logs"))
	if err := errors.Join(errScript, errLogs); err != nil {
		return "", err
	}
	if strings.Contains(logs, `\`) {
		return "", job.UsageError(logs + ": Slurm cannot write logs to a path with a backslash; choose another -o")
	}
	numbers := make([]string, len(tasks))
	for i, task := range tasks {
		numbers[i] = strconv.Itoa(task)
	}
	// Ours come last, since finding the jobs again rests on them.
	args := append(slices.Clone(s.Options), "--parsable", "--job-name="+s.jobName(), "--comment="+step.Name, "--array="+strings.Join(numbers, ","),
		"--output="+filepath.Join(strings.ReplaceAll(logs, "%", "%%"), step.Name+".%a.log"), "--open-mode=append", "--kill-on-invalid-dep=yes")
	if len(after) > 0 {
		args = append(args, "--dependency="+strings.Join(after, ","))
	}
	printed, err := slurm(ctx, script, "sbatch", args...)
	id, _, _ = strings.Cut(strings.TrimSpace(printed), ";")
	return id, err
}

// Waiting looks at the folder often, and asks the controller, which many users share, ever more seldom.
const (
	lookEvery    = 250 * time.Millisecond
	slowestAsk   = 30 * time.Second
	lostFor      = 3 * time.Second // since a shared file system may show a finished task late
	failedAsking = 10              // times in a row
)

// Wait returns when the job is finished, or a task has left the queue without finishing.
func (s Slurm) Wait(ctx context.Context, env job.Env) error {
	w := &watcher{Slurm: s, started: time.Now()}
	for _, step := range s.Steps {
		if err := w.waitFor(ctx, env, step); err != nil {
			return err
		}
	}
	return nil
}

type watcher struct {
	Slurm
	started, nextAsk time.Time
	suspect          string // the task that seemed lost at the last asking
	failures         int
}

func (w *watcher) waitFor(ctx context.Context, env job.Env, step Step) error {
	phase := env.Begin(step.Name, int64(step.Tasks), "tasks")
	defer phase.End()
	for {
		missing := len(w.Missing(step))
		if phase.Add(int64(step.Tasks-missing) - phase.Done()); missing == 0 {
			return nil
		}
		if time.Now().After(w.nextAsk) {
			if err := w.ask(ctx); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			env.Warn("the submitted jobs go on; to stop them, run scancel --name=" + w.jobName())
			return context.Cause(ctx)
		case <-time.After(lookEvery):
		}
	}
}

func (w *watcher) ask(ctx context.Context) error {
	w.nextAsk = time.Now().Add(min(max(time.Since(w.started)/10, lostFor), slowestAsk))
	q, err := w.queue(ctx)
	if err != nil {
		if w.failures++; w.failures < failedAsking {
			return nil
		}
		return err
	}
	step, tasks := w.lost(q)
	before := w.suspect
	if w.failures, w.suspect = 0, fmt.Sprint(step, tasks[:min(1, len(tasks))]); tasks == nil || w.suspect != before {
		return nil
	}
	name := w.Steps[step].Name
	log, _ := os.ReadFile(w.Log(name, tasks[0])) // one that never started has none
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return errors.Join(
		fmt.Errorf("task %d of the step %s did not finish; its log, %s, ends %q; the same command submits what is missing", tasks[0], name, w.Log(name, tasks[0]), lines[len(lines)-1]),
		cancel(ctx, q.arrays(w.Steps[step+1:]...)))
}
