package ngram

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/markern/markern/compute/cluster"
	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/mmap"
)

// The files that the steps hand on: a token stream with the section "frequencies" if rare
// words will be cut, and a lexicon with the section "corpus".
var (
	shareKind  = container.Kind{Tag: "share", Name: "a task's share of the tokens", Version: 1}
	corpusKind = container.Kind{Tag: "lexicon", Name: "a job's vocabulary", Version: 1}
)

type corpusHeader struct {
	Order, IDs int
	Markers    int64
}

// Spread is counting as the steps of a cluster job, which give the same table as one machine:
//
//	tokenize    each task tokenises a share of the text, with a vocabulary of its own
//	vocabulary  one task joins those, in order
//	count       each task sorts its share into a run
//	merge       each task merges a range of keys from all the runs
type Spread struct {
	inputs  []string
	options Options
	tasks   int
	counted bool // the inputs are count files, so there is nothing to tokenise
	ready   bool // the only input is the table itself
}

// NewSpread plans the counting of inputs, which are all text or all count files, by so many tasks a step.
func NewSpread(inputs []string, options Options, tasks int) (*Spread, error) {
	s, counted := &Spread{inputs: inputs, options: options, tasks: tasks}, 0
	options.Text.Format.Share.Of = tasks
	if err := cmp.Or(options.check(), options.Text.Format.Check(options.Text.Settings)); err != nil {
		return nil, err
	}
	for _, path := range inputs {
		if path == job.Stdio {
			return nil, cluster.ErrNotFiles
		}
		in, err := job.Open(path)
		if err != nil {
			return nil, err
		}
		if in.Close(); Kind.Matches(in.Head) {
			counted++
		}
	}
	if s.counted = counted > 0; s.counted && counted < len(inputs) {
		return nil, job.UsageError("a cluster job takes either text or count files; count the text first, and then merge")
	}
	if counted == 1 && options.Text.Limits == (text.Limits{}) {
		c, err := Open(job.Env{}, inputs[0])
		if err != nil {
			return nil, err
		}
		defer c.Close()
		s.ready = cmp.Or(options.Order, c.Order) == c.Order && c.Settings.Allow("", options.Text.Settings) == nil
	}
	return s, nil
}

// Steps returns the steps after which Open works.
func (s *Spread) Steps() []cluster.Step {
	steps := []cluster.Step{
		{Name: "tokenize", Tasks: s.tasks, Run: s.tokenize},
		{Name: "vocabulary", Tasks: 1, Run: s.agree},
		{Name: "count", Tasks: s.tasks, Run: s.count, Spends: []string{"tokenize"}},
		{Name: "merge", Tasks: s.tasks, Run: s.merge, Spends: []string{"count"}},
	}
	switch {
	case s.ready:
		return nil
	case s.counted:
		return steps[1:]
	}
	return steps
}

func (s *Spread) tokenize(ctx context.Context, t *cluster.Task) error {
	options := s.options.Text
	options.Limits, options.Format.Share = text.Limits{}, text.Share{Index: t.Index, Of: s.tasks}
	stream, err := text.Load(ctx, t.Env, s.inputs, options)
	if err != nil {
		return err
	}
	defer stream.Close()
	return t.Store(ctx, "tokens", shareKind, func(w *container.Writer) error {
		if limits := s.options.Text.Limits; limits.MinCount > 1 || limits.MaxVocab > 0 {
			frequencies, err := stream.Frequencies(ctx)
			if w.Add("frequencies", mmap.Bytes(frequencies)); err != nil {
				return err
			}
		}
		container.AddJSON(w, "corpus", corpusHeader{Markers: stream.Markers})
		return stream.AddTo(ctx, w)
	})
}

func (s *Spread) agree(ctx context.Context, t *cluster.Task) (err error) {
	var stream *text.Stream
	ws, corpus := job.Scratch(t.Env), corpusHeader{Order: s.options.Order}
	defer ws.Close()
	if s.counted {
		stream, err = read(ctx, ws, s.inputs, s.options)
	} else {
		stream, err = s.readShares(ctx, t, ws)
	}
	if err != nil {
		return err
	}
	defer stream.Close()
	for _, a := range stream.Attached {
		h, err := container.JSON[corpusHeader](a.File, map[bool]string{true: "counts", false: "corpus"}[s.counted])
		if corpus.Markers += h.Markers; err != nil {
			return err
		}
		if s.options.Order == 0 {
			corpus.Order = min(cmp.Or(corpus.Order, h.Order), h.Order)
		}
	}
	if corpus.Order = cmp.Or(corpus.Order, DefaultOrder); s.counted && stream.Settings.Stream && len(s.inputs) > 1 {
		t.Env.Warn(lacksJoins)
	}
	return t.Store(ctx, "lexicon", corpusKind, func(w *container.Writer) error {
		corpus.IDs = stream.Vocabulary.Len()
		container.AddJSON(w, "corpus", corpus)
		return stream.Store(w)
	})
}

func (s *Spread) readShares(ctx context.Context, t *cluster.Task, ws *job.Workspace) (*text.Stream, error) {
	shares := make([]string, s.tasks)
	for i := range shares {
		shares[i] = t.From("tokenize", i, "tokens")
	}
	stored := func(_ context.Context, _ job.Env, a text.Attachment) ([]uint64, error) {
		data, err := a.File.Bytes("frequencies")
		return mmap.Cast[uint64](data), err
	}
	stream, err := text.Read(ctx, ws, shares, text.Options{Limits: s.options.Text.Limits, Attach: &text.AttachKind{Kind: shareKind, Frequencies: stored}})
	if err == nil && stream.Vocabulary.Len() == int(text.FirstWord) {
		stream.Close()
		return nil, fmt.Errorf("%s: no words found; check the file, and the options that choose tokens", s.inputs[0])
	}
	return stream, err
}

// counter returns the file of the agreed vocabulary, and a counter for that in the task's workspace.
func (s *Spread) counter(t *cluster.Task) (*container.File, *counter, error) {
	f, err := t.Load("vocabulary", 0, "lexicon", corpusKind)
	if err != nil {
		return nil, nil, err
	}
	h, err := container.JSON[corpusHeader](f, "corpus")
	return f, &counter{ws: t.Workspace, name: "counts", fields: h.Order, limit: text.ID(h.IDs)}, err
}

// corpus is counter with the vocabulary itself, which the task closes.
func (s *Spread) corpus(t *cluster.Task) (*Counts, *counter, error) {
	f, c, err := s.counter(t)
	if err != nil {
		return nil, nil, err
	}
	lexicon, errLexicon := text.LoadLexicon(f)
	h, errHeader := container.JSON[corpusHeader](f, "corpus")
	if err := cmp.Or(errLexicon, errHeader); err != nil {
		return nil, nil, err
	}
	c.held = lexicon.Vocabulary.Size()
	return &Counts{Lexicon: lexicon, Markers: h.Markers, close: func() {}}, c, nil
}

func (s *Spread) count(ctx context.Context, t *cluster.Task) error {
	all, c, err := s.corpus(t)
	if err != nil {
		return err
	}
	var sources []source
	for i := 0; s.counted && i < len(s.inputs); i++ {
		counts, err := Open(t.Env, s.inputs[i])
		if err != nil {
			return err
		}
		defer counts.Close()
		n := counts.blocks()
		sources = append(sources, &blocks{Table: counts.Table, first: n * t.Index / s.tasks, end: n * (t.Index + 1) / s.tasks, rename: counts.Vocabulary.Translate(all.Vocabulary)})
		c.held += counts.Vocabulary.Size() + counts.IndexSize()
	}
	if !s.counted {
		share, err := s.share(ctx, t, all.Vocabulary, c.fields)
		if err != nil {
			return err
		}
		sources, c.held = append(sources, share), c.held+share.Vocabulary.Size()
	}
	_, err = c.count(ctx, join(sources...), target{}, nil)
	return err
}

// share returns the task's tokens. A stream runs on from one share to the next, so it also looks at its neighbours.
func (s *Spread) share(ctx context.Context, t *cluster.Task, all *text.Vocabulary, order int) (share tokens, err error) {
	load := func(i int) (*text.Stream, error) {
		f, err := t.Load("tokenize", i, "tokens", shareKind)
		if err != nil {
			return nil, err
		}
		return text.LoadStream(ctx, t.Env, f)
	}
	if share.Stream, err = load(t.Index); err != nil {
		return share, err
	}
	share.rename = share.Vocabulary.Translate(all)
	for i := t.Index - 1; share.Settings.Stream && i >= 0 && len(share.before) < order-1; i-- {
		earlier, err := load(i)
		if err != nil {
			return share, err
		}
		for j := len(earlier.IDs) - 1; j >= 0 && len(share.before) < order-1; j-- {
			share.before = slices.Insert(share.before, 0, all.ID(earlier.Vocabulary.Word(earlier.IDs[j])))
		}
	}
	for i := t.Index + 1; share.Settings.Stream && i < s.tasks && !share.goesOn; i++ {
		later, err := load(i)
		if err != nil {
			return share, err
		}
		share.goesOn = len(later.IDs) > 0
	}
	return share, nil
}

// tables returns the table that each task of a step made.
func (s *Spread) tables(t *cluster.Task, like *counter, step string) ([]*Table, error) {
	tables := make([]*Table, s.tasks)
	for i := range tables {
		ws, err := t.Open(step, i)
		if err != nil {
			return nil, err
		}
		c := counter{ws: ws, fields: like.fields, limit: like.limit}
		state, err := job.Track[counterState](ws, like.name)
		if err != nil {
			return nil, err
		}
		if tables[i], err = c.open(&state.Result, target{}); err != nil {
			return nil, err
		}
	}
	return tables, nil
}

func (s *Spread) merge(ctx context.Context, t *cluster.Task) error {
	_, c, err := s.counter(t)
	if err != nil {
		return err
	}
	runs, err := s.tables(t, c, "count")
	if err != nil {
		return err
	}
	bounds := splitKeys(runs, s.tasks)
	lo, hi := bounds[t.Index], bounds[t.Index+1]
	var sources []source
	for _, run := range runs {
		first, end := run.covering(lo, hi)
		sources, c.held = append(sources, &blocks{Table: run, first: first, end: end, lo: lo, hi: hi}), c.held+run.IndexSize()
	}
	_, err = c.count(ctx, join(sources...), target{}, nil)
	return err
}

// splitKeys returns n+1 bounds of ranges with about equally many records. Each inner one opens a block
// by its hash, and so does in the merged table too: the ranges, merged apart, join up to that very table.
func splitKeys(runs []*Table, n int) [][]text.ID {
	var (
		keys   [][]text.ID
		blocks int
	)
	for _, run := range runs {
		blocks += run.blocks()
	}
	l, stride := newLayout(runs[0].Order, runs[0].limit, 1), blocks/(256*n)+1
	packed := make([]uint64, l.width)
	for i, run := range runs {
		for block := i % stride; block < run.blocks(); block += stride {
			key := run.entry(block).key()
			clear(packed)
			for field := range key {
				l.put(packed, field, key[field:field+1])
			}
			if l.startsBlock(packed, uint64(blockMean(l.fields))) {
				keys = append(keys, key)
			}
		}
	}
	slices.SortFunc(keys, slices.Compare)
	bounds := make([][]text.ID, n+1)
	for i := 1; i < n; i++ {
		if bounds[i] = []text.ID{0}; len(keys) > 0 {
			bounds[i] = keys[i*len(keys)/n]
		}
	}
	return bounds
}

// Open returns the counts, in a task after the Steps. Close them after use.
func (s *Spread) Open(t *cluster.Task) (*Counts, error) {
	if s.ready {
		return Open(t.Env, s.inputs[0])
	}
	all, c, err := s.corpus(t)
	if err != nil {
		return nil, err
	}
	ranges, err := s.tables(t, c, "merge")
	if err != nil {
		return nil, err
	}
	var (
		data job.Joined
		size int64
	)
	all.Table = c.table(nil, nil, Totals{})
	for _, r := range ranges {
		data = append(data, job.Stretch{File: r.data, Start: size})
		size += r.size()
		for block := range r.blocks() {
			r.entry(block).setOffset(r.entry(block).offset() + data[len(data)-1].Start)
		}
		all.index = append(all.index, r.index...)
		all.add(r.Totals)
	}
	all.data, all.phantoms = data, all.Settings.Stream
	return all, nil
}

// JoinStep returns the last step of a job whose output, of the given kind, holds the counts. More adds
// any further sections, and returns the job's result.
func JoinStep[R any](s *Spread, kind container.Kind, more func(*container.Writer, Result) R) cluster.Step {
	return cluster.Step{Name: "join", Tasks: 1, Run: func(ctx context.Context, t *cluster.Task) error {
		c, err := s.Open(t)
		if err != nil {
			return err
		}
		defer c.Close()
		return t.Store(ctx, t.OutputName(), kind, func(w *container.Writer) error {
			_, err := io.CopyBuffer(io.NewOffsetWriter(w.File(), w.Next()), io.NewSectionReader(c.data, 0, c.size()), make([]byte, 1<<20))
			if err != nil {
				return err
			}
			if err := c.describeIn(w); err != nil {
				return err
			}
			return cluster.SetResult(t, more(w, c.Result()))
		})
	}}
}

// CountPlan is CountFile as a cluster job.
func CountPlan(inputs []string, output string, options Options, tasks int) (cluster.Plan, error) {
	s, err := NewSpread(inputs, options, tasks)
	if err != nil {
		return cluster.Plan{}, err
	}
	return cluster.Plan{
		Output: output, Inputs: options.Text.Files(inputs...), Settings: fmt.Sprint("count ", options),
		Steps: append(s.Steps(), JoinStep(s, Kind, func(_ *container.Writer, r Result) Result { return r })),
	}, nil
}
