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

// checkpoint is stored beside the output, so that any other job that writes there voids it.
// The file is its gob encoding, then that encoding's CRC-32C in hexadecimal.
type checkpoint struct {
	Identity string
	Temp     string
	States   map[string][]byte
	Files    map[string]savedFile // the scratch files, and the output under ""
}

func (o *Output) removeCheckpoint() {
	os.Remove(o.hidden("checkpoint"))
	os.Remove(o.hidden("checkpoint-new"))
}

// Identify returns a digest that changes with the program, the settings or any input, unless one is not a regular file.
func Identify(settings string, inputs []string) (identity string, repeatable bool) {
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
	return fmt.Sprintf("%x", hash.Sum(nil)), true
}

func readCheckpoint(path string) (saved checkpoint, found bool) {
	data, err := os.ReadFile(path)
	if err != nil || len(data) < 8 {
		return saved, false
	}
	body, sum := data[:len(data)-8], string(data[len(data)-8:])
	found = sum == stateSum(body) && gob.NewDecoder(bytes.NewReader(body)).Decode(&saved) == nil
	return saved, found
}

func stateSum(body []byte) string { return fmt.Sprintf("%08x", crc32.Checksum(body, castagnoli)) }

// continues tells whether the checkpoint is this job's, and its files are still as it left them.
func (w *Workspace) continues(saved checkpoint) bool {
	if _, err := os.Stat(w.dir); err != nil || saved.Identity != w.identity || saved.Temp != w.env.Temp {
		return false
	}
	phase := w.env.Begin("check earlier work", 0, "bytes")
	defer phase.End()
	for name, f := range saved.Files {
		path := filepath.Join(w.dir, name)
		if name == "" {
			path = w.Output.hidden("partial")
		}
		if !f.restore(path, phase) {
			return false
		}
	}
	return true
}

// Due tells whether Checkpoint would save, for a step that has buffers to flush first.
func (w *Workspace) Due() bool {
	return w.dir != "" && !w.lasting && time.Since(w.savedAt) >= w.env.CheckpointInterval()
}

// Checkpoint saves the tracked states if enough time has passed since the last save.
func (w *Workspace) Checkpoint() error {
	if !w.Due() {
		return nil
	}
	return w.save()
}

func (w *Workspace) save() error {
	if err := w.saveTo(w.Output.hidden("checkpoint")); err != nil {
		return err
	}
	w.savedAt, w.Output.keep = time.Now(), true
	return nil
}

func (w *Workspace) saveTo(path string) error {
	if err := w.env.Ledger.Err(); err != nil {
		return err
	}
	next := checkpoint{Identity: w.identity, States: map[string][]byte{}, Files: map[string]savedFile{}, Temp: w.env.Temp}
	maps.Copy(next.States, w.saved.States) // of steps that this run has not reached again
	maps.Copy(next.Files, w.saved.Files)
	for name, encode := range w.tracked {
		var state bytes.Buffer
		if err := encode(gob.NewEncoder(&state)); err != nil {
			return err
		}
		next.States[name] = state.Bytes()
	}
	files := maps.Clone(w.files)
	if w.Output != nil {
		files[""] = w.Output.file
	}
	for name, f := range files {
		spans := f.written.soFar() // first, since other threads may still write
		info, err := f.file.Stat()
		if err = cmp.Or(err, f.Sync()); err != nil {
			return err
		}
		next.Files[name] = savedFile{info.Size(), spans}
	}
	if err := w.writeState(path, next); err != nil {
		return err
	}
	w.saved = next
	return nil
}

func (w *Workspace) writeState(path string, state checkpoint) error {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(state); err != nil {
		return err
	}
	body.WriteString(stateSum(body.Bytes()))
	f := w.newFile(path + "-new")
	err := f.do(func() (err error) {
		if f.file, err = os.Create(f.name); err == nil {
			_, err = body.WriteTo(f.file)
		}
		return err
	})
	defer f.Close()
	if err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	return f.rename(path)
}
