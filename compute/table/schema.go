package table

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/markern/markern/compute/job"
)

// Task is what the target is for.
type Task string

// The tasks. Without one, text labels or two distinct values mean classification.
const (
	Regression     Task = "regression"
	Classification Task = "classification"
)

// MaxCategories bounds the categories of a column, and the classes of a target.
const MaxCategories = 2000

// Roles names the columns that are not plain inputs, each by its name or its number from 1.
type Roles struct {
	// Targets lie in the table of targets if there is one, where they default to all its columns.
	Targets             []string
	Ignore, Categorical []string
	Weights, Groups     Side
	Task                Task
	// Precomputed tells that the inputs are kernel values, so that a LIBSVM file's index 0 is a serial number.
	Precomputed bool
	// Linear tells that the model is linear, and so gains most from sparse inputs.
	Linear bool
}

// Side is a column that says something about each row: one of the data's, or of a Table of its own. It may be zero.
type Side struct {
	Table  *Table
	Column string
}

// Column is one column of the training table, and its coding.
type Column struct {
	Name     string `json:"name"`
	Position int    `json:"position"`
	// Mean stands in for an empty cell.
	Mean float64 `json:"mean,omitempty"`
	// Categories each get an input of 0 or 1. An empty cell or a new category gets their Shares.
	Categories []string  `json:"categories,omitempty"`
	Shares     []float64 `json:"shares,omitempty"`
}

// Schema turns tables into inputs and targets.
type Schema struct {
	// Header and Width describe the training table, and Inputs counts the numbers that a row becomes.
	Header bool `json:"header"`
	Width  int  `json:"width"`
	Inputs int  `json:"inputs"`
	// Features is empty after a LIBSVM file, whose first input has the index 0 if FromZero, and otherwise 1.
	Features []Column `json:"features,omitempty"`
	FromZero bool     `json:"from_zero,omitempty"`
	Serial   bool     `json:"serial,omitempty"`
	// Sparse asks for sparse inputs, where categories make most of them zero.
	Sparse bool `json:"sparse,omitempty"`

	Targets []Column `json:"targets"`
	// Apart tells that the targets had a file of their own, and Matrix that it was an array of two dimensions.
	Apart   bool     `json:"apart,omitempty"`
	Matrix  bool     `json:"matrix,omitempty"`
	Classes []string `json:"classes,omitempty"`
}

// profile is what one column holds in the rows that count.
type profile struct {
	numbers, texts int
	sum            float64
	stray          int  // the first row whose cell is neither a number nor missing, or −1
	counting       bool // each number is its row's, plus a constant
}

// profiles reads the listed columns in parallel. Rows count if keep is nil, or says so.
func (t *Table) profiles(ctx context.Context, env job.Env, cols []int, keep []bool) ([]profile, error) {
	n, first := t.Rows(), make([]float64, len(cols))
	t.cells.ReadCells(first, 0, cols)
	size := max(4096, n/64+1)
	parts := make([][]profile, (n+size-1)/size)
	err := job.ForEach(ctx, env.Workers(), len(parts), func(_, part int) error {
		sums, row := slices.Repeat([]profile{{stray: -1, counting: true}}, len(cols)), make([]float64, len(cols))
		for i := part * size; i < min(n, (part+1)*size); i++ {
			if keep != nil && !keep[i] {
				continue
			}
			t.cells.ReadCells(row, i, cols)
			for k, cell := range row {
				if p := &sums[k]; finite(cell) {
					p.numbers, p.sum, p.counting = p.numbers+1, p.sum+cell, p.counting && cell == first[k]+float64(i)
				} else if !t.missing(cell) {
					if p.texts++; p.stray < 0 {
						p.stray = i
					}
				}
			}
		}
		parts[part] = sums
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, part := range parts[1:] {
		for k, p := range part {
			total := &parts[0][k]
			total.numbers, total.texts, total.sum, total.counting = total.numbers+p.numbers, total.texts+p.texts, total.sum+p.sum, total.counting && p.counting
			if total.stray < 0 {
				total.stray = p.stray
			}
		}
	}
	return parts[0], nil
}

func (t *Table) strayError(row, col int, remedy string) error {
	text := t.Text(row, col)
	if numeric(text) {
		remedy = "if the file mixes decimal marks, write them all one way, or give --decimal"
	}
	return fmt.Errorf("%s holds %s, which is not a finite number; %s", t.place(row, col), brief(text), remedy)
}

func (t *Table) findAll(names []string) (cols []int, err error) {
	for _, name := range names {
		if name == "" {
			continue
		}
		col, err := t.Find(name)
		if err != nil {
			return nil, err
		}
		cols = append(cols, col)
	}
	return cols, nil
}

func all(n int) []int {
	cols := make([]int, n)
	for j := range cols {
		cols[j] = j
	}
	return cols
}

// Infer works out the schema of training data. Targets may be nil, if they are columns of data.
func Infer(ctx context.Context, env job.Env, data, targets *Table, roles Roles) (*Schema, error) {
	s := &Schema{Header: data.Header, Width: len(data.Columns), Apart: targets != nil, Serial: roles.Precomputed, Sparse: roles.Linear}
	source := cmp.Or(targets, data)
	cols, err := source.findAll(roles.Targets)
	if err != nil {
		return nil, err
	}
	if cols == nil && !s.Apart && data.Sparse == nil {
		return nil, job.UsageError(fmt.Sprintf("%s: name the column to predict with --target, or a file of targets with --targets; its columns are %s", data.Name, listing(data.Columns)))
	} else if cols == nil {
		cols = all(len(source.Columns))
	}
	s.Matrix = source.lines == nil && s.Apart && len(source.cells.Shape) == 2
	keep, err := labelled(data, source, cols)
	if err != nil {
		return nil, err
	}
	if err := s.inferTargets(ctx, env, source, cols, keep, roles.Task); err != nil {
		return nil, err
	}
	if data.Sparse != nil {
		if len(roles.Ignore)+len(roles.Categorical) > 0 {
			return nil, job.UsageError(data.Name + " is a LIBSVM file, and --ignore and --categorical need a CSV or .npy file")
		}
		s.FromZero = !s.Serial && slices.Contains(data.Sparse.Index, 0)
		if s.Inputs = max(1, data.Sparse.Cols-1); s.FromZero {
			s.Inputs = data.Sparse.Cols
		}
		return s, nil
	}
	if s.Apart {
		cols = nil
	}
	return s, s.inferFeatures(ctx, env, data, roles, cols, keep)
}

// labelled marks the rows that have all their targets.
func labelled(data, targets *Table, cols []int) ([]bool, error) {
	if targets.Rows() != data.Rows() {
		return nil, fmt.Errorf("%s has %d rows, and %s has %d; give a target for each row, and check for a header that was read as data", targets.Name, targets.Rows(), data.Name, data.Rows())
	}
	keep, row := make([]bool, targets.Rows()), make([]float64, len(cols))
	for i := range keep {
		targets.cells.ReadCells(row, i, cols)
		keep[i] = !slices.ContainsFunc(row, targets.missing)
	}
	if !slices.Contains(keep, true) {
		return nil, fmt.Errorf("%s: no row has a target in column %s; name another with --target", targets.Name, targets.quoted(cols[0]))
	}
	return keep, nil
}

func (s *Schema) inferTargets(ctx context.Context, env job.Env, t *Table, cols []int, keep []bool, task Task) error {
	profiles, err := t.profiles(ctx, env, cols, keep)
	if err != nil {
		return err
	}
	for k, col := range cols {
		p := profiles[k]
		if s.Targets = append(s.Targets, Column{Name: t.Columns[col], Position: col}); p.texts == 0 {
			continue
		}
		if len(cols) > 1 || task == Regression || task == "" && p.numbers > p.texts || math.IsInf(t.cell(p.stray, col), 0) {
			return t.strayError(p.stray, col, "mend or empty the cell, or give --task classification")
		}
		if task == "" && t.holdsAmounts(col, p, keep, 1) {
			return t.strayError(p.stray, col, "write the column as plain numbers, or give --task classification")
		}
		task = Classification
	}
	if len(cols) > 1 && task == Classification {
		return job.UsageError(fmt.Sprintf("%s: classification takes one target, and there are %d; name one with --target", t.Name, len(cols)))
	} else if len(cols) > 1 || task == Regression {
		return nil
	}
	counts := t.tally(cols[0], keep, MaxCategories)
	if task != "" || len(counts) < 10 { // more numbers than that are no two classes, however they are spelled
		t.unify(env, cols[0], counts)
	}
	switch {
	case task == "" && len(counts) != 2:
	case len(counts) < 2 || len(counts) > MaxCategories:
		return fmt.Errorf("%s: column %s must hold from 2 to %d classes; check --target, or use a loss for numbers", t.Name, t.quoted(cols[0]), MaxCategories)
	default:
		s.Classes = sorted(counts)
	}
	return nil
}

func (s *Schema) inferFeatures(ctx context.Context, env job.Env, t *Table, roles Roles, targets []int, keep []bool) error {
	others, err := t.findAll(append([]string{roles.Weights.own(), roles.Groups.own()}, roles.Ignore...))
	if err != nil {
		return err
	}
	categorical, err := t.findAll(roles.Categorical)
	if err != nil {
		return err
	}
	cols := slices.DeleteFunc(all(s.Width), func(col int) bool { return slices.Contains(others, col) || slices.Contains(targets, col) })
	profiles, err := t.profiles(ctx, env, cols, keep)
	if err != nil {
		return err
	}
	if err := t.checkForTotals(); err != nil {
		return err
	}
	for k, col := range cols {
		column, p := Column{Name: t.Columns[col], Position: col}, profiles[k]
		skip := ""
		switch declared := slices.Contains(categorical, col); {
		case declared || p.texts > p.numbers:
			if skip, err = t.categorise(env, &column, p, keep, declared); err != nil {
				return err
			}
		case p.texts > 0:
			return t.strayError(p.stray, col, "mend or empty the cell, or name the column in --categorical or --ignore")
		case p.numbers == 0:
			skip = "is empty"
		case p.counting && p.numbers > 2 && slices.Contains([]string{"", "id", "index", "unnamed: 0"}, strings.ToLower(column.Name)):
			skip = "numbers the rows"
		default:
			column.Mean = p.sum / float64(p.numbers)
		}
		if skip == "" {
			s.Features, s.Inputs = append(s.Features, column), s.Inputs+max(1, len(column.Categories))
		} else if column.Name != "" {
			env.Warn(fmt.Sprintf("%s: column %s %s, so it is left out", t.Name, t.quoted(col), skip))
		}
	}
	if s.Inputs == 0 {
		return fmt.Errorf("%s has no column left to learn from; check --delimiter and --ignore", t.Name)
	}
	return nil
}

// checkForTotals refuses a spreadsheet's closing row of sums, which would pass for an outlier.
func (t *Table) checkForTotals() error {
	last := t.Rows() - 1
	for col := range min(2, len(t.Columns)) {
		if text := t.Text(last, col); slices.Contains([]string{"total", "totals", "grand total", "sum"}, strings.ToLower(text)) && t.tally(col, nil, math.MaxInt32)[text] == 1 {
			return fmt.Errorf("%s holds %s, so the row seems to be a sum of the others; delete it", t.place(last, col), brief(text))
		}
	}
	return nil
}
