// Package tabular runs kernel models on files: it joins a table's schema to a model, so that one model file
// predicts from any table with the same columns.
package tabular

import (
	"bytes"
	"context"
	"fmt"
	"strconv"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/table"
)

// Kind is the model file: the sections of a learn.Model, and "schema", the JSON of a table.Schema.
var Kind = container.Kind{Tag: "table-model", Name: "a model of a table", Maker: "krrbatch fit", Version: 1}

const sectionSchema = "schema"

// Model is a kernel model with the schema of its training table.
type Model struct {
	*learn.Model
	Schema *table.Schema
}

// Write writes the model to out, and commits it.
func (m Model) Write(ctx context.Context, env job.Env, out *job.Output) error {
	w, err := container.NewWriter(out, Kind)
	if err != nil {
		return err
	}
	container.AddJSON(w, sectionSchema, m.Schema)
	m.AddTo(w)
	return w.Commit(ctx, env)
}

// Read reads a model from a container of our Kind.
func Read(f *container.File) (m Model, err error) {
	if m.Model, err = learn.ReadModel(f); err != nil {
		return m, err
	}
	if m.Schema, err = container.JSON[*table.Schema](f, sectionSchema); err != nil {
		return m, err
	}
	if s := m.Schema; s == nil || !s.Valid() || s.Inputs != m.Columns || len(s.Classes) != len(m.Classes) || s.Classes == nil && len(s.Targets) != m.Outputs() {
		return m, f.Damaged("its columns do not match its model")
	}
	return m, nil
}

// Open reads one of our model files, or one of LIBSVM's.
func Open(env job.Env, path string) (Model, error) {
	in, err := job.Open(path)
	if err != nil {
		return Model{}, err
	}
	if bytes.HasPrefix(in.Head, []byte("svm_type")) {
		defer in.Close()
		return readLIBSVM(in)
	}
	f, err := container.Read(env, in, Kind)
	if err != nil {
		return Model{}, err
	}
	defer f.Close()
	return Read(f)
}

func readLIBSVM(in *job.Input) (Model, error) {
	m, fromZero, err := learn.ReadLIBSVM(in)
	if err != nil {
		return Model{}, fmt.Errorf("%s: %w", in.Name, err)
	}
	return Model{m, &table.Schema{
		Inputs: m.Columns, FromZero: fromZero, Serial: m.Kernel.Kind == kernel.Precomputed, Targets: []table.Column{{Name: "label"}}, Classes: m.Classes,
	}}, nil
}

// Export writes the model in LIBSVM's format, and commits it.
func (m Model) Export(out *job.Output) error {
	if m.Schema.Indicators() != nil {
		return fmt.Errorf("LIBSVM's format cannot hold columns of categories; code them as numbers, and fit again")
	}
	if err := m.WriteLIBSVM(out, m.Schema.FromZero); err != nil {
		return err
	}
	return out.Commit()
}

// Info describes a model.
type Info struct {
	Task    string     `json:"task"`
	Loss    learn.Loss `json:"loss"`
	Epsilon float64    `json:"epsilon,omitempty"`
	Kernel  string     `json:"kernel"`
	Formula string     `json:"formula"`
	Gamma   float64    `json:"gamma,omitempty"`
	// Alpha, Lambda and C are one penalty in three spellings. Alphas stands in for them if each target has its own.
	Alpha  *float64  `json:"alpha,omitempty"`
	Lambda *float64  `json:"lambda,omitempty"`
	C      float64   `json:"C,omitempty"`
	Alphas []float64 `json:"alphas,omitempty"`

	Scale     learn.Scale `json:"scale"`
	Inputs    int         `json:"inputs"`
	Targets   []string    `json:"targets"`
	Classes   []string    `json:"classes,omitempty"`
	Centres   int         `json:"centers"`
	Precision string      `json:"precision"`
	// Norm is ‖f‖ in the kernel's space. A model from LIBSVM does not record it.
	Norm      *float64  `json:"rkhs_norm,omitempty"`
	Intercept []float64 `json:"intercept,omitempty"`
}

// Info describes the model.
func (m Model) Info() Info {
	info := Info{
		Task: string(table.Regression), Loss: m.Loss, Epsilon: m.Epsilon, Kernel: string(m.Kernel.Kind), Formula: m.Kernel.String(), Gamma: m.Kernel.Gamma,
		Scale: m.Scaling.Kind, Inputs: m.Columns, Targets: m.targetNames(), Classes: m.Classes, Centres: m.Centres(), Precision: "float32",
	}
	if m.Classes != nil {
		info.Task = string(table.Classification)
	}
	if m.Float64 {
		info.Precision = "float64"
	}
	if m.Alpha != nil {
		info.Norm = &m.Norm
	}
	if m.Outputs() <= 10 {
		info.Intercept = m.Intercept
	}
	if len(m.Alpha) != 1 {
		info.Alphas = m.Alpha
	} else if info.Alpha, info.Lambda = &m.Alpha[0], new(m.Alpha[0]/m.Weight); m.Loss != learn.Square {
		info.C = 1 / (2 * m.Alpha[0])
	}
	return info
}

// targetNames gives a name to targets that only have a number.
func (m Model) targetNames() (names []string) {
	for k, target := range m.Schema.Targets {
		name := target.Name
		if name == strconv.Itoa(target.Position+1) || name == "" {
			if name = "prediction"; len(m.Schema.Targets) > 1 {
				name += strconv.Itoa(k + 1)
			}
		}
		names = append(names, name)
	}
	return names
}
