package job

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	outputBuffer = 1 << 20
	stdoutName   = "standard output"
)

// Output is a result in the making. A regular file is written under a hidden name
// beside its path, and takes that path only on Commit. The hidden name is always the
// same, so that the next run resumes or replaces what a killed one left.
//
// A path that ends in .gz, .zst or .xz is compressed. Standard output, pipes and
// devices are written directly.
type Output struct {
	// Name is what to call it in messages.
	Name string
	// Size is how many bytes have been appended. A resumed job restores it.
	Size int64

	file        *File
	path        string // where Commit puts the file; empty for a pipe or device
	compression *compression
	ledger      *Ledger
	release     func() // gives up the place in the ledger, if it has one
	pending     []byte
	keep        bool // a checkpoint relies on the hidden file
	committed   bool
	draft       bool // a scratch file of a workspace, which never takes a name
}

// Create starts the output at path, which must be none of inputs. Call it before the
// long work, since it proves that the place is writable, and defer Close.
func Create(env Env, path string, inputs ...string) (*Output, error) {
	o, err := openOutput(env, path, inputs)
	if err != nil {
		return nil, err
	}
	if err := o.startAfresh(); err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

func openOutput(env Env, path string, inputs []string) (o *Output, err error) {
	o = &Output{Name: path, ledger: env.Ledger, file: &File{name: path, remedy: outputRemedy, before: env.BeforeWrite}}
	if o.compression = compressionOf(path); o.compression != nil && o.compression.member == nil {
		return nil, UsageError(fmt.Sprintf("%s: %s is read but not written; end the name in .gz, .zst or .xz", path, o.compression.name))
	}
	existing, _ := os.Stat(path) // Place reports a failure
	switch {
	case path == Stdio || path == "/dev/stdout":
		err = o.openStdout(inputs)
	case existing != nil && !existing.Mode().IsRegular() && !existing.IsDir():
		err = o.file.do(func() (err error) {
			o.file.file, err = os.OpenFile(path, os.O_WRONLY, 0)
			return err
		})
	default:
		err = o.openHidden(inputs, existing)
	}
	if err != nil && o.release != nil {
		o.release()
	}
	return o, err
}

func (o *Output) claim(place string) error {
	var free bool
	if o.release, free = o.ledger.claim(place); !free {
		return UsageError(o.Name + " would take two of this command's outputs; give each a file of its own")
	}
	return nil
}

func (o *Output) openStdout(inputs []string) error {
	o.Name, o.file.name, o.file.file = stdoutName, stdoutName, os.Stdout
	if info, err := os.Stdout.Stat(); err == nil {
		if err := refuseInputs(o.Name, info, inputs); err != nil {
			return err
		}
	}
	return o.claim(Stdio)
}

func (o *Output) hidden(suffix string) string {
	return filepath.Join(filepath.Dir(o.path), "."+filepath.Base(o.path)+"."+suffix)
}

func (o *Output) openHidden(inputs []string, replaces os.FileInfo) (err error) {
	if o.path, err = Place(o.Name, inputs...); err != nil {
		return err
	}
	if err := o.claim(o.path); err != nil {
		return err
	}
	err = o.file.do(func() (err error) {
		o.file.file, err = openLocked(o.hidden("partial"))
		return err
	})
	if err != nil {
		return err
	}
	if o.file.file == nil {
		return fmt.Errorf("%s: another job is writing it; wait for that one, or %s", o.Name, outputRemedy)
	}
	if replaces != nil {
		_ = o.file.file.Chmod(replaces.Mode().Perm()) // not every file system has modes
	}
	o.file.writeBack = true
	return nil
}

// Plain returns the file itself for writes at any offset, or nil if the output is
// compressed or not a file. The caller sets Size to its length before Commit.
func (o *Output) Plain() *File {
	if o.path == "" && !o.draft || o.compression != nil {
		return nil
	}
	return o.file
}

// ExpectCompressed fails if a compressed file's disk lacks room for a tenth of size, which text never beats by much.
func (o *Output) ExpectCompressed(size int64, what string) error {
	if o.path == "" {
		return nil
	}
	return o.file.ExpectSize(size/10, what+", even compressed,")
}

// Encode returns piece as it will stand in the output: itself, or compressed into
// scratch, which is reused. It is safe for concurrent use.
func (o *Output) Encode(piece []byte, scratch *[]byte) (encoded []byte, err error) {
	if o.compression == nil || len(piece) == 0 {
		return piece, nil
	}
	*scratch, err = o.compression.member((*scratch)[:0], piece)
	return *scratch, err
}

// Append adds what Encode returned to the output.
func (o *Output) Append(encoded []byte) error {
	if err := o.Flush(); err != nil {
		return err
	}
	return o.append(encoded)
}

func (o *Output) append(encoded []byte) error {
	if o.path != "" || o.draft {
		return o.file.Append(encoded, &o.Size)
	}
	return o.file.do(func() error {
		n, err := o.file.file.Write(encoded)
		o.Size += int64(n)
		return err
	})
}

// Write buffers, encodes and appends p.
func (o *Output) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), outputBuffer-len(o.pending))
		o.pending, rest = append(o.pending, rest[:n]...), rest[n:]
		if len(o.pending) == outputBuffer {
			if err := o.Flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

// Flush appends what Write has buffered.
func (o *Output) Flush() error {
	if len(o.pending) == 0 {
		return nil
	}
	encoded, err := o.Encode(o.pending, new([]byte))
	if err != nil {
		return err
	}
	o.pending = o.pending[:0]
	return o.append(encoded)
}

// Commit makes the output durable and gives it its name, unless the ledger says that an input has changed.
func (o *Output) Commit() error {
	if err := o.ledger.Err(); err != nil {
		return err
	}
	if err := o.Flush(); err != nil || o.path == "" {
		return err
	}
	if err := o.file.Truncate(o.Size); err != nil {
		return err
	}
	if err := o.file.Sync(); err != nil {
		return err
	}
	if err := o.file.rename(o.path); err != nil {
		return err
	}
	o.committed = true
	return nil
}

// Close releases the output, and discards it unless it was committed or a checkpoint needs it.
func (o *Output) Close() {
	if o.path != "" && !o.keep && !o.committed {
		os.Remove(o.file.file.Name())
	}
	if o.file.file != os.Stdout {
		o.file.Close()
	}
	if o.release != nil {
		o.release()
	}
	o.path = "" // a second Close must not remove another job's file
}

// Reopen returns a committed draft for reading.
func (o *Output) Reopen() (*Input, error) {
	if err := o.file.Truncate(o.Size); err != nil {
		return nil, err
	}
	fd, err := unix.Dup(int(o.file.file.Fd()))
	if err != nil {
		return nil, err
	}
	in := &Input{Name: o.Name, Size: o.Size, file: os.NewFile(uintptr(fd), o.Name)}
	return in, in.readHead(io.NewSectionReader(in.file, 0, o.Size))
}
