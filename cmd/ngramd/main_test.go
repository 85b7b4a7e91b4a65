package main

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/markern/markern/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m, "ngramd", main) }

// slowPhase is a line of the log that only a slow or busy machine prints.
var slowPhase = regexp.MustCompile(`(?m)^\d\d:\d\d:\d\d ngramd: .*(in [\d.ms]+|left)\n`)

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true, Cmds: map[string]func(*testscript.TestScript, bool, []string){
		// exits CODE ARGS... runs ngramd, which must end with that code and one line on standard error.
		"exits": func(ts *testscript.TestScript, _ bool, args []string) {
			err := ts.Exec("ngramd", args[1:]...)
			if message := slowPhase.ReplaceAllString(ts.ReadFile("stderr"), ""); err == nil || err.Error() != "exit status "+args[0] || strings.Count(message, "\n") != 1 {
				ts.Fatalf("got %v and %q", err, message)
			}
		},
		// cut FROM TO copies a file without its last bytes, and flip FROM TO with a byte changed.
		"cut":  damage(func(data []byte) []byte { return data[:len(data)-9] }),
		"flip": damage(func(data []byte) []byte { data[len(data)/3] ^= 1; return data }),
	}})
}

func damage(change func([]byte) []byte) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(os.WriteFile(ts.MkAbs(args[1]), change([]byte(ts.ReadFile(args[0]))), 0o600))
	}
}

func TestAJobKilledAtRandomEndsWithTheSameBytes(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs each job many times")
	}
	input, random := testkit.File(t, t.TempDir(), "text", testkit.Zipf(1, 700_000, 20_000)), rand.New(rand.NewPCG(1, 1))
	for _, name := range []string{"m.arpa", "m.lm", "m.counts"} {
		dir, scratch := t.TempDir(), t.TempDir()
		job := func(options string) *exec.Cmd {
			command := map[bool]string{true: "count", false: "train"}[name == "m.counts"]
			return exec.Command("ngramd", append(strings.Fields(options), command, input, "--order", "4", "--temp", scratch, "-o", filepath.Join(dir, name))...)
		}
		start := time.Now()
		testkit.Must(t, job("").Run())
		whole, want, kills, resumed := time.Since(start), testkit.Content(t, filepath.Join(dir, name)), 0, 0
		for kills < 12 || resumed == 0 {
			// Memory and threads may differ from one attempt to the next.
			cmd, log := job("--checkpoint 2ms --memory 48MiB --threads "+strconv.Itoa(1+random.IntN(3))), &bytes.Buffer{}
			cmd.Stderr = log
			testkit.Must(t, cmd.Start())
			signal := []os.Signal{syscall.SIGKILL, syscall.SIGTERM}[random.IntN(2)]
			timer := time.AfterFunc(time.Duration(random.Float64()*float64(whole)), func() { _ = cmd.Process.Signal(signal) })
			err := cmd.Wait()
			if resumed += strings.Count(log.String(), "resuming"); err != nil && timer.Stop() {
				t.Fatalf("%s: failed of itself: %s", name, log)
			}
			if kills++; !bytes.Equal(testkit.Content(t, filepath.Join(dir, name)), want) || kills > 1000 {
				t.Fatalf("%s: other bytes after %d kills and %d resumptions", name, kills, resumed)
			}
		}
		testkit.Must(t, job("").Run())
		outputs, _ := os.ReadDir(dir)
		if left, _ := os.ReadDir(scratch); len(outputs) != 1 || len(left) != 0 || !bytes.Equal(testkit.Content(t, filepath.Join(dir, name)), want) {
			t.Errorf("%s: other bytes, or the files %v and %v", name, outputs, left)
		}
	}
}

func TestTwoJobsShareAScratchFolder(t *testing.T) {
	dir, scratch := t.TempDir(), t.TempDir()
	input := testkit.File(t, dir, "text", testkit.Zipf(1, 300_000, 20_000))
	var jobs []*exec.Cmd
	for _, name := range []string{"a", "b"} {
		jobs = append(jobs, exec.Command("ngramd", "train", input, "--memory", "48MiB", "--temp", scratch, "-o", filepath.Join(dir, name)))
		testkit.Must(t, jobs[len(jobs)-1].Start())
	}
	for _, job := range jobs {
		testkit.Must(t, job.Wait())
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 || !bytes.Equal(testkit.Content(t, filepath.Join(dir, "a")), testkit.Content(t, filepath.Join(dir, "b"))) {
		t.Errorf("the models differ, or %v is left", left)
	}
}
