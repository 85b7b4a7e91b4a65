package tabular

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/internal/testkit"
)

func mustFit(t *testing.T, training Training) Outcome {
	t.Helper()
	outcome, err := Fit(t.Context(), job.Env{}, training, false)
	testkit.Must(t, err)
	return outcome
}

func mustEvaluate(t *testing.T, m Model, files Files) Evaluation {
	t.Helper()
	e, err := m.Evaluate(t.Context(), job.Env{}, files, false)
	testkit.Must(t, err)
	return e
}

func rbf(loss learn.Loss, c, gamma float64, scale learn.Scale) learn.Options {
	return learn.Options{Kernel: kernel.Spec{Gamma: gamma}, Loss: loss, C: []float64{c}, Scale: scale, Epsilon: 0.1}
}

func TestLIBSVMsPublishedFigures(t *testing.T) {
	for _, c := range []struct {
		train, test string
		options     learn.Options
		want, slack float64
	}{
		{"heart_scale", "heart_scale", rbf(learn.Hinge, 1, 1.0/13, ""), 234.0 / 270, 1e-9},
		{"svmguide1", "svmguide1.t", rbf(learn.Hinge, 1, 0.25, ""), 0.66925, 1e-3},
		{"svmguide1", "svmguide1.t", rbf(learn.Hinge, 1, 0.25, learn.MinMax), 0.9615, 1e-3},
		{"svmguide1", "svmguide1.t", rbf(learn.Hinge, 2, 2, learn.MinMax), 0.96875, 1e-3},
		{"abalone_scale", "abalone_scale", rbf(learn.Insensitive, 10, 0.5, ""), 4.406, 5e-4},
	} {
		model := mustFit(t, Training{Files: Files{Data: testkit.Shared(t, "data/tables/"+c.train)}, Options: c.options}).Model
		e, got := mustEvaluate(t, model, Files{Data: testkit.Shared(t, "data/tables/"+c.test)}), 0.0
		if e.Verdicts != nil {
			got = e.Accuracy
		} else {
			got = e.RMSE * e.RMSE
		}
		if t.Logf("%s: %.5f", c.test, got); math.Abs(got-c.want) > c.slack {
			t.Errorf("%s: got %v, want %v", c.test, got, c.want)
		}
	}
}

// This file has few columns with long tails, so its last float32 centres are mostly rounding.
func TestALogisticFitOutlastsFloat32(t *testing.T) {
	training := Training{Files: Files{Data: testkit.Shared(t, "data/tables/svmguide1")}, Options: rbf(learn.Logistic, 0.5, 1, learn.Standard)}
	got := mustFit(t, training).Report
	training.Options.Float64 = true
	if want := mustFit(t, training).Report; !got.Converged || !got.Exact || math.Abs(got.Objective/want.Objective-1) > 1e-4 {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// sparseFile writes rows whose label, one of 7, 3, 5, …, follows their first two values. They use the given indices.
func sparseFile(t *testing.T, seed uint64, classes, stride, features int) string {
	rng, text := rand.New(rand.NewPCG(seed, 1)), ""
	for range 150 {
		row, sum := "", rng.NormFloat64()/4
		for j := range features {
			if v := rng.NormFloat64() + 0.5; j < 2 || rng.IntN(2) == 0 {
				row, sum = row+fmt.Sprintf(" %d:%.4f", 1+j*stride, v), sum+v*float64(max(0, 2-j))
			}
		}
		text += fmt.Sprint([]int{7, 3, 5, -1}[int(math.Abs(sum))%classes], row, "\n")
	}
	return testkit.File(t, t.TempDir(), "data", text)
}

func libsvm(t *testing.T, program string, args ...string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not on PATH (Debian's libsvm-tools)", program)
	}
	if output, err := exec.Command(program, append([]string{"-q"}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

func create(t *testing.T, path string, write func(out *job.Output) error) {
	t.Helper()
	out, err := job.Create(job.Env{}, path)
	testkit.Must(t, err)
	defer out.Close()
	testkit.Must(t, write(out))
}

// agree compares our predictions with svm-predict's, cell by cell. With probabilities, only those are compared,
// since svm-predict stops coupling them early.
func agree(t *testing.T, m Model, modelFile, data string, probabilities bool) {
	t.Helper()
	ours, theirs := filepath.Join(t.TempDir(), "ours"), filepath.Join(t.TempDir(), "theirs")
	create(t, ours, func(out *job.Output) error {
		_, err := m.Predict(t.Context(), job.Env{}, Prediction{Data: data, Probabilities: probabilities, Delimiter: ' '}, out)
		return err
	})
	libsvm(t, "svm-predict", "-b", map[bool]string{false: "0", true: "1"}[probabilities], data, modelFile, theirs)
	got, want := strings.Fields(string(testkit.Content(t, ours))), strings.Fields(string(testkit.Content(t, theirs)))
	if !probabilities {
		want = append([]string{"label"}, want...)
	}
	if len(got) != len(want) {
		t.Fatalf("%d cells, and svm-predict wrote %d", len(got), len(want))
	}
	for i := 1; i < len(got); i++ {
		a, _ := strconv.ParseFloat(got[i], 64)
		b, _ := strconv.ParseFloat(want[i], 64)
		if slack := map[bool]float64{false: 1e-3, true: 5e-3}[probabilities]; math.Abs(a-b) > slack && (!probabilities || i%(len(m.Classes)+1) != 0) {
			t.Fatalf("cell %d is %s, and svm-predict wrote %s", i, got[i], want[i])
		}
	}
}

func TestEitherProgramPredictsWithTheOthersModel(t *testing.T) {
	poly := kernel.Spec{Kind: kernel.Polynomial, Gamma: 0.3, Coef: 1, Degree: 2}
	for _, c := range []struct {
		flags           string
		classes, stride int
		options         learn.Options
	}{
		{"-g 0.2", 2, 1, rbf(learn.Hinge, 1, 0.2, "")}, {"-g 0.2", 4, 1, rbf(learn.Hinge, 1, 0.2, "")}, {"-g 0.2", 3, 900, rbf(learn.Hinge, 1, 0.2, "")},
		{"-g 0.2 -b 1", 3, 1, learn.Options{Kernel: kernel.Spec{Gamma: 0.2}, Loss: learn.Hinge, Probability: true}},
		{"-t 0 -w3 4", 3, 1, learn.Options{Kernel: kernel.Spec{Kind: kernel.Linear}, Loss: learn.Hinge, ClassWeights: map[string]float64{"3": 4}}},
		{"-t 1 -g 0.3 -r 1 -d 2", 2, 900, learn.Options{Kernel: poly, Loss: learn.Hinge}},
		{"-t 3 -g 0.02", 2, 1, learn.Options{Kernel: kernel.Spec{Kind: kernel.Sigmoid, Gamma: 0.02}, Loss: learn.Hinge}},
		{"-s 3 -g 0.2", 4, 1, rbf(learn.Insensitive, 1, 0.2, "")},
		{"-s 4", 4, 1, learn.Options{Kernel: kernel.Spec{Kind: kernel.Affine}}},
		{"-s 1 -n 0.2 -b 1", 2, 1, rbf(learn.Logistic, 1, 0.2, "")},
	} {
		t.Run(c.flags, func(t *testing.T) {
			train, path, probabilities := sparseFile(t, 1, c.classes, c.stride, 5), filepath.Join(t.TempDir(), "model"), strings.Contains(c.flags, "-b 1")
			tests := []string{sparseFile(t, 2, c.classes, c.stride, 3), sparseFile(t, 3, c.classes, c.stride, 7)} // fewer and more features
			c.options.C = []float64{1}
			ours := mustFit(t, Training{Files: Files{Data: train}, Options: c.options}).Model
			create(t, path, ours.Export)
			for _, test := range tests {
				agree(t, ours, path, test, probabilities)
			}
			libsvm(t, "svm-train", append(strings.Fields(c.flags), train, path)...)
			theirs, err := Open(job.Env{}, path)
			testkit.Must(t, err)
			for _, test := range tests {
				agree(t, theirs, path, test, probabilities)
			}
			if ours.Loss == theirs.Loss && math.Abs(float64(ours.Centres()-theirs.Centres())) > 3 { // a linear kernel's dual has many solutions
				t.Errorf("%d support vectors, and svm-train keeps %d", ours.Centres(), theirs.Centres())
			}
		})
	}
}

func TestPrecomputedModelsCrossOver(t *testing.T) {
	text := ""
	for i := range 30 {
		text += fmt.Sprintf("%d 0:%d", i/5%2, i+1)
		for j := range 30 {
			text += fmt.Sprintf(" %d:%.8g", j+1, math.Exp(-float64((i-j)*(i-j))/9))
		}
		text += "\n"
	}
	data, path := testkit.File(t, t.TempDir(), "data", text), filepath.Join(t.TempDir(), "model")
	ours := mustFit(t, Training{Files: Files{Data: data}, Options: learn.Options{Kernel: kernel.Spec{Kind: kernel.Precomputed}, Loss: learn.Hinge, C: []float64{9}}})
	create(t, path, ours.Export)
	agree(t, ours.Model, path, data, false)
	libsvm(t, "svm-train", "-t", "4", data, path)
	theirs, err := Open(job.Env{}, path)
	testkit.Must(t, err)
	agree(t, theirs, path, data, false)
}

func FuzzReadLIBSVM(f *testing.F) {
	f.Add("svm_type c_svc\nkernel_type rbf\ngamma 0.5\nnr_class 3\ntotal_sv 3\nrho 1 2 3\nlabel 1 2 3\nprobA 1 1 1\nprobB 0 0 0\nnr_sv 1 1 1\nSV\n1 1 1:1\n-1 1 2:1\n-1 -1 0:4\n")
	f.Add("svm_type epsilon_svr\nkernel_type polynomial\ndegree 2\ngamma 1\ncoef0 0\nnr_class 2\ntotal_sv 1\nrho 1\nSV\n1 1:1 900:2\n")
	f.Add("svm_type nu_svr\nkernel_type precomputed\nnr_class 2\ntotal_sv 1\nrho 1\nSV\n1 0:2\n")
	f.Fuzz(func(t *testing.T, text string) {
		m, _, err := learn.ReadLIBSVM(bytes.NewReader([]byte(text)))
		if err != nil {
			return
		}
		x := blas.NewSparse[float64](2)
		x.Put(1, 0.5)
		x.EndRow()
		values, err := m.Predict(t.Context(), job.Env{Threads: 1}, x)
		if err != nil && !strings.Contains(err.Error(), "overflow") {
			t.Fatal(err)
		} else if err == nil && m.Classes != nil && m.Classify(make([]float64, len(m.Classes)), values.Row(0)) >= len(m.Classes) {
			t.Fatal("no such class")
		}
	})
}
