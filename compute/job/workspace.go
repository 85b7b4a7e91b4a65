package job

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Workspace holds a job's scratch files and the state that lets it resume.
//
// Each step of the job keeps its progress in a value from Track, writes only to Output and
// to files from File, and calls Checkpoint whenever the two agree. After a kill, the same job
// finds those values as the last checkpoint saw them, and the files at least that far along.
// So a step must not change bytes that it wrote before a checkpoint, but for the last of a write; see File.Disown.
// Its methods must not be called concurrently.
type Workspace struct {
	// Output is the job's result. It is nil in a workspace from Scratch.
	Output *Output

	env      Env
	dir      string // empty if the job cannot resume; its files then have no names
	lasting  bool   // it is from InFolder
	identity string
	files    map[string]*File
	tracked  map[string]func(*gob.Encoder) error
	saved    checkpoint
	savedAt  time.Time
}

// Scratch returns a workspace without an output, for work that does not resume.
func Scratch(env Env) *Workspace {
	return &Workspace{env: env, files: map[string]*File{}, tracked: map[string]func(*gob.Encoder) error{}}
}

// Resume opens the workspace of the job that writes path from inputs, as Create would.
// Settings must spell out all else that decides the result. Earlier work is kept only
// if the settings, the inputs and the program are unchanged.
// A job that reads or writes a pipe starts afresh. Defer Close.
func Resume(env Env, path, settings string, inputs ...string) (w *Workspace, err error) {
	w = Scratch(env)
	if w.Output, err = openOutput(env, path, inputs); err != nil {
		return nil, err
	}
	if w.Output.path == "" {
		return w, nil
	}
	w.env.Temp, _ = filepath.Abs(cmp.Or(env.Temp, filepath.Dir(w.Output.path))) // it fails only where openOutput has
	w.dir, w.savedAt = w.Output.scratchDir(w.env.Temp), time.Now()
	identity, repeatable := Identify(settings, inputs)
	w.identity = identity
	if saved, found := readCheckpoint(w.Output.hidden("checkpoint")); found && repeatable && w.continues(saved) {
		env.Note("resuming from the last checkpoint")
		w.saved, w.Output.keep, w.Output.file.written = saved, true, newWritten(saved.Files[""].Spans)
		return w, nil
	} else if found {
		env.Note("the inputs, options or scratch files changed since the last checkpoint: starting again")
	}
	dir := w.dir
	if repeatable {
		w.Output.file.written = newWritten(nil)
	} else {
		w.dir = ""
	}
	err = cmp.Or(w.Output.startAfresh(), w.newFile(w.env.Temp).do(func() error {
		if err := os.RemoveAll(dir); err != nil || !repeatable {
			return err
		}
		return os.Mkdir(dir, 0o700)
	}))
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// scratchDir is this output's alone, and the output's lock covers it.
func (o *Output) scratchDir(temp string) string {
	return filepath.Join(temp, fmt.Sprintf(".markern-%.8x", sha256.Sum256([]byte(o.path))))
}

// startAfresh discards what a killed job left for this output.
func (o *Output) startAfresh() error {
	if o.path == "" {
		return nil
	}
	if saved, found := readCheckpoint(o.hidden("checkpoint")); found {
		os.RemoveAll(o.scratchDir(saved.Temp))
	}
	o.removeCheckpoint()
	return o.file.Truncate(0)
}

// spent tells that nobody needs this output's checkpoint and scratch files. Commit gives up the lock,
// so they may by now be those of the next job.
func (o *Output) spent() bool {
	if o.committed {
		_, err := os.Lstat(o.hidden("partial"))
		return err != nil
	}
	return !o.keep
}

// Env returns the job's environment, with Temp filled in.
func (w *Workspace) Env() Env { return w.env }

// Track returns the state of the step called name: zero at first, and as last saved
// in a resumed job. Checkpoints save it with encoding/gob.
func Track[State any](w *Workspace, name string) (*State, error) {
	state := new(State)
	w.tracked[name] = func(e *gob.Encoder) error { return e.Encode(state) }
	if saved, ok := w.saved.States[name]; ok {
		if err := gob.NewDecoder(bytes.NewReader(saved)).Decode(state); err != nil {
			return nil, fmt.Errorf("%s: unreadable checkpoint: %w; delete that folder", w.dir, err)
		}
	}
	return state, nil
}

func (w *Workspace) newFile(path string) *File {
	return &File{name: path, remedy: scratchRemedy, before: w.env.BeforeWrite}
}

// File returns the scratch file called name, with whatever an earlier run left in it.
func (w *Workspace) File(name string) (f *File, err error) {
	if f, ok := w.files[name]; ok {
		return f, nil
	}
	if w.dir == "" {
		f, err = TempFile(w.env)
	} else {
		if f = w.newFile(filepath.Join(w.dir, name)); !w.lasting {
			f.written = newWritten(w.saved.Files[name].Spans)
		}
		err = f.do(func() (err error) {
			f.file, err = os.OpenFile(f.name, os.O_RDWR|os.O_CREATE, 0o600)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	w.files[name] = f
	return f, nil
}

// Draft returns the scratch file called name as an output, for a result that the job goes on to read. It needs no Close.
func (w *Workspace) Draft(name string) (*Output, error) {
	f, err := w.File(name)
	if err != nil {
		return nil, err
	}
	return &Output{Name: f.name, file: f, draft: true}, nil
}

// Drop deletes scratch files that the tracked states no longer need.
func (w *Workspace) Drop(names ...string) error {
	for _, name := range names {
		if f, ok := w.files[name]; ok {
			f.Close()
			delete(w.files, name)
		}
		delete(w.saved.Files, name)
	}
	if w.dir == "" {
		return nil
	}
	if w.saved.States != nil && !w.lasting { // the last checkpoint may still count on them
		if err := w.save(); err != nil {
			return err
		}
	}
	for _, name := range names {
		os.Remove(filepath.Join(w.dir, name))
	}
	return nil
}

// Close releases the workspace and its output. It deletes the scratch files, unless
// the output is uncommitted and a checkpoint needs them.
func (w *Workspace) Close() {
	for _, f := range w.files {
		f.Close()
	}
	clear(w.files)
	if w.dir != "" && !w.lasting && w.Output.spent() {
		w.Output.removeCheckpoint()
		os.RemoveAll(w.dir)
	}
	if w.dir = ""; w.Output != nil {
		w.Output.Close()
	}
}
