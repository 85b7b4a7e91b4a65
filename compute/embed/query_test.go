package embed

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
)

func TestNearestMatchesAPlainSearch(t *testing.T) {
	const words, dim, k = 1200, 7, 4
	random, v := rand.New(rand.NewPCG(1, 1)), &Vectors{Matrix: blas.New[float32](words, dim)}
	for i := range v.Matrix.Data {
		v.Matrix.Data[i] = float32(random.NormFloat64())
	}
	unit := blas.Clone[float32](v.Matrix)
	for i := range words {
		v.Words = append(v.Words, fmt.Sprint(i))
		Normalise(unit.Row(i))
	}
	var queries []Query
	for i := range 300 {
		queries = append(queries, Query{Plus: v.Words[i : i+2], Minus: v.Words[i+2 : i+3]})
	}
	for i, got := range must(v.Nearest(t.Context(), job.Env{}, queries, k)) {
		direction, want := make([]float32, dim), []Neighbour{}
		for j := range direction {
			direction[j] = unit.At(i, j) + unit.At(i+1, j) - unit.At(i+2, j)
		}
		Normalise(direction)
		for row, word := range v.Words {
			if row < i || row > i+2 {
				want = append(want, Neighbour{word, float32(blas.Dot(direction, unit.Row(row)))})
			}
		}
		slices.SortFunc(want, func(a, b Neighbour) int { return cmp.Compare(b.Cosine, a.Cosine) })
		if !slices.EqualFunc(got, want[:k], func(a, b Neighbour) bool { return a.Word == b.Word && math.Abs(float64(a.Cosine-b.Cosine)) < 1e-5 }) {
			t.Fatalf("query %d: got %v, want %v", i, got, want[:k])
		}
	}
}

func TestEvaluate(t *testing.T) {
	v := &Vectors{
		Words:  []string{"man", "King", "woman", "queen", "king"},
		Matrix: blas.View(5, 3, []float32{1, 0, 0, 1, 0, 1, 0, 1, 0, 0, 1, 2, -0.3, 1, 0.7}),
	}
	// The second spelling of king is nearer than queen, but counts as a word of the question.
	analogies := must(v.Evaluate(t.Context(), job.Env{}, TestSet{Analogies: [][4]string{
		{"MAN", "king", "woman", "queen"}, {"man", "king", "woman", "man"}, {"man", "king", "woman", "empress"},
	}}))
	if analogies.Known != 2 || *analogies.Accuracy != 0.5 || analogies.Spearman != nil {
		t.Errorf("analogies: got %+v", analogies)
	}
	// The ranks are 3, 1.5, 1.5 by cosine and 3, 2, 1 by judgement.
	pairs := must(v.Evaluate(t.Context(), job.Env{}, TestSet{Pairs: []Pair{{"man", "king", 9}, {"man", "woman", 5}, {"man", "queen", 1}, {"man", "boy", 8}}}))
	if pairs.Known != 3 || math.Abs(*pairs.Spearman-math.Sqrt(0.75)) > 1e-12 || pairs.Accuracy != nil {
		t.Errorf("pairs: got %+v", pairs)
	}
}
