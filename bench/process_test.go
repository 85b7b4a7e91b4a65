package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/markern/markern/internal/testkit"
)

// workDir holds the programs and the inputs that several benchmarks use.
var workDir string

func TestMain(m *testing.M) {
	var err error
	if workDir, err = os.MkdirTemp("", "markern-bench-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	if err := printTable(os.Stdout); err != nil {
		code = 1
	}
	os.RemoveAll(workDir)
	os.Exit(code)
}

var built sync.Map

// program builds ngramd or krrbatch once, and returns its path.
func program(b *testing.B, name string) string {
	b.Helper()
	path := filepath.Join(workDir, name)
	if _, done := built.LoadOrStore(name, true); !done {
		build := exec.Command("go", "build", "-o", path, "../cmd/"+name)
		if name == "ngramd" {
			build.Env = append(os.Environ(), "CGO_ENABLED=0") // as it is shipped
		}
		run(b, build)
	}
	return path
}

// peer returns the path of another program, or skips.
func peer(b *testing.B, name string) string {
	b.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		b.Skipf("the peer %s is not on PATH", name)
	}
	return path
}

// usage is what a process took, from its start to its exit.
type usage struct {
	seconds, cpuSeconds, peakMiB float64
	output                       []byte // unless the command had its own Stdout
	program                      string
}

func run(b *testing.B, cmd *exec.Cmd) usage {
	b.Helper()
	var stdout, stderr bytes.Buffer
	if cmd.Stderr = &stderr; cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	forgetPeak() // a child's peak starts at its parent's
	start := time.Now()
	if err := cmd.Run(); err != nil {
		b.Fatalf("%v: %v\n%s", cmd.Args, err, stderr.Bytes())
	}
	state := cmd.ProcessState
	return usage{
		time.Since(start).Seconds(), (state.UserTime() + state.SystemTime()).Seconds(),
		float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024, stdout.Bytes(), filepath.Base(cmd.Path),
	}
}

// forgetPeak resets this process's peak memory, where Linux allows that.
func forgetPeak() {
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
}

// reading makes the file at path the standard input of cmd.
func reading(b *testing.B, path string, cmd *exec.Cmd) *exec.Cmd {
	b.Helper()
	file, err := os.Open(path)
	testkit.Must(b, err)
	b.Cleanup(func() { file.Close() })
	cmd.Stdin = file
	return cmd
}
