package mmap

import "golang.org/x/sys/unix"

func adviseHugePages(mapping []byte) {
	_ = unix.Madvise(mapping, unix.MADV_HUGEPAGE) // small pages work too, only slower
}
