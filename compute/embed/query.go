package embed

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
)

// Query asks for the words nearest, by cosine, to the sum of the unit vectors of Plus less those of Minus.
// "A is to B as C is to what?" has B and C in Plus, and A in Minus.
type Query struct{ Plus, Minus []string }

// Neighbour is a word and its cosine with a query (4.25).
type Neighbour struct {
	Word   string  `json:"word"`
	Cosine float32 `json:"cosine"`
}

// Nearest returns the k best answers to each query, other than its own words.
func (v *Vectors) Nearest(ctx context.Context, env job.Env, queries []Query, k int) ([][]Neighbour, error) {
	probes := make([]probe, len(queries))
	for i, q := range queries {
		probes[i].plus = len(q.Plus)
		for _, word := range slices.Concat(q.Plus, q.Minus) {
			row, found := v.Find(word)
			if !found {
				return nil, fmt.Errorf("no vector for %q; check its spelling and letter case", word)
			}
			probes[i].rows = append(probes[i].rows, row)
		}
	}
	err := search(ctx, env, v.Matrix, probes, k, func(row int) int { return row })
	answers := make([][]Neighbour, len(probes))
	for i, p := range probes {
		answers[i] = make([]Neighbour, len(p.best))
		for j, hit := range p.best {
			answers[i][j] = Neighbour{v.Words[hit.row], hit.cosine}
		}
	}
	return answers, err
}

// probe is a query by rows, of which the first plus are added, and its answers.
type probe struct {
	rows []int
	plus int
	best []hit
}

type hit struct {
	row    int
	cosine float32
}

// A tile of cosines, with the vectors on both its sides, fits the second-level cache.
const tileProbes, tileWords = 256, 512

// search finds each probe's k nearest rows, passing over those that count as one of its own.
func search(ctx context.Context, env job.Env, vectors blas.Matrix[float32], probes []probe, k int, countsAs func(row int) int) error {
	scales := make([]float32, vectors.Rows)
	for i := range scales {
		scales[i] = inverseLength(vectors.Row(i))
	}
	return job.ForEach(ctx, env.Workers(), (len(probes)+tileProbes-1)/tileProbes, func(_, block int) error {
		probes := probes[block*tileProbes : min(len(probes), (block+1)*tileProbes)]
		directions, tile := blas.New[float32](len(probes), vectors.Cols), blas.New[float32](len(probes), tileWords)
		for i, p := range probes {
			for j, row := range p.rows {
				weight := scales[row]
				if j >= p.plus {
					weight = -weight
				}
				blas.Add(directions.RowRange(i, i+1), weight, vectors.RowRange(row, row+1))
			}
			Normalise(directions.Row(i))
		}
		for from := 0; from < vectors.Rows && k > 0; from += tileWords {
			to := min(from+tileWords, vectors.Rows)
			blas.Gemm(blas.NT, 1, directions, vectors.RowRange(from, to), 0, tile.ColRange(0, to-from))
			for i := range probes {
				probes[i].offer(tile.Row(i), scales[from:to], from, k, countsAs)
			}
		}
		return nil
	})
}

// offer considers the rows from first on, given their products with the probe and their inverse lengths.
func (p *probe) offer(products, scales []float32, first, k int, countsAs func(int) int) {
	floor, kept := float32(-2), len(p.best)
	if kept >= k {
		floor = p.best[k-1].cosine
	}
	for j, scale := range scales {
		if cosine := products[j] * scale; cosine > floor && !slices.Contains(p.rows, countsAs(first+j)) {
			p.best = append(p.best, hit{first + j, cosine})
		}
	}
	if len(p.best) > kept {
		slices.SortFunc(p.best, func(a, b hit) int { return cmp.Or(cmp.Compare(b.cosine, a.cosine), a.row-b.row) })
		p.best = p.best[:min(k, len(p.best))]
	}
}
