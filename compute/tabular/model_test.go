package tabular

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/internal/testkit"
)

func TestADamagedModelIsNeverBelieved(t *testing.T) {
	dir := t.TempDir()
	path, model := filepath.Join(dir, "model"), mustFit(t, Training{Files: Files{Data: sparseFile(t, 1, 3, 1, 3)}, Options: rbf(learn.Hinge, 1, 1, "")})
	create(t, path, func(out *job.Output) error { return model.Write(t.Context(), job.Env{}, out) })
	whole := testkit.Content(t, path)
	for at := 0; at < len(whole); at += 37 {
		flipped := bytes.Clone(whole)
		flipped[at] ^= 4
		for _, damaged := range [][]byte{whole[:at], flipped} {
			_, err := Open(job.Env{}, testkit.File(t, dir, "damaged", string(damaged)))
			testkit.WantError(t, err, "damaged")
		}
	}
}

func TestRawWineNeedsOnlyItsTarget(t *testing.T) {
	files := Files{Data: testkit.Shared(t, "data/tables/winequality-red.csv"), Target: []string{"quality"}}
	outcome := mustFit(t, Training{Files: files})
	// Linear regression leaves 0.42, and the variance is 0.65.
	if score := outcome.Report.Search.Score; outcome.Columns != 11 || score > 0.39 || score < 0.3 {
		t.Errorf("%d inputs, and a leave-one-out error of %v", outcome.Columns, score)
	}
}
