// Package embed trains word vectors as word2vec does, reads and writes their usual files, and queries them.
package embed

import (
	"math"
	"sync"

	"github.com/markern/markern/blas"
)

// Vectors has a row of Matrix for each of Words. It is safe for concurrent use while neither changes.
type Vectors struct {
	// Words are bytes, in any encoding. Training lists the most frequent first.
	Words  []string
	Matrix blas.Matrix[float32]

	indexed sync.Once
	index   map[string]int
}

// Find returns the row of a word: its first, if a file lists it twice.
func (v *Vectors) Find(word string) (row int, found bool) {
	v.indexed.Do(func() { v.index = firstRows(v.Words, func(word string) string { return word }) })
	row, found = v.index[word]
	return row, found
}

// firstRows maps each key to the first of the words that has it.
func firstRows(words []string, key func(string) string) map[string]int {
	rows := make(map[string]int, len(words))
	for i := len(words) - 1; i >= 0; i-- {
		rows[key(words[i])] = i
	}
	return rows
}

// Normalise scales x to unit length, unless it is zero.
func Normalise(x []float32) {
	scale := inverseLength(x)
	for j := range x {
		x[j] *= scale
	}
}

func inverseLength(x []float32) float32 {
	if squared := blas.Dot(x, x); squared > 0 {
		return float32(min(1/math.Sqrt(squared), math.MaxFloat32))
	}
	return 0
}
