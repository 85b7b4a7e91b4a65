package text

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/npy"
)

// IDFormat describes inputs that are arrays of token ids from another tokeniser.
type IDFormat struct {
	// Type is uint16 or uint32 for raw little-endian ids, or npy. A .npy file's own header always rules.
	Type string
	// End is the id that ends a document, if HasEnd. Without one, each input is a document.
	End    uint32
	HasEnd bool
	// Spellings is the path of the tokens' spellings: a line for each id, or a JSON object
	// from spelling to id. Without it, each token is spelt as its id.
	Spellings string
}

// spelledIDs reads an array of ids as text with a document on each line, so that it
// takes the path of all other text from there.
type spelledIDs struct {
	name  string
	ids   *bufio.Reader
	width int
	left  int64 // ids that a header still promises, or -1
	spell func(dst []byte, id uint32) ([]byte, bool)
	read  int64
	text  []byte
	at    int
}

func (r *spelledIDs) Read(p []byte) (int, error) {
	if r.at == len(r.text) {
		if err := r.refill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.text[r.at:])
	r.at += n
	return n, nil
}

func (r *spelledIDs) refill() error {
	raw, err := r.ids.Peek(r.ids.Size())
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case len(raw) == 0 && r.left <= 0:
		return io.EOF
	case len(raw) < r.width:
		return fmt.Errorf("%s: cut short after %d ids of %d bytes; check --ids, or copy the file again", r.name, r.read, r.width)
	}
	r.text, r.at = r.text[:0], 0
	whole := len(raw) / r.width
	for i := range whole {
		id := uint32(le.Uint16(raw[i*r.width:]))
		if r.width > 2 {
			id = le.Uint32(raw[i*r.width:])
		}
		var known bool
		if r.text, known = r.spell(r.text, id); !known || r.width == 8 && le.Uint32(raw[8*i+4:]) != 0 {
			return fmt.Errorf("%s: element %d is not the id of a token; check --ids and --spellings", r.name, r.read+int64(i))
		}
	}
	r.read, r.left = r.read+int64(whole), r.left-int64(whole)
	_, err = r.ids.Discard(whole * r.width)
	return err
}

var idWidths = map[string]int{"uint16": 2, "uint32": 4, "<u2": 2, "<u4": 4, "<i4": 4, "<u8": 8, "<i8": 8}

func (f IDFormat) spell(in *job.Input, spellings [][]byte) (io.Reader, error) {
	r := &spelledIDs{name: in.Name, ids: bufio.NewReaderSize(in, 16<<10), width: idWidths[f.Type], left: -1}
	if f.Type == "npy" || npy.Is(in.Head) {
		header, err := npy.ReadHeader(in.Head)
		if err != nil {
			return nil, fmt.Errorf("%s: %w; for raw ids give --ids uint16 or --ids uint32", in.Name, err)
		}
		if r.width, r.left = idWidths[header.Type], 1; r.width == 0 || header.Fortran && len(header.Shape) > 1 {
			return nil, fmt.Errorf("%s holds %q, not ids; save it as uint16 or uint32, in C order", in.Name, header.Type)
		}
		for _, n := range header.Shape {
			r.left *= int64(n)
		}
		if _, err := r.ids.Discard(header.Offset); err != nil {
			return nil, err
		}
	}
	if r.width == 0 {
		return nil, job.UsageError(fmt.Sprintf("unknown --ids %q; choose uint16, uint32 or npy", f.Type))
	}
	r.spell = func(dst []byte, id uint32) ([]byte, bool) {
		switch {
		case f.HasEnd && id == f.End:
			return append(dst, '\n'), true
		case spellings == nil:
			return append(strconv.AppendUint(dst, uint64(id), 10), ' '), true
		case int(id) < len(spellings):
			return append(append(dst, spellings[id]...), ' '), len(spellings[id]) > 0
		}
		return dst, false
	}
	return r, nil
}

// spellFile reads a token stream as text. Of any other file it reads only the vocabulary.
func (c *content) spellFile(env job.Env) error {
	v := c.lexicon.Vocabulary
	if c.file.Kind.Tag != StreamKind.Tag {
		c.reader, c.wordsOnly = bytes.NewReader(v.spellings[v.offset(int(FirstWord)):v.offset(v.words)]), true
		return nil
	}
	stream := &Stream{Lexicon: c.lexicon}
	if err := stream.adopt(context.Background(), env, c.file); err != nil {
		return err
	}
	if len(stream.Repeats) > 0 {
		return fmt.Errorf("%s has repeat counts, so it can only be counted by itself; merge the count files afterwards", c.name)
	}
	ids, err := c.file.Section("ids")
	c.reader = &spelledIDs{name: c.name, ids: bufio.NewReaderSize(ids.Reader(), 16<<10), width: 4, left: -1,
		spell: func(dst []byte, id uint32) ([]byte, bool) {
			if id == End {
				return append(dst, '\n'), true
			}
			return append(append(dst, v.Bytes(id)...), ' '), true
		}}
	return err
}

// maxSpellings is far above any subword vocabulary, and keeps a stray id from claiming memory.
const maxSpellings = 1 << 24

// readSpellings returns the spelling of each id, with white space written as <0x20> and the like.
func readSpellings(path string) ([][]byte, error) {
	if path == "" {
		return nil, nil
	}
	data, err := readAll(path)
	if err != nil {
		return nil, err
	}
	var spellings [][]byte
	if ids := map[string]uint32{}; json.Unmarshal(data, &ids) == nil {
		for spelling, id := range ids {
			if id >= maxSpellings {
				return nil, fmt.Errorf("%s: the id %d is past the limit of %d; leave out --spellings", path, id, maxSpellings)
			}
			spellings = append(spellings, make([][]byte, max(0, int(id)+1-len(spellings)))...)
			spellings[id] = []byte(spelling)
		}
	} else {
		for line := range bytes.Lines(data) { // SentencePiece puts a tab and a score after each
			spelling, _, _ := bytes.Cut(bytes.TrimRight(line, "\r\n"), []byte{'\t'})
			spellings = append(spellings, spelling)
		}
	}
	seen := map[string]int{}
	for id, spelling := range spellings {
		spellings[id] = escapeSpaces(spelling)
		if first, twice := seen[string(spellings[id])]; twice && len(spelling) > 0 {
			return nil, fmt.Errorf("%s: ids %d and %d are both spelt %q; give a line for each id, or a JSON object from spelling to id", path, first, id, spelling)
		}
		seen[string(spellings[id])] = id
	}
	if len(spellings) == 0 {
		return nil, fmt.Errorf("%s is empty; give a line for each id, or a JSON object from spelling to id", path)
	}
	return spellings, nil
}

func escapeSpaces(spelling []byte) (escaped []byte) {
	for _, b := range spelling {
		if IsSpace(b) {
			escaped = fmt.Appendf(escaped, "<0x%02X>", b)
		} else {
			escaped = append(escaped, b)
		}
	}
	return escaped
}
