package faulttest

import (
	"fmt"

	"github.com/markern/markern/mmap"
)

// NumPy returns an .npy file of these values, whatever type and shape its header claims.
func NumPy[T comparable](descr, shape string, values []T) string {
	return fmt.Sprintf("\x93NUMPY\x01\x00\x76\x00%-117s\n%s", fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': %s, }", descr, shape), mmap.Bytes(values))
}
