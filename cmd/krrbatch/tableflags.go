package main

import (
	"strings"
	"unicode/utf8"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/table"
	"github.com/markern/markern/compute/tabular"
)

// formatFlags override what is worked out from a file's first rows.
type formatFlags struct {
	Format    string `group:"Reading" enum:",csv,libsvm" default:"" placeholder:"LAYOUT" help:"What the input holds: csv or libsvm. By default its first rows decide, as for the options below."`
	Delimiter string `group:"Reading" placeholder:"CHAR" help:"The character between cells, or \"tab\" or \"space\"."`
	Decimal   string `group:"Reading" enum:",point,comma" default:"" placeholder:"MARK" help:"The decimal mark: point or comma."`
	Header    string `group:"Reading" enum:",yes,no" default:"" placeholder:"ANSWER" help:"Whether the first row names the columns: yes or no."`
	Skip      uint16 `group:"Reading" placeholder:"N" help:"How many lines stand above the table."`
	Encoding  string `group:"Reading" placeholder:"NAME" help:"The text's encoding, such as latin1, if it is not UTF-8."`
}

func (f formatFlags) format() (table.Format, error) {
	format := table.Format{
		Kind: f.Format, Decimal: map[string]byte{"point": '.', "comma": ','}[f.Decimal], Skip: int(f.Skip), Encoding: f.Encoding,
		Header: map[string]*bool{"yes": new(true), "no": new(false)}[f.Header], Delimiter: map[string]rune{"tab": '\t', `\t`: '\t', "space": ' '}[f.Delimiter],
	}
	if format.Delimiter == 0 && f.Delimiter != "" {
		if format.Delimiter, _ = utf8.DecodeRuneInString(f.Delimiter); utf8.RuneCountInString(f.Delimiter) > 1 || strings.ContainsAny(f.Delimiter, "\"\r\n\uFFFD") {
			return format, job.UsageError("--delimiter takes one character, \"tab\" or \"space\"")
		}
	}
	return format, nil
}

// labelFlags say where the true values are.
type labelFlags struct {
	Target  []string `group:"Columns" placeholder:"COLUMN" help:"The columns to predict, by name or by number from 1."`
	Targets string   `group:"Columns" placeholder:"FILE" help:"A file of the targets, with a row for each row of the data."`
	Weights string   `group:"Columns" placeholder:"COLUMN|FILE" help:"The rows' weights."`
	formatFlags
}

func (f labelFlags) files(data string) (tabular.Files, error) {
	format, err := f.format()
	return tabular.Files{Data: data, Targets: f.Targets, Target: f.Target, Weights: f.Weights, Format: format}, err
}
