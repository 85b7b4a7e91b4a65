package ngram

import (
	"cmp"
	"context"
	"slices"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/mmap"
)

// Kind is the count file (.counts). It has the sections of a text.Lexicon, and:
//
//	counts       JSON: the order and the Totals
//	blocks       the blocks of a Table
//	block-index  their index
var Kind = container.Kind{Tag: "counts", Name: "a count file", Maker: "ngramd count", Version: 1}

type header struct {
	Order int `json:"order"`
	Totals
}

// CountInto counts the inputs straight into the sections of w.
func CountInto(ctx context.Context, ws *job.Workspace, w *container.Writer, inputs []string, options Options) (Result, error) {
	c, err := count(ctx, ws, inputs, options, target{w.File(), w.Next()})
	if err != nil {
		return Result{}, err
	}
	defer c.Close()
	return c.Result(), c.describeIn(w)
}

// describeIn adds the sections of the counts to w, whose next section already holds their blocks.
func (c *Counts) describeIn(w *container.Writer) error {
	w.Reserve("blocks", c.size())
	w.Add("block-index", mmap.Bytes(c.index))
	container.AddJSON(w, "counts", header{c.Order, c.Totals})
	return c.Store(w)
}

// Open opens a count file.
func Open(env job.Env, path string) (*Counts, error) {
	f, err := container.Open(env, path, Kind)
	if err != nil {
		return nil, err
	}
	return Load(f)
}

// Load returns the counts that f holds. It takes the file over.
func Load(f *container.File) (c *Counts, err error) {
	c = &Counts{close: func() { f.Close() }}
	if c.Lexicon, err = text.LoadLexicon(f); err == nil {
		c.Table, err = loadTable(f, c.Lexicon)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func loadTable(f *container.File, lexicon text.Lexicon) (*Table, error) {
	h, errHeader := container.JSON[header](f, "counts")
	index, errIndex := f.Bytes("block-index")
	data, errData := f.Section("blocks")
	if err := cmp.Or(errHeader, errIndex, errData); err != nil {
		return nil, err
	}
	t := &Table{
		Order: h.Order, Totals: h.Totals, name: f.Name, limit: text.ID(lexicon.Vocabulary.Len()),
		phantoms: lexicon.Settings.Stream, data: data.Reader(), index: mmap.Cast[uint32](index),
	}
	if t.Order < 1 || t.Order > MaxOrder || len(index)%(4*(entryKey+t.Order)) != 0 || t.MaxCount == 0 || !t.indexCovers(int64(len(data.Data))) {
		return nil, f.Damaged("the index of its counts is inconsistent")
	}
	return t, nil
}

// indexCovers tells whether the blocks are in order, and make up size bytes and all the records.
func (t *Table) indexCovers(size int64) bool {
	var offset, records int64
	for block := range t.blocks() {
		e := t.entry(block)
		if e.offset() != offset || e.records() == 0 || int(e.records()) > blockLimit(t.Order) || slices.Max(e.key()) >= t.limit ||
			block > 0 && slices.Compare(t.entry(block-1).key(), e.key()) >= 0 {
			return false
		}
		offset, records = offset+int64(e[entrySize]), records+int64(e.records())
	}
	return offset == size && records == t.Records && records > 0
}
