package job

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestAnInputThatShrinksVoidsTheResult(t *testing.T) {
	dir := t.TempDir()
	input, output, env := filepath.Join(dir, "in"), filepath.Join(dir, "out"), Env{Ledger: &Ledger{}}
	must(t, write(env, input, strings.Repeat("x", 3*headSize)))
	must(t, write(env, output, "old"))
	in, err := Open(input)
	must(t, err)
	defer in.Close()
	mapping, err := in.Map(env)
	must(t, err)
	must(t, os.Truncate(input, 2*headSize+1)) // within its last page, so nothing faults
	if _, err := io.ReadAll(in); !errors.Is(err, ErrChanged) {
		t.Errorf("reading: got %v", err)
	}
	must(t, mapping.Close())
	if err := write(env, output, "new"); !errors.Is(err, ErrChanged) || content(t, output) != "old" {
		t.Errorf("committing: got %v", err)
	}
}

func TestNoSpellingOfAnOutputReplacesAnInput(t *testing.T) {
	input := filepath.Join(t.TempDir(), "in")
	must(t, write(Env{}, input, "x"))
	for _, output := range []string{input + "/", input + "/.", filepath.Dir(input) + "/missing/../in"} {
		if out, err := Create(Env{}, output, input); err == nil {
			t.Errorf("%s is accepted, and would replace %s", output, out.path)
			out.Close()
		}
	}
}

func TestANamedPipeWithoutItsReaderIsAFailure(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(path, 0o600))
	reader, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	must(t, err)
	out, err := Create(Env{}, path)
	must(t, errors.Join(err, reader.Close()))
	defer out.Close()
	// The programs take EPIPE for a reader of standard output that has had enough.
	if err := out.Append([]byte("x")); err == nil || errors.Is(err, syscall.EPIPE) {
		t.Errorf("got %v", err)
	}
}
