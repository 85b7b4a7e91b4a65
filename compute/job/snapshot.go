package job

import (
	"fmt"
	"time"
)

// Snapshots lets an iteration that updates arrays in place resume, by copying them to scratch files now and then.
type Snapshots struct {
	w      *Workspace
	name   string
	arrays [][]byte
	step   *int
	due    time.Time
}

// Snapshot starts keeping arrays for the step of the job called name. In a resumed job it fills them
// as they were last saved, and returns how many iterations had then been done.
func (w *Workspace) Snapshot(name string, arrays ...[]byte) (s *Snapshots, done int, err error) {
	s = &Snapshots{w: w, name: name, arrays: arrays}
	s.postpone(0)
	if s.step, err = Track[int](w, name); err != nil || *s.step == 0 {
		return s, 0, err
	}
	return s, *s.step, s.transfer((*File).ReadAt)
}

// postpone sets the next save far enough off that saving takes a twentieth of the time at most.
func (s *Snapshots) postpone(took time.Duration) {
	s.due = time.Now().Add(max(s.w.env.CheckpointInterval(), 20*took))
}

func (s *Snapshots) file() string { return fmt.Sprint(s.name, "-", *s.step) }

func (s *Snapshots) transfer(move func(*File, []byte, int64) (int, error)) error {
	f, err := s.w.File(s.file())
	var at int64
	for i := 0; err == nil && i < len(s.arrays); i++ {
		_, err = move(f, s.arrays[i], at)
		at += int64(len(s.arrays[i]))
	}
	return err
}

// Save records the arrays as they are after done iterations, if a checkpoint is due.
func (s *Snapshots) Save(done int) error {
	started, old := time.Now(), s.file()
	if s.w.dir == "" || started.Before(s.due) || done == *s.step {
		return nil
	}
	*s.step = done
	if err := s.transfer((*File).WriteAt); err != nil {
		return err
	}
	defer func() { s.postpone(time.Since(started)) }()
	if err := s.w.save(); err != nil {
		return err
	}
	return s.w.Drop(old)
}

// Hold records arrays that will not change again, as after one iteration. The next checkpoint takes them in.
func (s *Snapshots) Hold() error {
	if s.w.dir == "" || *s.step > 0 {
		return nil
	}
	*s.step = 1
	return s.transfer((*File).WriteAt)
}
