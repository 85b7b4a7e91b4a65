package container

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/markern/markern/compute/job"
)

// Writer lays sections out in an output. The first error sticks, and Commit returns it.
//
// The layout depends only on the calls made, so a resumed job repeats them and
// skips the writes that it has done.
type Writer struct {
	out  *job.Output
	file *job.File
	dir  directory
	end  int64
	err  error
}

// NewWriter starts a file of the given kind in out, which must be a plain file.
func NewWriter(out *job.Output, kind Kind) (*Writer, error) {
	w := &Writer{out: out, file: out.Plain(), dir: directory{Name: kind.Name, Sections: map[string]place{}}, end: alignment}
	if w.file == nil {
		return nil, job.UsageError(out.Name + ": " + kind.Name + " must be a plain file, since it is read in place; give -o a file name without .gz, .zst or .xz")
	}
	w.write(kind.header(), 0)
	return w, w.err
}

func (w *Writer) write(data []byte, offset int64) {
	if w.err == nil {
		_, w.err = w.file.WriteAt(data, offset)
	}
}

// File returns the file, for filling the places that Reserve returns.
func (w *Writer) File() *job.File { return w.file }

// Next returns where the next section will start. A section of unknown size is
// written from there, and reserved afterwards.
func (w *Writer) Next() int64 { return w.end }

// Reserve adds a section that the caller fills, and returns its offset in File.
func (w *Writer) Reserve(name string, size int64) int64 {
	at := place{w.end, size}
	w.dir.Sections[name] = at
	w.end = (at.Offset + size + Slack + alignment - 1) &^ (alignment - 1)
	w.write(make([]byte, w.end-at.Offset-size), at.Offset+size)
	return at.Offset
}

// Add adds a section that holds data.
func (w *Writer) Add(name string, data []byte) {
	w.write(data, w.Reserve(name, int64(len(data))))
}

// AddJSON adds a section that holds value as JSON.
func AddJSON[T any](w *Writer, name string, value T) {
	data, err := json.Marshal(value)
	w.err = cmp.Or(w.err, err)
	w.Add(name, data)
}

// Commit reads the sections back for their checksums, ends the file and commits the output.
func (w *Writer) Commit(ctx context.Context, env job.Env) error {
	if w.err != nil {
		return w.err
	}
	w.dir.Covered = w.end
	tail, err := w.checksums(ctx, env)
	if err != nil {
		return err
	}
	dir, err := json.Marshal(w.dir)
	if err != nil {
		return err
	}
	sums := len(tail)
	tail = append(tail, dir...)
	tail = le.AppendUint64(le.AppendUint64(tail, uint64(sums)), uint64(len(dir)))
	tail = le.AppendUint32(tail, Checksum(tail))
	w.write(tail, w.end)
	if w.out.Size = w.end + int64(len(tail)); w.err != nil {
		return w.err
	}
	return w.out.Commit()
}

func (w *Writer) checksums(ctx context.Context, env job.Env) ([]byte, error) {
	sums := make([]byte, 4*pages(w.end))
	buffers := make([][]byte, env.Workers())
	return sums, job.ForEach(ctx, len(buffers), len(sums)/4, func(worker, i int) error {
		if buffers[worker] == nil {
			buffers[worker] = make([]byte, pageSize)
		}
		offset := int64(i) << pageBits
		page := buffers[worker][:min(pageSize, w.end-offset)]
		_, err := w.file.ReadAt(page, offset)
		le.PutUint32(sums[4*i:], Checksum(page))
		return err
	})
}
