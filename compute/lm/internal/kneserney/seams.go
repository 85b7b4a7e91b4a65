package kneserney

import (
	"io"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/internal/tiny"
)

// seam is an end of a task's stretch of the output, which the task hands to the last step instead of writing.
// Over NFS, two machines that write to one page may lose each other's bytes, and in a model file they may even share a byte.
type seam struct {
	Offset int64
	Data   []byte
}

func pageSize() int64 { return int64(tiny.Or(64<<10, 16)) }

// cutSeams returns two seams for each stretch between a start and an end, which are in bits.
func cutSeams(starts, ends []int64) (seams []seam) {
	for i := range starts {
		from, to := starts[i]/8, (ends[i]+7)/8
		lo := min((from/pageSize()+1)*pageSize(), to)
		hi := max((to-1)/pageSize()*pageSize(), lo)
		seams = append(seams, seam{from, make([]byte, lo-from)}, seam{hi, make([]byte, to-hi)})
	}
	return seams
}

// seamed is a sink that keeps back what falls in its seams.
type seamed struct {
	sink
	seams []seam
}

func (s seamed) Stream(length int) io.WriterAt {
	return seamedStream{s.sink.Stream(length), s.seams[2*length], s.seams[2*length+1]}
}

type seamedStream struct {
	between    io.WriterAt
	head, tail seam
}

func (s seamedStream) WriteAt(p []byte, offset int64) (int, error) {
	upTo := func(end int64) int64 { return min(max(end-offset, 0), int64(len(p))) }
	lo, hi := upTo(s.head.Offset+int64(len(s.head.Data))), upTo(s.tail.Offset)
	if lo > 0 {
		copy(s.head.Data[offset-s.head.Offset:], p[:lo])
	}
	if hi < int64(len(p)) {
		copy(s.tail.Data[offset+hi-s.tail.Offset:], p[hi:])
	}
	_, err := s.between.WriteAt(p[lo:hi], offset+lo)
	return len(p), err
}

// sew adds the bits of seams to the file. Doing that twice changes nothing.
func sew(file *job.File, seams []seam) error {
	for _, s := range seams {
		present := make([]byte, len(s.Data))
		_, _ = file.ReadAt(present, s.Offset) // past the end of the file all is zero
		for i, b := range present {
			s.Data[i] |= b
		}
		if _, err := file.WriteAt(s.Data, s.Offset); err != nil {
			return err
		}
	}
	return nil
}
