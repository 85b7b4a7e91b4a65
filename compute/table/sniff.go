package table

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// record is a row of the file's head, and where it lies.
type record struct {
	cells      []string
	start, end int
}

// records splits the first rows, and returns them with their usual number of cells and the share that has it.
func records(head []byte, delimiter rune) (rows []record, width int, share float64) {
	r, counts := newReader(head, delimiter), map[int]int{}
	r.LazyQuotes = true
	for len(rows) < 300 {
		start := int(r.InputOffset())
		cells, err := r.Read()
		if err != nil {
			break
		}
		if delimiter == ' ' && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if !remark(cells) {
			rows = append(rows, record{cells, start, int(r.InputOffset())})
			if counts[len(cells)]++; counts[len(cells)] > counts[width] || counts[len(cells)] == counts[width] && len(cells) > width {
				width = len(cells)
			}
		}
	}
	return rows, width, float64(counts[width]) / float64(max(1, len(rows)))
}

// sniff works out the dialect and the columns, and returns how many bytes stand above the first row.
func (t *Table) sniff(head []byte, format Format) (d dialect, used int, err error) {
	d = dialect{name: t.Name, delimiter: format.Delimiter, decimal: format.Decimal}
	if d.delimiter == 0 {
		d.delimiter = chooseDelimiter(head, format.Decimal)
	}
	rows, width, _ := records(head, d.delimiter)
	// A title has words, and too few cells to be the header.
	for len(rows) > 1 && format.Skip == 0 && !slices.ContainsFunc(rows[0].cells[:1], numeric) && isTitle(rows, width) {
		used, rows = rows[0].end, rows[1:]
	}
	if len(rows) == 0 {
		return d, 0, t.empty()
	}
	if t.Header = isHeader(rows); format.Header != nil {
		t.Header = *format.Header
	}
	if t.Columns = numbered(width); t.Header {
		names := rows[0].cells
		if d.delimiter == ' ' && len(names) == width+1 && names[0] == "#" {
			names = names[1:]
		}
		names[0] = strings.TrimPrefix(names[0], "# ") // as numpy.savetxt writes it
		for len(names) > width && blank(names[len(names)-1]) {
			names = names[:len(names)-1]
		}
		t.Columns, used, rows = make([]string, len(names)), rows[0].end, rows[1:]
		for j, name := range names {
			t.Columns[j] = strings.TrimSpace(name)
		}
	}
	d.verbatim = t.keepSpellings(format)
	if d.decimal == 0 {
		d.decimal, err = t.chooseDecimal(rows, d.delimiter)
	}
	return d, used, err
}

// chooseDelimiter prefers the rarer marks, since commas also stand in numbers, and spaces in words.
func chooseDelimiter(head []byte, decimal byte) rune {
	for _, delimiter := range "\t;|, " {
		if !bytes.ContainsRune(head, delimiter) || delimiter == rune(decimal) {
			continue
		}
		rows, width, share := records(head, delimiter)
		if width > 1 && share >= 0.4 && (delimiter != ' ' || slices.ContainsFunc(rows[len(rows)-1].cells[1:], numeric) && share > 0.7) {
			return delimiter
		}
	}
	if decimal == ',' {
		return ';'
	}
	return ','
}

func numeric(cell string) bool {
	_, point := dialect{decimal: '.'}.number(strings.TrimSpace(cell))
	_, comma := dialect{decimal: ','}.number(strings.TrimSpace(cell))
	return point || comma
}

// isTitle tells whether the first row is too short or too empty to belong to the table, while a header is still to come.
func isTitle(rows []record, width int) bool {
	sparse := func(r record) bool { return len(r.cells) < width-1 || 2*filled(r.cells) <= width }
	if width == 1 {
		return len(rows) > 2 && !numeric(rows[1].cells[0]) && numeric(rows[2].cells[0])
	}
	next := slices.IndexFunc(rows, func(r record) bool { return !sparse(r) })
	return next > 0 && (isHeader(rows[next:]) || len(rows[0].cells) < width) || len(rows[0].cells) == width-1 && isHeader(rows[1:])
}

// isHeader tells whether the first row has words above a column of numbers, or numbers its columns as pandas does.
// Without any column of numbers, it is a header unless one of its words comes again in its column.
func isHeader(rows []record) bool {
	first, numbers, repeats := rows[0].cells, false, false
	counting := len(first) > 3
	for j, name := range first {
		name = strings.TrimSpace(name)
		counting = counting && (name == strconv.Itoa(j) || blank(first[0]) && (j == 0 || name == strconv.Itoa(j-1)))
		balance := 0
		for _, r := range rows[1:min(len(rows), 50)] {
			switch {
			case j >= len(r.cells) || marksMissing(strings.TrimSpace(r.cells[j])):
			case numeric(r.cells[j]):
				balance++
			default:
				balance--
				repeats = repeats || r.cells[j] == first[j]
			}
		}
		_, err := strconv.ParseFloat(name, 64) // "inf" is a faulty number, and no name
		if word := err != nil && !numeric(name) && !marksMissing(name); balance > 0 && word {
			return true
		}
		numbers = numbers || balance > 0 || numeric(name)
	}
	return counting || !numbers && !repeats
}

// chooseDecimal takes the mark that more cells can only be read with. It refuses to guess what 1,234 means.
func (t *Table) chooseDecimal(rows []record, delimiter rune) (byte, error) {
	votes, doubtful := 0, ""
	for _, r := range rows {
		if max(votes, -votes) > 1000 {
			break
		}
		for _, cell := range r.cells {
			if cell = strings.TrimSpace(cell); !strings.ContainsAny(cell, ".,") {
				continue
			}
			x, point := dialect{decimal: '.'}.number(cell)
			y, comma := dialect{decimal: ','}.number(cell)
			switch {
			case point && !comma:
				votes++
			case comma && !point:
				votes--
			case point && x != y && strings.Contains(cell, ","):
				doubtful = cell
			}
		}
	}
	switch {
	case votes < 0:
		return ',', nil
	case votes == 0 && doubtful != "" && delimiter != ',':
		return 0, fmt.Errorf("%s: the comma in %s could mark decimals or thousands; give --decimal comma or --decimal point", t.Name, brief(doubtful))
	}
	return '.', nil
}
