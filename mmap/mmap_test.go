package mmap

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestGrowKeepsElementsAndZeroesTheRest(t *testing.T) {
	const n = hugePage + 5
	a, err := Make[uint32](n)
	if err != nil {
		t.Fatal(err)
	}
	defer a.Free()
	for i := range a.Data {
		a.Data[i] = uint32(i) + 1
	}
	if err := a.Grow(2 * n); err != nil {
		t.Fatal(err)
	}
	for i, got := range a.Data {
		if i < n && got != uint32(i)+1 || i >= n && got != 0 {
			t.Fatalf("element %d is %d", i, got)
		}
	}
}

func TestReleasedPagesStayReadable(t *testing.T) {
	want := bytes.Repeat([]byte("markern"), hugePage/2)
	path := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(path, want, 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	m, err := Map(f, int64(len(want)))
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	f.Close()
	m.Release(m.Data[hugePage+3:])
	if !bytes.Equal(m.Data, want) {
		t.Error("the mapping differs from the file")
	}
}
