package faulttest

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/markern/markern/internal/testkit"
)

// Limits is commands that a program must refuse in one line. They are written as in a Table, and
// each maps to a pattern for that line.
type Limits struct {
	Program string
	Files   map[string]string
	// Sizes lengthens some of the files, with holes.
	Sizes map[string]int64
	// Refused commands are refused under a memory cap.
	Refused map[string]string
	// Large commands have to read up to a limit that lies above that cap.
	Large map[string]string
}

// Run runs each command.
func (l Limits) Run(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector does not run under a memory cap")
	}
	each := func(commands map[string]string, run func(*trial) ending) {
		for line, want := range commands {
			t.Run(line, func(t *testing.T) {
				trial := scene{T: t, command: parse(l.Program, line, l.Files)}.trial("past a limit")
				for _, name := range trial.inputs {
					if size, ok := l.Sizes[name]; ok {
						trial.altered = name
						testkit.Must(t, os.Truncate(trial.path(inFolder, name), size))
					}
				}
				end, code := run(trial), exitFailed
				if strings.Contains(end.stderr, "--help`") {
					code = exitUsage
				}
				if trial.refused(end, code); !regexp.MustCompile(want).MatchString(end.stderr) {
					trial.fail(end, "want %q", want)
				}
			})
		}
	}
	each(l.Refused, (*trial).runCapped)
	each(l.Large, (*trial).run)
}
