// Package table reads CSV, NumPy and LIBSVM files, and turns their columns into numbers.
//
// A Table is a file's cells as they stand. A Schema says which columns are inputs and targets and how each is
// coded; it is inferred from the training table, and then applied to any other.
package table

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"sort"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/npy"
)

// Format says how to read a text file. Whatever is left out is worked out from the file's first rows.
type Format struct {
	// Kind is "csv" or "libsvm".
	Kind      string
	Delimiter rune
	// Decimal is '.' or ','.
	Decimal byte
	Header  *bool
	// Skip is how many lines stand above the table.
	Skip int
	// Encoding is an IANA name; the default is UTF-8, or what a byte-order mark says.
	Encoding string
	// Verbatim names columns whose cells keep their spelling, so that 007 is not 7 as a text or a category.
	Verbatim []string
	// Label names one more that does so if it has few enough to be classes. A file's only column needs no naming.
	Label string
}

// Table is the cells of a file. Of a LIBSVM file those are its labels, and Sparse holds the rest.
type Table struct {
	// Name is what to call it in messages.
	Name string
	// Columns has the header's names or, without one, "1", "2", …
	Columns []string
	Header  bool
	// Sparse has a column for each of a LIBSVM file's indices, from 0.
	Sparse *blas.Sparse[float64]
	// Resident is the memory that the table takes from the budget.
	Resident int64

	// A cell is a number, or a NaN whose payload, if any, is one more than the index of its text.
	cells   *npy.Array
	texts   []string
	written []writtenColumn
	lines   []lineMark
	release func()
}

// A lineMark gives the line of a row, and so of those after it up to the next mark.
type lineMark struct{ row, line int }

const (
	quietNaN    = 0x7ff8 << 48
	textPayload = 1<<40 - 1
)

func textCell(index int) float64 { return math.Float64frombits(quietNaN | uint64(index+1)) }

var emptyCell = math.Float64frombits(quietNaN)

// textIndex returns the index of a cell's text, or −1.
func textIndex(cell float64) int {
	if !math.IsNaN(cell) {
		return -1
	}
	return int(math.Float64bits(cell)&textPayload) - 1
}

// Rows returns the number of rows.
func (t *Table) Rows() int {
	rows, _ := t.cells.Dims()
	return rows
}

// Value returns a cell as a number, if it is a finite one.
func (t *Table) Value(row, col int) (float64, bool) {
	x := t.cell(row, col)
	return x, finite(x)
}

func (t *Table) cell(row, col int) float64 {
	var value [1]float64
	t.cells.ReadCells(value[:], row, []int{col})
	return value[0]
}

// Text returns a cell as text.
func (t *Table) Text(row, col int) string { return t.spell(t.word(row, col)) }

func (t *Table) spell(cell float64) string {
	switch index := textIndex(cell); {
	case !math.IsNaN(cell):
		return strconv.FormatFloat(cell+0, 'f', -1, 64)
	case index >= 0 && index < len(t.texts):
		return t.texts[index]
	}
	return ""
}

// missing tells whether a cell is empty, or holds a usual mark for that.
func (t *Table) missing(cell float64) bool { return math.IsNaN(cell) && marksMissing(t.spell(cell)) }

func marksMissing(text string) bool {
	for _, mark := range []string{"", "NA", "N/A", "#N/A", "NaN", "<NA>", "null", "?"} {
		if len(text) == len(mark) && strings.EqualFold(text, mark) {
			return true
		}
	}
	return false
}

// place names a cell for a message.
func (t *Table) place(row, col int) string {
	where := fmt.Sprintf("%s: row %d", t.Name, row+1)
	if i := sort.Search(len(t.lines), func(i int) bool { return t.lines[i].row > row }); i > 0 {
		where += fmt.Sprintf(" (line %d)", t.lines[i-1].line+row-t.lines[i-1].row)
	}
	return where + ", column " + t.quoted(col)
}

func (t *Table) quoted(col int) string {
	if !t.Header {
		return t.Columns[col]
	}
	return brief(t.Columns[col])
}

// brief quotes users' text for a one-line message.
func brief(text string) string { return fmt.Sprintf("%.40q", text) }

// Find returns the column with a name, in any letter case if that is unambiguous, or with a number from 1.
func (t *Table) Find(name string) (int, error) {
	col, err := findColumn(t.Columns, name)
	if err != nil {
		return 0, fmt.Errorf("%s %w", t.Name, err)
	}
	return col, nil
}

func matching(names []string, name string) (found []int) {
	name = strings.TrimSpace(name)
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		for col, candidate := range names {
			if same(candidate, name) {
				found = append(found, col)
			}
		}
		if found != nil {
			break
		}
	}
	return found
}

func findColumn(names []string, name string) (int, error) {
	switch found := matching(names, name); {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return 0, fmt.Errorf("has %d columns called %s; rename all but one", len(found), brief(name))
	}
	if number, err := strconv.Atoi(name); err == nil && number >= 1 && number <= len(names) {
		return number - 1, nil
	}
	return 0, fmt.Errorf("has no column %s; its columns are %s", brief(name), listing(names))
}

func listing(names []string) string {
	var shown []string
	for _, name := range names[:min(len(names), 20)] {
		shown = append(shown, brief(name))
	}
	if len(names) > len(shown) {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-len(shown)))
	}
	return strings.Join(shown, ", ")
}

func numbered(n int) []string {
	names := make([]string, n)
	for j := range names {
		names[j] = strconv.Itoa(j + 1)
	}
	return names
}

// Close frees the cells. Nothing made from the table may be read afterwards. A nil table is allowed.
func (t *Table) Close() {
	if t != nil && t.release != nil {
		t.release()
		t.release = nil
	}
}

// foreign is the first bytes of files that people mistake for a table that we read.
var foreign = map[string]string{
	"PK\x03\x04":       "a zip archive, such as .xlsx or .npz; save the sheet as CSV, or the array with numpy.save",
	"\xd0\xcf\x11\xe0": "an Excel file; save the sheet as CSV",
	"PAR1":             "a Parquet file; save it as CSV or .npy",
	"svm_type":         "a LIBSVM model, not data; name the model first, and then the data",
}

// Read reads the file at path, which may be compressed or "-". Close the table afterwards.
func Read(ctx context.Context, env job.Env, path string, format Format) (*Table, error) {
	in, err := job.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	for start, what := range foreign {
		if bytes.HasPrefix(in.Head, []byte(start)) {
			return nil, fmt.Errorf("%s is %s", in.Name, what)
		}
	}
	t := &Table{Name: in.Name}
	switch {
	case container.Is(in.Head):
		return nil, fmt.Errorf("%s is one of markern's own files; give a CSV, .npy or LIBSVM file", in.Name)
	case npy.Is(in.Head):
		err = t.readArray(env, in)
	default:
		var text io.Reader
		if text, err = decoded(in, format.Encoding); err == nil {
			err = t.readText(ctx, env, text, in.Size, format)
		}
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	t.Resident += t.cells.Limit(env.Budget() / 3)
	return t, nil
}

func (t *Table) readArray(env job.Env, in *job.Input) error {
	mapping, err := in.Map(env)
	if err != nil {
		return err
	}
	t.release = func() { mapping.Close() }
	if t.cells, err = npy.Open(mapping); err != nil {
		return fmt.Errorf("%s %w", t.Name, err)
	}
	rows, cols := t.cells.Dims()
	if rows == 0 || cols == 0 {
		return t.empty()
	}
	if cols > math.MaxInt32 || rows > math.MaxInt32 {
		return fmt.Errorf("%s has %d rows of %d columns, and the limit of each is %d; split it", t.Name, rows, cols, math.MaxInt32)
	}
	const columnBytes = 128 // its name, its place in a schema and its scaling
	if _, err := env.Fit(fmt.Sprintf("%s, with %d columns,", t.Name, cols), columnBytes*int64(cols), 0); err != nil {
		return err
	}
	t.Columns = numbered(cols)
	return nil
}

func (t *Table) empty() error { return fmt.Errorf("%s has no rows; check the path", t.Name) }

// decoded returns the input as UTF-8 with a line feed at each line's end.
func decoded(in *job.Input, name string) (text io.Reader, err error) {
	named := encoding.Nop
	if name != "" {
		if named, err = ianaindex.IANA.Encoding(name); err != nil || named == nil {
			return nil, job.UsageError(fmt.Sprintf("unknown --encoding %q; give an IANA name such as windows-1252 or utf-16le", name))
		}
	}
	text = transform.NewReader(in, unicode.BOMOverride(named.NewDecoder()))
	if bytes.Contains(in.Head[:max(0, len(in.Head)-2)], []byte("\r")) && !bytes.Contains(in.Head, []byte("\n")) {
		text = transform.NewReader(text, runes.Map(func(r rune) rune {
			if r == '\r' {
				return '\n'
			}
			return r
		}))
	}
	return text, nil
}
