package job

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"golang.org/x/sys/unix"
)

// Workspace holds a job's scratch files and the state that lets it resume.
//
// Each step of the job keeps its progress in a value from Track, writes only to Output and
// to files from File, and calls Checkpoint whenever the two agree. After a kill, the same job
// finds those values as the last checkpoint saw them, and the files at least that far along.
// Its methods must not be called concurrently.
type Workspace struct {
	// Output is the job's result. It is nil in a workspace from Scratch.
	Output *Output

	env      Env
	dir      string // empty if the job cannot resume; its files then have no names
	identity string
	files    map[string]*File
	tracked  map[string]func(*gob.Encoder) error
	saved    checkpoint
	savedAt  time.Time
}

// checkpoint is stored beside the output, so that any other job that writes there voids it.
// The file is its gob encoding, then that encoding's CRC-32 in hexadecimal.
type checkpoint struct {
	Identity string
	Temp     string
	States   map[string][]byte
	Sizes    map[string]int64 // of the scratch files, and of the output under ""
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
	w.env.Temp, _ = filepath.Abs(cmp.Or(env.Temp, filepath.Dir(w.Output.path))) // as it just did for the output
	w.dir, w.savedAt = w.Output.scratchDir(w.env.Temp), time.Now()
	identity, repeatable := identify(settings, inputs)
	w.identity = identity
	if saved, found := w.Output.readCheckpoint(); found && repeatable && w.continues(saved) {
		env.Note("resuming from the last checkpoint")
		w.saved, w.Output.keep = saved, true
		return w, nil
	} else if found {
		env.Note("the inputs, options or scratch files changed since the last checkpoint: starting again")
	}
	dir := w.dir
	if !repeatable {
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
	if saved, found := o.readCheckpoint(); found {
		os.RemoveAll(o.scratchDir(saved.Temp))
	}
	o.removeCheckpoint()
	return o.file.Truncate(0)
}

func (o *Output) removeCheckpoint() {
	os.Remove(o.hidden("checkpoint"))
	os.Remove(o.hidden("checkpoint-new"))
}

func identify(settings string, inputs []string) (identity string, repeatable bool) {
	hash := sha256.New()
	if build, ok := debug.ReadBuildInfo(); ok {
		fmt.Fprintln(hash, build)
	}
	fmt.Fprintln(hash, settings)
	for _, path := range inputs {
		var info unix.Stat_t
		if path == Stdio || unix.Stat(path, &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFREG {
			return "", false
		}
		// The change time also shows an edit whose modification time was put back.
		fmt.Fprintln(hash, info.Ino, info.Size, info.Mtim, info.Ctim)
	}
	return string(hash.Sum(nil)), true
}

func (o *Output) readCheckpoint() (saved checkpoint, found bool) {
	data, err := os.ReadFile(o.hidden("checkpoint"))
	if err != nil || len(data) < 8 {
		return saved, false
	}
	body, sum := data[:len(data)-8], string(data[len(data)-8:])
	found = sum == stateSum(body) && gob.NewDecoder(bytes.NewReader(body)).Decode(&saved) == nil
	return saved, found
}

func stateSum(body []byte) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE(body)) }

// continues tells whether the checkpoint is this job's, and its files are still there.
func (w *Workspace) continues(saved checkpoint) bool {
	for name, size := range saved.Sizes {
		path := filepath.Join(w.dir, name)
		if name == "" {
			path = w.Output.hidden("partial")
		}
		if info, err := os.Stat(path); err != nil || info.Size() < size {
			return false
		}
	}
	_, err := os.Stat(w.dir)
	return err == nil && saved.Identity == w.identity && saved.Temp == w.env.Temp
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
			return nil, fmt.Errorf("%s: unreadable checkpoint: %w; delete it", w.Output.hidden("checkpoint"), err)
		}
	}
	return state, nil
}

func (w *Workspace) newFile(path string) *File {
	return &File{name: path, flag: "--temp", before: w.env.BeforeWrite}
}

// File returns the scratch file called name, with whatever an earlier run left in it.
func (w *Workspace) File(name string) (f *File, err error) {
	if f, ok := w.files[name]; ok {
		return f, nil
	}
	if w.dir == "" {
		f, err = TempFile(w.env)
	} else {
		f = w.newFile(filepath.Join(w.dir, name))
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
		delete(w.saved.Sizes, name)
	}
	if w.dir == "" {
		return nil
	}
	if w.saved.States != nil { // the last checkpoint may still count on them
		if err := w.save(); err != nil {
			return err
		}
	}
	for _, name := range names {
		os.Remove(filepath.Join(w.dir, name))
	}
	return nil
}

// Due tells whether Checkpoint would save, for a step that has buffers to flush first.
func (w *Workspace) Due() bool {
	return w.dir != "" && time.Since(w.savedAt) >= cmp.Or(w.env.CheckpointEvery, 30*time.Second)
}

// Checkpoint saves the tracked states if enough time has passed since the last save.
func (w *Workspace) Checkpoint() error {
	if !w.Due() {
		return nil
	}
	return w.save()
}

func (w *Workspace) save() error {
	next := checkpoint{Identity: w.identity, States: map[string][]byte{}, Sizes: map[string]int64{}, Temp: w.env.Temp}
	maps.Copy(next.States, w.saved.States) // of steps that this run has not reached again
	maps.Copy(next.Sizes, w.saved.Sizes)
	for name, encode := range w.tracked {
		var state bytes.Buffer
		if err := encode(gob.NewEncoder(&state)); err != nil {
			return err
		}
		next.States[name] = state.Bytes()
	}
	files := map[string]*File{"": w.Output.file}
	maps.Copy(files, w.files)
	for name, f := range files {
		info, err := f.file.Stat()
		if err = cmp.Or(err, f.sync()); err != nil {
			return err
		}
		next.Sizes[name] = info.Size()
	}
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(next); err != nil {
		return err
	}
	body.WriteString(stateSum(body.Bytes()))
	if err := w.writeState(body.Bytes()); err != nil {
		return err
	}
	w.saved, w.savedAt, w.Output.keep = next, time.Now(), true
	return nil
}

func (w *Workspace) writeState(data []byte) error {
	f := w.newFile(w.Output.hidden("checkpoint-new"))
	err := f.do(func() (err error) {
		if f.file, err = os.Create(f.name); err == nil {
			_, err = f.file.Write(data)
		}
		return err
	})
	defer f.Close()
	if err != nil {
		return err
	}
	if err := f.sync(); err != nil {
		return err
	}
	return f.rename(w.Output.hidden("checkpoint"))
}

// Close releases the workspace and its output. It deletes the scratch files, unless
// the output is uncommitted and a checkpoint needs them.
func (w *Workspace) Close() {
	for _, f := range w.files {
		f.Close()
	}
	clear(w.files)
	if w.dir != "" && (w.Output.committed || !w.Output.keep) {
		w.Output.removeCheckpoint()
		os.RemoveAll(w.dir)
	}
	if w.dir = ""; w.Output != nil {
		w.Output.Close()
	}
}
