//go:build !linux

package job

import "os"

func startWriteBack(*os.File, int64, int64) {}

func evict(*os.File, int64, int64) {}
