package job

import (
	"bytes"
	"strings"
)

// AppendCell appends users' text as a cell that a spreadsheet will not take for a formula
// or an open quotation: it gets a leading apostrophe if it starts with one of = + - @ ".
// So does text that already looks guarded, which keeps the rule reversible.
func AppendCell(dst, cell []byte) []byte {
	if bare := bytes.TrimLeft(cell, "'"); len(bare) > 0 && strings.IndexByte(`=+-@"`, bare[0]) >= 0 {
		dst = append(dst, '\'')
	}
	return append(dst, cell...)
}

// ShellWord makes text one word for a shell, whatever it holds.
func ShellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
