package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/embed"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/table"
	"github.com/markern/markern/compute/tabular"
	"github.com/markern/markern/internal/testkit"
)

// fixed gives a source at one size, whatever the job's.
func fixed(input source, size int) source {
	return func(b *testing.B, _ int) string { return input(b, size) }
}

func literal(argument string) source { return func(*testing.B, int) string { return argument } }

func resolved(b *testing.B, size int, inputs []source) (paths []string) {
	for _, input := range inputs {
		paths = append(paths, input(b, size))
	}
	return paths
}

// krrbatchCommand takes options as command does.
func krrbatchCommand(b *testing.B, options string, threads int, paths ...string) *exec.Cmd {
	options, output, writes := strings.Cut(options, " -o ")
	if writes {
		paths = append(paths, "-o", fresh(output))
	}
	return discarding(exec.Command(program(b, "krrbatch"), slices.Concat(strings.Fields(options+threadsFlag(threads)), paths, []string{"--quiet"})...))
}

// batch is a job that runs krrbatch on sources of so many rows.
func batch(name string, rows int, options string, inputs ...source) surveyed {
	return surveyed{name: name, size: rows, unit: "rows", ours: func(b *testing.B, size, threads int) usage {
		return run(b, krrbatchCommand(b, options, threads, resolved(b, size, inputs)...))
	}}
}

// piped is batch with the first source on standard input.
func piped(name string, rows int, options string, input source, others ...source) surveyed {
	return surveyed{name: name, size: rows, unit: "rows", ours: func(b *testing.B, size, threads int) usage {
		return run(b, piping(b, krrbatchCommand(b, options, threads, append(resolved(b, size, others), "-")...), input(b, size)))
	}}
}

func (j surveyed) in(unit string) surveyed { return j.sized(j.size, unit) }

// fitted is the model that krrbatch makes of another source. The name ends the file's.
func fitted(name, options string, input source) source {
	return func(b *testing.B, size int) string {
		path := input(b, size)
		return once(b, filepath.Base(path)+"."+name, func(output string) { krrbatch(b, options, path, "-o", output) })
	}
}

// besidePython runs a job of testdata/survey.py, once for each size, since that repeats it by itself.
func (j surveyed) besidePython(peer, job string, inputs ...source) surveyed {
	known := map[int]usage{}
	return j.beside(peer, func(b *testing.B, size int) usage {
		if _, done := known[size]; !done {
			known[size] = selfTimed(b, peer, python(b, "testdata/survey.py", append([]string{job}, resolved(b, size, inputs)...)...))
		}
		return known[size]
	})
}

func svmTrain(b *testing.B, options, data, model string) usage {
	return run(b, exec.Command(peer(b, "svm-train"), append(strings.Fields(options), "-q", data, model)...))
}

func (j surveyed) besideSVMTrain(options string, input source) surveyed {
	return j.beside("svm-train", func(b *testing.B, size int) usage { return svmTrain(b, options, input(b, size), fresh("peer.model")) })
}

const (
	gaussianRidge = "fit --target y --gamma 0.1 --alpha 1"
	linearRidge   = "fit --target y --kernel linear --alpha 1"
	gaussianSVM   = "fit --loss hinge --gamma 0.1 -C 3"
	toModel       = " -o out.krr"
)

func BenchmarkSurveyRidge(b *testing.B) {
	gzipped := through("gzip", narrowTable)
	survey(b,
		batch("fit exact", 800, gaussianRidge+toModel, narrowTable).besidePython("KernelRidge", "exact", narrowTable, literal("0.1")),
		batch("fit wide", 300, "fit --target y --gamma 0.001 --alpha 1"+toModel, wideTable).in("columns").
			besidePython("KernelRidge", "exact", wideTable, literal("0.001")),
		batch("fit Nyström", 10_000, gaussianRidge+" --centers 500"+toModel, narrowTable).besidePython("Nystroem, Ridge", "nystroem", narrowTable, literal("0.1")),
		batch("fit linear", 100_000, linearRidge+toModel, narrowTable).besidePython("Ridge", "linear", narrowTable),
		batch("fit linear gzip", 10_000, linearRidge+toModel, gzipped).besidePython("Ridge", "linear", gzipped),
		piped("fit linear pipe", 100_000, linearRidge+toModel, narrowTable),
		batch("fit linear categories", 10_000, linearRidge+toModel, wordyTable).besidePython("Ridge", "categories", wordyTable),
		batch("fit linear sparse", 5000, "fit --task regression --kernel linear --alpha 1"+toModel, documents).besidePython("Ridge", "sparse-ridge", documents),
		batch("fit with only a target", 300, "fit --target y"+toModel, narrowTable),
		surveyed{name: "learn.Fit", size: 800, unit: "rows", ours: func(b *testing.B, size, threads int) usage {
			data := learn.Data{X: normalRows(1, size, 12, 1), Y: normalRows(2, size, 1, 1)}
			return call(b, threads, func(env job.Env) error {
				_, _, err := learn.Fit(b.Context(), env, data, learn.Options{Kernel: kernel.Spec{Gamma: 0.1}, Alpha: []float64{1}})
				return err
			})
		}},
	)
}

func BenchmarkSurveyLosses(b *testing.B) {
	const logistic = "fit --loss logistic --kernel linear -C 1" + toModel
	survey(b,
		batch("fit SVM", 1000, gaussianSVM+toModel, labelled(2)).besideSVMTrain("-g 0.1 -c 3", labelled(2)),
		batch("fit SVM of 10 classes", 600, gaussianSVM+toModel, labelled(10)).besideSVMTrain("-g 0.1 -c 3", labelled(10)),
		batch("fit SVM with probabilities", 400, gaussianSVM+" --probability"+toModel, labelled(2)).besideSVMTrain("-g 0.1 -c 3 -b 1", labelled(2)),
		batch("fit SVM linear", 500, "fit --loss hinge --kernel linear -C 1"+toModel, labelled(2)).besideSVMTrain("-t 0", labelled(2)),
		batch("fit SVM sparse", 300, "fit --loss hinge --gamma 1 -C 1"+toModel, documents).besideSVMTrain("-g 1", documents),
		batch("fit SVM sparse linear", 2000, "fit --loss hinge --kernel linear -C 1"+toModel, documents),
		batch("fit SVR", 600, "fit --loss epsilon --gamma 0.1 -C 3"+toModel, labelled(0)).besideSVMTrain("-s 3 -g 0.1 -c 3", labelled(0)),
		batch("fit logistic", 400, "fit --loss logistic --gamma 0.1 -C 3"+toModel, labelled(2)),
		batch("fit logistic linear", 10_000, logistic, labelled(10)).besidePython("LogisticRegression", "logistic", labelled(10)),
		batch("fit logistic sparse", 5000, logistic, documents).besidePython("LogisticRegression", "logistic", documents),
		batch("fit with only classes", 300, "fit"+toModel, labelled(2)),
	)
}

func BenchmarkSurveyPredict(b *testing.B) {
	ridge, svm := fitted("krr", gaussianRidge, narrowTable), fitted("krr", gaussianSVM, labelled(2))
	pickled := func(b *testing.B, _ int) string {
		return once(b, "ridge.pickle", func(path string) { python(b, "testdata/survey.py", "save", narrowTable(b, 300), "0.1", path) })
	}
	exported := fitted("model", "export", svm)
	besideSVMPredict := func(j surveyed, model, input source) surveyed {
		return j.beside("svm-predict", func(b *testing.B, size int) usage {
			return run(b, exec.Command(peer(b, "svm-predict"), input(b, size), model(b, size), fresh("peer.labels")))
		})
	}
	oneRow, smallRidge, smallSVM, zipped := fixed(labelled(2), 1), fixed(ridge, 300), fixed(exported, 300), through("zstd", narrowTable)
	withModel := func(name string, rows int, use func(*testing.B, job.Env, tabular.Model, blas.Matrix[float32]) error) surveyed {
		return surveyed{name: name, size: rows, unit: "rows", ours: func(b *testing.B, size, threads int) usage {
			model, err := tabular.Open(job.Env{}, smallRidge(b, 0))
			testkit.Must(b, err)
			x := normalRows(1, size, 12, 1)
			return call(b, threads, func(env job.Env) error { return use(b, env, model, x) })
		}}
	}
	survey(b,
		besideSVMPredict(batch("predict one row", 1000, "predict -o out.csv", exported, oneRow).in(""), exported, oneRow),
		besideSVMPredict(batch("predict LIBSVM", 100_000, "predict -o out.csv", smallSVM, labelled(2)), smallSVM, labelled(2)),
		batch("predict CSV", 100_000, "predict -o out.csv", smallRidge, narrowTable).besidePython("KernelRidge", "predict", pickled, narrowTable),
		batch("predict zstd to gzip", 10_000, "predict -o out.csv.gz", smallRidge, zipped),
		piped("predict pipe to pipe", 100_000, "predict", narrowTable, smallRidge),
		batch("predict categories", 10_000, "predict --keep x12 -o out.csv", fixed(fitted("krr", linearRidge, wordyTable), 10_000), wordyTable),
		batch("predict probabilities", 10_000, "predict --probabilities -o out.csv", fixed(fitted("krr", gaussianSVM+" --probability", labelled(10)), 600), labelled(10)),
		batch("predict sparse", 5000, "predict -o out.csv", fixed(fitted("krr", "fit --loss hinge --gamma 1 -C 1", documents), 3000), documents),
		batch("eval table", 100_000, "eval", smallRidge, narrowTable),
		batch("export to LIBSVM", 1000, "export -o out.model", svm),
		batch("export from LIBSVM", 1000, "export"+toModel, exported),
		batch("info model", 1000, "info", svm).in(""),
		batch("verify model", 1000, "verify", svm).in(""),
		withModel("Model.Predict", 100_000, func(b *testing.B, env job.Env, m tabular.Model, x blas.Matrix[float32]) error {
			_, err := m.Model.Predict(b.Context(), env, x)
			return err
		}),
		withModel("Model.Predict row by row", 1000, func(b *testing.B, env job.Env, m tabular.Model, x blas.Matrix[float32]) (err error) {
			for i := 0; i < x.Rows && err == nil; i++ {
				_, err = m.Model.Predict(b.Context(), env, x.RowRange(i, i+1))
			}
			return err
		}),
		surveyed{name: "table.Read", size: 100_000, unit: "rows", ours: func(b *testing.B, size, threads int) usage {
			path := narrowTable(b, size)
			return call(b, threads, func(env job.Env) error {
				t, err := table.Read(b.Context(), env, path, table.Format{})
				t.Close()
				return err
			})
		}},
	)
}

func BenchmarkSurveyVectors(b *testing.B) {
	const tokens, words = 200_000, 10_000
	train := func(name, method, options string, input, theirs source) surveyed {
		return batch("vectors train "+name, tokens, "vectors train --epochs 1 --method "+method+options+" -o out.bin", input).in("tokens").
			besidePython("gensim", "vectors-train", theirs, literal(method))
	}
	query := func(name, command, ending string, arguments ...source) surveyed {
		inputs := append([]source{randomVectors(ending)}, arguments...)
		return batch("vectors "+name, words, "vectors "+command, inputs...).in("words").besidePython("gensim", "vectors-"+command, inputs...)
	}
	survey(b,
		train("Russian", "cbow", "", training, training),
		train("skip-gram", "skipgram", "", training, training),
		train("Chinese characters", "cbow", " --tokens chars", chinese, spacedChinese),
		train("one line", "cbow", "", oneLine, oneLine),
		piped("vectors train gzip pipe to text", tokens, "vectors train --epochs 1 -o out.txt", through("gzip", training)).in("tokens"),
		surveyed{name: "vectors train many files", size: tokens, unit: "tokens", ours: func(b *testing.B, size, threads int) usage {
			return run(b, krrbatchCommand(b, "vectors train --epochs 1 -o out.bin", threads, manyFiles(b, size)...))
		}},
		query("similar", "similar", ".txt", literal("ба")),
		query("analogy", "analogy", ".bin", literal("ба"), literal("вай"), literal("гами")),
		query("eval", "eval", ".bin", analogies),
		surveyed{name: "embed.Read", size: words, unit: "words", ours: func(b *testing.B, size, threads int) usage {
			path := randomVectors(".bin")(b, size)
			return call(b, threads, func(env job.Env) error {
				_, _, err := embed.Read(b.Context(), env, path, 0)
				return err
			})
		}},
	)
}

func BenchmarkSurveyNextWord(b *testing.B) {
	const tokens, fit = 3000, "text fit --max-vocab 1000 --centers 256 --epochs 2"
	model := fixed(fitted("krr", fit, training), 10*tokens)
	survey(b,
		batch("text fit Russian", tokens, fit+toModel, training).in("tokens"),
		batch("text fit Chinese characters", tokens, fit+" --decay 0.5 --tokens chars"+toModel, chinese).in("tokens"),
		batch("text fit ridge, one line", tokens, "text fit --max-vocab 1000 --centers 256 --alpha 1"+toModel, oneLine).in("tokens"),
		batch("text eval", tokens, "text eval", model, heldOut).in("tokens"),
		batch("text score gzip", tokens, "text score", model, through("gzip", heldOut)).in("tokens"),
		batch("text next", tokens, "text next", fitted("krr", fit, training), literal("бай вами")).in(""),
		surveyed{name: "text generate", size: 30, unit: "samples", ours: func(b *testing.B, size, threads int) usage {
			return run(b, krrbatchCommand(b, fmt.Sprint("text generate --samples ", size), threads, model(b, size)))
		}},
	)
}
