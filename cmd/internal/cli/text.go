package cli

import (
	"strings"

	"github.com/markern/markern/compute/text"
)

// SettingsFlags are the text options that a model stores.
type SettingsFlags struct {
	Tokens    string `group:"Tokens" enum:",whitespace,words,letters,chars" default:"" placeholder:"KIND" help:"What a token is: whitespace (the default) splits at white space; words takes runs of letters and digits; letters splits at white space and keeps only letters; chars takes each character."`
	Pattern   string `group:"Tokens" placeholder:"REGEXP" help:"Tokens are its matches within each run between white space."`
	Lowercase bool   `group:"Tokens" help:"Turn text to lower case."`
	Stream    bool   `group:"Tokens" help:"Join the documents, with no <s> or </s>."`
	Sentences bool   `group:"Tokens" help:"Each line of a document is a sequence of its own."`
}

// Settings returns the flags as the library takes them.
func (f SettingsFlags) Settings() text.Settings {
	return text.Settings{Tokens: text.Tokens(f.Tokens), Pattern: f.Pattern, Lowercase: f.Lowercase, Stream: f.Stream, Sentences: f.Sentences}
}

// FormatFlags say how the inputs hold documents. No model stores them.
type FormatFlags struct {
	Encoding  string      `group:"Documents" placeholder:"NAME" help:"The text's encoding, such as latin1, if it is not UTF-8."`
	Invalid   string      `group:"Documents" placeholder:"HOW" enum:"error,replace" default:"error" help:"What bytes that do not decode become: error (the default), or replace for U+FFFD."`
	Separator string      `group:"Documents" placeholder:"STRING" help:"What ends a document, in place of a newline. It may hold \\n, \\r and \\t."`
	JSONL     string      `group:"Documents" name:"jsonl" placeholder:"FIELD" help:"Each line is a JSON object, and this field is the document."`
	Docs      text.Ranges `group:"Documents" placeholder:"A:B,C:D" help:"Only documents A to B-1 and C to D-1, numbered from 0."`
	IDs       string      `group:"Documents" name:"ids" enum:",uint16,uint32,npy" default:"" placeholder:"TYPE" help:"The inputs are arrays of token ids: uint16, uint32 or npy."`
	EndID     *uint32     `group:"Documents" name:"end-id" placeholder:"ID" help:"The token id that ends a document."`
	Spellings string      `group:"Documents" placeholder:"FILE" help:"The spellings of token ids: a line for each, or a JSON object from spelling to id."`
}

var escapes = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\\`, `\`)

// Format returns the flags as the library takes them.
func (f FormatFlags) Format() text.Format {
	format := text.Format{
		Encoding: f.Encoding, ReplaceInvalid: f.Invalid == "replace", Separator: escapes.Replace(f.Separator), JSONL: f.JSONL,
		Docs: f.Docs, IDs: text.IDFormat{Type: f.IDs, Spellings: f.Spellings},
	}
	if f.EndID != nil {
		format.IDs.End, format.IDs.HasEnd = *f.EndID, true
	}
	return format
}

// CorpusFlags are the options of every command that reads training text.
type CorpusFlags struct {
	SettingsFlags
	FormatFlags
	MinCount uint64 `group:"Vocabulary" placeholder:"N" help:"Keep only the words that occur at least this often."`
	MaxVocab uint32 `group:"Vocabulary" placeholder:"N" help:"Keep only this many words, the most frequent."`
	Vocab    string `group:"Vocabulary" placeholder:"FILE" help:"Keep exactly the words of this list or Kaldi symbol table."`
}

// Options returns the flags as the library takes them.
func (f CorpusFlags) Options() text.Options {
	return text.Options{Settings: f.Settings(), Format: f.Format(), Limits: text.Limits{MinCount: f.MinCount, MaxVocab: int(f.MaxVocab), List: f.Vocab}}
}
