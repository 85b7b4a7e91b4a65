package main

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm"
	"github.com/markern/markern/internal/faulttest"
	"github.com/markern/markern/internal/testkit"
)

func TestFaults(t *testing.T) {
	var csv, libsvm strings.Builder
	var x, y []float32
	csv.WriteString("a,b,town,y\n")
	for i := range 60 {
		a, b := math.Sin(float64(i)), math.Cos(3*float64(i))
		fmt.Fprintf(&csv, "%.4f,%.4f,%c,%.4f\n", a, b, 'p'+i%3, a*b)
		fmt.Fprintf(&libsvm, "%.0f 1:%.4f 7:%.4f\n", math.Copysign(1, a*b), a, b)
		x, y = append(x, float32(a), float32(b)), append(y, float32(a*b), float32(a+b))
	}
	corpus, dir := testkit.Zipf(1, 600, 20), t.TempDir()
	ngrams := filepath.Join(dir, "a.lm")
	_, err := lm.Train(t.Context(), job.Env{}, []string{testkit.File(t, dir, "a.txt", corpus)}, ngrams, lm.Options{})
	testkit.Must(t, err)
	faulttest.Table{
		Parser: program.Parser(&grammar{}),
		Files: map[string]string{
			"t.csv": csv.String(), "s.svm": libsvm.String(), "points.csv": "p,y,z\n1,1,2\n2,3,1.5\n1,2,2.5\n", "square.csv": "2,1\n1,2\n", "coupling.csv": "1,0.5\n0.5,1\n",
			"x.npy": faulttest.NumPy("<f4", "(60, 2)", x), "y.npy": faulttest.NumPy("<f4", "(60, 2)", y),
			"vx.npy": faulttest.NumPy("<f4", "(10, 2)", x[:20]), "vy.npy": faulttest.NumPy("<f4", "(10, 2)", y[:20]),
			"a.txt": corpus, "b.txt": testkit.Zipf(2, 100, 20), "words.txt": "w0\nw1\nw2\nw3\nw4\n",
			"ids.npy":   faulttest.NumPy("<u2", "(8,)", []uint16{0, 1, 2, 1, 0, 3, 1, 2}),
			"pairs.tsv": "w0\tw1\t3\nw1\tw2\t2\nw0\tw3\t1\n",
			"a.lm":      string(testkit.Content(t, ngrams)),
		},
		Commands: []string{
			"fit <t.csv --target y --gamma 0.5 --alpha 0.1 -o >t.krr --plot >fit.svg --report >fit.html",
			"fit <s.svm --loss hinge --gamma 0.5 -C 1 -o >s.krr",
			"fit <x.npy --targets <y.npy --validation <vx.npy --validation-targets <vy.npy --gamma 0.5 --alpha 0.1,1 --centers 16 -o >x.krr",
			"fit <points.csv --target y,z --kernel inner-product --matrix <square.csv --coupling <coupling.csv --alpha 1 -o >coupled.krr",
			"predict <t.krr <t.csv",
			"predict <x.krr <x.npy -o >predicted.npy",
			"eval <s.krr <s.svm",
			"export <s.krr -o >s.model",
			"export <s.model -o >imported.krr",
			"vectors train <a.txt --dim 8 --min-count 1 --threads 1 -o >v.bin",
			"vectors train <ids.npy --ids uint16 --spellings <words.txt --dim 4 --min-count 1 --threads 1 -o >v.txt",
			"vectors similar <v.bin w1",
			"vectors analogy <v.txt w0 w1 w2",
			"vectors eval <v.bin <pairs.tsv",
			"text fit <a.txt --vectors <v.bin --validation <b.txt --mix <a.lm --context 2 --decay 0.5 --centers 16 --epochs 2 --threads 1 -o >mixed.krr",
			"text fit <a.txt --vocab <words.txt --inputs onehot --context 2 --decay 0.5 --alpha 1 --threads 1 -o >ridge.krr",
			"text score <mixed.krr <b.txt -o >scores.tsv",
			"text eval <ridge.krr <b.txt --beside <a.lm",
			"text next <mixed.krr w1",
			"text generate <ridge.krr w1",
			"info <coupled.krr",
			"verify <t.krr <mixed.krr",
			"completion bash",
		},
		Iterated: []string{"s.krr"},
	}.Run(t)
}
