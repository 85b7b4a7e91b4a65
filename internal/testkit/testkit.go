// Package testkit is what the tests of several packages share.
package testkit

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/markern/markern/compute/job"
)

// Must ends the test on an error.
func Must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantError fails the test unless err mentions want.
func WantError(t rapid.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

// File stores content in dir, and returns its path.
func File(t rapid.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Content returns the bytes of a file.
func Content(t rapid.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	Must(t, err)
	return data
}

// Shared returns the path of a file of the reference data, or skips the test.
func Shared(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("MARKERN_SHARED")
	if dir == "" {
		t.Skip("needs the reference data: set MARKERN_SHARED to its folder")
	}
	return filepath.Join(dir, name)
}

// Zipf returns lines of text with so many tokens, from a vocabulary of up to so many words.
func Zipf(seed uint64, tokens, words int) string {
	random := rand.New(rand.NewPCG(seed, 0))
	zipf := rand.NewZipf(random, 1.2, 1, uint64(words-1))
	var corpus strings.Builder
	for range tokens {
		fmt.Fprintf(&corpus, "w%d ", zipf.Uint64())
		for random.IntN(8) == 0 {
			corpus.WriteByte('\n')
		}
	}
	return corpus.String()
}

// Corpus generates small texts, from one word repeated to many rare ones.
func Corpus() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		return Zipf(rapid.Uint64().Draw(t, "seed"), rapid.IntRange(1, 600).Draw(t, "tokens"), rapid.IntRange(1, 200).Draw(t, "words"))
	})
}

// FailEachWrite fails each write of a resumable job in turn, as a full disk would. Each
// time the old output must survive, and running again must give the bytes of an undisturbed
// run, with less work where there was a checkpoint, and leave no scratch behind.
func FailEachWrite(t *testing.T, name string, run func(env job.Env, output string) error) {
	if testing.Short() {
		t.Skip("failing each write in turn is slow")
	}
	t.Helper()
	dir := QuickDir(t)
	output := filepath.Join(dir, name)
	attempt := func(failing int64, threads int) (writes int64, err error) {
		var n atomic.Int64
		err = run(job.Env{Observer: neverRestarts{t}, Threads: threads, CheckpointEvery: time.Nanosecond, BeforeWrite: func(string) error {
			if n.Add(1) == failing {
				return syscall.ENOSPC
			}
			return nil
		}}, output)
		return n.Load(), err
	}
	all, err := attempt(0, 1)
	Must(t, err)
	want, least := Content(t, output), all
	for failing := int64(1); failing <= all; failing++ {
		File(t, dir, name, "old")
		if _, err := attempt(failing, 1); !errors.Is(err, syscall.ENOSPC) || string(Content(t, output)) != "old" {
			t.Fatalf("write %d of %d: got %v, or the old output is harmed", failing, all, err)
		}
		writes, err := attempt(0, 1+int(failing%2))
		if entries, _ := os.ReadDir(dir); err != nil || len(entries) != 1 || !bytes.Equal(Content(t, output), want) {
			t.Fatalf("resumed after write %d of %d: got %v and the files %v, or other bytes", failing, all, err, entries)
		}
		least = min(least, writes)
	}
	if least > all/3 {
		t.Errorf("no resumed run took fewer than %d of the %d writes", least, all)
	}
}

// neverRestarts fails the test if a job throws a checkpoint away.
type neverRestarts struct{ t *testing.T }

func (neverRestarts) Began(*job.Phase) {}
func (neverRestarts) Ended(*job.Phase) {}
func (neverRestarts) Warn(string)      {}

func (o neverRestarts) Note(message string) {
	if strings.Contains(message, "since the last checkpoint") {
		o.t.Error("a step changes bytes that it wrote before a checkpoint: ", message)
	}
}

// QuickDir is a folder in memory if there is one, since these jobs sync at every step.
func QuickDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "markern-test-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}
