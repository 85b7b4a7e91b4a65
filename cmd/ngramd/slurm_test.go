package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/markern/markern/internal/slurmtest"
	"github.com/markern/markern/internal/testkit"
)

func TestOnSlurm(t *testing.T) {
	slurmtest.Run(t, func() {
		dir := filepath.Join(t.TempDir(), `it's a "folder" $(touch x) 100%a`)
		testkit.Must(t, os.Mkdir(dir, 0o700))
		t.Chdir(dir)
		testkit.File(t, dir, "a text's.txt", testkit.Zipf(1, 400_000, 20_000))
		slurmtest.Command(t, "ngramd", "train", "a text's.txt", "-o", "model.lm")
		jobs := map[string][]string{
			"it's.counts": {"count", "a text's.txt", "--order", "3"},
			"it's.arpa":   {"train", "a text's.txt", "--prune", "0,0,1"},
			"it's.lm":     {"train", "a text's.txt", "--stream", "--min-count", "2"},
			"it's.tsv":    {"score", "model.lm", "a text's.txt"},
		}
		onSlurm := func(output string, more ...string) []string {
			return slices.Concat([]string{"ngramd"}, jobs[output], []string{"-o", output, "--slurm", "--tasks", "3", "--sbatch=--partition=p"}, more)
		}
		same := func(output string) {
			slurmtest.Command(t, slices.Concat([]string{"ngramd"}, jobs[output], []string{"-o", "alone " + output})...)
			if !bytes.Equal(testkit.Content(t, output), testkit.Content(t, "alone "+output)) {
				t.Errorf("%s differs from that of one machine", output)
			}
		}

		cancelATask(t, onSlurm("it's.arpa"))
		var waiting errgroup.Group
		for output := range jobs {
			slurmtest.Command(t, onSlurm(output, "--detach")...)
			waiting.Go(exec.Command("ngramd", onSlurm(output)[1:]...).Run)
		}
		testkit.Must(t, waiting.Wait())
		for output := range jobs {
			same(output)
		}
		if again := slurmtest.Command(t, onSlurm("it's.arpa", "--json")...); !strings.Contains(again, "nothing to submit") || !strings.Contains(again, `"tokens":400000`) {
			t.Errorf("a finished job: %s", again)
		}
		if _, err := os.Stat("x"); err == nil {
			t.Error("a path was run as a command")
		}
	})
}

// cancelATask cancels the second counting task while it runs, and sees that only it is submitted again.
func cancelATask(t *testing.T, command []string) {
	slurmtest.Command(t, append(slices.Clone(command), "--step", "list")...)
	for _, task := range []string{"0", "1", "2"} {
		slurmtest.Command(t, append(slices.Clone(command), "--step", "tokenize", "--index", task)...)
	}
	slurmtest.Command(t, append(slices.Clone(command), "--step", "vocabulary")...)
	// With a pipe in the place of its tokens, the task waits in mid-run for as long as need be.
	tokens := filepath.Join("it's.arpa.work", "tokenize.1", "tokens")
	testkit.Must(t, os.Rename(tokens, "tokens"))
	slurmtest.Command(t, "mkfifo", tokens)
	waiter, log := exec.Command(command[0], command[1:]...), &bytes.Buffer{}
	waiter.Stderr = log
	testkit.Must(t, waiter.Start())
	t.Cleanup(func() { t.Log(log) })
	slurmtest.Await(t, "the counting tasks", func() bool {
		found, _ := filepath.Glob("it's.arpa.work/count.?*") // the pattern is valid
		return len(found) == 3 && strings.Count(strings.Join(found, ""), "running") == 1 && strings.Contains(found[1], "running")
	})
	running := slurmtest.Command(t, "squeue", "--noheader", "--states=RUNNING", "--format=%F")
	slurmtest.Command(t, "scancel", strings.Fields(running)[0]+"_1")
	if err := waiter.Wait(); err == nil || !strings.Contains(log.String(), "task 1 of the step count did not finish; its log, it's.arpa.work/logs/count.1.log") {
		t.Fatalf("got %v: %s", err, log)
	}
	testkit.Must(t, os.Rename("tokens", tokens))
	if again := slurmtest.Command(t, append(slices.Clone(command), "--detach")...); !strings.Contains(again, "submitted 1 of 3 tasks of the step count") || strings.Contains(again, "tokenize") {
		t.Fatalf("running it again: %s", again)
	}
}
