package job

import (
	"hash/crc32"
	"io"
	"maps"
	"os"
	"sync"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// span is consecutive writes to a file. Its last byte stands apart from the checksum, because
// a writer of bits writes that byte again, perhaps after the last checkpoint.
type span struct {
	Start int64
	Sum   uint32
	Last  byte
}

// spans are known by the offset of their last byte.
type spans map[int64]span

// written sums what goes into a file, so that a resumed job trusts nothing that has since been damaged.
// A nil one records nothing. It is safe for concurrent use.
type written struct {
	lock  sync.Mutex
	spans spans
}

func newWritten(before spans) *written {
	w := &written{spans: spans{}}
	maps.Copy(w.spans, before)
	return w
}

// add records a write of at least one byte.
func (w *written) add(p []byte, offset int64) {
	if w == nil {
		return
	}
	w.lock.Lock()
	defer w.lock.Unlock()
	s, found := w.spans[offset]
	if found {
		delete(w.spans, offset)
	} else if s, found = w.spans[offset-1]; found {
		delete(w.spans, offset-1)
		s.Sum = crc32.Update(s.Sum, castagnoli, []byte{s.Last})
	} else {
		s.Start = offset
	}
	last := len(p) - 1
	w.spans[offset+int64(last)] = span{s.Start, crc32.Update(s.Sum, castagnoli, p[:last]), p[last]}
}

// Disown tells that no later checkpoint relies on what has been written so far, whose space may then be used again.
func (f *File) Disown() {
	if w := f.written; w != nil {
		w.lock.Lock()
		defer w.lock.Unlock()
		clear(w.spans)
	}
}

func (w *written) soFar() spans {
	if w == nil {
		return nil
	}
	w.lock.Lock()
	defer w.lock.Unlock()
	return maps.Clone(w.spans)
}

// savedFile is a file as a checkpoint saw it.
type savedFile struct {
	Size  int64
	Spans spans
}

// restore puts back the last byte of each span, and tells whether all the others are as they were written.
func (f savedFile) restore(path string, phase *Phase) bool {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() < f.Size {
		return false
	}
	for last, s := range f.Spans {
		if last >= f.Size {
			return false
		} else if _, err := file.WriteAt([]byte{s.Last}, last); err != nil {
			return false
		}
	}
	buffer := make([]byte, 1<<20)
	for last, s := range f.Spans {
		sum := crc32.New(castagnoli)
		n, err := io.CopyBuffer(sum, io.NewSectionReader(file, s.Start, last-s.Start), buffer)
		if phase.Add(n); err != nil || sum.Sum32() != s.Sum {
			return false
		}
	}
	return true
}
