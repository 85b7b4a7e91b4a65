package tabular

import (
	"fmt"
	"math"
	"path/filepath"
	"testing"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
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

func TestManyCategoriesGiveTheSameLinearModelAsSparseRows(t *testing.T) {
	text := []byte("y,time,town,size\n")
	for i := range 900 {
		town, size := fmt.Sprint("town", i*i%401), fmt.Sprint(i%7)
		if i%100 == 3 {
			town, size = "", ""
		}
		text = fmt.Appendf(text, "%d,%d,%s,%s\n", i*i%401%9+i%7+i%3, 1_700_000_000+i*i%13, town, size)
	}
	files := Files{Data: testkit.File(t, t.TempDir(), "data.csv", string(text)), Target: []string{"y"}}
	var errors []float64
	for _, kind := range []kernel.Kind{kernel.Linear, kernel.Affine} { // the intercept makes them one model, but only the first is sparse
		out := mustFit(t, Training{Files: files, Options: learn.Options{Kernel: kernel.Spec{Kind: kind}, Alpha: []float64{0.5}}})
		e, err := out.Evaluate(t.Context(), job.Env{}, files, false)
		testkit.Must(t, err)
		if errors = append(errors, e.RMSE); (out.Scaling.Shift[5] == 0) != (kind == kernel.Linear) {
			t.Errorf("the %s model shifts an indicator by %v", kind, out.Scaling.Shift[5])
		}
	}
	if !(math.Abs(errors[0]-errors[1]) < 1e-9) {
		t.Errorf("the errors are %v", errors)
	}
}
