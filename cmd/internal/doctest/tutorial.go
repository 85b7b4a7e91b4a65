package doctest

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// step is a command of a tutorial, and the output that stands below it.
type step struct {
	command string
	output  []string
}

// Tutorial runs the commands of the program's tutorial in an empty folder, and compares their standard output with the page's.
// There "..." stands for any lines, and a number with a decimal point may be off by a share of tolerance.
func Tutorial(t *testing.T, program string, tolerance float64) {
	replay(t, t.TempDir(), parseSteps(page(t, "docs/tutorial-"+program+".md")), tolerance)
}

func replay(t *testing.T, dir string, steps []step, tolerance float64) {
	if len(steps) == 0 {
		t.Error("the page has no commands")
	}
	for _, s := range steps {
		output := run(t, dir, s.command)
		if !matches(s.output, slices.Collect(strings.Lines(output)), tolerance) {
			t.Errorf("%s\nprints\n%sbut the page shows\n%s", s.command, output, strings.Join(s.output, ""))
		}
	}
}

// parseSteps reads the console blocks of a page, in which "$ " starts a command and "> " carries it on.
func parseSteps(markdown string) (steps []step) {
	for _, block := range strings.Split(markdown, "```console\n")[1:] {
		block, _, _ = strings.Cut(block, "```")
		for line := range strings.Lines(block) {
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				steps = append(steps, step{command: command})
			} else if rest, ok := strings.CutPrefix(line, "> "); ok {
				steps[len(steps)-1].command += rest
			} else {
				steps[len(steps)-1].output = append(steps[len(steps)-1].output, line)
			}
		}
	}
	return steps
}

func matches(shown, printed []string, tolerance float64) bool {
	switch {
	case len(shown) == 0 || len(printed) == 0:
		return len(shown) == len(printed)
	case shown[0] == "...\n":
		return matches(shown[1:], printed[1:], tolerance) || matches(shown, printed[1:], tolerance)
	}
	return sameLine(shown[0], printed[0], tolerance) && matches(shown[1:], printed[1:], tolerance)
}

var decimal = regexp.MustCompile(`\d+\.\d+`)

func sameLine(shown, printed string, tolerance float64) bool {
	return decimal.ReplaceAllString(shown, "0.0") == decimal.ReplaceAllString(printed, "0.0") &&
		slices.EqualFunc(decimal.FindAllString(shown, -1), decimal.FindAllString(printed, -1), func(a, b string) bool {
			x, _ := strconv.ParseFloat(a, 64)
			y, _ := strconv.ParseFloat(b, 64)
			return math.Abs(x-y) <= tolerance*x
		})
}
