package lm

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/markern/markern/compute/cluster"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/internal/testkit"
	"github.com/markern/markern/internal/tiny"
)

// runTwice runs every task of a plan by two goroutines at once.
func runTwice(t rapid.TB, plan cluster.Plan) {
	t.Helper()
	testkit.Must(t, plan.Prepare(job.Env{}, func() error { return nil }))
	for _, step := range plan.Steps {
		var twins errgroup.Group
		for i := range 2 * step.Tasks {
			twins.Go(func() error { return plan.Run(ctx, job.Env{Threads: 1 + i%2}, step.Name, i/2) })
		}
		testkit.Must(t, twins.Wait())
	}
}

func TestAClusterJobGivesTheBytesOfOneMachine(t *testing.T) {
	dir := testkit.QuickDir(t)
	rapid.Check(t, func(t *rapid.T) {
		defer tiny.Set(rapid.SampledFrom([]int{1, 2}).Draw(t, "scale"))()
		options, _ := drawJob(t, dir)
		name := rapid.SampledFrom([]string{"m.arpa", "m.lm", "markov.lm"}).Draw(t, "name")
		if options.Text.Limits.MaxVocab = rapid.SampledFrom([]int{0, 0, 9}).Draw(t, "vocabulary"); name == "markov.lm" {
			options.Smoothing, options.KneserNey = AddK, KneserNeyOptions{}
		}
		var inputs []string
		counted := rapid.IntRange(0, 3).Draw(t, "counted") == 0
		for i, corpus := range rapid.SliceOfN(testkit.Corpus(), 1, 4).Draw(t, "corpora") {
			if inputs = append(inputs, testkit.File(t, dir, fmt.Sprint(i), corpus)); counted {
				counting := ngram.Options{Order: options.Order}
				counting.Text.Settings = options.Text.Settings
				_, err := ngram.CountFile(ctx, job.Env{}, inputs[i:], inputs[i]+".counts", counting)
				testkit.Must(t, err)
				inputs[i] += ".counts"
			}
		}
		output := filepath.Join(dir, name)
		want := testkit.Content(t, train(t, job.Env{}, output, options, inputs...))
		testkit.Must(t, os.Remove(output))
		plan, err := TrainPlan(inputs, output, options, rapid.IntRange(1, 5).Draw(t, "tasks"))
		testkit.Must(t, err)
		runTwice(t, plan)
		if _, finished := plan.Result(); !finished || !bytes.Equal(testkit.Content(t, output), want) {
			t.Fatal("the bytes differ")
		}
	})
}

func TestTasksDivideOneLargeFile(t *testing.T) {
	dir := testkit.QuickDir(t)
	input := testkit.File(t, dir, "text", strings.ReplaceAll(testkit.Zipf(1, 200_000, 5000), "w7 ", "----- "))
	for _, separator := range []string{"", "--"} {
		options, output := ofOrder(3), filepath.Join(dir, "m.arpa")
		options.Text.Format.Separator, options.Text.Settings.Stream = separator, separator == ""
		want := testkit.Content(t, train(t, job.Env{}, filepath.Join(dir, "whole.arpa"), options, input))
		plan, err := TrainPlan([]string{input}, output, options, 7)
		testkit.Must(t, err)
		if runTwice(t, plan); !bytes.Equal(testkit.Content(t, output), want) {
			t.Errorf("with the separator %q the bytes differ", separator)
		}
	}
}
