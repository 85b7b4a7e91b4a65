//go:build !linux

package job

import "os"

func startWriteBack(*os.File, int64, int64) {}

func allocate(*os.File, int64) error { return nil }

func openDirect(*os.File) *os.File { return nil }
