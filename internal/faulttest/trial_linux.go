package faulttest

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/internal/testkit"
	"github.com/markern/markern/mmap"
)

const (
	exitFailed = 1
	exitUsage  = 2

	inFolder, outFolder, tempFolder, printedFolder = "in", "out", "temp", "printed"

	earlier = "an earlier result"
)

// folders turns the words of the table into paths.
var folders = strings.NewReplacer("<", inFolder+"/", ">", outFolder+"/")

// scene is one command meeting one kind of fault.
type scene struct {
	*testing.T
	*command
	random *rand.Rand
}

// places returns a few seeded numbers below n or, in a thorough run, many.
func (s scene) places(n, few int) []int {
	if *thorough {
		few = 12
	}
	return s.random.Perm(n)[:min(n, few)]
}

// trial is a folder with the command's inputs, and an earlier file in the place of each output.
type trial struct {
	scene
	what, dir string
	respelt   map[string]string // words of the command, and what stands for them
	wrapper   []string          // runs the command
	options   []string          // follow the command
	stdin     io.Reader
	stdout    *os.File // if it is not to be recorded
	stderr    *os.File
	altered   string // the input that the test has changed
}

func (s scene) trial(format string, args ...any) *trial {
	t := &trial{scene: s, what: fmt.Sprintf(format, args...), respelt: map[string]string{}}
	var err error
	t.dir, err = filepath.EvalSymlinks(testkit.QuickDir(s.T))
	testkit.Must(s, err)
	for _, folder := range []string{inFolder, outFolder, tempFolder, printedFolder} {
		testkit.Must(s, os.Mkdir(t.path(folder), 0o700))
	}
	for _, name := range s.inputs {
		testkit.File(s, t.path(inFolder), name, s.files[name])
	}
	for _, name := range s.outputs {
		testkit.File(s, t.path(outFolder), name, earlier)
	}
	return t
}

func (t *trial) path(parts ...string) string { return filepath.Join(t.dir, filepath.Join(parts...)) }

func (t *trial) alter(input, content string) {
	t.altered = input
	testkit.File(t, t.path(inFolder), input, content)
}

// ending is how a run ended.
type ending struct {
	code           int // −1 after a signal
	stdout, stderr string
	peak           int64 // resident bytes
}

// prepare returns the process, and what collects its ending. It prints to files, since a traced one is reaped by its tracer.
func (t *trial) prepare() (*exec.Cmd, func(syscall.WaitStatus) ending) {
	// The limit on processor time ends a run that would never end.
	words := slices.Concat([]string{"sh", "-c", `ulimit -t 60 && exec "$@"`, "sh"}, t.wrapper, []string{t.program})
	for _, word := range t.words {
		words = append(words, cmp.Or(t.respelt[word], folders.Replace(word)))
	}
	if words = append(words, "--checkpoint=1ns", "--temp="+tempFolder); !slices.Contains(words, "--threads") {
		words = append(words, "--threads=2")
	}
	words = append(words, t.options...)
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Env = t.dir, t.stdin, append(os.Environ(), "OPENBLAS_NUM_THREADS=1")
	var printed [2]*os.File
	for i := range printed {
		var err error
		printed[i], err = os.CreateTemp(t.path(printedFolder), "")
		testkit.Must(t, err)
	}
	cmd.Stdout, cmd.Stderr = cmp.Or(t.stdout, printed[0]), cmp.Or(t.stderr, printed[1])
	return cmd, func(status syscall.WaitStatus) ending {
		defer printed[0].Close()
		defer printed[1].Close()
		return ending{code: status.ExitStatus(), stdout: string(testkit.Content(t, printed[0].Name())), stderr: string(testkit.Content(t, printed[1].Name()))}
	}
}

func (t *trial) run() ending {
	cmd, collect := t.prepare()
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	end := collect(cmd.ProcessState.Sys().(syscall.WaitStatus))
	end.peak = cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10
	return end
}

// runCapped fails if the run passes its --memory, or even reserves much more.
func (t *trial) runCapped() ending {
	t.wrapper, t.options = []string{"sh", "-c", `ulimit -d 1048576 && exec "$@"`, "sh"}, []string{"--memory=256MiB"}
	end := t.run()
	if end.peak > 256<<20 {
		t.fail(end, "it took %d MiB", end.peak>>20)
	}
	return end
}

func (t *trial) fail(end ending, format string, args ...any) {
	t.Helper()
	t.Fatalf("%s: %s\nexit code %d, and on standard error:\n%.1500s", t.what, fmt.Sprintf(format, args...), end.code, end.stderr)
}

// whole tells whether an output is what an undisturbed run writes. Pages differ in their times.
func (t *trial) whole(output string) bool {
	content := testkit.Content(t, t.path(outFolder, output))
	if strings.HasSuffix(output, ".html") {
		return bytes.HasSuffix(bytes.TrimSpace(content), []byte("</html>"))
	}
	if slices.Contains(t.iterated, output) && container.Is(content) {
		coefficients := func(file []byte) []float32 {
			_, sections := testkit.Unpack(t, file)
			return mmap.Cast[float32]([]byte(sections["kernel-coef"]))
		}
		return slices.EqualFunc(coefficients(content), coefficients([]byte(t.files[output])), func(a, b float32) bool { return max(a-b, b-a) < 0.05 })
	}
	return string(content) == t.files[output]
}

// unharmed fails unless the inputs are as they were, and each output is the earlier one or whole.
func (t *trial) unharmed(end ending) {
	t.Helper()
	for _, name := range t.inputs {
		if name != t.altered && string(testkit.Content(t, t.path(inFolder, name))) != t.files[name] {
			t.fail(end, "the input %s is harmed", name)
		}
	}
	for _, name := range t.outputs {
		if string(testkit.Content(t, t.path(outFolder, name))) != earlier && !t.whole(name) {
			t.fail(end, "%s is neither the earlier file nor the right one", name)
		}
	}
}

// succeeded fails unless the run gave the right result, and left nothing else.
func (t *trial) succeeded(end ending) {
	t.Helper()
	if t.unharmed(end); end.code != 0 || t.stdout == nil && end.stdout != t.command.stdout {
		t.fail(end, "it printed %.300q, and not %.300q", end.stdout, t.command.stdout)
	}
	for _, name := range t.outputs {
		if !t.whole(name) {
			t.fail(end, "%s is not written", name)
		}
	}
	if left := t.litter(); len(left) > 0 {
		t.fail(end, "it left %v", left)
	}
}

// litter lists the hidden files, and all in the scratch folder.
func (t *trial) litter() []string {
	hidden, _ := filepath.Glob(t.path("*", ".*")) // the patterns are valid
	scratch, _ := filepath.Glob(t.path(tempFolder, "[^.]*"))
	return append(hidden, scratch...)
}

var logLine = regexp.MustCompile(`(?m)^\d\d:\d\d:\d\d .*\n`)

// complained fails unless the run ended with code and one line, which mentions all of these.
func (t *trial) complained(end ending, code int, mentions ...string) {
	t.Helper()
	line := logLine.ReplaceAllString(end.stderr, "")
	if end.code != code || !strings.HasPrefix(line, t.program+": ") || strings.Count(line, "\n") != 1 || strings.Contains(line, "internal error") ||
		slices.ContainsFunc(mentions, func(mention string) bool { return !strings.Contains(line, mention) }) {
		t.fail(end, "want exit code %d and one line with %q", code, mentions)
	}
}

func (t *trial) refused(end ending, code int, mentions ...string) {
	t.Helper()
	t.complained(end, code, mentions...)
	t.unharmed(end)
}

// survived is for a fault that may not matter: the run succeeded, or was refused.
func (t *trial) survived(end ending, mentions ...string) {
	t.Helper()
	if end.code == 0 {
		t.succeeded(end)
	} else {
		t.refused(end, exitFailed, mentions...)
	}
}

// recovers lifts the fault, and runs the same command again.
func (t *trial) recovers() {
	t.Helper()
	if t.altered != "" {
		t.alter(t.altered, t.files[t.altered])
	}
	t.what, t.wrapper = t.what+", and then again", nil
	t.succeeded(t.run())
}
