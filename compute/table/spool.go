package table

import (
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/mmap"
)

// spool collects cells in memory and, past an eighth of the budget, in a scratch file.
type spool struct {
	env     job.Env
	memory  mmap.Array[float64]
	used    int
	file    *job.File
	size    int64
	mapping *mmap.File
}

func (s *spool) add(cells []float64) (err error) {
	if s.file == nil && int64(s.used+len(cells)) > s.env.Budget()/64 {
		if s.file, err = job.TempFile(s.env); err != nil {
			return err
		}
		defer s.memory.Free()
		if err := s.file.Append(mmap.Bytes(s.memory.Data[:s.used]), &s.size); err != nil {
			return err
		}
	}
	if s.file != nil {
		return s.file.Append(mmap.Bytes(cells), &s.size)
	}
	if s.used+len(cells) > len(s.memory.Data) {
		if err := s.memory.Grow(2 * (s.used + len(cells))); err != nil {
			return err
		}
	}
	s.used += copy(s.memory.Data[s.used:], cells)
	return nil
}

// finish returns the cells. Those in memory are too few for Array.Limit ever to release.
func (s *spool) finish() (mapping *mmap.File, err error) {
	if s.file == nil {
		return &mmap.File{Data: mmap.Bytes(s.memory.Data[:s.used])}, nil
	}
	s.mapping, err = s.file.Map(s.size)
	return s.mapping, err
}

func (s *spool) close() {
	if s.memory.Free(); s.file != nil {
		s.file.Close()
	}
	if s.mapping != nil {
		s.mapping.Close()
	}
}
