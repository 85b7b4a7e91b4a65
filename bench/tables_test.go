package bench

import (
	"bufio"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/markern/markern/compute/npy"
	"github.com/markern/markern/internal/testkit"
	"github.com/markern/markern/mmap"
)

// workload returns the path of one array of peers.py's workloads, made from the seed MARKERN_SEED.
func workload(b *testing.B, name, part string) string {
	path := filepath.Join(workDir, name+"."+part+".npy")
	if _, err := os.Stat(path); err != nil {
		pythonPeer(b, "make", workDir, cmp.Or(os.Getenv("MARKERN_SEED"), "1"))
	}
	return path
}

// scores is what eval and the peers print.
type scores struct {
	Seconds, RMSE, Accuracy float64
	PerEpoch                float64 `json:"seconds_per_epoch"`
	Iterations              int
	Converged               bool
}

// fitAndEval runs both commands, and returns their total time, their peak memory and eval's output.
func fitAndEval(b *testing.B, options string, train, test []string) usage {
	model := filepath.Join(workDir, "model.krr")
	fit := krrbatch(b, "fit "+options, append(train, "-o", model)...)
	eval := krrbatch(b, "eval", append([]string{model}, test...)...)
	if !decoded[scores](b, fit).Converged {
		b.Errorf("%s: %s", options, fit.output)
	}
	return usage{seconds: fit.seconds + eval.seconds, peakMiB: max(fit.peakMiB, eval.peakMiB), output: eval.output}
}

func onWorkload(b *testing.B, name, options string) usage {
	return fitAndEval(b, "--scale none "+options, []string{workload(b, name, "x"), "--targets", workload(b, name, "y")},
		[]string{workload(b, name, "test_x"), "--targets", workload(b, name, "test_y")})
}

// fastest returns the best of a job's runs, since other work on the machine only ever adds time.
func fastest(runs int, job func() usage) usage {
	best := job()
	for range runs - 1 {
		if next := job(); next.seconds < best.seconds {
			best = next
		}
	}
	return best
}

// BenchmarkTables fits and predicts beside SciPy and scikit-learn. Their time leaves out starting and reading.
func BenchmarkTables(b *testing.B) {
	for _, c := range []struct{ name, job, peer, options string }{
		{"housing", "cholesky", "SciPy", "--no-intercept --gamma 0.25 --alpha 0.3"},
		{"wide", "cholesky", "SciPy", "--no-intercept --gamma 0.005 --alpha 0.1"},
		{"tall", "sklearn", "Nystroem, Ridge", "--no-intercept --gamma 0.02 --alpha 1 --centres 3000"},
		{"classes", "sklearn", "SVC", "--loss hinge --gamma 0.05 -C 3"},
	} {
		b.Run(c.name, func(b *testing.B) {
			ours := fastest(b.N, func() usage { return onWorkload(b, c.name, c.options) })
			theirs := fastest(b.N, func() usage { return selfTimed(b, c.peer, pythonPeer(b, c.name+"-"+c.job, workDir)) })
			compare(b, ours, theirs)
			compareScores(b, ours, theirs)
		})
	}
}

func compareScores(b *testing.B, ours, theirs usage) {
	a, z := decoded[scores](b, ours), decoded[scores](b, theirs)
	if a.Accuracy > 0 {
		b.ReportMetric(100*a.Accuracy, "%-right")
		b.ReportMetric(100*z.Accuracy, "peer-%-right")
	} else {
		b.ReportMetric(a.RMSE, "rmse")
		b.ReportMetric(100*(a.RMSE/z.RMSE-1), "%-above-peer-rmse")
	}
}

// denseEpoch is one epoch of Algorithm 1 as the thesis writes it.
func denseEpoch(b *testing.B) usage {
	u := pythonPeer(b, "wide-descent", filepath.Dir(workload(b, "wide", "x")))
	u.seconds, u.program = decoded[scores](b, u).PerEpoch, "NumPy, one epoch"
	return u
}

// BenchmarkDescent runs 1,960 epochs of Algorithm 1 with validation, beside one epoch of its dense form.
func BenchmarkDescent(b *testing.B) {
	ours := fastest(b.N, func() usage {
		return krrbatch(b, "fit --kernel linear --scale none --no-intercept --lambda 0.05 --solver descent --epochs 1960 --patience 1960",
			workload(b, "wide", "x"), "--targets", workload(b, "wide", "y"), "-o", filepath.Join(workDir, "model.krr"),
			"--validation", workload(b, "wide", "test_x"), "--validation-targets", workload(b, "wide", "test_y"))
	})
	compare(b, ours, denseEpoch(b))
	b.ReportMetric(float64(decoded[scores](b, ours).Iterations), "epochs")
}

// BenchmarkPenaltyPath chooses among 20 penalties from 0.01 to 10 and fits the best, beside fits at that one and at 0.3.
func BenchmarkPenaltyPath(b *testing.B) {
	var alphas []string
	for i := range 20 {
		alphas = append(alphas, fmt.Sprint(0.01*math.Pow(1000, float64(i)/19)))
	}
	seconds := func(alpha string) float64 {
		return fastest(b.N, func() usage { return onWorkload(b, "housing", "--no-intercept --gamma 0.25 --alpha "+alpha) }).seconds
	}
	path := seconds(strings.Join(alphas, ","))
	chosen := decoded[struct{ Alpha float64 }](b, krrbatch(b, "info", filepath.Join(workDir, "model.krr"))).Alpha
	b.ReportMetric(path*1e9, "ns/op")
	b.ReportMetric(path/seconds(fmt.Sprint(chosen)), "of-chosen")
	b.ReportMetric(path/seconds("0.3"), "of-0.3")
}

// tallArray writes rows of 28 columns that mix 6 factors, and a target as the last column.
func tallArray(b *testing.B, seed uint64, rows int) string {
	path := filepath.Join(b.TempDir(), "rows.npy")
	file, err := os.Create(path)
	testkit.Must(b, err)
	defer file.Close()
	out, mix, rng, row := bufio.NewWriter(file), normalRows(1, 28, 6, 0.4), rand.New(rand.NewPCG(seed, 2)), make([]float64, 29)
	_, _ = out.Write(npy.AppendHeader(nil, rows, len(row))) // Flush reports any error
	for range rows {
		clear(row)
		for k := range mix.Cols {
			z := rng.NormFloat64()
			for j := range mix.Rows {
				row[j] += z * float64(mix.At(j, k))
			}
		}
		row[28] = math.Sin(2*row[0]) + row[1]*row[2] + 0.1*rng.NormFloat64()
		_, _ = out.Write(mmap.Bytes(row))
	}
	testkit.Must(b, out.Flush())
	return path
}

// BenchmarkUnderTwoGiB fits float64 arrays of 22 MiB and 1.1 GiB. The noise has an RMSE of 0.1.
func BenchmarkUnderTwoGiB(b *testing.B) {
	for _, c := range []struct {
		name, options string
		rows          int
	}{{"exact", "--solver auto", 100_000}, {"nystrom", "--centres 3000", 5_000_000}} {
		b.Run(c.name, func(b *testing.B) {
			u := fitAndEval(b, "--memory 2GiB --target 29 --gamma 0.02 --alpha 1 "+c.options, []string{tallArray(b, 1, c.rows)}, []string{tallArray(b, 2, 10_000)})
			report(b, u, float64(c.rows), "rows")
			b.ReportMetric(decoded[scores](b, u).RMSE, "rmse")
		})
	}
}

// BenchmarkRawFiles fits four fifths of a file with no option but the target, beside a grid search.
func BenchmarkRawFiles(b *testing.B) {
	for _, c := range [][2]string{{"winequality-red", "quality"}, {"california-housing", "median_house_value"}} {
		b.Run(c[0], func(b *testing.B) {
			lines := strings.Split(strings.TrimSpace(string(testkit.Content(b, testkit.Shared(b, "data/tables/"+c[0]+".csv")))), "\n")
			header, rows, seed := lines[0]+"\n", lines[1:], uint64(1)
			fmt.Sscan(os.Getenv("MARKERN_SEED"), &seed) //nolint:errcheck // without one it stays 1
			rand.New(rand.NewPCG(seed, 3)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
			test := testkit.File(b, b.TempDir(), "test.csv", header+strings.Join(rows[:len(rows)/5], "\n"))
			train := testkit.File(b, b.TempDir(), "train.csv", header+strings.Join(rows[len(rows)/5:], "\n"))
			ours := fitAndEval(b, "--target "+c[1], []string{train}, []string{test})
			theirs := python(b, "testdata/grid.py", train, test, c[1])
			theirs.program = "GridSearchCV"
			compare(b, ours, theirs)
			compareScores(b, ours, theirs)
		})
	}
}

// BenchmarkSVMTrain fits small and sparse files beside svm-train.
func BenchmarkSVMTrain(b *testing.B) {
	for _, c := range []struct {
		name, file, ours, theirs string
		runs                     int
	}{
		{"heart", "heart_scale", "--loss hinge --gamma 0.0769231 -C 1", "-c 1", 5},
		{"svmguide1", "svmguide1", "--loss hinge --gamma 0.25 -C 1", "-c 1", 5},
		{"abalone", "abalone_scale", "--loss epsilon --gamma 0.5 -C 10", "-s 3 -g 0.5 -c 10", 5},
		{"abalone as classes", "abalone_scale", "--loss hinge --gamma 0.5 -C 10", "-g 0.5 -c 10", 5},
		{"sparse", "", "--loss hinge --gamma 1 -C 1", "-g 1 -c 1", 1},
		{"sparse linear", "", "--loss hinge --kernel linear -C 1", "-t 0 -c 1", 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			data := documents(b, 6000)
			if c.file != "" {
				data = testkit.Shared(b, "data/tables/"+c.file)
			}
			compare(b, fastest(c.runs, func() usage { return krrbatch(b, "fit "+c.ours, data, "-o", fresh("model")) }),
				fastest(c.runs, func() usage { return svmTrain(b, c.theirs, data, fresh("model")) }))
		})
	}
}
