// Package text turns text into token ids: documents, tokenisers, vocabularies and
// mapped token streams.
//
// Input is cut into chunks, which workers tokenise and look up in parallel. New words
// are added in the order of the chunks, so ids follow first appearance whatever the threads.
package text

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/markern/markern/compute/job"
)

// ID numbers a word of a Vocabulary.
type ID = uint32

// Every vocabulary starts with these three, as KenLM's do.
const (
	Unknown   ID = iota // <unk>
	Begin               // <s>
	End                 // </s>
	FirstWord           // the first ordinary word
)

var markers = [FirstWord]string{"<unk>", "<s>", "</s>"}

// Space is the token for white space among Chars.
const Space = "<space>"

// Tokens names a tokeniser.
type Tokens string

// The tokenisers. No token ever holds ASCII white space or NUL.
const (
	Whitespace Tokens = "whitespace" // split at ASCII white space and NUL
	Words      Tokens = "words"      // runs of letters, marks, digits and _
	Letters    Tokens = "letters"    // split at white space, then delete all but letters and marks
	Chars      Tokens = "chars"      // a token for each character
	Pattern    Tokens = "pattern"    // the matches of Settings.Pattern between white space
)

// Settings say how documents become sequences of tokens. A model stores them, and applies them to all later text.
type Settings struct {
	Tokens    Tokens `json:"tokenizer"` // the default is Whitespace, or Pattern if there is one
	Pattern   string `json:"pattern,omitempty"`
	Lowercase bool   `json:"lowercase"`
	Stream    bool   `json:"stream"`    // join all documents into one sequence, without <s> or </s>
	Sentences bool   `json:"sentences"` // each line of a document is a sequence
}

// Resolved returns the settings with their defaults filled in.
func (s Settings) Resolved() Settings {
	if s.Tokens == "" && s.Pattern != "" {
		s.Tokens = Pattern
	}
	s.Tokens = cmp.Or(s.Tokens, Whitespace)
	return s
}

// Allow fails if asked, whose zero fields are left open, contradicts the settings that the file called name has stored.
func (s Settings) Allow(name string, asked Settings) error {
	if asked.Tokens != "" && asked.Tokens != s.Tokens || asked.Pattern != "" && asked.Pattern != s.Pattern ||
		asked.Lowercase && !s.Lowercase || asked.Stream && !s.Stream || asked.Sentences && !s.Sentences {
		return job.UsageError(fmt.Sprintf("%s was made with %s, and applies that to all text; leave out the options that differ, or make it again", name, s))
	}
	return nil
}

// String spells the settings as options.
func (s Settings) String() string {
	options := "--tokens " + string(s.Resolved().Tokens)
	if s.Pattern != "" {
		options = "--pattern " + strconv.Quote(s.Pattern)
	}
	for i, on := range []bool{s.Lowercase, s.Stream, s.Sentences} {
		if on {
			options += []string{" --lowercase", " --stream", " --sentences"}[i]
		}
	}
	return options
}

// Format says how the bytes of the inputs hold documents. The zero value reads UTF-8, a document to a line.
type Format struct {
	Encoding       string // an IANA name
	ReplaceInvalid bool   // bytes that do not decode become U+FFFD, and are no error
	Separator      string // ends each document, in place of a newline; blank documents are passed over
	JSONL          string // each line is a JSON object, and this field of it is the document
	Repeats        bool   // each line starts with the number of times that it counts
	Docs           Ranges // keep only these documents, numbered from 0 across the inputs
	IDs            IDFormat
	Share          Share
}

func (f Format) describesBytes() bool {
	return f.Encoding != "" || f.ReplaceInvalid || f.Separator != "" || f.JSONL != "" || f.Repeats || f.IDs.Type != ""
}

// Check fails if the options cannot go together.
func (f Format) Check(s Settings) error {
	framings := 0
	for _, on := range []bool{f.Separator != "", f.JSONL != "", f.Repeats, f.IDs.Type != ""} {
		if on {
			framings++
		}
	}
	switch {
	case framings > 1:
		return job.UsageError("give only one of --separator, --jsonl, --repeats and --ids")
	case f.Share.Of > 0 && len(f.Docs) > 0:
		return job.UsageError("--docs numbers the documents from the start, which a task with a share of them cannot; choose them with `ngramd tokenize` first")
	case f.Repeats && s.Stream:
		return job.UsageError("--repeats counts whole lines, so it cannot go with --stream")
	case f.IDs.Type == "" && f.IDs != IDFormat{}:
		return job.UsageError("--end-id and --spellings describe arrays of ids; add --ids")
	}
	return nil
}

// Range is the documents From to To-1.
type Range struct{ From, To int64 }

// Ranges is a choice of documents. If it is empty it chooses all.
type Ranges []Range

const unbounded = 1<<63 - 1

// UnmarshalText reads "A:B,C:D". Either end of a range may be left out.
func (r *Ranges) UnmarshalText(text []byte) error {
	*r = nil
	for part := range strings.SplitSeq(string(text), ",") {
		from, to, found := strings.Cut(strings.TrimSpace(part), ":")
		a, errFrom := strconv.ParseInt(cmp.Or(from, "0"), 10, 64)
		b, errTo := strconv.ParseInt(cmp.Or(to, strconv.Itoa(unbounded)), 10, 64)
		if !found || errFrom != nil || errTo != nil || a < 0 || b <= a {
			return fmt.Errorf("%q is not a range such as 0:500, which is documents 0 to 499", part)
		}
		*r = append(*r, Range{a, b})
	}
	return nil
}

func (r Ranges) holds(doc int64) bool {
	for _, span := range r {
		if span.From <= doc && doc < span.To {
			return true
		}
	}
	return len(r) == 0
}

// end is the first document after all that are chosen.
func (r Ranges) end() int64 {
	if len(r) == 0 {
		return unbounded
	}
	var end int64
	for _, span := range r {
		end = max(end, span.To)
	}
	return end
}
