package doctest

import (
	"slices"
	"strings"
	"testing"
)

func TestShownOutputMustMatch(t *testing.T) {
	steps := parseSteps("$ prose\n```console\n$ echo \\\n> more\n...\nrows 10\nloss -1.00\n```\n")
	if len(steps) != 1 || steps[0].command != "echo \\\nmore\n" {
		t.Fatalf("got %q", steps)
	}
	for printed, want := range map[string]bool{
		"a\nb\nrows 10\nloss -1.005\n": true,
		"a\nrows 10\nloss -1.02\n":     false,
		"a\nrows 10\nloss 1.00\n":      false,
		"a\nrows 11\nloss -1.00\n":     false,
		"a\nrows 10\nloss -1.00\nb\n":  false,
		"rows 10\nloss -1.00\n":        false,
		"":                             false,
	} {
		if matches(steps[0].output, slices.Collect(strings.Lines(printed)), 0.01) != want {
			t.Errorf("%q: want %v", printed, want)
		}
	}
}
