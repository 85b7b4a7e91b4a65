package job

import (
	"cmp"
	"errors"
	"io"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/markern/markern/mmap"
)

const (
	diskBlock    = 4096 // direct writes start and end on these
	streamBuffer = 1 << 20
	streamWrites = 4 // in flight
)

// Streams writes a large file as a few runs of appends, past the page cache where the system
// allows. That spares the processor most of the cost of writing, leaves the cache to others,
// and leaves the final sync nothing to do. Its methods must not be called concurrently.
type Streams struct {
	file   *File
	direct *File // nil if the file system has no direct writes
	memory *mmap.Array[byte]
	idle   chan []byte
	runs   []run

	writes  sync.WaitGroup
	lock    sync.Mutex
	failure error
}

// run is the bytes of one stream that are not yet written.
type run struct {
	buffer   []byte // stands for the file from start on
	start    int64
	from, to int // of the bytes in buffer
}

// StreamMemory returns the bytes that n streams take.
func StreamMemory(n int) int64 { return int64(n+streamWrites) * streamBuffer }

// Streams starts n streams into f, which will have size bytes. Close them after use.
func (f *File) Streams(n int, size int64) (s *Streams, err error) {
	s = &Streams{file: f, idle: make(chan []byte, n+streamWrites), runs: make([]run, n)}
	if size < streamBuffer {
		return s, nil
	}
	if err := f.do(func() error { return allocate(f.file, size) }); err != nil {
		return nil, err
	}
	if direct := openDirect(f.file); direct != nil {
		s.direct = &File{file: direct, name: f.name, remedy: f.remedy, before: f.before, written: f.written}
		if s.memory, err = mmap.Make[byte](int(StreamMemory(n))); err != nil {
			return nil, errors.Join(err, direct.Close())
		}
		for at := 0; at < len(s.memory.Data); at += streamBuffer {
			s.idle <- s.memory.Data[at : at+streamBuffer]
		}
	}
	return s, nil
}

// Stream returns the writer of stream i, each of whose writes must start where the last ended.
func (s *Streams) Stream(i int) io.WriterAt {
	if s.direct == nil {
		return s.file
	}
	return stream{s, &s.runs[i]}
}

type stream struct {
	*Streams
	*run
}

func (s stream) WriteAt(p []byte, offset int64) (int, error) {
	for rest := p; len(rest) > 0; {
		if s.buffer == nil {
			at := int(offset % diskBlock)
			*s.run = run{<-s.idle, offset - int64(at), at, at}
		}
		n := copy(s.buffer[s.to:], rest)
		if s.to, rest, offset = s.to+n, rest[n:], offset+int64(n); s.to == streamBuffer {
			s.send(s.run)
		}
	}
	return len(p), s.err()
}

func (s *Streams) send(r *run) {
	full := *r
	*r = run{}
	s.writes.Go(func() {
		err := s.write(full)
		s.idle <- full.buffer
		s.lock.Lock()
		defer s.lock.Unlock()
		s.failure = cmp.Or(s.failure, err)
	})
}

// write writes the whole blocks of r directly. The odd ends, whose blocks other streams share, go through the cache.
func (s *Streams) write(r run) error {
	lo := min((r.from+diskBlock-1)&^(diskBlock-1), r.to)
	hi := max(r.to&^(diskBlock-1), lo)
	_, err := s.direct.WriteAt(r.buffer[lo:hi], r.start+int64(lo))
	if errors.Is(err, unix.EINVAL) { // this device wants larger blocks
		_, err = s.file.WriteAt(r.buffer[lo:hi], r.start+int64(lo))
	}
	_, errHead := s.file.WriteAt(r.buffer[r.from:lo], r.start+int64(r.from))
	_, errTail := s.file.WriteAt(r.buffer[hi:r.to], r.start+int64(hi))
	return cmp.Or(err, errHead, errTail)
}

func (s *Streams) err() error {
	s.lock.Lock()
	defer s.lock.Unlock()
	return s.failure
}

// Flush returns once all that was written is in the file.
func (s *Streams) Flush() error {
	for i := range s.runs {
		if s.runs[i].buffer != nil {
			s.send(&s.runs[i])
		}
	}
	s.writes.Wait()
	return s.err()
}

// Close discards what was not flushed.
func (s *Streams) Close() {
	s.writes.Wait()
	if s.memory.Free(); s.direct != nil {
		s.direct.Close()
	}
}
