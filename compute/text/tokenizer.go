package text

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/simd"
)

// tokenizer rewrites text so that its tokens are exactly the runs between ASCII white
// space. One fast splitter then serves every kind of token.
type tokenizer struct {
	Settings
	ascii   [utf8.RuneSelf]byte // what each ASCII byte becomes; 0 deletes it
	pattern *regexp.Regexp
}

// scratch is a worker's own state for a tokenizer.
type scratch struct {
	lowered []byte
	matches map[string]string // recent fields and their tokens, since matching is slow and words repeat
}

const rememberedFields = 1 << 15

func newTokenizer(s Settings) (t *tokenizer, err error) {
	t = &tokenizer{Settings: s.Resolved()}
	switch {
	case !slices.Contains([]Tokens{Whitespace, Words, Letters, Chars, Pattern}, t.Tokens):
		return nil, job.UsageError(fmt.Sprintf("unknown --tokens %q; choose whitespace, words, letters or chars", t.Tokens))
	case (t.Tokens == Pattern) != (t.Pattern != ""):
		return nil, job.UsageError("give either --tokens or --pattern")
	}
	if t.pattern, err = regexp.Compile(t.Pattern); err != nil {
		return nil, job.UsageError(fmt.Sprintf("--pattern: %v; the syntax is RE2's", err))
	}
	for b := range t.ascii {
		if t.ascii[b] = byte(t.convert(rune(b))); IsSpace(byte(b)) {
			t.ascii[b] = ' '
		}
	}
	return t, nil
}

// Classes of characters.
const (
	other = iota
	letter
	digit
	space
)

func classify(r rune) byte {
	switch {
	case unicode.IsLetter(r), unicode.IsMark(r):
		return letter
	case unicode.IsDigit(r), r == '_':
		return digit
	case unicode.IsSpace(r):
		return space
	}
	return other
}

// page caches the class and lower case of 256 characters, since the tables of package unicode need a search.
type page [256]struct {
	lower rune
	class byte
}

var pages = func() (pages [256]func() *page) {
	for p := range pages {
		pages[p] = sync.OnceValue(func() *page {
			var filled page
			for i := range filled {
				r := rune(p<<8 | i)
				filled[i].lower, filled[i].class = unicode.ToLower(r), classify(r)
			}
			return &filled
		})
	}
	return pages
}()

// convert returns what a character becomes: itself or its lower case, a space, or 0 for nothing.
func (t *tokenizer) convert(r rune) rune {
	var (
		lower rune
		class byte
	)
	if r < 1<<16 {
		entry := &pages[r>>8]()[r&255]
		lower, class = entry.lower, entry.class
	} else {
		lower, class = unicode.ToLower(r), classify(r)
	}
	switch {
	case t.Tokens == Words && class != letter && class != digit, t.Tokens == Letters && class == space:
		return ' '
	case t.Tokens == Letters && class != letter:
		return 0
	case t.Lowercase:
		return lower
	}
	return r
}

// rewrite appends the tokens of text to dst.
func (t *tokenizer) rewrite(dst, text []byte, s *scratch) []byte {
	switch {
	case t.Tokens == Whitespace && !t.Lowercase:
		return append(dst, text...)
	case t.Tokens == Chars:
		return t.appendChars(dst, text)
	case t.Tokens == Pattern:
		s.lowered = t.appendConverted(s.lowered[:0], text)
		return t.appendMatches(dst, s.lowered, s)
	}
	return t.appendConverted(dst, text)
}

func (t *tokenizer) appendConverted(dst, text []byte) []byte {
	n := len(dst)
	dst = slices.Grow(dst, 3*len(text)) // an invalid byte becomes three
	dst = dst[:cap(dst)]
	for i := 0; i < len(text); {
		if b := text[i]; b < utf8.RuneSelf && b != '<' {
			dst[n] = t.ascii[b]
			n += simd.Bit(t.ascii[b] != 0)
			i++
		} else if marker := markerAt(text, i); marker != "" {
			n += copy(dst[n:], marker)
			i += len(marker)
		} else {
			r, size := utf8.DecodeRune(text[i:])
			if r = t.convert(r); r != 0 {
				n += utf8.EncodeRune(dst[n:], r)
			}
			i += size
		}
	}
	return dst[:n]
}

// markerAt returns the marker that stands alone at text[i], if any. Tokenisers leave those whole.
func markerAt(text []byte, i int) string {
	if text[i] != '<' || i > 0 && !IsSpace(text[i-1]) {
		return ""
	}
	for _, marker := range markers {
		if rest, ok := bytes.CutPrefix(text[i:], []byte(marker)); ok && (len(rest) == 0 || IsSpace(rest[0])) {
			return marker
		}
	}
	return ""
}

func (t *tokenizer) appendChars(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == '\r' && len(text) > 1 && text[1] == '\n':
		case r >= utf8.RuneSelf:
			dst = append(utf8.AppendRune(dst, t.convert(r)), ' ')
		case t.ascii[r] == ' ':
			dst = append(dst, Space+" "...)
		default:
			dst = append(dst, t.ascii[r], ' ')
		}
		text = text[size:]
	}
	return dst
}

func (t *tokenizer) appendMatches(dst, text []byte, s *scratch) []byte {
	for field := range bytes.SplitSeq(text, []byte{' '}) {
		if len(field) == 0 {
			continue
		}
		tokens, known := s.matches[string(field)]
		if !known {
			if tokens = markerAt(field, 0); tokens == "" {
				tokens = string(bytes.Join(t.pattern.FindAll(field, -1), []byte{' '}))
			}
			if s.matches == nil || len(s.matches) == rememberedFields {
				s.matches = map[string]string{}
			}
			s.matches[string(field)] = tokens
		}
		dst = append(append(dst, tokens...), ' ')
	}
	return dst
}
