package markov

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
)

// Options say how to read a chain.
type Options struct {
	// Layout defaults to Matrix or Edges for a file whose name holds .csv or .tsv, and otherwise to Sequences.
	Layout Layout
	// Entries is for a Matrix or Edges. Equal also applies to counts.
	Entries Entries
	// Absorb is as in LiftOptions.
	Absorb bool
	// Counting is for Sequences. Its order defaults to that of count files, and for text to 2: each symbol is a state.
	Counting ngram.Options
}

var (
	sheetName = regexp.MustCompile(`(?i)\.[ct]sv(\.\w+)?$`)
	// weighted matches a line that ends in a number, as those of a matrix and of weighted edges do.
	weighted = regexp.MustCompile(`(?m)^.*\S[ \t,;]+[\d.,/eE-]*\d\s*$`)
)

// Open reads a chain from a matrix, an edge list or an unsmoothed model, or from any inputs that ngram.Count takes. Close it after use.
func Open(ctx context.Context, env job.Env, inputs []string, options Options) (*Chain, error) {
	if options.Layout != Sequences && (options.Layout != "" || sheetName.MatchString(filepath.Base(inputs[0]))) {
		return openSheet(ctx, env, inputs, options)
	}
	counts, release, err := openCounts(ctx, env, inputs, options)
	if err != nil {
		return nil, err
	}
	c, err := Lift(ctx, env, counts, LiftOptions{Absorb: options.Absorb, Equal: options.Entries == Equal})
	if err != nil {
		release()
		return nil, fmt.Errorf("%s: %w", inputs[0], err)
	}
	c.close = release
	env.Note(fmt.Sprintf("the inputs are sequences, and a state is the last %d of their symbols", counts.Order-1))
	return c, nil
}

func openSheet(ctx context.Context, env job.Env, inputs []string, options Options) (*Chain, error) {
	encoding := options.Counting.Text.Format.Encoding
	if len(inputs) > 1 || options.Absorb || !onlyEncoding(options.Counting) {
		return nil, job.UsageError("a matrix or an edge list is one file, and takes no options for text; for sequences give --format sequences")
	}
	in, err := job.Open(inputs[0])
	if err != nil {
		return nil, err
	}
	defer in.Close()
	decoded, err := text.Decoded(in, encoding)
	if err != nil {
		return nil, err
	}
	return Read(ctx, env, in.Name, decoded, options.Layout, options.Entries)
}

// onlyEncoding tells whether the options have nothing else set.
func onlyEncoding(o ngram.Options) bool {
	plain := text.Options{Format: text.Format{Encoding: o.Text.Format.Encoding}}
	return o.Order == 0 && o.Text.String() == plain.String()
}

func openCounts(ctx context.Context, env job.Env, inputs []string, options Options) (counts *ngram.Counts, release func(), err error) {
	head, counting := peek(inputs[0]), options.Counting
	counted, alone := ngram.Kind.Matches(head), len(inputs) == 1 && onlyEncoding(counting)
	switch {
	case counted && alone, slices.ContainsFunc(lm.Kinds, func(k container.Kind) bool { return k.Matches(head) }) && !counted:
		return openModel(ctx, env, inputs[0], alone)
	case options.Layout == "" && (options.Entries == Weights || alone && looksWeighted(head)):
		return nil, nil, job.UsageError(inputs[0] + " may hold a table; say how to read it with --format matrix, --format edges or --format sequences")
	}
	counting.TextOrder = 2
	ws := job.Scratch(env)
	if counts, err = ngram.Count(ctx, ws, inputs, counting); err != nil {
		ws.Close()
		return nil, nil, err
	}
	return counts, func() { counts.Close(); ws.Close() }, nil
}

func openModel(ctx context.Context, env job.Env, path string, alone bool) (*ngram.Counts, func(), error) {
	if !alone {
		return nil, nil, job.UsageError(path + " is a model, which takes no other inputs and no options for text; use its counts instead")
	}
	model, err := lm.Open(ctx, env, path, text.Settings{})
	if err != nil {
		return nil, nil, err
	}
	if m, ok := model.(*lm.Markov); ok && m.K == 0 {
		return m.Counts, m.Close, nil
	}
	model.Close()
	return nil, nil, fmt.Errorf("%s is smoothed, so any word can follow any context; give its counts, or train with --smoothing none", path)
}

// peek returns the start of a file that can be read again. Whoever reads it next reports any fault.
func peek(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	in, err := job.Open(path)
	if err != nil {
		return nil
	}
	defer in.Close()
	return in.Head
}

// looksWeighted tells whether most lines end in a number after another cell.
func looksWeighted(head []byte) bool {
	return 2*len(weighted.FindAllIndex(head, -1)) > bytes.Count(bytes.TrimSpace(head), []byte("\n"))+1
}
