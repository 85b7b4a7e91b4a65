package main

import (
	"testing"

	"github.com/markern/markern/cmd/internal/doctest"
)

func TestEachCommandHasAnExampleThatRuns(t *testing.T) {
	doctest.Examples(t, program.Parser(&grammar{}).Model)
}

func TestEachFlagIsExplained(t *testing.T) { doctest.Flags(t, program.Parser(&grammar{}).Model) }

func TestReferenceIsCurrent(t *testing.T) { doctest.Reference(t, program.Name) }

func TestManualNamesRealOptions(t *testing.T) { doctest.Pages(t, program.Parser(&grammar{}).Model) }

func TestReadmeCommandsRun(t *testing.T) { doctest.Readme(t, program.Name) }

func TestTutorialShowsWhatItPrints(t *testing.T) { doctest.Tutorial(t, program.Name, 0) }

func TestShellsComplete(t *testing.T) {
	doctest.Completion(t, program.Name, [][2]string{
		{"tra\t", "train"},
		{"--threads 2 tra\t--smoo\tkn\t", "--threads 2 train --smoothing kneser-ney"},
		{"train --tokens=wo\t", "train --tokens words"},
		{"train da\t-o da\t", "train data file.txt -o data file.txt"},
		{"train --vocab=da\t", "train --vocab data file.txt"},
		{"train --order da\t", "train --order da"},
		{"train --temp sc\t", "train --temp scratch"},
		{"score count --summ\t", "score count --summary"},
		{"generate --see\t2", "generate --seed 2"},
		{"info --see\t", "info --see"},
		{"completion z\t", "completion zsh"},
	})
}
