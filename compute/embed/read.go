package embed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/mmap"
)

const maxDim = 1 << 16

// Read reads vectors in either Format, which it tells apart by content. A limit above 0 reads only the first words.
func Read(ctx context.Context, env job.Env, path string, limit int) (v *Vectors, format Format, err error) {
	in, err := job.Open(path)
	if err != nil {
		return nil, "", err
	}
	defer in.Close()
	file, err := in.Map(env)
	if err != nil {
		return nil, "", err
	}
	defer file.Close()
	r := reader{env: env, limit: cmp.Or(limit, math.MaxInt)}
	if err := job.Guard(func() error { return r.read(ctx, file.Data) }); err != nil {
		return nil, "", fmt.Errorf("%s: %w", in.Name, err)
	}
	return &r.Vectors, r.format, nil
}

type reader struct {
	Vectors
	env    job.Env
	limit  int
	format Format
	stated int // words, by the header; −1 without one
	dim    int
}

var (
	header = regexp.MustCompile(`^\s*(\d{1,18})[ \t]+(\d{1,18})[ \t\r]*\n`)
	// Twenty bytes of floats do not look like this by chance, and nor do fewer with a newline in the right place.
	textRow = regexp.MustCompile(`^\s*\S+[ \t](?:[-+.,\deE \t]{20}|[-+.,\deE \t]+\r?(?:\n|$))`)
)

func (r *reader) read(ctx context.Context, data []byte) error {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	switch {
	case container.Is(data):
		return errors.New("this is one of markern's own files, not word vectors; `krrbatch vectors train` writes those")
	case bytes.HasPrefix(data, []byte{0xba, 0x16, 0x4f, 0x2f}):
		return errors.New("this is a fastText model; give the .vec file that was written with it")
	case bytes.HasPrefix(data, []byte{0x80, 4}) || bytes.HasPrefix(data, []byte{0x80, 5}):
		return errors.New("this is a Python pickle; write the vectors with gensim's save_word2vec_format")
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return errors.New("this is UTF-16; save the vectors as UTF-8")
	}
	r.format, r.stated = Text, -1
	match := header.FindSubmatch(data)
	if match == nil {
		return r.readText(ctx, data, 1)
	}
	r.stated, _ = strconv.Atoi(string(match[1])) // the pattern admits only numbers that fit
	r.dim, _ = strconv.Atoi(string(match[2]))
	body := data[len(match[0]):]
	if first, _, _ := bytes.Cut(bytes.TrimSpace(body), []byte{'\n'}); textRow.Match(body) && len(first) > 2*min(r.dim, 8) && !r.wholeBinary(body) {
		return r.readText(ctx, body, 1+bytes.Count(match[0], []byte{'\n'}))
	}
	r.format = Binary
	return r.readBinary(body)
}

// wholeBinary tells a short binary vector that happens to read as digits by the rest of its file.
func (r *reader) wholeBinary(body []byte) bool {
	return r.dim <= 4 && bytes.ContainsFunc(body, func(c rune) bool { return c < '\t' })
}

// allocate makes room for the words to be read, of which each takes at least so many of size bytes.
func (r *reader) allocate(words, size, each int) error {
	switch words = min(words, r.limit); {
	case words == 0:
		return errors.New("no word vectors found; `krrbatch vectors train` writes them")
	case r.dim < 1 || r.dim > maxDim:
		return fmt.Errorf("the first row has %d numbers; a word vector has from 1 to %d, after its word and between spaces", r.dim, maxDim)
	case words > size/each:
		return fmt.Errorf("too short for %d vectors of %d dimensions; it may be cut short, so copy it again", words, r.dim)
	}
	if _, err := r.env.Fit(fmt.Sprintf("%d vectors (see --limit)", words), int64(words)*int64(4*r.dim+64), 1); err != nil {
		return err
	}
	r.Words, r.Matrix = make([]string, words), blas.New[float32](words, r.dim)
	return nil
}

func (r *reader) readBinary(data []byte) error {
	size := 4 * r.dim
	if err := r.allocate(r.stated, len(data), size+1); err != nil {
		return err
	}
	for i := range r.Words {
		word, rest, _ := bytes.Cut(data, []byte{' '})
		if len(rest) < size {
			return fmt.Errorf("it ends within vector %d of %d; it may be cut short, so copy it again", i+1, r.stated)
		}
		r.Words[i], data = string(bytes.TrimLeft(word, "\n")), rest[size:]
		if copy(mmap.Bytes(r.Matrix.Row(i)), rest); !finite(r.Matrix.Row(i)) {
			return fmt.Errorf("vector %d (%.40q) is not finite; train the vectors again", i+1, r.Words[i])
		}
	}
	if len(r.Words) == r.stated && len(bytes.TrimSpace(data)) > 0 {
		return fmt.Errorf("more follows the %d vectors that the first line announces; mend that line", r.stated)
	}
	return nil
}

func isSpace(c rune) bool { return c < 0x80 && text.IsSpace(byte(c)) }

func (r *reader) readText(ctx context.Context, data []byte, number int) error {
	type line struct {
		text   []byte
		number int
	}
	var lines []line
	for row := range bytes.Lines(data) {
		if row = bytes.TrimRightFunc(row, isSpace); len(row) > 0 {
			if lines = append(lines, line{row, number}); len(lines) == r.limit {
				break
			}
		}
		number++
	}
	if r.stated >= 0 && len(lines) != min(r.stated, r.limit) {
		return fmt.Errorf("the first line announces %d vectors, but %d follow; copy the file again, or delete that line", r.stated, len(lines))
	} else if r.stated < 0 && len(lines) > 0 {
		r.dim = len(bytes.FieldsFunc(lines[0].text, isSpace)) - 1
	}
	if err := r.allocate(len(lines), len(data), 1+r.dim); err != nil {
		return err
	}
	rows := 1 + valuesInBlock/r.dim
	faults := make([]error, len(lines)/rows+1) // kept by block, so that the first one is reported
	err := job.ForEach(ctx, r.env.Workers(), len(faults), func(_, block int) (err error) {
		for i := block * rows; i < min((block+1)*rows, len(lines)) && err == nil; i++ {
			if r.Words[i], err = parseRow(lines[i].text, r.Matrix.Row(i)); err != nil {
				faults[block] = fmt.Errorf("line %d: %w; a row of word vectors is a word and %d numbers, between spaces", lines[i].number, err, r.dim)
			}
		}
		return nil
	})
	return cmp.Or(err, cmp.Or(faults...))
}

// parseRow takes the numbers from the end of a line, because some of GloVe's words hold spaces.
func parseRow(line []byte, values []float32) (word string, err error) {
	rest := string(line)
	for j := range slices.Backward(values) {
		field := ""
		if rest, field = cutLast(rest); rest == "" {
			return "", errors.New("too few numbers")
		}
		x, err := strconv.ParseFloat(field, 32)
		if err != nil || x-x != 0 {
			return "", fmt.Errorf("%.40q is not a finite number", field)
		}
		values[j] = float32(x)
	}
	if before, last := cutLast(rest); before != "" {
		if _, err := strconv.ParseFloat(last, 64); err == nil {
			return "", errors.New("too many numbers")
		}
	}
	return strings.Clone(strings.TrimLeftFunc(rest, isSpace)), nil
}

// cutLast splits off the last field, and the white space before it.
func cutLast(s string) (before, last string) {
	end := len(s)
	for end > 0 && s[end-1] != ' ' && s[end-1] != '\t' {
		end--
	}
	last = s[end:]
	for end > 0 && (s[end-1] == ' ' || s[end-1] == '\t') {
		end--
	}
	return s[:end], last
}
