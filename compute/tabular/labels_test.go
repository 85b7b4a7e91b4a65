package tabular

import (
	"path/filepath"
	"testing"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/internal/testkit"
)

func TestLabelsAndCodesKeepTheirSpelling(t *testing.T) {
	dir, env := t.TempDir(), job.Env{}
	data := testkit.File(t, dir, "data.csv", "zip,agent\n00501,007\n501,012\n00501,007\n501,012\n")
	out, err := Fit(t.Context(), env, Training{
		Files: Files{Data: data, Target: []string{"agent"}}, Categorical: []string{"zip"}, Options: learn.Options{Gammas: []float64{1}, C: []float64{10}},
	}, false)
	testkit.Must(t, err)

	path := filepath.Join(dir, "predicted.csv")
	file, err := job.Create(env, path)
	testkit.Must(t, err)
	defer file.Close()
	_, err = out.Predict(t.Context(), env, Prediction{Data: data, Keep: []string{"zip"}}, file)
	testkit.Must(t, err)
	if got, want := string(testkit.Content(t, path)), string(testkit.Content(t, data)); got != want {
		t.Errorf("predicted\n%s", got)
	}

	// A spreadsheet has since taken the labels' zeros.
	e, err := out.Evaluate(t.Context(), env, Files{Data: testkit.File(t, dir, "test.csv", "zip,agent\n00501,7\n501,12.0\n")}, false)
	if testkit.Must(t, err); e.Correct != 2 {
		t.Errorf("%d of 2 are right", e.Correct)
	}
}
