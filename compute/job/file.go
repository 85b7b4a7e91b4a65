package job

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/markern/markern/mmap"
)

// File is a file that a job writes, whose errors name the place and the remedy.
// Reads and writes at different offsets may run concurrently.
type File struct {
	file      *os.File
	name      string // for messages
	remedy    string // for a place that cannot be written
	writeBack bool   // start writing to disk at once, so that the final sync is short
	before    func(path string) error
	written   *written // if a checkpoint may come to rely on it
}

// TempFile returns a scratch file without a name, which not even a killed job leaves behind.
func TempFile(env Env) (*File, error) {
	dir := cmp.Or(env.Temp, os.TempDir())
	f := &File{name: dir, remedy: scratchRemedy, before: env.BeforeWrite}
	err := f.do(func() (err error) {
		if f.file, err = os.CreateTemp(dir, "markern-"); err != nil {
			return err
		}
		return os.Remove(f.file.Name())
	})
	return f, err
}

// do runs one step that changes the disk.
func (f *File) do(step func() error) (err error) {
	if f.before != nil {
		err = f.before(f.name)
	}
	if err == nil {
		err = step()
	}
	if err != nil {
		return writeError(f.name, f.remedy, err)
	}
	return nil
}

// What to do about a place that cannot be written.
const (
	outputRemedy  = "write it elsewhere"
	scratchRemedy = "choose another --temp"
)

func writeError(name, remedy string, err error) error {
	switch {
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
		remedy = "free some space and run the same command again, or " + remedy
	case errors.Is(err, unix.EFBIG):
		remedy = "raise `ulimit -f`, or " + remedy
	case errors.Is(err, unix.EPIPE) && name != stdoutName: // only there is it a reader's way to say "enough"
		return fmt.Errorf("%s: cannot write: its reader has gone; see why that program ended", name)
	}
	return fmt.Errorf("%s: cannot write: %w; %s", name, cause(err), remedy)
}

// WriteAt writes all of p at offset.
func (f *File) WriteAt(p []byte, offset int64) (n int, err error) {
	if len(p) == 0 {
		return 0, nil
	}
	err = f.do(func() (err error) {
		n, err = f.file.WriteAt(p, offset)
		return err
	})
	if err != nil {
		return n, err
	}
	if f.written.add(p, offset); f.writeBack && n >= 64<<10 {
		startWriteBack(f.file, offset, int64(n))
	}
	return n, nil
}

// Append writes p at *size, and advances *size if that succeeds. A resumable job
// keeps the size in its checkpoint, so whatever a killed run wrote beyond it is overwritten.
func (f *File) Append(p []byte, size *int64) error {
	if _, err := f.WriteAt(p, *size); err != nil {
		return err
	}
	*size += int64(len(p))
	return nil
}

// ReadAt fills p from offset.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(p, offset)
	if err != nil {
		err = fmt.Errorf("%s: cannot read back: %w; delete it and run again", f.name, cause(err))
	}
	return n, err
}

// Map maps the first size bytes. The mapping outlives the File.
func (f *File) Map(size int64) (*mmap.File, error) { return mmap.Map(f.file, size) }

// Truncate sets the length of the file.
func (f *File) Truncate(size int64) error {
	return f.do(func() error { return f.file.Truncate(size) })
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }

// Sync makes what was written durable.
func (f *File) Sync() error { return f.do(f.file.Sync) }

// Expect fails if the file's disk has no room for more bytes, which what describes.
func (f *File) Expect(more int64, what string) error {
	var disk unix.Statfs_t
	if unix.Fstatfs(int(f.file.Fd()), &disk) != nil || disk.Blocks == 0 {
		return nil // this file system does not tell, so the write itself will
	}
	if free := int64(disk.Bavail * uint64(disk.Bsize)); free < more {
		return fmt.Errorf("%s: %s needs %s, and the disk has %s free; free some space, or %s",
			f.name, what, Bytes(more), Bytes(free), f.remedy)
	}
	return nil
}

// ExpectSize is Expect for a file that will have size bytes in all, of which a resumed job has written some.
func (f *File) ExpectSize(size int64, what string) error {
	var info unix.Stat_t
	_ = unix.Fstat(int(f.file.Fd()), &info) // if it fails, no bytes count as written
	return f.Expect(size-512*info.Blocks, what)
}

// openLocked opens path, creating it if need be, and holds it against other
// processes until it is closed. It returns nil if another holds it.
func openLocked(path string) (*os.File, error) {
	for {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o666)
		if err != nil {
			return nil, err
		}
		// Any other failure means a file system without locks, as some clusters mount them.
		if errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
			return nil, file.Close()
		}
		opened, err := file.Stat()
		if err != nil {
			return nil, errors.Join(err, file.Close())
		}
		if named, err := os.Stat(path); err == nil && os.SameFile(opened, named) {
			return file, nil
		}
		file.Close() // its last holder renamed or removed it meanwhile
	}
}

// rename moves a synced file into place, and makes the move itself durable.
func (f *File) rename(to string) error {
	return f.do(func() error {
		if err := os.Rename(f.file.Name(), to); err != nil {
			return err
		}
		if folder, err := os.Open(filepath.Dir(to)); err == nil {
			_ = folder.Sync() // not every file system can sync a folder
			folder.Close()
		}
		return nil
	})
}
