package job

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const outputBuffer = 1 << 20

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

func openOutput(env Env, path string, inputs []string) (*Output, error) {
	o := &Output{Name: path, file: &File{name: path, flag: "-o", before: env.BeforeWrite}}
	if path == Stdio {
		o.Name, o.file.name, o.file.file = "standard output", "standard output", os.Stdout
		return o, nil
	}
	if o.compression = compressionOf(path); o.compression != nil && o.compression.member == nil {
		return nil, UsageError(fmt.Sprintf("%s: %s is read but not written; end the name in .gz, .zst or .xz", path, o.compression.name))
	}
	existing, err := os.Stat(path)
	switch {
	case err != nil:
		return o, o.openHidden(path, nil)
	case existing.IsDir():
		return nil, UsageError(path + " is a folder; give -o the name of a file")
	case !existing.Mode().IsRegular():
		return o, o.file.do(func() (err error) {
			o.file.file, err = os.OpenFile(path, os.O_WRONLY, 0)
			return err
		})
	}
	for _, input := range inputs {
		if info, err := statInput(input); err == nil && os.SameFile(info, existing) {
			return nil, UsageError(path + " is also an input, and would be lost; choose another output")
		}
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return o, o.openHidden(path, existing)
}

func statInput(path string) (os.FileInfo, error) {
	if path == Stdio {
		return os.Stdin.Stat()
	}
	return os.Stat(path)
}

func (o *Output) hidden(suffix string) string {
	return filepath.Join(filepath.Dir(o.path), "."+filepath.Base(o.path)+"."+suffix)
}

func (o *Output) openHidden(path string, replaces os.FileInfo) error {
	err := o.file.do(func() (err error) {
		if o.path, err = filepath.Abs(path); err != nil {
			return err
		}
		o.file.file, err = openLocked(o.hidden("partial"))
		return err
	})
	if err != nil {
		return err
	}
	if o.file.file == nil {
		return fmt.Errorf("%s: another job is writing it; wait for that one, or choose another -o", o.Name)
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

// Commit makes the output durable and gives it its name.
func (o *Output) Commit() error {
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
