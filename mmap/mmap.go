// Package mmap holds memory that the Go heap does not manage: read-only file
// mappings, and large arrays that return to the system the moment they are freed.
//
// Element types must hold no pointers, because the collector never scans this memory.
package mmap

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// File is a read-only mapping of a file. It outlives the descriptor it was made from.
//
// Reading past the end of a file that has since shrunk faults; job.Guard turns that into an error.
// It cannot do so within C, which therefore gets only copies.
type File struct {
	Data []byte
	// OnClose, if set, is called when the mapping ends.
	OnClose func()
}

// Map maps the first size bytes of f.
func Map(f *os.File, size int64) (*File, error) {
	if size == 0 {
		return &File{}, nil
	}
	data, err := unix.Mmap(int(f.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("%s: cannot map %d bytes: %w", f.Name(), size, err)
	}
	return &File{Data: data}, nil
}

// Release stops counting part, a slice of Data, as resident memory. It stays readable.
//
// The range widens to whole huge pages, since the kernel maps more than was touched.
func (f *File) Release(part []byte) {
	if len(part) == 0 {
		return
	}
	from := cap(f.Data) - cap(part)
	to := min(len(f.Data), roundUp(from+len(part), hugePage))
	_ = unix.Madvise(f.Data[from&^(hugePage-1):to], unix.MADV_DONTNEED) // only advice
}

// Close unmaps the file. No slice of Data may be used afterwards.
func (f *File) Close() error {
	data := f.Data
	if f.Data = nil; data == nil {
		return nil
	}
	if f.OnClose != nil {
		f.OnClose()
	}
	return unix.Munmap(data)
}

// Array is zeroed memory off the Go heap. Only the pages that are touched become resident.
type Array[T comparable] struct {
	Data    []T
	mapping []byte
}

const hugePage = 2 << 20

// Make returns an array of n elements, on huge pages where it is large enough to gain.
func Make[T comparable](n int) (*Array[T], error) {
	if n == 0 {
		return &Array[T]{}, nil
	}
	var element T
	size := n * int(unsafe.Sizeof(element))
	mapping, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("cannot allocate %d bytes: %w; lower --memory or free some memory", size, err)
	}
	if size >= 2*hugePage {
		adviseHugePages(mapping)
	}
	return &Array[T]{Data: Cast[T](mapping), mapping: mapping}, nil
}

// Grow moves the elements to a larger array of n, freeing the old one as it goes,
// so that the two are never resident together.
func (a *Array[T]) Grow(n int) error {
	larger, err := Make[T](n)
	if err != nil {
		return err
	}
	for at := 0; at < len(a.mapping); at += hugePage {
		part := a.mapping[at:min(at+hugePage, len(a.mapping))]
		copy(larger.mapping[at:], part)
		a.Forget(at, at+len(part))
	}
	a.Free()
	*a = *larger
	return nil
}

// Forget lets the system take back the whole huge pages between two byte offsets. Their content is then undefined.
func (a *Array[T]) Forget(from, to int) {
	if from, to = roundUp(from, hugePage), to&^(hugePage-1); from < to {
		_ = unix.Madvise(a.mapping[from:to], unix.MADV_DONTNEED) // only advice
	}
}

// Free returns the memory. No slice of Data may be used afterwards. A nil array is allowed.
func (a *Array[T]) Free() {
	if a != nil && a.mapping != nil {
		_ = unix.Munmap(a.mapping) // fails only for an address that Make did not return
		*a = Array[T]{}
	}
}

// Cast views b, which must be aligned for T, as whole elements in the machine's byte order.
func Cast[T comparable](b []byte) []T {
	var element T
	n := len(b) / int(unsafe.Sizeof(element))
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), n)
}

// Bytes views the memory of s.
func Bytes[T comparable](s []T) []byte {
	var element T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(element)))
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }
