package main

import (
	"testing"

	"github.com/markern/markern/internal/faulttest"
	"github.com/markern/markern/internal/testkit"
)

func TestFaults(t *testing.T) {
	faulttest.Table{
		Parser: program.Parser(&grammar{}),
		Files: map[string]string{
			"a.txt": testkit.Zipf(1, 6000, 300), "b.txt": testkit.Zipf(2, 2000, 300), "words.txt": "w0\nw1\nw2\nw3\nw5\nw8\n",
			"ids.npy": faulttest.NumPy("<u2", "(8,)", []uint16{0, 1, 2, 1, 0, 3, 1, 2}), "edges.csv": "a,b,1\nb,a,0.5\nb,c,0.5\nc,a,1\n",
			"rows.txt": "a\nb\n", "columns.txt": "b\nc\n",
		},
		Commands: []string{
			"tokenize <a.txt -o >a.tok",
			"tokenize <ids.npy --ids uint16 --spellings <words.txt -o >ids.tok",
			"count <a.tok --order 3 -o >a.counts",
			"count <a.counts <b.txt -o >both.counts --report >count.html",
			"train <a.counts -o >a.lm",
			"train <b.txt --order 3 --limit-vocab <words.txt -o >b.arpa",
			"train <b.txt --order 2 --vocab <words.txt --smoothing add-k -o >markov.lm",
			"export <a.counts -o >a.tsv",
			"export <a.lm -o >a.arpa.gz",
			"export <a.arpa.gz --quantize 8 -o >small.lm",
			"score <a.lm <b.txt -o >scores.tsv",
			"score <small.lm <a.tok",
			"eval <markov.lm <b.txt --report >eval.html",
			"next <a.counts w1",
			"generate <a.lm w1",
			"mix <a.lm <b.arpa --validation <b.txt -o >mixed.lm",
			"prune <a.lm --threshold 1e-4 -o >pruned.lm",
			"chain <a.counts",
			"chain <edges.csv --dot >chain.dot --kernel-matrix >kernel.npy --kernel-rows <rows.txt --kernel-columns <columns.txt",
			"info <a.lm",
			"verify <a.tok <a.counts <a.lm",
			"completion bash",
		},
	}.Run(t)
}
