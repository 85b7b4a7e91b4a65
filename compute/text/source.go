package text

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/npy"
	"github.com/markern/markern/mmap"
)

// source is one input. Text files stay closed until their turn, since there may be thousands.
type source struct {
	path, name string
	size       int64      // of a plain file, else -1
	from, to   int64      // the bytes that the share has
	input      *job.Input // open from the start only if it cannot be opened twice
	file       *container.File
	lexicon    Lexicon // of file
}

type sources []*source

var (
	arpaStart  = regexp.MustCompile(`^(\x{FEFF})?(\s*#.*\n)*\s*\\data\\\s*\n\s*ngram `)
	kenlmStart = []byte("mmap lm http://kheafield.com/code")
)

// IsKenLMBinary tells whether a file that starts with head is the output of KenLM's build_binary.
func IsKenLMBinary(head []byte) bool { return bytes.HasPrefix(head, kenlmStart) }

// IsARPA tells whether a file that starts with head is an ARPA model.
func IsARPA(head []byte) bool { return arpaStart.Match(head) }

// openSources looks at every input before the long work starts. Binary ones must be of kinds.
func openSources(env job.Env, paths []string, share Share, kinds ...container.Kind) (all sources, err error) {
	if len(paths) == 0 {
		return nil, job.UsageError("no input; name a file, or - for standard input")
	}
	all = share.choose(paths)
	for i, s := range all {
		if s.path == job.Stdio && slices.Contains(paths[:i], s.path) {
			err = job.UsageError("standard input can be read only once")
		} else {
			err = s.inspect(env, kinds)
		}
		if err != nil {
			all.close()
			return nil, err
		}
	}
	return all, nil
}

// warnOfIdle tells of options that apply to no input. That is no error, since they may also describe a command's other text.
func (all sources) warnOfIdle(env job.Env, format Format) {
	if format.describesBytes() && format.Share.Of == 0 && !slices.ContainsFunc(all, (*source).isText) {
		env.Warn(fmt.Sprintf("%s: already tokenised, so --separator, --jsonl, --repeats, --ids, --encoding and --invalid do not apply; give them where the text is first read", all))
	}
}

func (s *source) isText() bool { return s.file == nil }

func (s *source) inspect(env job.Env, kinds []container.Kind) (err error) {
	if s.input, err = job.Open(s.path); err != nil {
		return err
	}
	in := s.input
	s.name, s.size = in.Name, in.Size
	switch {
	// An empty text is fine among others, but one of our files is empty only if a copy failed.
	case container.Is(in.Head), len(in.Head) == 0 && slices.Contains([]string{".tok", ".counts"}, filepath.Ext(s.path)):
		s.input, s.size = nil, -1
		if s.file, err = container.Read(env, in, append([]container.Kind{plainText}, kinds...)...); err != nil {
			return err
		}
		s.lexicon, err = LoadLexicon(s.file)
		s.file.Release() // there may be many, and each waits for its turn
	case IsARPA(in.Head):
		err = fmt.Errorf("%s is an ARPA model, not text; `ngramd score`, `eval`, `next` and `export` take it as their first argument", s.name)
	case IsKenLMBinary(in.Head):
		err = fmt.Errorf("%s is a KenLM binary model, not text; give the text that it was made from", s.name)
	case in.Regular:
		s.input = nil
		err = in.Close()
	}
	return err
}

// plainText matches no container. It only lets the error for a wrong kind offer text.
var plainText = container.Kind{Tag: "\xff", Name: "text"}

func (all sources) close() {
	for _, s := range all {
		if s.input != nil {
			s.input.Close()
		}
		if s.file != nil {
			s.file.Close()
		}
	}
}

// size returns the bytes of all the inputs, or 0 if reading alone can tell.
func (all sources) size() (total int64) {
	for _, s := range all {
		if s.size < 0 {
			return 0
		}
		total += min(s.size, s.to) - min(s.size, s.from)
	}
	return total
}

func (all sources) String() string {
	if len(all) == 1 {
		return all[0].name
	}
	return fmt.Sprintf("%s and %d more", all[0].name, len(all)-1)
}

// content is an open source as UTF-8 text, either mapped or in a sliding buffer.
type content struct {
	*source
	framing
	decoded   bool // by x/text, which marks bad bytes with U+FFFD
	wordsOnly bool // it is a vocabulary, and no part of the token stream

	mapping *mmap.File
	base    int64     // where in it the share starts
	reader  io.Reader // nil once it has ended, and for a mapping
	storage []byte
	ahead   []byte // read, and not yet handed out
}

func (s *source) open(env job.Env, f framing, spellings [][]byte) (c *content, err error) {
	c = &content{source: s, framing: f}
	if s.file != nil || f.IDs.Type != "" { // already tokenised, so spelt out a document to a line
		c.Format = Format{Docs: f.Docs, ReplaceInvalid: true}
		c.tokenizer, _ = newTokenizer(Settings{Stream: f.Stream}) // these settings are valid
	}
	if s.file != nil {
		return c, c.spellFile(env)
	}
	if s.input == nil {
		if s.input, err = job.Open(s.path); err != nil {
			return nil, err
		} else if s.input.Size < s.size {
			return nil, fmt.Errorf("%s %w", s.name, job.ErrChanged)
		}
	}
	if f.IDs.Type != "" {
		c.reader, err = f.IDs.spell(s.input, spellings)
		return c, err
	}
	if npy.Is(s.input.Head) {
		return nil, fmt.Errorf("%s is a NumPy array, not text; if it holds token ids, add --ids npy", s.name)
	}
	if c.reader, c.decoded, err = decode(s.input, f.Encoding); err != nil || c.reader != io.Reader(s.input) || s.input.Size <= int64(chunkSize) {
		return c, err
	}
	if c.mapping, err = s.input.Map(env); err == nil {
		c.reader, c.ahead = nil, c.mapping.Data
	}
	return c, err
}

// decode returns in as UTF-8. That is in itself if it needs no work.
func decode(in *job.Input, name string) (r io.Reader, decoded bool, err error) {
	named := encoding.Nop
	if name != "" && !strings.EqualFold(name, "utf-8") && !strings.EqualFold(name, "utf8") {
		if named, err = ianaindex.IANA.Encoding(name); err != nil || named == nil {
			return nil, false, job.UsageError(fmt.Sprintf("unknown --encoding %q; give an IANA name such as latin1, windows-1252, utf-16le or gb18030", name))
		}
	}
	first := byte(0)
	if len(in.Head) > 0 {
		first = in.Head[0]
	}
	if named == encoding.Nop && first < 0xef { // no byte-order mark starts lower
		return in, false, nil
	}
	return transform.NewReader(in, unicode.BOMOverride(named.NewDecoder())), named != encoding.Nop || first > 0xef, nil
}

// peek returns the next n bytes or, as last tells, all that are left.
func (c *content) peek(n int) (window []byte, last bool, err error) {
	if c.reader != nil && len(c.ahead) <= n {
		have := len(c.ahead)
		c.storage = slices.Grow(append(c.storage[:0], c.ahead...), n+1-have)[:n+1]
		for have <= n && err == nil {
			var got int
			got, err = c.reader.Read(c.storage[have:])
			have += got
		}
		if c.ahead = c.storage[:have]; errors.Is(err, io.EOF) {
			c.reader, err = nil, nil
		}
	}
	return c.ahead[:min(n, len(c.ahead))], len(c.ahead) <= n, err
}

// skip passes over n bytes.
func (c *content) skip(n int64) error {
	for n > 0 {
		window, _, err := c.peek(int(min(n, 1<<20)))
		if err != nil || len(window) == 0 {
			return cmp.Or(err, job.ErrShrunk)
		}
		c.ahead, n = c.ahead[len(window):], n-int64(len(window))
	}
	return nil
}
