package embed

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gonum.org/v1/gonum/stat"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
)

// TestSet is word pairs with their judged similarity, or analogies.
type TestSet struct {
	Name      string
	Pairs     []Pair
	Analogies [][4]string // the first is to the second as the third is to the fourth
}

// Pair is two words, and how alike people find them.
type Pair struct {
	A, B       string
	Similarity float64
}

// ReadTestSet reads rows of two words and a number, or of four words, between spaces, tabs, commas or
// semicolons. It passes over a title or header, and lines that start with # or a colon.
func ReadTestSet(path string) (TestSet, error) {
	in, err := job.OpenSmall(path)
	if err != nil {
		return TestSet{}, err
	}
	defer in.Close()
	data, err := io.ReadAll(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return TestSet{}, err
	}
	set, err := parseTestSet(string(data))
	if set.Name = in.Name; err != nil {
		return set, fmt.Errorf("%s: %w; a test set has rows of two words and their similarity, or of four words", in.Name, err)
	}
	return set, nil
}

// row is a line of a test set.
type row struct {
	line      int
	fields    []string
	separator rune
	inSection bool // a line that starts with a colon came before
}

func parseTestSet(data string) (set TestSet, err error) {
	var rows []row
	inSection := false
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(data), "\n") {
		fields, separator := split(line)
		if len(fields) == 0 || strings.HasPrefix(fields[0], "#") {
			continue
		} else if strings.HasPrefix(fields[0], ":") {
			inSection = true
			continue
		}
		if pair, ok := pairOf(fields); ok {
			set.Pairs = append(set.Pairs, pair)
		} else if len(fields) == 4 {
			set.Analogies = append(set.Analogies, [4]string(fields))
		}
		rows = append(rows, row{i + 1, fields, separator, inSection})
	}
	ofPairs := len(set.Pairs) >= len(set.Analogies)
	if ofPairs {
		set.Analogies = nil
	} else {
		set.Pairs = nil
	}
	return set, checkRows(rows, func(r row) bool {
		_, isPair := pairOf(r.fields)
		return isPair == ofPairs && (isPair || len(r.fields) == 4)
	})
}

// checkRows allows nothing but items, after any titles and one header in the items' own form.
func checkRows(rows []row, isItem func(row) bool) error {
	first, headers := slices.IndexFunc(rows, isItem), 0
	if first < 0 {
		return errors.New("no test items found")
	}
	for i, r := range rows {
		if i < first && r.separator != ' ' && r.separator == rows[first].separator && len(r.fields) > 1 {
			headers++
		}
		if !isItem(r) && (i > first || r.inSection || headers > 1) {
			return fmt.Errorf("line %d is not like the others", r.line)
		}
	}
	return nil
}

// split cuts a line at the first of tab, semicolon and comma that gives three fields, or else at white space.
func split(line string) (fields []string, separator rune) {
	for _, separator := range "\t;," {
		if strings.Count(line, string(separator)) < 2 {
			continue
		}
		r := csv.NewReader(strings.NewReader(line))
		r.Comma, r.LazyQuotes, r.TrimLeadingSpace = separator, true, true
		fields, _ = r.Read() // with lazy quotes every line parses
		for i := range fields {
			fields[i] = strings.TrimSpace(fields[i])
		}
		return slices.DeleteFunc(fields, func(field string) bool { return field == "" }), separator
	}
	return strings.Fields(line), ' '
}

// pairOf takes the first number after two words, since SimLex-999 has a part of speech between them.
func pairOf(row []string) (Pair, bool) {
	for i := 2; i < min(len(row), 4); i++ {
		if x, err := strconv.ParseFloat(strings.Replace(row[i], ",", ".", 1), 64); err == nil && x-x == 0 {
			return Pair{row[0], row[1], x}, true
		}
	}
	return Pair{}, false
}

// Score is how well vectors do on a test set. A figure is nil if the set cannot give it.
type Score struct {
	Set      string   `json:"set"`
	Items    int      `json:"items"`
	Known    int      `json:"known"` // items whose words all have vectors; only these count
	Accuracy *float64 `json:"accuracy,omitempty"`
	Spearman *float64 `json:"spearman,omitempty"`
	Pearson  *float64 `json:"pearson,omitempty"`
}

// Evaluate scores the vectors as gensim does: whatever the letter case, with the first spelling standing for all.
func (v *Vectors) Evaluate(ctx context.Context, env job.Env, set TestSet) (Score, error) {
	index := firstRows(v.Words, strings.ToUpper)
	find := func(words ...string) (rows []int) {
		for _, word := range words {
			if row, found := index[strings.ToUpper(word)]; found {
				rows = append(rows, row)
			}
		}
		return rows
	}
	var judged, cosines []float64
	for _, p := range set.Pairs {
		if rows := find(p.A, p.B); len(rows) == 2 {
			a, b := v.Matrix.Row(rows[0]), v.Matrix.Row(rows[1])
			judged, cosines = append(judged, p.Similarity), append(cosines, blas.Dot(a, b)*float64(inverseLength(a))*float64(inverseLength(b)))
		}
	}
	var probes []probe
	var expected []int
	for _, a := range set.Analogies {
		if rows := find(a[1], a[2], a[0], a[3]); len(rows) == 4 {
			probes, expected = append(probes, probe{rows: rows[:3], plus: 2}), append(expected, rows[3])
		}
	}
	first := func(row int) int { return index[strings.ToUpper(v.Words[row])] }
	err := search(ctx, env, v.Matrix, probes, 1, first)
	var right float64
	for i, p := range probes {
		if len(p.best) > 0 && first(p.best[0].row) == expected[i] {
			right++
		}
	}
	return Score{
		Set: set.Name, Items: len(set.Pairs) + len(set.Analogies), Known: len(judged) + len(probes), Accuracy: defined(right / float64(len(probes))),
		Spearman: defined(stat.Correlation(ranks(judged), ranks(cosines), nil)), Pearson: defined(stat.Correlation(judged, cosines, nil)),
	}, err
}

func defined(x float64) *float64 {
	if x-x != 0 {
		return nil
	}
	return &x
}

// ranks gives tied values the mean of their ranks.
func ranks(x []float64) []float64 {
	sorted, result := slices.Sorted(slices.Values(x)), make([]float64, len(x))
	for i, v := range x {
		below, _ := slices.BinarySearch(sorted, v)
		upTo, _ := slices.BinarySearchFunc(sorted, v, func(a, v float64) int { return cmp.Or(cmp.Compare(a, v), -1) })
		result[i] = float64(below+upTo+1) / 2
	}
	return result
}
