// Package cluster runs a job as steps of independent tasks over a shared file system, and submits them to Slurm.
//
// A job keeps its work in the folder OUTPUT.work. Each task writes into a private folder
// there, and renames it to STEP.TASK when it is done. So a task is atomic, and safe to
// repeat even by two processes at once, and the folders alone tell what is missing.
package cluster

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/markern/markern/compute/job"
)

// MaxTasks is the most tasks of one step, which is the largest array that Slurm allows by default.
const MaxTasks = 1000

// ErrNotFiles is the error for a cluster job with a pipe.
var ErrNotFiles = job.UsageError("the inputs and the output of a cluster job must be regular files on the shared file system")

// Plan is a job. Every process that takes part builds the same plan from the same command line.
type Plan struct {
	// Output is the result. The last step has one task, which writes it to Task.Output.
	Output string
	Inputs []string
	// Settings spell out all else that decides the result.
	Settings string
	Steps    []Step
}

// Step is tasks that may run at once, when all those of the steps before are done.
type Step struct {
	Name  string
	Tasks int
	Run   func(context.Context, *Task) error
	// Spends names the earlier steps whose files no step after this one needs.
	Spends []string
}

// Folder returns where the job keeps its work, its scripts and its logs.
func (p Plan) Folder() string { return p.Output + ".work" }

func (p Plan) taskFolder(step string, index int) string {
	return filepath.Join(p.Folder(), fmt.Sprint(step, ".", index))
}

// Missing returns the tasks of a step that are not done.
func (p Plan) Missing(step Step) (tasks []int) {
	for i := range step.Tasks {
		if _, err := os.Stat(p.taskFolder(step.Name, i)); err != nil {
			tasks = append(tasks, i)
		}
	}
	return tasks
}

func (p Plan) identity() (string, error) {
	settings := p.Settings
	for _, step := range p.Steps {
		if settings += fmt.Sprint(" ", step.Name, step.Tasks); step.Tasks < 1 || step.Tasks > MaxTasks {
			return "", job.UsageError(fmt.Sprintf("--tasks must lie between 1 and %d", MaxTasks))
		}
	}
	for _, path := range p.Inputs {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && path != job.Stdio {
			return "", fmt.Errorf("%s: %w; check the path, and that every node sees it", path, fs.ErrNotExist)
		}
	}
	identity, repeatable := job.Identify(settings, p.Inputs)
	if info, err := os.Stat(p.Output); !repeatable || p.Output == job.Stdio || err == nil && !info.Mode().IsRegular() {
		return "", ErrNotFiles
	}
	return identity, nil
}

const (
	planFile   = "plan"   // in the job's folder: the identity of the plan
	resultFile = "result" // in the last task's: what SetResult was given
	sampleFile = "sample" // there too: a digest of the output's size and ends
)

// Prepare makes the job's folder. If that holds the work of another job, or of this one whose
// output has since gone, it calls stale, which may stop what still runs, and starts again.
func (p Plan) Prepare(env job.Env, stale func() error) error {
	identity, err := p.identity()
	if err != nil {
		return err
	}
	out, err := job.Create(env, p.Output, p.Inputs...) // only to prove that it can be written
	if err != nil {
		return err
	}
	out.Close()
	stored, err := os.ReadFile(filepath.Join(p.Folder(), planFile))
	if _, finished := p.Result(); string(stored) == identity && (finished || len(p.Missing(p.last())) > 0) {
		return nil
	}
	if err == nil {
		env.Note("the inputs, options or output changed since the last run: starting again")
		if err := stale(); err != nil {
			return err
		}
		if err := os.RemoveAll(p.Folder()); err != nil {
			return err
		}
	}
	return p.claim(identity)
}

// claim makes the folder unless it is there, and fails unless it is this plan's.
func (p Plan) claim(identity string) error {
	if _, err := os.Stat(p.Folder()); err != nil {
		draft, err := makePrivate(p.Folder())
		if err != nil {
			return err
		}
		defer os.RemoveAll(draft)
		if err := errors.Join(os.WriteFile(filepath.Join(draft, planFile), []byte(identity), 0o666), os.Mkdir(filepath.Join(draft, "logs"), 0o777)); err != nil {
			return err
		}
		_ = os.Rename(draft, p.Folder()) // if another task was first, the check below judges its folder
	}
	switch stored, err := os.ReadFile(filepath.Join(p.Folder(), planFile)); {
	case err != nil:
		return fmt.Errorf("%s is in the way of the job's work; move it, or choose another -o", p.Folder())
	case string(stored) != identity:
		return fmt.Errorf("%s holds the work of other inputs or options; start again with --slurm or --step list", p.Folder())
	}
	return nil
}

// makePrivate makes a folder, beside path and named after it, that no other process uses.
func makePrivate(path string) (string, error) {
	private := path + ".running-" + rand.Text()[:10]
	if err := os.Mkdir(private, 0o777); err != nil {
		return "", fmt.Errorf("%s: cannot write: %w; choose another -o", path, errors.Unwrap(err))
	}
	return private, nil
}

func (p Plan) last() Step { return p.Steps[len(p.Steps)-1] }

// Result returns the JSON that the last step left, if the job is finished and its output is still there.
func (p Plan) Result() (result []byte, finished bool) {
	folder := p.taskFolder(p.last().Name, 0)
	stored, err := os.ReadFile(filepath.Join(folder, sampleFile))
	if err != nil || !slices.Equal(stored, sample(p.Output)) {
		return nil, false
	}
	result, err = os.ReadFile(filepath.Join(folder, resultFile))
	return result, err == nil
}

// sample digests the size and the two ends of a file, or returns nil.
func sample(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	const end = 64 << 10
	hash := sha256.New()
	size, errSize := file.Seek(0, io.SeekEnd)
	_, err = io.Copy(hash, io.MultiReader(io.NewSectionReader(file, 0, end), io.NewSectionReader(file, max(0, size-end), end)))
	if err != nil || errSize != nil {
		return nil
	}
	return fmt.Appendf(hash.Sum(nil), "%d", size)
}
