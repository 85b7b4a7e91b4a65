package text

import (
	"bytes"
	"iter"
	"strings"
	"unicode/utf8"
)

// framing finds the documents in an input, and the places where it may be cut into chunks.
type framing struct {
	Format
	*tokenizer
}

// terminator finds the first end of a document in data; at is -1 if there is none.
// A newline in the separator also matches CRLF.
func (f *framing) terminator(data []byte) (at, size int) {
	if f.Separator == "" {
		return bytes.IndexByte(data, '\n'), 1
	}
	lead := f.Separator
	if i := strings.IndexByte(lead, '\n'); i >= 0 {
		lead = lead[:max(1, i)]
	}
	for ; ; at++ {
		i := bytes.Index(data[at:], []byte(lead))
		if i < 0 {
			return -1, 0
		}
		at += i
		rest := data[at+len(lead):]
		wanted := f.Separator[len(lead):]
		for ; wanted != "" && len(rest) > 0; wanted, rest = wanted[1:], rest[1:] {
			if wanted[0] == '\n' && bytes.HasPrefix(rest, []byte("\r\n")) {
				rest = rest[1:]
			}
			if rest[0] != wanted[0] {
				break
			}
		}
		if wanted == "" {
			return at, len(data) - len(rest) - at
		}
	}
}

// document is the bytes from start to end of a chunk. With its terminator it reaches next.
type document struct{ start, end, next int }

// documents yields the documents of a chunk. If the chunk is continued, the first is the rest of an earlier one.
func (f *framing) documents(data []byte, continued bool) iter.Seq[document] {
	keepBlank := f.Separator == "" && f.JSONL == "" && !f.Repeats
	return func(yield func(document) bool) {
		for start := 0; start < len(data); continued = false {
			doc := document{start, len(data), len(data)}
			if at, size := f.terminator(data[start:]); at >= 0 {
				doc.end, doc.next = start+at, start+at+size
			}
			if (keepBlank || continued || !isBlank(data[start:doc.end])) && !yield(doc) {
				return
			}
			start = doc.next
		}
	}
}

// cut returns how much of window, which more input follows, makes a chunk: whole documents
// or else, as open tells, the start of one up to the end of a token. It is 0 if nothing does.
func (f *framing) cut(window []byte) (n int, open bool) {
	if f.Separator == "" {
		n = bytes.LastIndexByte(window, '\n') + 1
	}
	for f.Separator != "" {
		at, size := f.terminator(window[n:])
		if at < 0 {
			break
		}
		n += at + size
	}
	if n > 0 || f.JSONL != "" {
		return n, false
	}
	first := 1
	if f.Repeats {
		first = maxRepeatField
	}
	// The margin keeps the cut out of a separator that the window holds only the start of.
	for n = len(window) - 1 - 2*len(f.Separator); n >= first; n-- {
		if !IsSpace(window[n-1]) && (IsSpace(window[n]) || f.Tokens == Chars && utf8.RuneStart(window[n])) {
			return n, true
		}
	}
	return 0, false
}
