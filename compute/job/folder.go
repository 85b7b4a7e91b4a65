package job

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sort"
)

// SealFile is where Seal stores the states.
const SealFile = "state"

// InFolder returns a workspace whose files and states stay in dir, for another process to take up.
// It never checkpoints. If dir was sealed, Track finds the states as Seal left them.
func InFolder(env Env, dir string) (*Workspace, error) {
	w := Scratch(env)
	w.dir, w.lasting = dir, true
	saved, found := readCheckpoint(filepath.Join(dir, SealFile))
	if _, err := os.Stat(filepath.Join(dir, SealFile)); !found && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is damaged; delete that folder, and run the same command again", dir)
	}
	w.saved = saved
	return w, nil
}

// Seal makes the files and the tracked states of a workspace from InFolder durable.
func (w *Workspace) Seal() error { return w.saveTo(filepath.Join(w.dir, SealFile)) }

// Joined reads several files as one. Its stretches are in order.
type Joined []Stretch

// Stretch stands for the bytes of a Joined from Start up to the next stretch. They lie in File from Offset on.
type Stretch struct {
	File          io.ReaderAt
	Start, Offset int64
}

// ReadAt fills p from offset.
func (j Joined) ReadAt(p []byte, offset int64) (read int, err error) {
	for read < len(p) && err == nil {
		i := sort.Search(len(j), func(i int) bool { return j[i].Start > offset })
		part := p[read:]
		if i < len(j) {
			part = part[:min(int64(len(part)), j[i].Start-offset)]
		}
		var n int
		n, err = j[i-1].File.ReadAt(part, j[i-1].Offset+offset-j[i-1].Start)
		read, offset = read+n, offset+int64(n)
	}
	return read, err
}
