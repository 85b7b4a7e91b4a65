package table

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"

	"github.com/markern/markern/compute/job"
)

// tally counts the spellings in a column, giving up once there are more than limit.
func (t *Table) tally(col int, keep []bool, limit int) map[string]int {
	byCell := map[uint64]int{}
	for i := 0; i < t.Rows() && len(byCell) <= limit+2; i++ {
		if keep == nil || keep[i] {
			byCell[math.Float64bits(t.cell(i, col))]++
		}
	}
	counts := map[string]int{}
	for bits, n := range byCell {
		counts[t.spell(math.Float64frombits(bits))] += n
	}
	delete(counts, "")
	return counts
}

// sorted orders labels, by value where they are numbers.
func sorted(counts map[string]int) []string {
	value := func(label string) float64 {
		if x, err := strconv.ParseFloat(label, 64); err == nil {
			return x
		}
		return math.Inf(1)
	}
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(value(a), value(b)), cmp.Compare(a, b)) })
}

// categorise lists a column's categories, or says why the column is of no use.
func (t *Table) categorise(env job.Env, column *Column, p profile, keep []bool, declared bool) (skip string, err error) {
	col, limit := column.Position, MaxCategories
	if !declared {
		if text := t.Text(p.stray, col); dressed().MatchString(text) && !span().MatchString(text) {
			return "", t.strayError(p.stray, col, "write the column as plain numbers, or name it in --categorical or --ignore")
		}
		limit = max(limit, min(p.numbers+p.texts, 100_000))
	}
	counts, total := t.tally(col, keep, limit), 0
	for _, n := range counts {
		total += n
	}
	switch {
	case total == 0:
		return "is empty", nil
	case !declared && total > 2 && float64(len(counts)) >= 0.98*float64(total):
		return "names each row differently, as an id does", nil
	case len(counts) > MaxCategories:
		return "", fmt.Errorf("%s: column %s has more than %d categories; name it in --ignore, or merge its rare ones", t.Name, t.quoted(col), MaxCategories)
	}
	if !declared {
		t.unify(env, col, counts)
	}
	column.Categories = sorted(counts)
	for _, category := range column.Categories {
		column.Shares = append(column.Shares, float64(counts[category])/float64(total))
	}
	return "", nil
}

var (
	// dressed matches numbers with a currency, a unit or a bracket, and dates and times; span matches "18-24" and "65+".
	dressed = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^([\s\p{Sc}('+−-]*[.,]?\d[\d\s.,'/:%TZ\p{Sc})+-]*|\d*[.,]\d+ ?\pL{1,3}|(?i:[+-]?inf(inity)?)|\d+[ -]\pL{3,9}[ -]\d+|\pL{3,9} \d+, \d+)$`)
	})
	span = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\d{1,3} ?(- ?\d{1,3}|\+)$`) })
)

// plain is a label without what typing varies: letter case, spaces, a closing full stop and Unicode's forms.
func plain(label string) string {
	return strings.TrimSuffix(strings.ToLower(strings.Join(strings.Fields(norm.NFKC.String(label)), " ")), ".")
}

// unify merges the spellings of one word into its commonest. Short codes, such as the genotypes AA and Aa, stay apart.
func (t *Table) unify(env job.Env, col int, counts map[string]int) {
	labels, kept, example := sorted(counts), map[string]string{}, ""
	slices.SortStableFunc(labels, func(a, b string) int { return counts[b] - counts[a] })
	for _, label := range labels {
		key := plain(label)
		if first, seen := kept[key]; !seen {
			kept[key] = label
		} else if len(key) > 2 || key == "no" {
			counts[first] += counts[label]
			delete(counts, label)
			example = cmp.Or(example, brief(label)+" as "+brief(first))
		}
	}
	if example != "" {
		env.Warn(fmt.Sprintf("%s: column %s spells some words in several ways, which count as one: %s", t.Name, t.quoted(col), example))
	}
}

// codes maps the cells of a column to their places in labels, in any spelling if that is unambiguous, and lists
// the rows whose cell has none.
func (t *Table) codes(col int, labels []string) (codes map[uint64]int, unknown []int) {
	exact, loose := map[string]int{}, map[string][]int{}
	for code, label := range labels {
		exact[label], loose[plain(label)] = code, append(loose[plain(label)], code)
	}
	codes, strange := map[uint64]int{}, map[uint64]bool{}
	for i := range t.Rows() {
		cell := t.cell(i, col)
		bits := math.Float64bits(cell)
		if _, known := codes[bits]; !known && !strange[bits] {
			if code, ok := exact[t.spell(cell)]; ok {
				codes[bits] = code
			} else if found := loose[plain(t.spell(cell))]; len(found) == 1 {
				codes[bits] = found[0]
			} else {
				strange[bits] = true
			}
		}
		if strange[bits] {
			unknown = append(unknown, i)
		}
	}
	return codes, unknown
}
