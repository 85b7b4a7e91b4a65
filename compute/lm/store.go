package lm

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm/arpa"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/text"
)

// Storage says how a backoff model is written. The zero value is a model file, unless the output's name says ARPA.
type Storage struct {
	// ARPA is implied by an output whose name holds ".arpa", by standard output, and by Sorted.
	ARPA bool
	// Sorted orders ARPA's rows by their first word, then their second, as IRSTLM needs.
	// Only training writes any other order, because that is faster.
	Sorted bool
	// Quantize is the bits of a probability in a model file, from 4 to 16, or 0 to keep float32.
	Quantize uint
}

// For returns the storage of an output with this name, or why that cannot be written.
func (s Storage) For(output string) (Storage, error) {
	s.ARPA = s.ARPA || s.Sorted || output == job.Stdio || strings.Contains(strings.ToLower(filepath.Base(output))+".", ".arpa.")
	switch {
	case s.Quantize > 0 && s.ARPA:
		return s, job.UsageError("--quantize makes a model file smaller, and does not apply to ARPA")
	case s.Quantize > 0 && (s.Quantize < 4 || s.Quantize > trie.MaxCodeBits):
		return s, job.UsageError(fmt.Sprintf("--quantize takes from 4 to %d bits", trie.MaxCodeBits))
	}
	return s, nil
}

// needsModel tells that the output can only be made from a finished model, as codebooks and IRSTLM's order are.
func (s Storage) needsModel() bool { return s.Sorted || s.Quantize > 0 }

// Destination is where a backoff model will be written. Open it before the long work, and close it afterwards.
type Destination struct {
	Storage
	out    *job.Output
	writer *container.Writer // unless it is ARPA
}

// Create opens the destination at path, which must be none of inputs.
func Create(env job.Env, path string, storage Storage, inputs ...string) (*Destination, error) {
	storage, err := storage.For(path)
	if err != nil {
		return nil, err
	}
	out, err := job.Create(env, path, inputs...)
	if err != nil {
		return nil, err
	}
	d, err := newDestination(out, storage)
	if err != nil {
		out.Close()
	}
	return d, err
}

func newDestination(out *job.Output, storage Storage) (d *Destination, err error) {
	if d = (&Destination{Storage: storage, out: out}); !storage.ARPA {
		d.writer, err = container.NewWriter(out, trie.Kind)
	}
	return d, err
}

// Close discards the output, unless Write has finished it.
func (d *Destination) Close() { d.out.Close() }

// Write writes the model, and commits the output.
func (d *Destination) Write(ctx context.Context, env job.Env, m *Backoff) error {
	if !d.ARPA {
		return job.Guard(func() error { return m.trie.Store(ctx, env, d.writer, d.Quantize) })
	}
	var total int64
	for _, rows := range m.NGrams() {
		total += rows
	}
	phase := env.Begin("write ARPA", total, "rows")
	defer phase.End()
	if _, err := d.out.Write(arpa.Header(m.NGrams())); err != nil {
		return err
	}
	for order := 1; order <= m.Order(); order++ {
		if err := d.writeOrder(ctx, env, m, order, phase); err != nil {
			return err
		}
	}
	if _, err := io.WriteString(d.out, arpa.End); err != nil {
		return err
	}
	return d.out.Commit()
}

func (d *Destination) writeOrder(ctx context.Context, env job.Env, m *Backoff, order int, phase *job.Phase) error {
	if _, err := d.out.Write(arpa.Section(order)); err != nil {
		return err
	}
	type page struct {
		arpa.Page
		spelt               text.Spelt
		compressed, encoded []byte
	}
	pages := make([]page, job.Slots(env.Workers()))
	return m.trie.Walk(ctx, env, order, func(_, slot int, g *trie.Grams) (err error) {
		p := &pages[slot]
		m.Lexicon().Vocabulary.Spell(&p.spelt, g.IDs)
		p.Reset()
		for _, r := range g.Rows {
			p.LogProbs, p.Backoffs = append(p.LogProbs, r.LogProb), append(p.Backoffs, r.Backoff)
		}
		p.Spell(&p.spelt, order, order == m.Order())
		p.encoded, err = d.out.Encode(p.Text, &p.compressed)
		return err
	}, func(slot int, g *trie.Grams) error {
		phase.Add(int64(len(g.Rows)))
		return d.out.Append(pages[slot].encoded)
	})
}
