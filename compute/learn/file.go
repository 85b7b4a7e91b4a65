package learn

import (
	"slices"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/mmap"
)

const (
	sectionModel   = "kernel-model"
	sectionCoef    = "kernel-coef"
	sectionCentres = "kernel-centres"
	sectionStart   = "kernel-start"
	sectionIndex   = "kernel-index"
)

type header struct {
	*Model
	Centres int `json:"centres"`
}

// AddTo adds these sections to a container, whose kind is its owner's business. Numbers are little-endian, and
// floats are float64 or float32 as the model says.
//
//	kernel-model    JSON: the exported fields of Model, and the number of centres
//	kernel-coef     floats: a row for each function (see Model.Support for the exception), a column for each centre
//	kernel-centres  floats: the centres, after scaling, row by row; of sparse ones only the stored values
//	kernel-start    int64: for sparse centres, where each starts among the values, and then their end;
//	                for a precomputed kernel, the training row of each centre
//	kernel-index    int32: for sparse centres, the column of each value
func (m *Model) AddTo(w *container.Writer) {
	container.AddJSON(w, sectionModel, header{m, m.Centres()})
	addFloats := func(name string, values []float64) {
		if m.Float64 {
			w.Add(name, mmap.Bytes(values))
			return
		}
		narrow := make([]float32, len(values))
		blas.Convert(narrow, values)
		w.Add(name, mmap.Bytes(narrow))
	}
	addFloats(sectionCoef, m.coef.Data)
	switch x := m.centres.x.(type) {
	case blas.Matrix[float64]:
		addFloats(sectionCentres, x.Data)
	case *blas.Sparse[float64]:
		addFloats(sectionCentres, x.Value)
		w.Add(sectionStart, mmap.Bytes(x.Start))
		w.Add(sectionIndex, mmap.Bytes(x.Index))
	default:
		w.Add(sectionStart, mmap.Bytes(m.centres.rows))
	}
}

// sections reads arrays from a container, and keeps the first error.
type sections struct {
	file *container.File
	err  error
}

func array[E comparable](s *sections, name string) []E { return slices.Clone(mapped[E](s, name)) }

func mapped[E comparable](s *sections, name string) []E {
	if s.err != nil {
		return nil
	}
	var data []byte
	data, s.err = s.file.Bytes(name)
	return mmap.Cast[E](data)
}

func (s *sections) floats(name string, wide bool) []float64 {
	if wide {
		return array[float64](s, name)
	}
	narrow := mapped[float32](s, name)
	values := make([]float64, len(narrow))
	blas.Convert(values, narrow)
	return values
}

// ReadModel reads what AddTo wrote. The model does not refer to the file afterwards.
func ReadModel(f *container.File) (*Model, error) {
	h, err := container.JSON[header](f, sectionModel)
	if err != nil {
		return nil, err
	}
	m, s := h.Model, &sections{file: f}
	damaged := f.Damaged("its kernel model is inconsistent")
	if m == nil || !m.consistent(h.Centres) {
		return nil, damaged
	}
	rows, cols, ok := m.Outputs(), h.Centres, true
	if m.Support != nil {
		rows = len(m.Support) - 1
	}
	switch {
	case m.Primal:
		cols = m.Columns
	case m.Kernel.Kind == kernel.Precomputed:
		m.centres.rows = array[int](s, sectionStart)
		ok = m.Centres() == cols && !slices.ContainsFunc(m.centres.rows, func(i int) bool { return i < 0 || i >= m.Columns })
	case f.Has(sectionIndex):
		x := &blas.Sparse[float64]{Cols: m.Columns, Start: array[int](s, sectionStart), Index: array[int32](s, sectionIndex), Value: s.floats(sectionCentres, m.Float64)}
		if ok = len(x.Start) == cols+1 && slices.IsSorted(x.Start) && x.Start[0] == 0 && x.Start[cols] == len(x.Index) && len(x.Index) == len(x.Value); ok {
			m.setCentres(x)
		}
	default:
		values := s.floats(sectionCentres, m.Float64)
		if ok = len(values) == cols*m.Columns; ok {
			m.setCentres(blas.View(cols, m.Columns, values))
		}
	}
	coef := s.floats(sectionCoef, m.Float64)
	if s.err != nil {
		return nil, s.err
	} else if !ok || len(coef) != rows*cols {
		return nil, damaged
	}
	m.coef = blas.View(rows, cols, coef)
	return m, nil
}

// consistent tells whether the exported fields agree with each other.
func (m *Model) consistent(centres int) bool {
	fits := func(list []float64) bool { return list == nil || len(list) == m.Columns }
	support, outputs := 0, m.Outputs()
	for _, n := range m.Support {
		if support += n; n < 0 {
			return false
		}
	}
	if classes := len(m.Classes); m.Pairwise() || classes == 2 {
		outputs = classes * (classes - 1) / 2
	} else if classes > 0 {
		outputs = classes
	}
	return m.Kernel.Check() == nil && m.Columns > 0 && centres >= 0 && outputs > 0 && m.Outputs() == outputs &&
		fits(m.Scaling.Shift) && fits(m.Scaling.Factor) && (m.Sigmoids == nil || len(m.Sigmoids) == outputs) &&
		(m.Support == nil || support == centres && len(m.Support) == len(m.Classes))
}

// Pairwise tells whether the functions belong to pairs of classes.
func (m *Model) Pairwise() bool { return m.Loss == Hinge || m.Loss == Exponential }
