package job

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/markern/markern/mmap"
)

// Ledger records the files that one run maps and writes, for the faults that show only across them: an input that
// changes under its mapping, and two outputs in one place. The zero value is ready, and a nil one records nothing.
// It is safe for concurrent use.
type Ledger struct {
	// StdoutTaken tells that the caller prints a result of its own, so that no Output may go to standard output.
	StdoutTaken bool

	lock    sync.Mutex // guards the fields below
	mapped  map[*mmap.File]version
	changed error // of an input that is no longer mapped
	writing map[string]bool
}

// Err names an input that changed while it was mapped. That voids what was computed, and explains any other error:
// a file that shrinks reads as zeros to the end of its last page, and faults only beyond.
// Outputs and checkpoints ask before they are committed.
func (l *Ledger) Err() error {
	if l == nil {
		return nil
	}
	l.lock.Lock()
	defer l.lock.Unlock()
	for _, v := range l.mapped {
		l.changed = cmp.Or(l.changed, v.check())
	}
	return l.changed
}

func (l *Ledger) watch(mapping *mmap.File, v version) {
	if l == nil {
		return
	}
	l.lock.Lock()
	defer l.lock.Unlock()
	if l.mapped == nil {
		l.mapped = map[*mmap.File]version{}
	}
	l.mapped[mapping] = v
	mapping.OnClose = func() {
		l.lock.Lock()
		defer l.lock.Unlock()
		l.changed = cmp.Or(l.changed, v.check())
		delete(l.mapped, mapping)
	}
}

// claim takes the place of an output until release, or returns false if another output has it.
func (l *Ledger) claim(place string) (release func(), ok bool) {
	if l == nil {
		return func() {}, true
	}
	l.lock.Lock()
	defer l.lock.Unlock()
	if l.writing[place] || place == Stdio && l.StdoutTaken {
		return nil, false
	}
	if l.writing == nil {
		l.writing = map[string]bool{}
	}
	l.writing[place] = true
	return sync.OnceFunc(func() {
		l.lock.Lock()
		defer l.lock.Unlock()
		delete(l.writing, place)
	}), true
}

// version is a regular file as it was when opened. The zero value stands for a pipe.
type version struct {
	name   string
	path   string
	opened fs.FileInfo
}

// check fails if the file has been written to. One that was deleted or replaced by a rename is still whole for its reader.
func (v version) check() error {
	if v.opened == nil {
		return nil
	}
	now, err := statInput(v.path)
	if err != nil || !os.SameFile(now, v.opened) || now.Size() == v.opened.Size() && now.ModTime().Equal(v.opened.ModTime()) {
		return nil
	}
	return fmt.Errorf("%s %w", v.name, ErrChanged)
}
