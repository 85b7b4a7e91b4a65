package faulttest

import (
	"compress/gzip"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/markern/markern/internal/testkit"
	"github.com/markern/markern/mmap"
)

// Gzip returns a gzip file of text, so many times over. It compresses about 1 MiB, and repeats that member.
func Gzip(t *testing.T, text string, times int) string {
	member := func(times int) string {
		var file strings.Builder
		w := gzip.NewWriter(&file)
		_, err := io.WriteString(w, strings.Repeat(text, times))
		testkit.Must(t, err)
		testkit.Must(t, w.Close())
		return file.String()
	}
	batch := max(1, 1<<20/len(text))
	if times <= batch {
		return member(times)
	}
	return strings.Repeat(member(batch), times/batch) + member(times%batch)
}

// NumPy returns an .npy file of these values, whatever type and shape its header claims.
func NumPy[T comparable](descr, shape string, values []T) string {
	return fmt.Sprintf("\x93NUMPY\x01\x00\x76\x00%-117s\n%s", fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': %s, }", descr, shape), mmap.Bytes(values))
}
