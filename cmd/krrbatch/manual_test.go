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

func TestTutorialShowsWhatItPrints(t *testing.T) { doctest.Tutorial(t, program.Name, 0.03) }

func TestShellsComplete(t *testing.T) {
	doctest.Completion(t, program.Name, [][2]string{
		{"vec\tsim\tda\t", "vectors similar data file.txt"},
		{"fit --loss hi\t--thr\t2", "fit --loss hinge --threads 2"},
		{"text fi\t--solver sg\t--aggr\tme\t", "text fit --solver sgd --aggregate mean"},
		{"fit --aggr\t", "fit --aggr"},
		{"fit --weights da\t", "fit --weights data file.txt"},
	})
}
