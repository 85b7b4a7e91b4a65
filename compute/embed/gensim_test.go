package embed

import (
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/internal/testkit"
)

// copyAndQuery loads one file, writes it to another in the other format, and prints the neighbours of a0.
const copyAndQuery = `
import json, sys
from gensim.models import KeyedVectors
source, target = sys.argv[1:]
vectors = KeyedVectors.load_word2vec_format(source, binary=source.endswith(".bin"))
vectors.save_word2vec_format(target, binary=target.endswith(".bin"))
print(json.dumps([{"word": w, "cosine": c} for w, c in vectors.most_similar(positive=["a0", "b0"], negative=["c0"], topn=5)]))
`

func TestGensimReadsOursAndWeReadItsOwn(t *testing.T) {
	python := os.Getenv("MARKERN_PYTHON")
	if python == "" {
		t.Skip("needs a Python with gensim: set MARKERN_PYTHON")
	}
	v, dir := train(t, topics(t), 1, Options{Dim: 10, Epochs: 1, Sample: 1}), t.TempDir()
	want := must(v.Nearest(t.Context(), job.Env{}, []Query{{Plus: []string{"a0", "b0"}, Minus: []string{"c0"}}}, 5))[0]
	for ours, theirs := range map[string]string{"ours.bin": "theirs.txt", "ours.txt": "theirs.bin"} {
		ours, theirs := filepath.Join(dir, ours), filepath.Join(dir, theirs)
		out := must(job.Create(job.Env{}, ours))
		defer out.Close()
		testkit.Must(t, v.Write(t.Context(), job.Env{}, out, FormatOf(ours)))
		var got []Neighbour
		testkit.Must(t, json.Unmarshal(must(exec.Command(python, "-c", copyAndQuery, ours, theirs).Output()), &got))
		if !slices.EqualFunc(got, want, func(a, b Neighbour) bool { return a.Word == b.Word && math.Abs(float64(a.Cosine-b.Cosine)) < 1e-5 }) {
			t.Errorf("gensim finds %v, and we find %v", got, want)
		}
		back, _, err := Read(t.Context(), job.Env{}, theirs, 0)
		if err != nil || !slices.Equal(back.Words, v.Words) || !slices.Equal(back.Matrix.Data, v.Matrix.Data) {
			t.Errorf("%s differs from what gensim was given: %v", theirs, err)
		}
	}
}
