package tabular

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/npy"
	"github.com/markern/markern/compute/table"
	"github.com/markern/markern/mmap"
)

// Prediction describes what to predict from, and what to write.
type Prediction struct {
	Data   string
	Format table.Format
	// Keep names columns of the data to copy to the output, such as ids.
	Keep []string
	// Decisions and Probabilities add a classifier's columns to its labels.
	Decisions, Probabilities bool
	// Array writes .npy in place of CSV: the added columns if there are any, and otherwise the predictions.
	Array bool
	// Delimiter defaults to a comma.
	Delimiter byte
}

// layout is the columns of numbers that a prediction writes.
type layout struct {
	Model
	Prediction
	names  []string
	cells  [][]byte  // the classes, as CSV holds them
	labels []float64 // of the classes, if an array is to hold those
}

func (m Model) layOut(p Prediction) (l layout, err error) {
	l = layout{Model: m, Prediction: p}
	switch {
	case p.Array && p.Keep != nil:
		return l, job.UsageError("an array cannot hold the columns of --keep; write CSV")
	case m.Classes == nil && (p.Decisions || p.Probabilities):
		return l, job.UsageError("--decisions and --probabilities need a classifier, and this model is a regression")
	case m.Classes == nil:
		l.names = m.targetNames()
	case p.Probabilities && !m.Calibrated():
		return l, learn.ErrUncalibrated
	}
	for _, class := range m.Classes {
		l.cells = append(l.cells, l.appendText(nil, class))
	}
	if p.Decisions {
		l.names = m.decisionNames()
	}
	if p.Probabilities {
		l.names = append(l.names, m.Classes...)
	}
	if !p.Array || l.names != nil {
		return l, nil
	}
	for _, class := range m.Classes {
		label, ok := table.Number(class)
		if l.labels, l.names = append(l.labels, label), []string{""}; !ok {
			return l, job.UsageError(fmt.Sprintf("an array cannot hold the label %q; write CSV, or give --probabilities", class))
		}
	}
	return l, nil
}

// decisionNames names each decision value by the class that it favours when it is positive.
func (m Model) decisionNames() (names []string) {
	if len(m.Classes) == 2 { // the second class, as in scikit-learn
		return []string{"decision " + m.Classes[1]}
	}
	for i, class := range m.Classes {
		if !m.Pairwise() {
			names = append(names, "decision "+class)
			continue
		}
		for _, other := range m.Classes[i+1:] {
			names = append(names, "decision "+class+" against "+other)
		}
	}
	return names
}

// numbers appends a row's columns of numbers, given a classifier's verdict.
func (l layout) numbers(dst, values []float64, class int, probabilities []float64) []float64 {
	switch {
	case l.labels != nil:
		return append(dst, l.labels[class])
	case l.Decisions && len(l.Classes) == 2:
		dst = append(dst, -values[0])
	case l.Decisions || l.Classes == nil:
		dst = append(dst, values...)
	}
	if l.Probabilities {
		dst = append(dst, probabilities...)
	}
	return dst
}

// appendText appends a cell of users' text and a delimiter. Only a number may start as a formula does.
func (l layout) appendText(dst []byte, text string) []byte {
	cell := []byte(text)
	if _, isNumber := table.Number(text); !isNumber {
		cell = job.AppendCell(nil, cell)
	}
	if bytes.ContainsAny(cell, "\",;\t\r\n") || len(cell) == 0 {
		cell = slices.Concat([]byte(`"`), bytes.ReplaceAll(cell, []byte(`"`), []byte(`""`)), []byte(`"`))
	}
	return append(append(dst, cell...), l.Delimiter)
}

func (l layout) header(rows int) (line []byte) {
	if l.Array && len(l.names) == 1 && !l.Schema.Matrix {
		return npy.AppendHeader(nil, rows)
	} else if l.Array {
		return npy.AppendHeader(nil, rows, len(l.names))
	}
	names := l.Keep
	if l.Classes != nil {
		names = slices.Concat(names, l.targetNames())
	}
	for _, name := range slices.Concat(names, l.names) {
		line = l.appendText(line, name)
	}
	return append(line[:len(line)-1], '\n')
}

// appendRows formats the predictions for the rows of t from first on.
func (l layout) appendRows(dst []byte, t *table.Table, kept []int, first int, values blas.Matrix[float64]) []byte {
	var numbers []float64
	digits, class, scores := 12, 0, make([]float64, len(l.Classes))
	if l.Float64 {
		digits = -1
	}
	for i := range values.Rows {
		if l.Classes != nil {
			class = l.Classify(scores, values.Row(i))
		}
		if numbers = l.numbers(numbers[:0], values.Row(i), class, scores); l.Array {
			dst = append(dst, mmap.Bytes(numbers)...)
			continue
		}
		for _, col := range kept {
			dst = l.appendText(dst, t.Text(first+i, col))
		}
		if l.Classes != nil {
			dst = append(dst, l.cells[class]...)
		}
		for _, x := range numbers {
			dst = append(strconv.AppendFloat(dst, x, 'g', digits, 64), l.Delimiter)
		}
		dst[len(dst)-1] = '\n'
	}
	return dst
}

// Predict writes a row for each row of the data to out, commits it, and returns the number of rows.
func (m Model) Predict(ctx context.Context, env job.Env, p Prediction, out *job.Output) (int, error) {
	return m.predictPart(ctx, env, p, out, 0, 1)
}

// predictPart writes one of so many equal parts of what Predict writes, and returns the number of all the rows.
func (m Model) predictPart(ctx context.Context, env job.Env, p Prediction, out *job.Output, part, parts int) (int, error) {
	if p.Format.Verbatim = slices.Concat(p.Keep, m.Schema.Coded()); p.Delimiter == 0 {
		p.Delimiter = ','
	}
	l, err := m.layOut(p)
	if err != nil {
		return 0, err
	}
	t, err := table.Read(ctx, env, p.Data, p.Format)
	if err != nil {
		return 0, err
	}
	defer t.Close()
	kept := make([]int, len(p.Keep))
	for k, name := range p.Keep {
		if kept[k], err = t.Find(name); err != nil {
			return 0, err
		}
	}
	x, err := m.Schema.Read(ctx, env, t)
	if err != nil {
		return 0, err
	}
	const span = 1024
	texts := make([][]byte, job.Slots(env.Workers()))
	var failed error
	if part == 0 {
		_, failed = out.Write(l.header(t.Rows()))
	}
	err = m.Blocks(ctx, env, x, t.Rows()*part/parts, t.Rows()*(part+1)/parts, func(first int, values blas.Matrix[float64]) error {
		if failed == nil {
			failed = job.InOrder(ctx, env.Workers(), 0, (values.Rows+span-1)/span, func(_, slot, i int) error {
				texts[slot] = l.appendRows(texts[slot][:0], t, kept, first+i*span, values.RowRange(i*span, min(values.Rows, (i+1)*span)))
				return nil
			}, func(slot, _ int) error {
				_, err := out.Write(texts[slot])
				return err
			})
		}
		return failed
	})
	if failed != nil {
		return 0, failed
	} else if err != nil {
		return 0, about(t, err)
	}
	return t.Rows(), out.Commit()
}
