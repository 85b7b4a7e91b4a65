package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/markern/markern/compute/embed"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/internal/testkit"
)

// observe fills x with heavy-tailed measurements of five hidden factors, and returns a noisy function of those.
func observe(random *rand.Rand, x []float64) (y float64) {
	var z [5]float64
	for k := range z {
		z[k] = random.NormFloat64()
	}
	for j := range x {
		if x[j] = z[j%5] + z[j/5%5]*float64(j%3-1)/2 + 0.3*random.NormFloat64(); j%4 == 0 {
			x[j] = math.Sinh(x[j])
		}
	}
	return math.Sin(2*z[0]) + z[1]*z[2]/2 + math.Abs(z[3]) + 0.3*random.NormFloat64()
}

// csvOf returns a table whose first column, y, is the target. With categories, three columns of words end it.
func csvOf(b *testing.B, rows, columns int, categories bool) string {
	return written(b, fmt.Sprintf("table-%d-%d-%v.csv", rows, columns, categories), func() []byte {
		random, x, text, levels := rand.New(rand.NewPCG(uint64(rows), 5)), make([]float64, columns), []byte("y"), []int{}
		if categories {
			levels = []int{4, 40, 400}
		}
		for j := range columns + len(levels) {
			text = fmt.Append(text, ",x", j)
		}
		for range rows {
			y, words := observe(random, x), []byte{}
			for _, n := range levels {
				level := random.IntN(1 + random.IntN(n))
				y, words = y+math.Sin(float64(level)), cyrillic(append(words, ','), uint64(level))
			}
			text = strconv.AppendFloat(append(text, '\n'), y, 'f', 4, 64)
			for j, v := range x {
				text = strconv.AppendFloat(append(text, ','), v*math.Pow10(j%4), 'g', 6, 64)
			}
			text = append(text, words...)
		}
		return append(text, '\n')
	})
}

func narrowTable(b *testing.B, rows int) string  { return csvOf(b, rows, 12, false) }
func wideTable(b *testing.B, columns int) string { return csvOf(b, 2000, columns, false) }
func wordyTable(b *testing.B, rows int) string   { return csvOf(b, rows, 12, true) }

// labelled gives LIBSVM files of 12 columns, whose label is one of so many bands of the target or, for 0, the target.
func labelled(classes int) source {
	return func(b *testing.B, rows int) string {
		return written(b, fmt.Sprintf("labelled-%d-%d", classes, rows), func() (text []byte) {
			random, x := rand.New(rand.NewPCG(uint64(rows), 6)), make([]float64, 12)
			for range rows {
				y := observe(random, x)
				if classes > 0 {
					y = math.Floor(float64(classes) / (1 + math.Exp(1.5*(0.8-y))))
				}
				text = strconv.AppendFloat(text, y, 'g', 5, 64)
				for j, v := range x {
					text = strconv.AppendFloat(append(strconv.AppendInt(append(text, ' '), int64(j+1), 10), ':'), v, 'g', 6, 64)
				}
				text = append(text, '\n')
			}
			return text
		})
	}
}

// documents returns unit-length bags of about 60 words from 50,000, in two overlapping classes.
func documents(b *testing.B, rows int) string {
	return written(b, fmt.Sprint("documents-", rows), func() (text []byte) {
		rng := rand.New(rand.NewPCG(1, 4))
		zipf := rand.NewZipf(rng, 1.1, 10, 49_999)
		for range rows {
			words, score := make([]uint64, 64), rng.NormFloat64()
			for k := range words {
				words[k] = zipf.Uint64()
				score += math.Sin(float64(words[k]*words[k])) / 2
			}
			slices.Sort(words)
			words, text = slices.Compact(words), fmt.Append(text, math.Copysign(1, score))
			value := fmt.Sprintf(":%.4f", 1/math.Sqrt(float64(len(words))))
			for _, word := range words {
				text = append(strconv.AppendUint(append(text, ' '), word+1, 10), value...)
			}
			text = append(text, '\n')
		}
		return text
	})
}

// randomVectors gives so many Russian words with 100 dimensions, in the format that the ending names.
func randomVectors(ending string) source {
	return func(b *testing.B, words int) string {
		return once(b, fmt.Sprint("vectors-", words, ending), func(path string) {
			v := embed.Vectors{Matrix: normalRows(1, words, 100, 1)}
			for rank := range uint64(words) {
				v.Words = append(v.Words, string(cyrillic(nil, rank)))
			}
			out, err := job.Create(job.Env{}, path)
			testkit.Must(b, err)
			defer out.Close()
			testkit.Must(b, v.Write(b.Context(), job.Env{}, out, embed.FormatOf(path)))
		})
	}
}

// analogies returns 500 questions on the commonest Russian words.
func analogies(b *testing.B, _ int) string {
	return written(b, "analogies.txt", func() []byte {
		text := []byte(": all\n")
		for rank := range uint64(2000) {
			text = append(cyrillic(text, rank), "   \n"[rank%4])
		}
		return text
	})
}
