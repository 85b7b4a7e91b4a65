package embed

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/mmap"
)

// Format is one of word2vec's two file formats. Both start with the line "WORDS DIMENSIONS".
type Format string

// The formats.
const (
	// Text has a line for each word: the word and its numbers, between spaces. It is also fastText's .vec
	// and, without the first line, GloVe's format.
	Text Format = "text"
	// Binary has each word, a space, its little-endian float32 values and, from most writers, a newline.
	Binary Format = "binary"
)

var binaryName = regexp.MustCompile(`(?i)\.bin(\.(gz|zst|xz))?$`)

// FormatOf returns the format that a file's name asks for: Binary for .bin, compressed or not, and otherwise Text.
func FormatOf(path string) Format {
	if binaryName.MatchString(path) {
		return Binary
	}
	return Text
}

// valuesInBlock is about how many numbers a worker formats or parses at a time.
const valuesInBlock = 1 << 16

// Write stores the vectors in out, and commits it. Text keeps every bit of the numbers.
func (v *Vectors) Write(ctx context.Context, env job.Env, out *job.Output, format Format) error {
	type block struct{ plain, scratch, encoded []byte }
	blocks, rows := make([]block, job.Slots(env.Workers())), 1+valuesInBlock/v.Matrix.Stride
	err := job.InOrder(ctx, env.Workers(), 0, len(v.Words)/rows+1, func(_, slot, i int) (err error) {
		b := &blocks[slot]
		if b.plain = b.plain[:0]; i == 0 {
			b.plain = fmt.Appendf(b.plain, "%d %d\n", len(v.Words), v.Matrix.Cols)
		}
		for row := i * rows; row < min((i+1)*rows, len(v.Words)); row++ {
			b.plain = appendRow(b.plain, v.Words[row], v.Matrix.Row(row), format)
		}
		b.encoded, err = out.Encode(b.plain, &b.scratch)
		return err
	}, func(slot, _ int) error { return out.Append(blocks[slot].encoded) })
	if err != nil {
		return err
	}
	return out.Commit()
}

func appendRow(dst []byte, word string, values []float32, format Format) []byte {
	dst = append(dst, word...)
	if format == Binary {
		return append(append(append(dst, ' '), mmap.Bytes(values)...), '\n')
	}
	for _, x := range values {
		dst = strconv.AppendFloat(append(dst, ' '), float64(x), 'g', -1, 32)
	}
	return append(dst, '\n')
}
