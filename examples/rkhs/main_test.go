package main

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/markern/markern/internal/testkit"
)

func TestOnlyTheFreeDegreeNineIsUnstable(t *testing.T) {
	for i, c := range polynomials {
		_, moved, err := stability(c.degree, c.lambda)
		if testkit.Must(t, err); i == 0 && moved < 0.5 || i > 0 && moved > 0.1 {
			t.Errorf("%+v: the fit moves by %v", c, moved)
		}
	}
}

func TestDraws(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rkhs.svg")
	testkit.Must(t, draw(path))
	if !bytes.Contains(testkit.Content(t, path), []byte("The feature space")) {
		t.Error("the picture lacks the lift")
	}
}
