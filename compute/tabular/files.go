package tabular

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/table"
)

// Files names labelled data.
type Files struct {
	// Data has the inputs. Targets, if set, has the targets, which otherwise are columns of Data.
	Data, Targets string
	// Target names the columns of the targets.
	Target []string
	// Weights and Groups each name a column of Data, or else a file of one column.
	Weights, Groups string
	Format          table.Format
}

// Paths lists the files that will be read.
func (f Files) Paths() []string {
	return slices.DeleteFunc([]string{f.Data, f.Targets, f.Weights, f.Groups}, func(path string) bool { return path != job.Stdio && !exists(path) })
}

func exists(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// reader opens tables, charges their memory to its environment, and closes them all at the end.
type reader struct {
	ctx    context.Context
	env    job.Env
	tables []*table.Table
}

func (r *reader) read(path string, format table.Format) (*table.Table, error) {
	if path == "" {
		return nil, nil
	}
	t, err := table.Read(r.ctx, r.env, path, format)
	if err != nil {
		return nil, err
	}
	if r.tables = append(r.tables, t); t.Resident > 1<<20 {
		r.env.Memory = r.env.Budget() - t.Resident
	}
	return t, nil
}

func (r *reader) close() {
	for _, t := range r.tables {
		t.Close()
	}
}

// labelled is the open tables of some Files.
type labelled struct {
	data, targets *table.Table
	roles         table.Roles
}

func (r *reader) labelled(f Files) (l labelled, err error) {
	other := table.Format{Encoding: f.Format.Encoding, Decimal: f.Format.Decimal}
	l.roles.Targets, f.Format.Verbatim = f.Target, append(slices.Clip(f.Format.Verbatim), f.Groups) // long ids do not survive as numbers
	if len(f.Target) == 1 {
		f.Format.Label = f.Target[0]
	}
	other.Label = f.Format.Label
	if l.data, err = r.read(f.Data, f.Format); err != nil {
		return l, err
	}
	const rowBytes = 16 // its target and its weight, at the least
	if _, err := r.env.Fit(fmt.Sprintf("%s, with %d rows,", l.data.Name, l.data.Rows()), rowBytes*int64(l.data.Rows()), 0); err != nil {
		return l, err
	}
	if l.targets, err = r.besides(l.data, f.Targets, other); err != nil {
		return l, err
	}
	side := func(name string) (table.Side, error) {
		if _, err := l.data.Find(name); err == nil || !exists(name) {
			return table.Side{Column: name}, nil
		}
		t, err := r.besides(l.data, name, other)
		return table.Side{Table: t, Column: "1"}, err
	}
	if l.roles.Weights, err = side(f.Weights); err != nil {
		return l, err
	}
	l.roles.Groups, err = side(f.Groups)
	return l, err
}

// besides reads a file with a row for each of data's. That count settles whether a first row of words is a header.
func (r *reader) besides(data *table.Table, path string, format table.Format) (*table.Table, error) {
	t, err := r.read(path, format)
	if t != nil && exists(path) && (t.Header && t.Rows() == data.Rows()-1 || !t.Header && t.Rows() == data.Rows()+1 && data.Header) {
		format.Header = new(!t.Header)
		return r.read(path, format)
	}
	return t, err
}

func (r *reader) data(s *table.Schema, l labelled) (learn.Data, error) {
	e, err := s.Examples(r.ctx, r.env, l.data, l.targets, l.roles)
	return learn.Data{X: e.X, Y: e.Y, Classes: s.Classes, Weights: e.Weights, Groups: e.Groups, Indicators: s.Indicators()}, err
}

// about names the file in an error that concerns its contents.
func about(t *table.Table, err error) error {
	if err == nil || errors.As(err, new(job.UsageError)) {
		return err
	}
	return fmt.Errorf("%s: %w", t.Name, err)
}

// Training describes a fit on files.
type Training struct {
	Files
	Ignore, Categorical []string
	// Task, if empty, follows from the loss and the target.
	Task table.Task
	// Validation and ValidationTargets name data to choose the settings on, laid out as the training data is.
	Validation, ValidationTargets string
	// Options' Scale defaults to none for a LIBSVM file.
	Options learn.Options
}

// Outcome is a fitted model, with how it went.
type Outcome struct {
	Model
	Report learn.Report
	// Sample has predictions for some training rows, or for validation rows if those were given.
	Sample Sample
}

// Summary is what a fit prints.
type Summary struct {
	learn.Report
	Info
	Validation *learn.Search `json:"validation,omitempty"`
}

// Summary describes the model and its fit.
func (o Outcome) Summary() Summary { return Summary{o.Report, o.Info(), o.Report.Search} }

// Fit reads the files and fits a model. With sample set, it also fills in the outcome's Sample.
func Fit(ctx context.Context, env job.Env, t Training, sample bool) (out Outcome, err error) {
	err = t.read(ctx, env, func(env job.Env, schema *table.Schema, data learn.Data, o learn.Options) (err error) {
		out.Schema = schema
		if out.Model.Model, out.Report, err = learn.Fit(ctx, env, data, o); err == nil && sample {
			out.Sample, err = out.sample(ctx, env, *cmp.Or(o.Validation, &data), o.Validation != nil)
		}
		return err
	})
	return out, err
}

// read calls use with what the files hold, and with the options completed from them.
func (t Training) read(ctx context.Context, env job.Env, use func(job.Env, *table.Schema, learn.Data, learn.Options) error) error {
	o := t.Options
	if err := o.Check(); err != nil {
		return err
	}
	r := &reader{ctx: ctx, env: env}
	defer r.close()
	t.Format.Verbatim = t.Categorical
	l, err := r.labelled(t.Files)
	if err != nil {
		return err
	}
	l.roles.Ignore, l.roles.Categorical, l.roles.Task, l.roles.Precomputed = t.Ignore, t.Categorical, t.Task, o.Kernel.Kind == kernel.Precomputed
	l.roles.Linear = o.Kernel.Kind == kernel.Linear
	if o.Loss.Classifies() {
		l.roles.Task = cmp.Or(t.Task, table.Classification)
	} else if o.Loss.Regresses() {
		l.roles.Task = cmp.Or(t.Task, table.Regression)
	}
	schema, err := table.Infer(ctx, r.env, l.data, l.targets, l.roles)
	if err != nil {
		return err
	}
	data, err := r.data(schema, l)
	if err != nil {
		return err
	}
	if l.data.Sparse != nil {
		o.Scale = cmp.Or(o.Scale, learn.None)
	}
	if t.Validation != "" {
		held, err := r.validation(schema, Files{Data: t.Validation, Targets: t.ValidationTargets, Format: t.Format})
		if err != nil {
			return err
		}
		o.Validation = &held
	}
	return about(l.data, use(r.env, schema, data, o))
}

func (r *reader) validation(s *table.Schema, f Files) (learn.Data, error) {
	if f.Format.Verbatim = s.Coded(); s.Classes != nil {
		f.Format.Label = s.Targets[0].Name
	}
	l, err := r.labelled(f)
	if err != nil {
		return learn.Data{}, err
	}
	return r.data(s, l)
}

// Evaluation is a model's metrics, with those of each target by name.
type Evaluation struct {
	learn.Metrics
	ByTarget []TargetErrors `json:"targets,omitempty"`
	Sample   Sample         `json:"-"`
}

// TargetErrors is the errors of one of several targets.
type TargetErrors struct {
	Name string `json:"name"`
	learn.Errors
}

// Evaluate measures the model on files. With sample set, it also fills in the evaluation's Sample.
func (m Model) Evaluate(ctx context.Context, env job.Env, f Files, sample bool) (e Evaluation, err error) {
	r := &reader{ctx: ctx, env: env}
	defer r.close()
	data, err := r.validation(m.Schema, f)
	if err != nil {
		return e, err
	}
	if e.Metrics, err = m.Model.Evaluate(ctx, env, data); err == nil && sample {
		e.Sample, err = m.sample(ctx, env, data, true)
	}
	for k, name := range m.targetNames() {
		if len(e.Targets) > 1 {
			e.ByTarget = append(e.ByTarget, TargetErrors{name, e.Targets[k]})
		}
	}
	return e, about(r.tables[0], err)
}

// ReadMatrix reads a small file of numbers, such as a coupling or an operator.
func ReadMatrix(ctx context.Context, env job.Env, path string) (blas.Matrix[float64], error) {
	t, err := table.Read(ctx, env, path, table.Format{})
	if err != nil {
		return blas.Matrix[float64]{}, err
	}
	defer t.Close()
	m := blas.New[float64](t.Rows(), len(t.Columns))
	for i := range m.Rows {
		for j := range m.Cols {
			x, ok := t.Value(i, j)
			if m.Set(i, j, x); !ok || t.Sparse != nil || math.Abs(x) > 1e100 {
				return m, fmt.Errorf("%s: row %d, column %d holds %q; give a matrix of finite numbers", t.Name, i+1, j+1, t.Text(i, j))
			}
		}
	}
	return m, nil
}
