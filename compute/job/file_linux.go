package job

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func startWriteBack(file *os.File, offset, size int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE) // the final sync reports any failure
}

// allocate claims the space of a file at once, where the file system can. Direct writes into it then need no lock.
func allocate(file *os.File, size int64) error {
	if err := unix.Fallocate(int(file.Fd()), 0, 0, size); errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return err
	}
	return nil
}

// openDirect opens file again for writes that pass the cache, or returns nil.
func openDirect(file *os.File) *os.File {
	direct, _ := os.OpenFile(file.Name(), os.O_WRONLY|unix.O_DIRECT|unix.O_NOFOLLOW, 0)
	return direct
}
