package job

import (
	"os"

	"golang.org/x/sys/unix"
)

func startWriteBack(file *os.File, offset, size int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE) // the final sync reports any failure
}
