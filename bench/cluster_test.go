package bench

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/markern/markern/internal/testkit"
)

// BenchmarkSixteenTasks runs the tasks of a cluster job one after another, beside one process out of core.
func BenchmarkSixteenTasks(b *testing.B) {
	os.Remove(work("m.arpa"))
	alone := ngramd(b, "train --order 5 --threads 1 --memory 256MiB -o", work("m.arpa"), corpus(b))
	task := func(options string) usage {
		return ngramd(b, "train --order 5 --threads 1 --tasks 16 "+options+" -o", work("spread.arpa"), corpus(b))
	}
	var (
		all, serial, scratch float64
		files                int
	)
	for line := range strings.Lines(string(task("--step list").output)) {
		var (
			step  string
			tasks int
			cpu   float64
		)
		_, err := fmt.Sscan(line, &step, &tasks)
		testkit.Must(b, err)
		for i := range tasks {
			cpu += task(fmt.Sprint("--step ", step, " --task ", i)).cpuSeconds
		}
		if all += cpu; tasks == 1 {
			serial += cpu
		}
		b.ReportMetric(cpu, step+"-cpu-sec")
		size, count := folderUse(b, work("spread.arpa.work"))
		scratch, files = max(scratch, size), max(files, count)
	}
	if !bytes.Equal(digest(b, work("m.arpa")), digest(b, work("spread.arpa"))) {
		b.Fatal("the models differ")
	}
	testkit.Must(b, os.Remove(work("spread.arpa")))
	b.ReportMetric(all*1e9, "ns/op")
	b.ReportMetric(alone.cpuSeconds, "one-process-cpu-sec")
	b.ReportMetric(all/alone.cpuSeconds, "times-the-cpu")
	b.ReportMetric(100*serial/all, "serial-%")
	b.ReportMetric(scratch, "scratch-MiB")
	b.ReportMetric(float64(files), "files")
}

// folderUse returns the MiB and the number of the files of a job's folder, without the output in the making.
func folderUse(b *testing.B, folder string) (mib float64, files int) {
	testkit.Must(b, filepath.Walk(folder, func(path string, info fs.FileInfo, err error) error {
		if files++; err == nil && filepath.Base(path) != "output" {
			mib += float64(info.Sys().(*syscall.Stat_t).Blocks) / 2048
		}
		return err
	}))
	return mib, files
}

func digest(b *testing.B, path string) []byte {
	file, err := os.Open(path)
	testkit.Must(b, err)
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	testkit.Must(b, err)
	return hash.Sum(nil)
}
