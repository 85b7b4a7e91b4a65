package container

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/markern/markern/compute/job"
)

var (
	apples = Kind{Tag: "apples", Name: "an apple file", Maker: "pick", Version: 2}
	pears  = Kind{Tag: "pears", Name: "a pear file", Maker: "shake", Version: 1}
)

func sample(t testing.TB, payload []byte) (path string, stored []byte) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "f")
	out, err := job.Create(job.Env{}, path)
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	w, err := NewWriter(out, apples)
	if err != nil {
		t.Fatal(err)
	}
	AddJSON(w, "settings", []int{1, 2})
	w.Add("payload", payload)
	if err := w.Commit(context.Background(), job.Env{}); err != nil {
		t.Fatal(err)
	}
	if stored, err = os.ReadFile(path); err != nil {
		t.Fatal(err)
	}
	return path, stored
}

// reopen stores data at path, and returns its payload if all of it verifies.
func reopen(path string, data []byte, kind Kind) ([]byte, error) {
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return nil, err
	}
	f, err := Open(job.Env{}, path, kind)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if err := f.Verify(context.Background(), job.Env{}); err != nil {
		return nil, err
	}
	payload, err := f.Bytes("payload")
	return bytes.Clone(payload), err
}

func TestEveryFlipAndCutIsNoticed(t *testing.T) {
	path, stored := sample(t, []byte("abc"))
	if got, err := reopen(path, stored, apples); err != nil || string(got) != "abc" {
		t.Fatalf("got %q, %v", got, err)
	}
	for i := range stored {
		flipped := bytes.Clone(stored)
		flipped[i] ^= 0x10
		for _, data := range [][]byte{flipped, stored[:i]} {
			if _, err := reopen(path, data, apples); err == nil || len(data) > 0 && !strings.Contains(err.Error(), path+" is cut short or damaged") {
				t.Fatalf("byte %d, length %d: got %v", i, len(data), err)
			}
		}
	}
}

func TestTextIsNoContainer(t *testing.T) {
	for _, text := range []string{"", "m", "markern", " markern\r\n\r\n\r\n", "\x89PNG\r\n\x1a\n\x00\x00\x00\r"} {
		if Is([]byte(text)) {
			t.Errorf("%q passes for one", text)
		}
	}
}

func TestPagesAreCheckedWhenUsed(t *testing.T) {
	path, stored := sample(t, make([]byte, 3*pageSize))
	stored[2*pageSize+1] = 1
	if err := os.WriteFile(path, stored, 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := Open(job.Env{}, path, apples)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	s, _ := f.Section("payload")
	if s.Check(0, pageSize+10) != nil || s.Check(2*pageSize, 2*pageSize+1) == nil {
		t.Error("only the damaged page should fail, and only when used")
	}
}

func TestAContainerOpensInsideAnother(t *testing.T) {
	_, inner := sample(t, []byte("core"))
	path, _ := sample(t, inner)
	outer, err := Open(job.Env{}, path, apples)
	if err != nil {
		t.Fatal(err)
	}
	defer outer.Close()
	f, err := outer.Nested("payload", apples)
	if err != nil {
		t.Fatal(err)
	}
	s, _ := f.Section("payload")
	if got, err := io.ReadAll(s.Reader()); string(got) != "core" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWrongKindAndNewerVersionAreNamed(t *testing.T) {
	path, stored := sample(t, nil)
	older := apples
	older.Version = 1
	for want, kind := range map[string]Kind{"is an apple file; give a pear file (from `shake`)": pears, "upgrade markern": older} {
		if _, err := reopen(path, stored, kind); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzOpen mends the trailer's checksum, so that the fuzzer gets past it to the directory.
func FuzzOpen(f *testing.F) {
	path, stored := sample(f, []byte("abc"))
	f.Add(stored)
	f.Fuzz(func(t *testing.T, data []byte) {
		if n := len(data); n > trailerSize {
			if tail := le.Uint64(data[n-20:]) + le.Uint64(data[n-12:]); tail < uint64(n-trailerSize) {
				data = bytes.Clone(data)
				le.PutUint32(data[n-4:], Checksum(data[n-trailerSize-int(tail):n-4]))
			}
		}
		if payload, err := reopen(path, data, apples); err == nil && !bytes.Contains(data, payload) {
			t.Errorf("invented the payload %q", payload)
		}
	})
}
