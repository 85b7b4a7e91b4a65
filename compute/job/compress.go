package job

import (
	"bytes"
	"compress/bzip2"
	"io"
	"regexp"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	fastxz "github.com/mikelolasagasti/xz"
	"github.com/ulikunitz/xz"
)

// compression is a file format whose members may be concatenated, so that
// pieces of one output can be compressed in parallel.
type compression struct {
	name, suffix string
	matches      func(head []byte) bool
	reader       func(io.Reader) (io.Reader, error)
	member       func(dst, src []byte) ([]byte, error) // nil if we only read it
}

var compressions = []compression{
	{"gzip", ".gz", startsWith("\x1f\x8b\x08"), func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }, gzipMember},
	{"zstd", ".zst", startsWith("\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"), zstdReader, zstdMember},
	{"xz", ".xz", startsWith("\xfd7zXZ\x00"), xzReader, xzMember},
	{"bzip2", ".bz2", regexp.MustCompile(`^BZh[1-9](1AY&SY|\x17rE8P)`).Match, func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }, nil},
}

// compressionOf returns the compression that the name of an output asks for, or nil.
func compressionOf(path string) *compression {
	for i, c := range compressions {
		if strings.HasSuffix(strings.ToLower(path), c.suffix) {
			return &compressions[i]
		}
	}
	return nil
}

// IsCompressed tells whether an output with this name is compressed.
func IsCompressed(path string) bool { return compressionOf(path) != nil }

func startsWith(magics ...string) func([]byte) bool {
	return func(head []byte) bool {
		for _, magic := range magics {
			if bytes.HasPrefix(head, []byte(magic)) {
				return true
			}
		}
		return false
	}
}

func zstdReader(r io.Reader) (io.Reader, error) {
	// Without concurrency the decoder starts no goroutine, and so needs no Close.
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<31))
}

// xzReader takes a fifth less time than that of the package which writes xz, and knows the format's other filters.
func xzReader(r io.Reader) (io.Reader, error) { return fastxz.NewReader(r, 1<<31) }

var gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func gzipMember(dst, src []byte) ([]byte, error) {
	out, w := bytes.NewBuffer(dst), gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(w)
	w.Reset(out)
	return writeMember(out, w, src)
}

var zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
})

func zstdMember(dst, src []byte) ([]byte, error) {
	encoder, err := zstdEncoder()
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(src, dst), nil
}

func xzMember(dst, src []byte) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	w, err := xz.WriterConfig{DictCap: 1 << 20}.NewWriter(out)
	if err != nil {
		return nil, err
	}
	return writeMember(out, w, src)
}

func writeMember(out *bytes.Buffer, w io.WriteCloser, src []byte) ([]byte, error) {
	if _, err := w.Write(src); err != nil {
		return nil, err
	}
	err := w.Close()
	return out.Bytes(), err
}
