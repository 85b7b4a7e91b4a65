package job

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/markern/markern/mmap"
)

// Stdio is the path of standard input, and of standard output.
const Stdio = "-"

const headSize = 4096

// Input is a file, a pipe or standard input, decompressed if its first bytes say so.
type Input struct {
	// Name is what to call it in messages.
	Name string
	// Head is the start of the content, up to 4 KiB, for telling formats apart.
	Head []byte
	// Size is the length of the content of a plain file, and -1 for anything else.
	Size int64
	// Regular tells that the path can be opened again for the same content.
	Regular bool

	file    *os.File
	content io.Reader
	version version
	read    int64
	small   bool
}

// Open opens path for reading.
func Open(path string) (*Input, error) {
	in := &Input{Name: "standard input", Size: -1, file: os.Stdin}
	if path != Stdio {
		file, err := os.Open(path)
		if err != nil {
			return nil, openError(path, err)
		}
		in.Name, in.file = path, file
	}
	if err := in.inspect(path); err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

// MaxSmall is the most content of a list or another such file that is held in memory whole.
const MaxSmall = 256 << 20

// OpenSmall is Open for a file that will be held in memory whole. Reading fails past MaxSmall bytes.
func OpenSmall(path string) (*Input, error) {
	in, err := Open(path)
	if err != nil {
		return nil, err
	}
	if in.small = true; in.Size > MaxSmall {
		in.Close()
		return nil, in.tooLarge()
	}
	return in, nil
}

func (in *Input) tooLarge() error {
	return fmt.Errorf("%s holds more than %s, which is the limit for a list; check that it is the right file", in.Name, Bytes(MaxSmall))
}

func openError(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w; check the path", path, fs.ErrNotExist)
	}
	if errors.Is(err, unix.EMFILE) {
		return fmt.Errorf("%s: cannot read: %w; raise `ulimit -n`, or merge the inputs in groups", path, cause(err))
	}
	return fmt.Errorf("%s: cannot read: %w; check the path and its permissions", path, cause(err))
}

// cause strips the operation and path from a system error, since our messages give their own.
func cause(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}

func (in *Input) inspect(path string) error {
	info, err := in.file.Stat()
	if err != nil {
		return openError(in.Name, err)
	}
	if info.IsDir() {
		return fmt.Errorf("%s is a folder; name the files in it, as in %s/*", in.Name, in.Name)
	}
	in.Regular = info.Mode().IsRegular() && in.file != os.Stdin
	if info.Mode().IsRegular() && info.Size() > 0 {
		in.version = version{in.Name, path, info}
	}
	if err := in.readHead(in.file); err != nil {
		return err
	}
	for _, c := range compressions {
		if c.matches(in.Head) {
			plain, err := c.reader(bufio.NewReaderSize(in.content, 64<<10))
			if err != nil {
				return in.readError(err)
			}
			return in.readHead(plain)
		}
	}
	if in.Regular && info.Size() >= int64(len(in.Head)) { // files in /proc claim to be empty
		in.Size = info.Size()
	}
	return nil
}

func (in *Input) readHead(r io.Reader) error {
	head := bytes.NewBuffer(make([]byte, 0, headSize+bytes.MinRead)) // with room for all, so that one read will do
	if _, err := head.ReadFrom(io.LimitReader(r, headSize)); err != nil {
		return in.readError(err)
	}
	in.Head, in.content = head.Bytes(), io.MultiReader(head, r)
	if in.version.opened != nil && int64(len(in.Head)) < min(headSize, in.version.opened.Size()) {
		return in.version.check() // or what is left would be taken for another format
	}
	return nil
}

// Read reads the content from its start; Head does not consume it. A file that has changed meanwhile ends in an error.
func (in *Input) Read(p []byte) (int, error) {
	n, err := in.content.Read(p)
	switch in.read += int64(n); {
	case in.small && in.read > MaxSmall:
		err = in.tooLarge()
	case errors.Is(err, io.EOF):
		err = cmp.Or(in.version.check(), io.EOF)
	case err != nil:
		err = in.readError(err)
	}
	return n, err
}

func (in *Input) readError(err error) error {
	if errors.Is(err, io.EOF) { // which a reader further on would take for the proper end
		err = io.ErrUnexpectedEOF
	}
	return cmp.Or(in.version.check(), fmt.Errorf("%s: cannot read: %w; the file is cut short or damaged, so copy it again", in.Name, err))
}

// Map maps the whole content, of which nothing may have been read. A pipe or a
// compressed file is first copied to a nameless scratch file. The mapping outlives the Input.
func (in *Input) Map(env Env) (*mmap.File, error) {
	if in.Size < 0 {
		copied, err := TempFile(env)
		if err != nil {
			return nil, err
		}
		size, err := io.CopyBuffer(io.NewOffsetWriter(copied, 0), in, make([]byte, 1<<20))
		in.Close()
		if in.file, in.Size, in.version = copied.file, size, (version{}); err != nil {
			return nil, err
		}
	}
	mapping, err := mmap.Map(in.file, in.Size)
	if err == nil {
		env.Ledger.watch(mapping, in.version)
	}
	return mapping, err
}

// ReadAt reads from a plain file, or from any input after Map.
func (in *Input) ReadAt(p []byte, offset int64) (int, error) {
	n, err := in.file.ReadAt(p, offset)
	if err != nil {
		err = in.readError(cause(err))
	}
	return n, err
}

// Close closes the file; standard input stays open.
func (in *Input) Close() error {
	if in.file == os.Stdin {
		return nil
	}
	return in.file.Close()
}
