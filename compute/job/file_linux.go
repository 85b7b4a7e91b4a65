package job

import (
	"os"

	"golang.org/x/sys/unix"
)

func startWriteBack(file *os.File, offset, size int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE) // the final sync reports any failure
}

// evict drops what has reached the disk of a range, and of the pages that it shares with the range before.
func evict(file *os.File, offset, size int64) {
	const largestPage = 2 << 20
	start := max(0, offset-largestPage)
	_ = unix.Fadvise(int(file.Fd()), start, offset+size-start, unix.FADV_DONTNEED) // only advice
}
