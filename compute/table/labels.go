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
			byCell[math.Float64bits(t.word(i, col))]++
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
		if x, ok := Number(label); ok {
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
		if t.holdsAmounts(col, p, keep, 10) { // "2 rooms" and "3 rooms" serve well as categories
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

// holdsAmounts tells a column of text that is numbers in disguise: with a currency or a unit, or dates. It takes
// more than few numbers with one unit.
func (t *Table) holdsAmounts(col int, p profile, keep []bool, few int) bool {
	if text := t.Text(p.stray, col); span().MatchString(text) {
		return false
	} else if dressed().MatchString(text) {
		return true
	}
	spellings, units := t.tally(col, keep, MaxCategories), map[string]int{}
	for text := range spellings {
		if found := measured().FindStringSubmatch(text); found != nil {
			unit := found[1] + found[2]
			if units[unit]++; units[unit] > max(few, len(spellings)/2) {
				return true
			}
		}
	}
	return false
}

var (
	// measured matches a number with a unit after it, or a currency's code before it.
	measured = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:[-+−]?\d[\d.,' ]*([^\d\s.,].*)|([A-Z]{3}) [-+−]?\d[\d.,' ]*)$`)
	})
	// dressed matches numbers with a currency, a unit or a bracket, and dates and times; span matches "18-24" and "65+".
	dressed = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^([\s\p{Sc}('+−-]*[.,]?\d[\d\s.,'/:%TZ\p{Sc})+-]*|\d*[.,]\d+ ?\pL{1,3}|(?i:[+-]?inf(inity)?)|\d+[ -]\pL{3,9}[ -]\d+|\pL{3,9} \d+, \d+)$`)
	})
	span = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\d{1,3} ?(- ?\d{1,3}|\+)$`) })
)

// plain is a label without what typing varies: letter case, spaces, a closing full stop, Unicode's forms and the
// way that a number is written.
func plain(label string) string {
	if x, ok := Number(label); ok {
		return strconv.FormatFloat(x+0, 'f', -1, 64)
	}
	return strings.TrimSuffix(strings.ToLower(strings.Join(strings.Fields(norm.NFKC.String(label)), " ")), ".")
}

// mergeKey is the same for spellings that surely mean one label, such as 1, +1 and 1.0. Short codes, such as the
// genotypes AA and Aa, stay apart, as do 007 and 7 or the sections 1.1 and 1.10.
func mergeKey(label string) string {
	if _, isNumber := Number(label); isNumber {
		if whole := strings.TrimRight(label, "0"); strings.HasSuffix(whole, ".") || strings.HasSuffix(whole, ",") {
			label = whole[:len(whole)-1]
		}
		return strings.TrimPrefix(label, "+")
	} else if key := plain(label); len(key) > 2 || key == "no" {
		return key
	}
	return label
}

// unify merges the spellings of one word into its commonest.
func (t *Table) unify(env job.Env, col int, counts map[string]int) {
	labels, kept, example := sorted(counts), map[string]string{}, ""
	slices.SortStableFunc(labels, func(a, b string) int { return counts[b] - counts[a] })
	for _, label := range labels {
		key := mergeKey(label)
		if first, seen := kept[key]; !seen {
			kept[key] = label
		} else {
			counts[first] += counts[label]
			delete(counts, label)
			example = cmp.Or(example, brief(label)+" as "+brief(first))
		}
	}
	if example != "" {
		env.Warn(fmt.Sprintf("%s: column %s spells some words in several ways, which count as one: %s", t.Name, t.quoted(col), example))
	}
}

// codes returns the place of each row's cell among labels, in any spelling if that is unambiguous, or −1.
func (t *Table) codes(col int, labels []string) []int16 {
	keys := []func(string) string{func(label string) string { return label }, mergeKey, plain}
	places := make([]map[string][]int16, len(keys))
	for k, key := range keys {
		places[k] = map[string][]int16{}
		for code, label := range labels {
			places[k][key(label)] = append(places[k][key(label)], int16(code))
		}
	}
	find := func(text string) int16 {
		for k, key := range keys {
			if found := places[k][key(text)]; len(found) == 1 {
				return found[0]
			}
		}
		return -1
	}
	codes, byCell := make([]int16, t.Rows()), map[uint64]int16{}
	for i := range codes {
		cell, seen := t.word(i, col), false
		if codes[i], seen = byCell[math.Float64bits(cell)]; !seen {
			codes[i] = find(t.spell(cell))
			byCell[math.Float64bits(cell)] = codes[i]
		}
	}
	return codes
}
