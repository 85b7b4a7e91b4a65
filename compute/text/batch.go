package text

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	vectorutf8 "github.com/segmentio/asm/utf8"
	"github.com/tidwall/gjson"
)

// Batch is the tokens of one chunk of input. It is reused once it is finished.
type Batch struct {
	// IDs has End after each sequence, unless the settings say Stream, and never Begin.
	IDs []ID
	// Docs divides IDs. The first began in an earlier batch if Continued, and the last goes on if Open.
	Docs            []Doc
	Continued, Open bool
	// Markers counts the <s> and </s> that stood in the text, and were dropped.
	Markers int
	// Dropped counts the unknown words that were left out.
	Dropped int

	chunk
	buffer  []byte
	words   []Span  // in buffer, for each of IDs
	breaks  []pause // in the order of buffer
	pending []int32 // places in IDs of words that the vocabulary lacked
	added   []ID    // and their ids, once they have them
	lines   int64
	fault   *fault
}

// Doc is a document, or the part of it that one batch holds.
type Doc struct {
	End   int    // in Batch.IDs
	Times uint64 // how often it counts; 0 where it is continued
	Raw   []byte // as the input has it, decoded, without its terminator
}

// pause is the place of an </s> that we put in the buffer, as opposed to one in the text.
type pause struct {
	at           uint32
	ofDoc, ofSeq bool // what ends there
}

// ErrorAt returns an error for Scan's Work or Finish to return, which names the line of Docs[doc].
func (b *Batch) ErrorAt(doc int, problem string) error {
	return &fault{cap(b.data) - cap(b.Docs[doc].Raw), problem}
}

func (f *fault) Error() string { return f.message }

// fault is bad input at a place in a chunk. Its line is known only when the chunks before are finished.
type fault struct {
	offset  int
	message string
}

// unknownWords says what becomes of words outside the vocabulary.
type unknownWords int

const (
	addUnknown unknownWords = iota
	markUnknown
	dropUnknown
)

func fixedWords(drop bool) unknownWords {
	if drop {
		return dropUnknown
	}
	return markUnknown
}

// Word returns the token behind IDs[i] as the text spelt it, even if it is unknown.
func (b *Batch) Word(i int) []byte { return b.buffer[b.words[i].Start:b.words[i].End] }

// fill tokenises the batch's chunk.
func (b *Batch) fill(v *Vocabulary, unknown unknownWords, s *scratch) {
	b.Docs, b.buffer, b.breaks, b.pending = b.Docs[:0], b.buffer[:0], b.breaks[:0], b.pending[:0]
	b.Continued, b.Open = b.start.Open, b.end.Open && len(b.data) > 0
	b.Markers, b.Dropped, b.lines = 0, 0, int64(bytes.Count(b.data, []byte{'\n'}))
	if b.fault = b.validate(); b.fault != nil {
		return
	}
	for doc := range b.documents(b.data, b.Continued) {
		if problem := b.addDocument(doc, s); problem != "" {
			b.fault = &fault{doc.start, problem}
			return
		}
	}
	b.buffer, b.words = SplitWords(b.buffer, b.words)
	b.IDs = slices.Grow(b.IDs[:0], len(b.words))[:len(b.words)]
	v.LookupAll(b.buffer, b.words, b.IDs)
	b.settle(unknown)
}

func (b *Batch) validate() *fault {
	replacement := []byte(string(utf8.RuneError))
	if vectorutf8.Valid(b.data) && (!b.decoded || b.ReplaceInvalid || !bytes.Contains(b.data, replacement)) {
		return nil
	}
	if b.ReplaceInvalid {
		// One mark for each bad byte: one for each run would depend on where the chunks end.
		b.data = bytes.Map(func(r rune) rune { return r }, b.data)
		return nil
	}
	for at := 0; ; {
		r, size := utf8.DecodeRune(b.data[at:])
		if r == utf8.RuneError && (size == 1 || b.decoded) {
			return &fault{at, "bytes that do not decode; name the file's encoding with --encoding, or give --invalid replace"}
		}
		at += size
	}
}

// addDocument appends a document's tokens to the buffer, or says what is wrong with it.
func (b *Batch) addDocument(doc document, s *scratch) (problem string) {
	text, times := b.data[doc.start:doc.end], uint64(1)
	continued, open := b.Continued && doc.start == 0, b.Open && doc.end == len(b.data)
	switch {
	case continued:
		times = 0
	case b.JSONL != "":
		text, problem = jsonField(text, b.JSONL)
	case b.Repeats:
		text, times, problem = cutRepeats(text)
	}
	b.Docs = append(b.Docs, Doc{Times: times, Raw: b.data[doc.start:doc.end]})
	// The line breaks around a document are no part of it, not even for Chars.
	if text = bytes.TrimRight(text, "\r\n"); !continued {
		text = bytes.TrimLeft(text, "\r\n")
	}
	if b.Sentences && (b.Separator != "" || b.JSONL != "") {
		for more := true; more; continued = false {
			var line []byte
			if line, text, more = bytes.Cut(text, []byte{'\n'}); continued || !isBlank(line) {
				b.buffer = b.rewrite(b.buffer, bytes.TrimRight(line, "\r"), s)
				b.pause(false, more || !open)
			}
		}
		b.pause(true, false)
		return problem
	}
	b.buffer = b.rewrite(b.buffer, text, s)
	b.pause(true, !open)
	return problem
}

func (b *Batch) pause(ofDoc, ofSeq bool) {
	b.breaks = append(b.breaks, pause{uint32(len(b.buffer) + 1), ofDoc, ofSeq && !b.Stream})
	b.buffer = append(b.buffer, " </s> "...)
}

// settle drops the markers that are not ours, places the documents, and deals with unknown words.
func (b *Batch) settle(unknown unknownWords) {
	ids, words, breaks := b.IDs, b.words[:len(b.IDs)], b.breaks
	kept, docs := 0, 0
	for i, id := range ids {
		ids[kept], words[kept] = id, words[i]
		switch {
		case id+1 > FirstWord: // which Missing, wrapping round, is not
		case id == End && words[i].Start == breaks[0].at:
			if !breaks[0].ofSeq {
				kept--
			}
			if breaks[0].ofDoc {
				b.Docs[docs].End = kept + 1
				docs++
			}
			breaks = breaks[1:]
		case id == Begin, id == End:
			b.Markers++
			kept--
		case unknown == dropUnknown:
			b.Dropped++
			kept--
		case id == Missing && unknown == addUnknown:
			b.pending = append(b.pending, int32(kept))
		default:
			ids[kept] = Unknown
		}
		kept++
	}
	b.IDs, b.words = ids[:kept], words[:kept]
}

// addPending numbers the words that were new to the vocabulary. It spoils Word.
func (b *Batch) addPending(v *Vocabulary) error {
	for i, at := range b.pending {
		b.words[i] = b.words[at]
	}
	b.added = slices.Grow(b.added[:0], len(b.pending))[:len(b.pending)]
	err := v.addAll(b.buffer, b.words[:len(b.pending)], b.added)
	for i, at := range b.pending {
		b.IDs[at] = b.added[i]
	}
	return err
}

func jsonField(record []byte, field string) (text []byte, problem string) {
	if !gjson.ValidBytes(record) {
		return nil, "not valid JSON; with --jsonl each line must be one object"
	}
	switch value := gjson.GetBytes(record, gjson.Escape(field)); {
	case value.Type == gjson.String:
		return []byte(value.Str), ""
	case value.Exists():
		return nil, fmt.Sprintf("the field %q is not a string; mend the record, or name another field with --jsonl", field)
	}
	return nil, fmt.Sprintf("the record has no field %q; name the one that holds the text with --jsonl", field)
}

// maxRepeatField is the longest count at the start of a line, with the padding of uniq -c.
const maxRepeatField = 32

func cutRepeats(line []byte) (text []byte, times uint64, problem string) {
	count := bytes.TrimLeft(line, " ")
	if i := slices.IndexFunc(count, IsSpace); i >= 0 {
		count, text = count[:i], count[i+1:]
	}
	times, err := strconv.ParseUint(string(count), 10, 48)
	if err != nil || times == 0 {
		return nil, 0, fmt.Sprintf("%.20q is not a count from 1 to 2^48-1; with --repeats each line is a count, a tab or space, and the text", count)
	}
	return text, times, ""
}
