package container

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/mmap"
)

// File is an open container. It is safe for concurrent use.
type File struct {
	// Name is what to call it in messages.
	Name string
	// Kind is the one that matched, with the version that the file has.
	Kind Kind

	input   *job.Input
	mapping *mmap.File
	data    []byte // the mapping, or for a nested file a part of it
	nested  bool
	dir     directory
	sums    []byte
	checked []atomic.Uint32 // a bit for each page
}

// Open opens the file at path, which must be of one of kinds.
func Open(env job.Env, path string, kinds ...Kind) (*File, error) {
	in, err := job.Open(path)
	if err != nil {
		return nil, err
	}
	return Read(env, in, kinds...)
}

// Read is Open for an input that the caller has opened and not read from. It takes the input over.
func Read(env job.Env, in *job.Input, kinds ...Kind) (f *File, err error) {
	f = &File{Name: in.Name, input: in, mapping: &mmap.File{}}
	if err = f.open(env, kinds); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Nested opens a container that is stored whole as a section. It is valid until f is closed.
func (f *File) Nested(name string, kinds ...Kind) (*File, error) {
	s, err := f.Section(name)
	if err != nil {
		return nil, err
	}
	inner := &File{Name: f.Name, input: f.input, mapping: f.mapping, data: s.Data, nested: true}
	return inner, inner.identify(kinds)
}

func (f *File) open(env job.Env, kinds []Kind) error {
	switch head := f.input.Head; {
	case len(head) == 0:
		return f.wrongKind("empty", kinds)
	case !Is(head):
		return f.wrongKind("not a markern file", kinds)
	}
	mapping, err := f.input.Map(env)
	if err != nil {
		return err
	}
	f.mapping, f.data = mapping, mapping.Data
	return f.identify(kinds)
}

func (f *File) identify(kinds []Kind) error {
	if err := f.readDirectory(); err != nil {
		return err
	}
	if err := f.check(0, int64(headerSize)); err != nil {
		return err
	}
	i := slices.IndexFunc(kinds, func(k Kind) bool { return k.Matches(f.data) })
	if i < 0 {
		return f.wrongKind(f.dir.Name, kinds)
	}
	f.Kind = kinds[i]
	if f.Kind.Version = le.Uint32(f.data[len(magic)+tagSize:]); f.Kind.Version > kinds[i].Version {
		return fmt.Errorf("%s has format version %d, and this program reads up to %d; upgrade markern", f.Name, f.Kind.Version, kinds[i].Version)
	}
	return nil
}

func (f *File) wrongKind(is string, kinds []Kind) error {
	wanted := make([]string, len(kinds))
	for i, k := range kinds {
		if wanted[i] = k.Name; k.Maker != "" {
			wanted[i] += " (from `" + k.Maker + "`)"
		}
	}
	return fmt.Errorf("%s is %s; give %s", f.Name, is, strings.Join(wanted, " or "))
}

func (f *File) readDirectory() error {
	data := f.data
	cutShort := f.Damaged("its end is missing or wrong")
	if len(data) < alignment+trailerSize {
		return cutShort
	}
	trailer := data[len(data)-trailerSize:]
	room := uint64(len(data) - trailerSize - alignment)
	sums, dir := le.Uint64(trailer), le.Uint64(trailer[8:])
	if sums > room || dir > room-sums {
		return cutShort
	}
	covered := len(data) - trailerSize - int(sums+dir)
	tail := data[covered : len(data)-4]
	if Checksum(tail) != le.Uint32(trailer[16:]) || json.Unmarshal(tail[sums:sums+dir], &f.dir) != nil ||
		f.dir.Covered != int64(covered) || int64(sums) != 4*pages(f.dir.Covered) {
		return cutShort
	}
	for name, at := range f.dir.Sections {
		if at.Offset < 0 || at.Offset%alignment != 0 || at.Size < 0 || at.Offset > f.dir.Covered || at.Size > f.dir.Covered-Slack-at.Offset {
			return f.Damaged(fmt.Sprintf("section %q lies outside it", name))
		}
	}
	f.sums, f.checked = tail[:sums], make([]atomic.Uint32, (pages(f.dir.Covered)+31)/32)
	return nil
}

// Damaged returns the error for a file whose content is impossible.
func (f *File) Damaged(what string) error {
	return fmt.Errorf("%s is cut short or damaged: %s; copy it or make it again", f.Name, what)
}

// Size returns the length of the file.
func (f *File) Size() int64 { return int64(len(f.data)) }

// Has tells whether the file has a section.
func (f *File) Has(name string) bool {
	_, ok := f.dir.Sections[name]
	return ok
}

// Bytes returns a whole section, checked. It is aligned to 64 bytes, read-only, and valid until Close.
func (f *File) Bytes(name string) ([]byte, error) {
	s, err := f.Section(name)
	if err != nil {
		return nil, err
	}
	return s.Data, s.Check(0, int64(len(s.Data)))
}

// JSON decodes a section that AddJSON wrote.
func JSON[T any](f *File, name string) (value T, err error) {
	data, err := f.Bytes(name)
	if err == nil && json.Unmarshal(data, &value) != nil {
		err = f.Damaged(fmt.Sprintf("section %q is not understood", name))
	}
	return value, err
}

// Section is a section that its user checks piece by piece.
type Section struct {
	// Data is not yet checked. Its capacity reaches at least Slack bytes further.
	Data []byte

	file   *File
	offset int64
}

// Section returns a section without touching it.
func (f *File) Section(name string) (Section, error) {
	at, ok := f.dir.Sections[name]
	if !ok {
		return Section{}, f.Damaged(fmt.Sprintf("it has no section %q", name))
	}
	return Section{Data: f.data[at.Offset : at.Offset+at.Size], file: f, offset: at.Offset}, nil
}

// Check verifies the pages that hold Data[from:to], unless that was done before.
func (s *Section) Check(from, to int64) error { return s.file.check(s.offset+from, s.offset+to) }

// Release stops counting Data[from:to] as resident memory.
func (s *Section) Release(from, to int64) { s.file.mapping.Release(s.Data[from:to]) }

// Reader reads the section without mapping it in and without checking it,
// for data that carries checksums of its own.
func (s *Section) Reader() *io.SectionReader {
	return s.file.reader(s.Data)
}

// Reader reads the whole file, unchecked, for storing it as a section of another.
func (f *File) Reader() *io.SectionReader { return f.reader(f.data) }

func (f *File) reader(part []byte) *io.SectionReader {
	return io.NewSectionReader(f.input, int64(cap(f.mapping.Data)-cap(part)), int64(len(part)))
}

func (f *File) isChecked(page int64) bool { return f.checked[page/32].Load()>>(page%32)&1 != 0 }

func (f *File) check(from, to int64) error {
	for page := from >> pageBits; page<<pageBits < to; page++ {
		if f.isChecked(page) {
			continue
		}
		start, end := page<<pageBits, min((page+1)<<pageBits, f.dir.Covered)
		if Checksum(f.data[start:end]) != le.Uint32(f.sums[4*page:]) {
			return f.Damaged(fmt.Sprintf("bytes %d to %d fail their checksum", start, end-1))
		}
		f.checked[page/32].Or(1 << (page % 32))
	}
	return nil
}

// Verify checks every page, without keeping the file in memory.
func (f *File) Verify(ctx context.Context, env job.Env) error {
	const stretch = 2 << 20
	phase := env.Begin("verify", f.dir.Covered, "bytes")
	defer phase.End()
	return job.ForEach(ctx, env.Workers(), int((f.dir.Covered+stretch-1)/stretch), func(_, i int) error {
		from, to := int64(i)*stretch, min(int64(i+1)*stretch, f.dir.Covered)
		defer f.mapping.Release(f.data[from:to])
		phase.Add(to - from)
		return f.check(from, to)
	})
}

// Release stops counting the file as resident memory. It stays readable.
func (f *File) Release() { f.mapping.Release(f.data) }

// Close unmaps the file. No section may be used afterwards.
func (f *File) Close() error {
	if f.nested {
		return nil
	}
	f.input.Close()
	return f.mapping.Close()
}
