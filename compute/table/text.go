package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/npy"
)

// chunkSize is how much text a worker parses at a time, and a quarter of what the layout is worked out from.
var chunkSize = 1 << 18

// longestRow bounds a row, so that a quotation that never closes is refused soon.
const longestRow = 256 << 20

// A piece is some whole rows of text, and what they parse to.
type piece struct {
	text      []byte
	firstLine int

	cells     []float64 // text cells index texts
	texts     []string
	spellings []string // of the written columns, row by row
	lines     []int
	sparse    blas.Sparse[float64]
}

// reset gives the piece new text, and keeps its buffers.
func (p *piece) reset(text []byte, firstLine int) {
	*p = piece{
		text: append(p.text[:0], text...), firstLine: firstLine, cells: p.cells[:0], texts: p.texts[:0], spellings: p.spellings[:0], lines: p.lines[:0],
		sparse: blas.Sparse[float64]{Start: append(p.sparse.Start[:0], 0), Index: p.sparse.Index[:0], Value: p.sparse.Value[:0]},
	}
}

func (p *piece) addText(text string) {
	p.cells, p.texts = append(p.cells, textCell(len(p.texts))), append(p.texts, text)
}

// chunker cuts text into pieces at the ends of lines.
type chunker struct {
	name   string
	source io.Reader
	quotes bool // a line does not end within quotes
	rest   []byte
	line   int
	ended  bool
}

// fill reads until rest holds size bytes, or the text ends.
func (c *chunker) fill(size int) error {
	if c.ended || len(c.rest) >= size {
		return nil
	}
	buffer := bytes.NewBuffer(c.rest)
	_, err := io.CopyN(buffer, c.source, int64(size-len(c.rest)))
	if c.rest, c.ended = buffer.Bytes(), errors.Is(err, io.EOF); c.ended {
		return nil
	}
	return err
}

// peek returns whole lines of about the given size, without taking them.
func (c *chunker) peek(size int) ([]byte, error) {
	for ; size <= longestRow; size *= 2 {
		if err := c.fill(size); err != nil || c.ended {
			return c.rest, err
		}
		end := bytes.LastIndexByte(c.rest, '\n')
		for open := c.quotes && bytes.Count(c.rest[:end+1], []byte(`"`))%2 == 1; open; {
			previous := bytes.LastIndexByte(c.rest[:end], '\n')
			open, end = bytes.Count(c.rest[previous+1:end], []byte(`"`))%2 == 0, previous
		}
		if end >= 0 {
			return c.rest[:end+1], nil
		}
	}
	return nil, fmt.Errorf("%s: line %d starts a row of more than %s; close the quotation that it opens", c.name, c.line, job.Bytes(longestRow))
}

// take drops the first n bytes.
func (c *chunker) take(n int) {
	c.line += bytes.Count(c.rest[:n], []byte("\n"))
	c.rest = c.rest[:copy(c.rest, c.rest[n:])]
}

// readText parses CSV or LIBSVM text in parallel.
func (t *Table) readText(ctx context.Context, env job.Env, text io.Reader, size int64, format Format) error {
	source := &chunker{name: t.Name, source: text, line: 1}
	parse, err := t.layOut(source, format)
	if err != nil {
		return err
	}
	phase := job.Env{Observer: env.Observer}.Begin("read "+t.Name, max(0, size), "bytes")
	defer phase.End()
	const mostWorkers = 12 // one thread reads and another collects, and they keep no more busy
	workers := min(env.LightWorkers(int64(16*chunkSize)), mostWorkers)
	cells, pieces, known, rows := &spool{env: env}, make([]piece, job.Slots(workers)), map[string]int{}, 0
	t.release = cells.close
	err = job.Pipeline{
		Workers: workers,
		Next: func(slot int) (bool, error) {
			text, err := source.peek(chunkSize)
			p := &pieces[slot]
			p.reset(text, source.line)
			source.take(len(text))
			return len(text) > 0, err
		},
		Work: func(_, slot int) error { return parse(&pieces[slot]) },
		Finish: func(slot int) error {
			p := &pieces[slot]
			if rows == 0 && t.Sparse != nil { // growing by steps would touch the memory several times over
				pieces := int(max(0, min(size, env.Budget()/32))) * 21 / 20 / len(p.text)
				t.Sparse.Grow(pieces*len(p.lines), pieces*len(p.sparse.Index))
			}
			t.absorb(p, known, rows)
			rows += len(p.lines)
			phase.Add(int64(len(p.text)))
			if t.Resident > env.Budget()/2 {
				return fmt.Errorf("%s: its text cells or sparse values pass half of the %s of memory; raise --memory", t.Name, job.Bytes(env.Budget()))
			}
			return cells.add(p.cells)
		},
	}.Run(ctx)
	if err != nil {
		return err
	} else if rows == 0 {
		return t.empty()
	}
	mapping, err := cells.finish()
	if err == nil {
		t.cells, err = npy.View(npy.Header{Type: "<f8", Shape: []int{rows, len(t.Columns)}}, mapping)
	}
	return err
}

// layOut takes what stands above the rows, and returns their parser.
func (t *Table) layOut(source *chunker, format Format) (func(*piece) error, error) {
	for range format.Skip {
		text, err := source.peek(1)
		if err != nil || len(text) == 0 {
			return nil, errors.Join(err, t.empty())
		}
		line, _, _ := bytes.Cut(text, []byte("\n"))
		source.take(min(len(text), len(line)+1))
	}
	head, err := source.peek(max(4*chunkSize, 1<<16))
	if err == nil && bytes.Count(head, []byte("\n")) < 20 {
		head, err = source.peek(32 << 20)
	}
	switch {
	case err != nil:
		return nil, err
	case bytes.IndexByte(head, 0) >= 0:
		return nil, fmt.Errorf("%s: line %d holds a NUL byte, so it is not UTF-8 text; give a CSV, .npy or LIBSVM file, or name its --encoding",
			t.Name, source.line+bytes.Count(head[:bytes.IndexByte(head, 0)], []byte("\n")))
	case format.Kind == "libsvm" || format.Kind == "" && looksSparse(head):
		t.Columns, t.Sparse = []string{"label"}, blas.NewSparse[float64](0)
		t.keepSpellings(format)
		return t.parseSparse, nil
	}
	d, used, err := t.sniff(head, format)
	source.take(used)
	source.quotes = true
	return d.parse, err
}

// intern returns the cell that stands for a text.
func (t *Table) intern(text string, known map[string]int) float64 {
	index, seen := known[text]
	if !seen {
		text = strings.Clone(text)
		index, known[text], t.texts = len(t.texts), len(t.texts), append(t.texts, text)
		t.Resident += int64(len(text) + 24)
	}
	return textCell(index)
}

// absorb gives a piece's texts their indices in the table, and takes its spellings, lines and sparse rows.
func (t *Table) absorb(p *piece, known map[string]int, firstRow int) {
	t.absorbSpellings(p.spellings, known)
	for i := 0; i < len(p.cells) && len(p.texts) > 0; i++ {
		if local := textIndex(p.cells[i]); local >= 0 {
			p.cells[i] = t.intern(p.texts[local], known)
		}
	}
	for i, line := range p.lines {
		if last := len(t.lines) - 1; last < 0 || t.lines[last].line-t.lines[last].row != line-firstRow-i {
			t.lines = append(t.lines, lineMark{firstRow + i, line})
		}
	}
	if s := t.Sparse; s != nil {
		for _, end := range p.sparse.Start[1:] {
			s.Start = append(s.Start, len(s.Index)+end)
		}
		s.Cols, s.Index, s.Value = max(s.Cols, p.sparse.Cols), append(s.Index, p.sparse.Index...), append(s.Value, p.sparse.Value...)
		t.Resident += int64(15 * len(p.sparse.Index))
	}
}
