package job

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func content(t *testing.T, path string) string {
	t.Helper()
	in, err := Open(path)
	must(t, err)
	defer in.Close()
	data, err := io.ReadAll(in)
	must(t, err)
	return string(data)
}

func write(env Env, path, text string) error {
	out, err := Create(env, path)
	if err != nil {
		return err
	}
	defer out.Close()
	if _, err := io.WriteString(out, text); err != nil {
		return err
	}
	return out.Commit()
}

func wantFiles(t *testing.T, dir string, n int) {
	t.Helper()
	if entries, _ := os.ReadDir(dir); len(entries) != n {
		t.Errorf("want %d files, got %v", n, entries)
	}
}

func TestCompressedOutputsReadBack(t *testing.T) {
	text := strings.Repeat("several members, one after another\n", 40_000)
	for _, name := range []string{"a.txt", "a.gz", "a.zst", "a.XZ"} {
		path := filepath.Join(t.TempDir(), name)
		must(t, write(Env{}, path, text))
		stored, err := os.ReadFile(path)
		must(t, err)
		if compressed := len(stored) < len(text)/2; content(t, path) != text || compressed == (name == "a.txt") {
			t.Errorf("%s: stored %d bytes for %d", name, len(stored), len(text))
		}
		if name == "a.txt" {
			continue
		}
		must(t, os.WriteFile(path, stored[:len(stored)-9], 0o600))
		in, err := Open(path)
		if err == nil {
			_, err = io.ReadAll(in)
			in.Close()
		}
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s cut short: got %v", name, err)
		}
	}
}

func TestEachFailedWriteLeavesTheOldOutputWhole(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "out")
	must(t, write(Env{}, path, "old"))
	for failing := 1; ; failing++ {
		step := 0
		err := write(Env{BeforeWrite: func(string) error {
			if step++; step == failing {
				return syscall.ENOSPC
			}
			return nil
		}}, path, "new")
		wantFiles(t, dir, 1)
		if err == nil {
			if content(t, path) != "new" || failing < 4 {
				t.Errorf("done after %d steps with %q", step, content(t, path))
			}
			return
		}
		if !errors.Is(err, syscall.ENOSPC) || content(t, path) != "old" {
			t.Fatalf("step %d: %v, leaving %q", failing, err, content(t, path))
		}
	}
}

func TestOutputRefusesAnInputAndASecondWriter(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "a"), filepath.Join(dir, "b")
	must(t, write(Env{}, path, "x"))
	must(t, os.Symlink(path, link))
	if _, err := Create(Env{}, link, path); !errors.As(err, new(UsageError)) {
		t.Errorf("an input under another name: got %v", err)
	}
	first, err := Create(Env{}, path)
	must(t, err)
	defer first.Close()
	if _, err := Create(Env{}, link); err == nil || !strings.Contains(err.Error(), "another job") {
		t.Errorf("a second writer: got %v", err)
	}
}

// countTo appends the bytes 0 to 9 to the output, failing before stop. It returns how many it wrote.
func countTo(t *testing.T, stop byte, path, settings, input string) (wrote int) {
	t.Helper()
	w, err := Resume(Env{CheckpointEvery: time.Nanosecond}, path, settings, input)
	must(t, err)
	defer w.Close()
	size, err := Track[int64](w, "size")
	must(t, err)
	for w.Output.Size = *size; *size < 10; wrote++ {
		if byte(*size) == stop {
			return wrote
		}
		must(t, w.Output.Append([]byte{byte(*size)}))
		*size++
		must(t, w.Checkpoint())
	}
	must(t, w.Output.Commit())
	return wrote
}

func partial(path string) string { return (&Output{path: path}).hidden("partial") }

// forge makes a checkpoint, with a valid checksum, claim this of its output.
func forge(claim savedFile) func(path, input string) error {
	return func(path, _ string) error {
		path = (&Output{path: path}).hidden("checkpoint")
		saved, _ := readCheckpoint(path)
		saved.Files[""] = claim
		return Scratch(Env{}).writeState(path, saved)
	}
}

func TestWorkspaceResumesOnlyTheSameJob(t *testing.T) {
	for name, c := range map[string]struct {
		between  func(path, input string) error
		settings string
		want     int
	}{
		"the same":            {func(_, _ string) error { return nil }, "a", 4},
		"other options":       {func(_, _ string) error { return nil }, "b", 10},
		"edited input":        {func(_, input string) error { return write(Env{}, input, "y") }, "a", 10},
		"flipped byte":        {func(path, _ string) error { return os.WriteFile(partial(path), []byte{0, 1, 7, 3, 4, 5}, 0o600) }, "a", 10},
		"cut short":           {func(path, _ string) error { return os.Truncate(partial(path), 5) }, "a", 10},
		"last byte rewritten": {func(path, _ string) error { return os.WriteFile(partial(path), []byte{0, 1, 2, 3, 4, 99}, 0o600) }, "a", 4},
		"absurd size":         {forge(savedFile{Size: 1 << 60}), "a", 10},
		"absurd span":         {forge(savedFile{Spans: spans{1 << 40: {Start: -1 << 62}}}), "a", 10},
		"another job":         {func(path, _ string) error { return write(Env{}, path, "something long enough") }, "a", 10},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			path, input := filepath.Join(dir, "out"), filepath.Join(dir, "in")
			must(t, write(Env{}, input, "x"))
			countTo(t, 6, path, "a", input)
			must(t, c.between(path, input))
			if wrote := countTo(t, 99, path, c.settings, input); wrote != c.want {
				t.Errorf("the second run wrote %d bytes, want %d", wrote, c.want)
			}
			if got := content(t, path); !bytes.Equal([]byte(got), []byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}) {
				t.Errorf("got %v", []byte(got))
			}
			wantFiles(t, dir, 2)
		})
	}
}
