package cli

import (
	"strings"
	"testing"
)

type twoLevels struct {
	Fit  struct{}    `cmd:""`
	Text secondLevel `cmd:""`
	Common
}

type secondLevel struct {
	Fit  struct{} `cmd:""`
	Next struct{} `cmd:""`
}

func TestOnlyTheNamedCommandIsBuilt(t *testing.T) {
	const all = "fit, text fit, text next, completion"
	for line, want := range map[string]string{
		"fit text": "fit, completion", "text fit": "text fit, completion", "text --help": "text fit, text next, completion",
		"--version": "completion", "": all, "fti": all, "completion bash": all, "--temp fit text next": all,
	} {
		var got []string
		for _, leaf := range (Program{}).Parser(&twoLevels{}, strings.Fields(line)...).Model.Leaves(true) {
			got = append(got, leaf.Path())
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%q: got %q", line, got)
		}
	}
}
