package table

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
)

// view is some columns of a table as numbers, made a row at a time.
type view struct {
	table   *Table
	columns []Column
	cols    []int     // where each is in the table
	codes   [][]int16 // for a column of categories, that of each row, or −1
	width   int
	// complete tells that every cell is a number, and stands for itself.
	complete bool
}

func (v *view) Dims() (rows, cols int) { return v.table.Rows(), v.width }

// ReadRow reads the cells into the start of dst, and spreads them out from the end.
func (v *view) ReadRow(dst []float64, i int) {
	if v.table.cells.ReadCells(dst, i, v.cols); v.complete {
		return
	}
	end := v.width
	for k := len(v.cols) - 1; k >= 0; k-- {
		cell, column := dst[k], &v.columns[k]
		if column.Categories == nil {
			end--
			dst[end] = column.filled(cell)
			continue
		}
		end -= len(column.Categories)
		indicators := dst[end:][:len(column.Categories)]
		if code := v.codes[k][i]; code >= 0 {
			clear(indicators)
			indicators[code] = 1
		} else {
			copy(indicators, column.Shares)
		}
	}
}

// numbers is a view without categories, so that its cells can be read singly.
type numbers struct{ *view }

func (v numbers) ReadCells(dst []float64, i int, cols []int) {
	for k, j := range cols {
		dst[k] = v.columns[j].filled(v.table.cell(i, v.cols[j]))
	}
}

// locate finds columns of the training table in t: by name if both have a header, and otherwise by position.
func (s *Schema) locate(t *Table, columns []Column) (cols []int, err error) {
	byName := make(map[string][]int, len(t.Columns))
	for col, name := range t.Columns {
		byName[name] = append(byName[name], col)
	}
	for k, column := range columns {
		col := column.Position
		switch same := byName[column.Name]; {
		case s.Header && t.Header && len(same) == 1:
			col = same[0]
		case s.Header && t.Header && !slices.Contains(same, col):
			if len(matching(t.Columns, column.Name)) == 0 {
				return nil, fmt.Errorf("%s has no column %s, which the model needs; its columns are %s", t.Name, brief(column.Name), listing(t.Columns))
			}
			if col, err = t.Find(column.Name); err != nil {
				return nil, err
			}
		case s.Header && t.Header, len(t.Columns) == s.Width:
		case len(t.Columns) == len(s.Features) && len(columns) == len(s.Features) && &columns[0] == &s.Features[0]:
			col = k
		default:
			return nil, fmt.Errorf("%s has %d columns, and the model was fitted on %d, of which %d were inputs; give the same columns, or a header with their names",
				t.Name, len(t.Columns), s.Width, len(s.Features))
		}
		cols = append(cols, col)
	}
	return cols, nil
}

// Indicators lists the inputs that code a category.
func (s *Schema) Indicators() (inputs []int) {
	next := 0
	for _, column := range s.Features {
		for k := range column.Categories {
			inputs = append(inputs, next+k)
		}
		next += max(1, len(column.Categories))
	}
	return inputs
}

// features returns the inputs of t. A note counts the cells that were filled in.
// Rows count if keep is nil, or says so.
func (s *Schema) features(ctx context.Context, env job.Env, t *Table, keep []bool) (blas.Rows, error) {
	if t.Sparse != nil {
		return s.sparseFeatures(t)
	}
	if s.Features == nil { // fitted on a LIBSVM file
		s = &Schema{Inputs: s.Inputs, Width: s.Inputs, Features: make([]Column, min(s.Inputs, len(t.Columns)))}
		for j := range s.Features {
			s.Features[j].Position = j
		}
		if len(t.Columns) != s.Inputs {
			return nil, fmt.Errorf("%s has %d columns, and the model takes %d; give just its inputs, or a LIBSVM file", t.Name, len(t.Columns), s.Inputs)
		}
	}
	cols, err := s.locate(t, s.Features)
	if err != nil {
		return nil, err
	}
	profiles, err := t.profiles(ctx, env, cols, keep)
	if err != nil {
		return nil, err
	}
	v := &view{table: t, columns: s.Features, cols: cols, codes: make([][]int16, len(cols)), width: s.Inputs}
	rows, empty := t.Rows(), 0
	if keep != nil {
		rows = countTrue(keep)
	}
	for k, column := range s.Features {
		switch p := profiles[k]; {
		case column.Categories != nil:
			empty += v.code(env, k, keep)
		case p.texts > 0:
			return nil, t.strayError(p.stray, cols[k], "mend or empty the cell")
		default:
			empty += rows - p.numbers
		}
	}
	switch {
	case empty > 0:
		env.Note(fmt.Sprintf("%s: %s empty cells took their column's training mean", t.Name, humanize.Comma(int64(empty))))
	case rows == t.Rows() && s.Indicators() == nil && slices.Equal(cols, all(len(t.Columns))):
		return t.cells, nil
	}
	if s.Indicators() == nil {
		v.complete = empty == 0 && rows == t.Rows()
		return numbers{v}, nil
	}
	if stored := v.stored(); s.Sparse && blas.StaysSparse(t.Rows(), v.width, stored) && int64(stored) < env.Budget()/100 {
		return v.sparse(stored), nil
	}
	return v, nil
}

// stored counts the inputs that may be other than zero.
func (v *view) stored() int {
	stored := v.table.Rows() * len(v.cols)
	for k, codes := range v.codes {
		for _, code := range codes {
			if code < 0 {
				stored += len(v.columns[k].Shares)
			}
		}
	}
	return stored
}

// sparse returns the rows of ReadRow without their zeros.
func (v *view) sparse(stored int) *blas.Sparse[float64] {
	x, cells := blas.NewSparse[float64](v.width), make([]float64, len(v.cols))
	x.Grow(v.table.Rows(), stored)
	for i := range v.table.Rows() {
		v.table.cells.ReadCells(cells, i, v.cols)
		first := int32(0)
		for k, cell := range cells {
			column := &v.columns[k]
			switch {
			case column.Categories == nil:
				x.Put(first, column.filled(cell))
			case v.codes[k][i] >= 0:
				x.Put(first+int32(v.codes[k][i]), 1)
			default:
				for code, share := range column.Shares {
					x.Put(first+int32(code), share)
				}
			}
			first += int32(max(1, len(column.Categories)))
		}
		x.EndRow()
	}
	return x
}

// filled returns a cell of a column of numbers, or the mean if it is empty.
func (c *Column) filled(cell float64) float64 {
	if math.IsNaN(cell) {
		return c.Mean
	}
	return cell
}

// code prepares the kth column, one of categories, and returns how many of its cells are empty.
func (v *view) code(env job.Env, k int, keep []bool) (empty int) {
	t, col := v.table, v.cols[k]
	var fresh []int
	v.codes[k] = t.codes(col, v.columns[k].Categories)
	for i, code := range v.codes[k] {
		switch {
		case code >= 0 || keep != nil && !keep[i]:
		case t.missing(t.cell(i, col)):
			empty++
		default:
			fresh = append(fresh, i)
		}
	}
	if len(fresh) > 0 {
		env.Warn(fmt.Sprintf("%s holds %s, a category that training did not see; %d such cells took the column's training mean",
			t.place(fresh[0], col), brief(t.Text(fresh[0], col)), len(fresh)))
	}
	return empty
}

func countTrue(marks []bool) (n int) {
	for _, mark := range marks {
		if mark {
			n++
		}
	}
	return n
}

func (s *Schema) sparseFeatures(t *Table) (blas.Rows, error) {
	if s.Indicators() != nil {
		return nil, fmt.Errorf("%s is a LIBSVM file, and the model has columns of categories; give a CSV file", t.Name)
	} else if s.FromZero {
		return t.Sparse, nil
	}
	x := fromOne(t.Sparse, s.Inputs, s.Serial)
	if s.Serial {
		x.Cols = max(x.Cols, s.Inputs)
	}
	return x, nil
}

// Read returns the inputs of a table, a row for each of its rows. They are valid until it is closed.
func (s *Schema) Read(ctx context.Context, env job.Env, t *Table) (blas.Rows, error) {
	return s.features(ctx, env, t, nil)
}

// Examples is inputs with their targets. A row that lacks a target has the weight zero.
type Examples struct {
	X blas.Rows
	// Y has the targets or, for classes, their indices: −1 for a class that training did not see.
	Y       blas.Rows
	Weights []float64 // nil if all are 1
	Groups  []int
}

// Examples returns the inputs and targets of data. Of roles it uses the weight, the group, and the targets if
// they are not the training table's. Targets may be nil.
func (s *Schema) Examples(ctx context.Context, env job.Env, data, targets *Table, roles Roles) (e Examples, err error) {
	source := cmp.Or(targets, data)
	cols, err := s.targetColumns(source, targets != nil, roles.Targets)
	if err != nil {
		return e, err
	}
	keep, err := labelled(data, source, cols)
	if err != nil {
		return e, err
	}
	if e.X, err = s.features(ctx, env, data, keep); err != nil {
		return e, err
	}
	if e.Y, err = s.targets(ctx, env, source, cols, keep); err != nil {
		return e, err
	}
	if e.Weights, err = weights(roles.Weights.in(data), keep); err != nil {
		return e, err
	}
	if left := len(keep) - countTrue(keep); left > 0 {
		env.Warn(fmt.Sprintf("%s: %s rows have no target, and are left out", source.Name, humanize.Comma(int64(left))))
	}
	e.Groups, err = groups(roles.Groups.in(data), len(keep))
	return e, err
}

func (s *Schema) targetColumns(t *Table, apart bool, names []string) (cols []int, err error) {
	named := t.Header && !slices.ContainsFunc(s.Targets, func(c Column) bool { return len(matching(t.Columns, c.Name)) != 1 })
	switch {
	case names != nil:
		cols, err = t.findAll(names)
	case named:
		for _, c := range s.Targets {
			cols = append(cols, matching(t.Columns, c.Name)[0])
		}
	case apart || t.Sparse != nil:
		cols = all(len(t.Columns))
	case s.Apart || s.Features == nil:
		return nil, job.UsageError(t.Name + ": name the true values with --targets FILE or --target COLUMN")
	default:
		cols, err = s.locate(t, s.Targets)
	}
	if err == nil && len(cols) != len(s.Targets) {
		err = fmt.Errorf("%s gives %d targets, and the model has %d; name them with --target", t.Name, len(cols), len(s.Targets))
	}
	return cols, err
}

func (s *Schema) targets(ctx context.Context, env job.Env, t *Table, cols []int, keep []bool) (blas.Rows, error) {
	if s.Classes != nil {
		y := blas.New[float32](t.Rows(), 1)
		for i, code := range t.codes(cols[0], s.Classes) {
			if keep[i] {
				y.Data[i] = float32(code)
			}
		}
		return y, nil
	}
	profiles, err := t.profiles(ctx, env, cols, keep)
	for k, p := range profiles {
		if p.texts > 0 {
			return nil, t.strayError(p.stray, cols[k], "mend or empty the cell")
		}
	}
	return &view{table: t, columns: make([]Column, len(cols)), cols: cols, width: len(cols), complete: !slices.Contains(keep, false)}, err
}

// in looks for the column in data, unless it has a table of its own.
func (s Side) in(data *Table) Side { return Side{cmp.Or(s.Table, data), s.Column} }

func (s Side) find(rows int) (t *Table, cols []int, err error) {
	if s.Table.Rows() != rows {
		return nil, nil, fmt.Errorf("%s has %d rows, and the data has %d; give a value for each row", s.Table.Name, s.Table.Rows(), rows)
	}
	cols, err = s.Table.findAll([]string{s.Column})
	return s.Table, cols, err
}

// own returns the column, if it is one of the data's.
func (s Side) own() string {
	if s.Table != nil {
		return ""
	}
	return s.Column
}

// weights reads the named column, if any, with zero for the rows that are not kept.
func weights(source Side, keep []bool) ([]float64, error) {
	t, cols, err := source.find(len(keep))
	if err != nil || cols == nil && !slices.Contains(keep, false) {
		return nil, err
	}
	weights := make([]float64, len(keep))
	for i, kept := range keep {
		if !kept {
			continue
		}
		if weights[i] = 1; cols != nil {
			if weights[i] = t.cell(i, cols[0]); !(weights[i] >= 0 && finite(weights[i])) {
				return nil, fmt.Errorf("%s holds %s; give a weight of zero or more", t.place(i, cols[0]), brief(t.Text(i, cols[0])))
			}
		}
	}
	return weights, nil
}

// groups numbers the values of a column. Each row with an empty cell is a group of its own.
func groups(source Side, rows int) ([]int, error) {
	t, cols, err := source.find(rows)
	if cols == nil {
		return nil, err
	}
	groups, first := make([]int, t.Rows()), map[string]int{}
	for i := range groups {
		text := t.Text(i, cols[0])
		if _, seen := first[text]; !seen || text == "" {
			first[text] = i
		}
		groups[i] = first[text]
	}
	return groups, nil
}

// Valid tells whether some table could have given the schema.
func (s *Schema) Valid() bool {
	inputs := 0
	for _, c := range s.Features {
		if inputs += max(1, len(c.Categories)); c.Position < 0 || c.Position >= s.Width || len(c.Shares) != len(c.Categories) || len(c.Categories) > MaxCategories {
			return false
		}
	}
	return len(s.Targets) > 0 && len(s.Classes) <= MaxCategories && (s.Features == nil || inputs == s.Inputs)
}

// Coded names the columns of categories, for Format.Verbatim.
func (s *Schema) Coded() (names []string) {
	for _, column := range s.Features {
		if column.Categories != nil {
			names = append(names, column.Name)
		}
	}
	return names
}
