package ngram

import (
	"sort"

	"github.com/markern/markern/compute/text"
)

// Finder looks contexts up in a table, for one goroutine. It keeps the last block that
// it decoded, so look-ups in the table's order cost little more than reading it.
type Finder struct {
	table   *Table
	block   int
	records Records
	columns [][]text.ID
	lo, hi  []text.ID
}

// NewFinder returns a finder for t.
func (t *Table) NewFinder() *Finder { return &Finder{table: t, block: -1} }

// Successors visits the records whose context ends with the given words, oldest first,
// a block at a time. Under a shorter context than the table's, a word may come more than once.
func (f *Finder) Successors(context []text.ID, visit func(next []text.ID, counts []uint64)) error {
	f.lo = f.lo[:0]
	for i := range context {
		f.lo = append(f.lo, context[len(context)-1-i])
	}
	f.hi = append(append(f.hi[:0], f.lo...), text.MaxWords)
	for block, end := f.table.covering(f.lo, f.hi); block < end; block++ {
		if block != f.block {
			f.block = -1
			if err := f.table.readBlocks(&f.records, block, block+1, nil, nil); err != nil {
				return err
			}
			f.block, f.columns = block, f.records.expand(f.columns)
		}
		from, to := 0, f.records.Len()
		for field, id := range f.lo {
			column := f.columns[field][from:to]
			from, to = from+sort.Search(len(column), func(i int) bool { return column[i] >= id }),
				from+sort.Search(len(column), func(i int) bool { return column[i] > id })
		}
		visit(f.records.Next()[from:to], f.records.Count[from:to])
	}
	return nil
}
