package cli

import (
	"fmt"
	"strings"
	"testing"
)

type oneCommand struct {
	Fit struct {
		Shift  *float64
		Order  uint8     `positive:""`
		Index  int       `needs:"output"`
		Series []float64 `placeholder:"X"`
		Output string    `short:"o" placeholder:"FILE"`
	} `cmd:""`
	Common
}

func TestValuesAreReadAsPeopleMeanThem(t *testing.T) {
	for line, want := range map[string]string{
		"--shift -1.5 --series -1,2":  "-1.5 0 0 [-1 2]",
		"--order 010 --index 08 -o a": "none 10 8 []",
		"--order 2 --order 3":         "none 3 0 []",
		"--order 0":                   "--order: 0 is not above zero",
		"--order 256":                 "--order: 256 is too large",
		"--order 2.5":                 "--order: 2.5 is not a whole number in plain digits",
		"--order":                     "--order: a number must follow",
		"--order --quiet":             `--order: "--quiet" is not a number`,
		"--seed -1":                   "--seed: -1 is below zero",
		"--shift nan":                 `--shift: "nan" is not a number`,
		"--shift 1e999":               "--shift: 1e999 is too large",
		"--checkpoint 0s":             "--checkpoint must be above zero",
		"--index 1":                   "--index needs --output",
		"-o a -o b":                   "--output takes one FILE, and is given twice",
		"--output=":                   "--output is given an empty value",
		"--series=":                   "--series is given an empty value",
		"--ordre 2":                   `unknown flag --ordre (did you mean "--order"?)`,
		"-n 2":                        "unknown flag -n",
	} {
		var grammar oneCommand
		_, err := parse(Program{}.Parser(&grammar), strings.Fields("fit "+line))
		fit, shift := grammar.Fit, "none"
		if fit.Shift != nil {
			shift = fmt.Sprint(*fit.Shift)
		}
		got := fmt.Sprint(shift, " ", fit.Order, fit.Index, fit.Series)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}
