package textkernel

import (
	"cmp"
	"context"
	"slices"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/lm"
	"github.com/markern/markern/compute/lm/arpa"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/mmap"
)

// Kind is a next-word kernel model's file. It has the sections of a text.Lexicon, for all the known words, and:
//
//	next-word  JSON: the header
//	vectors    float32: a unit vector for each known id
//
// A model with a penalty then has the sections of a learn.Model. One fitted by SGD has:
//
//	centres  uint32: for each centre, how many words its context has, and then their ids
//	mean     float32: each centre's mean kernel value
//	coef     float32: a row of the rank's length for each centre
//	outputs  float32: such a row for each predicted id
//
// A mixed model also has the whole file of its n-gram model, as the section ngram.
var Kind = container.Kind{Tag: "textkernel", Name: "a next-word kernel model", Maker: "krrbatch text fit", Version: 1}

// Write stores the model in out, and commits it.
func (m *Model) Write(ctx context.Context, env job.Env, out *job.Output) error {
	w, err := container.NewWriter(out, Kind)
	if err != nil {
		return err
	}
	container.AddJSON(w, "next-word", m.header)
	w.Add("vectors", mmap.Bytes(m.Encoder.vectors.Data))
	if s := m.Softmax; s != nil {
		var centres []text.ID
		for _, context := range s.centres {
			centres = append(append(centres, text.ID(len(context))), context...)
		}
		w.Add("centres", mmap.Bytes(centres))
		w.Add("mean", mmap.Bytes(s.mean))
		w.Add("coef", mmap.Bytes(s.coef.Data))
		w.Add("outputs", mmap.Bytes(s.outputs.Data))
	} else {
		m.Penalised.functions.AddTo(w)
	}
	if m.ngram != nil {
		if err := m.addNGram(w); err != nil {
			return err
		}
	}
	if err := m.known.Store(w); err != nil {
		return err
	}
	return w.Commit(ctx, env)
}

// Open opens a model's file.
func Open(env job.Env, path string) (*Model, error) {
	f, err := container.Open(env, path, Kind)
	if err != nil {
		return nil, err
	}
	return takeOver(f)
}

// OpenAny opens a kernel model or, as lm.Open does, an n-gram model. It fails if settings contradict the model's own.
func OpenAny(ctx context.Context, env job.Env, path string, settings text.Settings) (lm.Model, error) {
	in, err := job.Open(path)
	if err != nil {
		return nil, err
	}
	if !container.Is(in.Head) && arpa.Plausible(in.Head) || slices.ContainsFunc(lm.Kinds, func(k container.Kind) bool { return k.Matches(in.Head) }) {
		return lm.Read(ctx, env, in, settings)
	}
	f, err := container.Read(env, in, Kind)
	if err != nil {
		return nil, err
	}
	m, err := takeOver(f)
	if err != nil {
		return nil, err
	}
	if err := m.known.Settings.Allow(f.Name, settings); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func takeOver(f *container.File) (*Model, error) {
	m, err := Load(f)
	if err != nil {
		f.Close()
		return nil, err
	}
	m.closers = append(m.closers, func() { f.Close() })
	return m, nil
}

// Load returns the model in f, which must stay open while the model is in use.
func Load(f *container.File) (*Model, error) {
	m := &Model{}
	if err := m.load(f); err != nil {
		m.Close()
		return nil, err
	}
	f.Release() // its matrices are copied
	return m, nil
}

func (m *Model) load(f *container.File) error {
	var errs [3]error
	m.header, errs[0] = container.JSON[header](f, "next-word")
	if m.known, errs[1] = text.LoadLexicon(f); errs[1] == nil {
		m.Encoder.vectors, errs[2] = matrix(f, "vectors", m.known.Vocabulary.Len())
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	e, damaged := m.Encoder, f.Damaged("its next-word model is inconsistent")
	if m.Predicted <= int(text.FirstWord) || m.Predicted > e.vectors.Rows || len(e.Weights) == 0 || len(e.Weights) >= ngram.MaxOrder ||
		e.width() == 0 || m.Kernel.Check() != nil || !m.Kernel.Kind.Geometric() || (m.Softmax == nil) == (m.Penalised == nil) {
		return damaged
	}
	load := m.loadSoftmax
	if m.Softmax == nil {
		load = m.loadPenalised
	}
	if sound, err := load(f); err != nil || !sound {
		return cmp.Or(err, damaged)
	}
	if f.Has("ngram") {
		inner, err := f.Nested("ngram", lm.Kinds...)
		if err == nil {
			err = m.takeNGram(inner)
		}
		if err != nil || m.ngram.Lexicon().Vocabulary.Len() != m.Predicted || m.NGramWeight < 0 || m.NGramWeight > 1 {
			return cmp.Or(err, damaged)
		}
	}
	return m.narrow()
}

// matrix copies a section as so many rows. A view would reach OpenBLAS, in which a file that shrinks is fatal.
func matrix(f *container.File, name string, rows int) (blas.Matrix[float32], error) {
	data, err := f.Bytes(name)
	if err == nil && (rows == 0 || len(data)%(4*rows) != 0) {
		err = f.Damaged("its section " + name + " has the wrong size")
	}
	if err != nil {
		return blas.Matrix[float32]{}, err
	}
	values := mmap.Huge[float32](len(data) / 4)
	copy(mmap.Bytes(values), data)
	return blas.View(rows, len(values)/rows, values), nil
}

func (m *Model) loadSoftmax(f *container.File) (sound bool, err error) {
	s := m.Softmax
	data, errCentres := f.Bytes("centres")
	mean, errMean := f.Bytes("mean")
	if err := cmp.Or(errCentres, errMean); err != nil {
		return false, err
	}
	s.basis = &basis{encoder: m.Encoder, spec: m.Kernel, mean: mmap.Cast[float32](mean)}
	for ids := mmap.Cast[text.ID](data); len(ids) > 0; ids = ids[1+ids[0]:] {
		if int(ids[0]) >= len(ids) || !below(ids[1:1+ids[0]], m.Encoder.vectors.Rows) {
			return false, nil
		}
		s.centres = append(s.centres, ids[1:1+ids[0]])
	}
	if s.coef, err = matrix(f, "coef", len(s.centres)); err == nil {
		s.outputs, err = matrix(f, "outputs", m.Predicted)
	}
	s.points = m.Encoder.points(m.Kernel, s.centres, new([]float32))
	return len(s.mean) == len(s.centres) && s.Rank > 0 && s.coef.Cols == s.Rank && s.outputs.Cols == s.Rank, err
}

func (m *Model) loadPenalised(f *container.File) (sound bool, err error) {
	p := m.Penalised
	if p.functions, err = learn.ReadModel(f); err != nil {
		return false, err
	}
	outputs := len(p.Words)
	if m.Outputs == Embedding {
		outputs = m.Encoder.vectors.Cols
	}
	return p.functions.Outputs() == outputs && p.functions.Columns == m.Encoder.width() && len(p.functions.Alpha) > 0 &&
		len(p.Shares) == len(p.Words) && below(p.Words, m.Predicted), nil
}

func below(ids []text.ID, n int) bool { return len(ids) == 0 || int(slices.Max(ids)) < n }
