package bench

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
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
	spread := runTasks(b, work("spread.arpa"), func(options string) usage {
		return ngramd(b, "train --order 5 --threads 1 --tasks 16 "+options+" -o", work("spread.arpa"), corpus(b))
	})
	if !bytes.Equal(digest(b, work("m.arpa")), digest(b, work("spread.arpa"))) {
		b.Fatal("the models differ")
	}
	testkit.Must(b, os.Remove(work("spread.arpa")))
	spread.report(b, alone.cpuSeconds)
}

// BenchmarkSixteenTallTasks does the same for a Nyström fit, beside the same one-pass method in one task.
func BenchmarkSixteenTallTasks(b *testing.B) {
	fit := func(tasks int) taskCosts {
		output := filepath.Join(b.TempDir(), "tall.krr")
		return runTasks(b, output, func(options string) usage {
			options = fmt.Sprint("fit --scale none --no-intercept --gamma 0.02 --alpha 1 --centres 3000 --quiet --tasks ", tasks, " ", options)
			paths := []string{workload(b, "tall", "x"), "--targets", workload(b, "tall", "y"), "-o", output}
			return run(b, exec.Command(program(b, "krrbatch"), append(strings.Fields(options), paths...)...))
		})
	}
	fit(16).report(b, fit(1).all)
}

// taskCosts is the CPU seconds of a cluster job, and the most that its folder held.
type taskCosts struct {
	steps                map[string]float64
	all, serial, scratch float64
	files                int
}

func runTasks(b *testing.B, output string, task func(options string) usage) taskCosts {
	c := taskCosts{steps: map[string]float64{}}
	for line := range strings.Lines(string(task("--step list").output)) {
		var (
			step  string
			tasks int
		)
		_, err := fmt.Sscan(line, &step, &tasks)
		testkit.Must(b, err)
		for i := range tasks {
			c.steps[step] += task(fmt.Sprint("--step ", step, " --index ", i)).cpuSeconds
		}
		if c.all += c.steps[step]; tasks == 1 {
			c.serial += c.steps[step]
		}
		size, count := folderUse(b, output+".work")
		c.scratch, c.files = max(c.scratch, size), max(c.files, count)
	}
	return c
}

func (c taskCosts) report(b *testing.B, alone float64) {
	for step, cpu := range c.steps {
		b.ReportMetric(cpu, step+"-cpu-sec")
	}
	b.ReportMetric(c.all*1e9, "ns/op")
	b.ReportMetric(alone, "unsplit-cpu-sec")
	b.ReportMetric(c.all/alone, "times-the-cpu")
	b.ReportMetric(100*c.serial/c.all, "serial-%")
	b.ReportMetric(c.scratch, "scratch-MiB")
	b.ReportMetric(float64(c.files), "files")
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
