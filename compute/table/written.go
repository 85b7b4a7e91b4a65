package table

import (
	"math"
	"slices"
)

// writtenColumn has the spelling of each cell of a column, beside the number that the table's cells hold.
type writtenColumn struct {
	col   int
	cells []float64 // of text; nil once given up
	// room is how many more spellings the column may bring before it is given up.
	room int
}

// keepSpellings prepares the columns that format names, and marks them.
func (t *Table) keepSpellings(format Format) []bool {
	kept := make([]bool, len(t.Columns))
	keep := func(name string, room int) {
		if col, err := t.Find(name); name != "" && err == nil && !kept[col] {
			kept[col], t.written = true, append(t.written, writtenColumn{col: col, room: room})
		}
	}
	for _, name := range format.Verbatim {
		keep(name, math.MaxInt)
	}
	if len(t.Columns) == 1 {
		format.Label = "1"
	}
	keep(format.Label, 2*MaxCategories)
	slices.SortFunc(t.written, func(a, b writtenColumn) int { return a.col - b.col })
	return kept
}

// absorbSpellings takes those of a piece, which has one for each written column of each row.
func (t *Table) absorbSpellings(spellings []string, known map[string]int) {
	for k := range t.written {
		w, before := &t.written[k], len(t.texts)
		for i := k; i < len(spellings) && len(t.texts)-before <= w.room; i += len(t.written) {
			w.cells = append(w.cells, t.intern(spellings[i], known))
			t.Resident += 8
		}
		if w.room -= len(t.texts) - before; w.room < 0 {
			w.cells = nil
		}
	}
}

// word returns a cell as it was written if that was kept, and otherwise as it was read.
func (t *Table) word(row, col int) float64 {
	for _, w := range t.written {
		if w.col == col && w.cells != nil {
			return w.cells[row]
		}
	}
	return t.cell(row, col)
}
