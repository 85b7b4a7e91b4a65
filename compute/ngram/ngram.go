// Package ngram counts n-grams, in memory or out of core, and stores them as count files.
//
// Workers pack the windows of a token stream into keys, gather them in private buffers
// and hand them to shards, each with its own lock. A shard is a range of the context's
// latest word. The sorted shards, end to end, are a Table, whose bytes depend on neither
// threads nor memory. Only the top order is stored, since every lower one follows from it.
package ngram

import (
	"cmp"
	"context"
	"fmt"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
)

// MaxOrder is the longest n-gram.
const MaxOrder = 32

// DefaultOrder is the order for text when none is given.
const DefaultOrder = 5

const lacksJoins = "these counts are of --stream text, so the merged counts lack the n-grams across each join"

// maxFields leaves room for the field by which Export sorts.
const maxFields = MaxOrder + 1

// Options say what to count.
type Options struct {
	// Order defaults to the lowest of the count files among the inputs, or else to DefaultOrder.
	Order int
	// TextOrder, if set, stands in for DefaultOrder.
	TextOrder int
	Text      text.Options
}

// Counts is the n-grams of a corpus. Close it after use.
type Counts struct {
	text.Lexicon
	*Table
	// Markers counts the <s> and </s> that stood in the text that was just read, and were dropped.
	Markers int64

	close func()
}

// Close releases the vocabulary and the files.
func (c *Counts) Close() { c.close() }

// Count counts the inputs, which are text, token streams or count files. The result
// is that of one run over all their text in that order. It lives in the workspace.
func Count(ctx context.Context, ws *job.Workspace, inputs []string, options Options) (*Counts, error) {
	return count(ctx, ws, inputs, options, target{})
}

func count(ctx context.Context, ws *job.Workspace, inputs []string, options Options, to target) (c *Counts, err error) {
	stream, err := read(ctx, ws, inputs, options)
	if err != nil {
		return nil, err
	}
	if stream.Attached == nil {
		options.Order = cmp.Or(options.Order, options.TextOrder)
	}
	c = &Counts{Lexicon: stream.Lexicon, Markers: stream.Markers, close: stream.Close}
	if err = job.Guard(func() (err error) {
		c.Table, err = countAll(ctx, ws, stream, options.Order, to)
		return err
	}); err != nil {
		stream.Close()
		return nil, err
	}
	c.phantoms = c.Settings.Stream
	return c, nil
}

func (o Options) check() error {
	if o.Order < 0 || o.Order > MaxOrder {
		return job.UsageError(fmt.Sprintf("--order must lie between 1 and %d", MaxOrder))
	}
	return nil
}

// read tokenises the text among the inputs, and attaches the count files.
func read(ctx context.Context, ws *job.Workspace, inputs []string, options Options) (*text.Stream, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	options.Text.Attach = &text.AttachKind{Kind: Kind, Frequencies: frequencies, Check: func(a text.Attachment) error { return checkOrder(a, options.Order) }}
	return text.Read(ctx, ws, inputs, options.Text)
}

// checkOrder refuses a count file that is too short, before any text is read.
func checkOrder(a text.Attachment, order int) error {
	t, err := loadTable(a.File, a.Lexicon)
	if err == nil && t.Order < order {
		return fmt.Errorf("%s has counts up to order %d only; lower --order, or count its text again", a.File.Name, t.Order)
	}
	return err
}

func countAll(ctx context.Context, ws *job.Workspace, stream *text.Stream, order int, to target) (*Table, error) {
	sources, held, lowest := []source{tokens{Stream: stream}}, stream.Vocabulary.Size(), 0
	for _, a := range stream.Attached {
		t, err := loadTable(a.File, a.Lexicon)
		if err != nil {
			return nil, err
		}
		in := wholeTable(t)
		if lowest = min(cmp.Or(lowest, t.Order), t.Order); a.Lexicon.Vocabulary != stream.Vocabulary {
			in.rename = a.Lexicon.Vocabulary.Translate(stream.Vocabulary)
			a.File.Release()
		} else if to.file == nil && cmp.Or(order, t.Order) == t.Order {
			return t, nil // the only input, and already what was asked for
		}
		sources, held = append(sources, in), held+4*int64(len(in.rename))+t.IndexSize()
	}
	if stream.Settings.Stream && len(sources)+min(len(stream.IDs), 1) > 2 {
		ws.Env().Warn(lacksJoins)
	}
	c := counter{ws: ws, name: "counts", fields: cmp.Or(order, lowest, DefaultOrder), limit: text.ID(stream.Vocabulary.Len()), held: held}
	return c.count(ctx, join(sources...), to, stream.Discard)
}

// FromStream counts a stream that the caller keeps open, into the workspace.
func FromStream(ctx context.Context, ws *job.Workspace, stream *text.Stream, order int) (*Counts, error) {
	if order < 1 || order > MaxOrder {
		return nil, job.UsageError(fmt.Sprintf("the order must lie between 1 and %d", MaxOrder))
	}
	c := counter{ws: ws, name: "counts", fields: order, limit: text.ID(stream.Vocabulary.Len()), held: stream.Vocabulary.Size()}
	t, err := c.count(ctx, join(tokens{Stream: stream}), target{}, nil)
	if err != nil {
		return nil, err
	}
	t.phantoms = stream.Settings.Stream
	return &Counts{Lexicon: stream.Lexicon, Table: t, close: func() {}}, nil
}

func frequencies(ctx context.Context, env job.Env, a text.Attachment) ([]uint64, error) {
	t, err := loadTable(a.File, a.Lexicon)
	if err != nil {
		return nil, err
	}
	sums := make([]uint64, t.limit)
	return sums, t.Each(ctx, env, "find rare words", nil, func(_ int, r *Records) error {
		for i, w := range r.Next() {
			sums[w] += r.Count[i]
		}
		return nil
	})
}

// Result sums up a job that counted.
type Result struct {
	Order      int    `json:"order"`
	Tokens     uint64 `json:"tokens"`
	Vocabulary int    `json:"vocabulary"`
	Records    int64  `json:"records"`
	Markers    int64  `json:"dropped_markers"`
}

// Result returns what is known of the counts without reading them.
func (c *Counts) Result() Result {
	return Result{c.Order, c.Tokens, c.Vocabulary.Len() - int(text.FirstWord), c.Records, c.Markers}
}

// CountFile counts the inputs into a count file. If it is stopped, the same call carries on.
func CountFile(ctx context.Context, env job.Env, inputs []string, output string, options Options) (Result, error) {
	ws, err := job.Resume(env, output, fmt.Sprint("count ", options), options.Text.Files(inputs...)...)
	if err != nil {
		return Result{}, err
	}
	defer ws.Close()
	w, err := container.NewWriter(ws.Output, Kind)
	if err != nil {
		return Result{}, err
	}
	result, err := CountInto(ctx, ws, w, inputs, options)
	if err != nil {
		return Result{}, err
	}
	return result, w.Commit(ctx, env)
}
