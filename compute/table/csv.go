package table

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/markern/markern/compute/simd"
)

// dialect is how one CSV file is written.
type dialect struct {
	name      string
	delimiter rune
	decimal   byte
	verbatim  []bool // for each column, whether its spellings are kept
}

func newReader(text []byte, delimiter rune) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = delimiter, -1, delimiter != '\t'
	return r
}

func blank(cell string) bool { return strings.TrimSpace(cell) == "" }

// filled counts the cells that are not blank.
func filled(cells []string) (n int) {
	for _, cell := range cells {
		if !blank(cell) {
			n++
		}
	}
	return n
}

// remark tells a row that is blank, or a comment.
func remark(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return !blank(cell) }) || len(cells) == 1 && strings.HasPrefix(cells[0], "# ")
}

// parseNumbers takes the rows from the start of a piece that hold nothing but plain numbers, several times as
// fast as encoding/csv would. It returns the bytes that they fill.
func (d dialect) parseNumbers(p *piece) (used int) {
	for text := string(p.text); used < len(text) && d.delimiter < utf8.RuneSelf && byte(d.delimiter) != d.decimal; {
		cells, spellings, at := p.cells, p.spellings, used
		for j, verbatim := range d.verbatim {
			x, length := leadingNumber(text[at:], d.decimal)
			if cells = append(cells, x); verbatim {
				spellings = append(spellings, text[at:at+length])
			}
			follower := byte(d.delimiter)
			if at += length; j == len(d.verbatim)-1 {
				follower, at = '\n', at+simd.Bit(strings.HasPrefix(text[at:], "\r"))
			}
			if length == 0 || at == len(text) || text[at] != follower {
				return used
			}
			at++
		}
		p.cells, p.spellings, p.lines, used = cells, spellings, append(p.lines, p.firstLine), at
		p.firstLine++
	}
	return used
}

func (d dialect) parse(p *piece) error {
	r, width := newReader(p.text[d.parseNumbers(p):], d.delimiter), len(d.verbatim)
	r.ReuseRecord = true
	for {
		record, err := r.Read()
		if fault := (*csv.ParseError)(nil); errors.As(err, &fault) {
			return fmt.Errorf("%s: line %d: %w; put the cell in quotes, and double the quotes in it", d.name, p.firstLine+fault.StartLine-1, fault.Err)
		} else if errors.Is(err, io.EOF) {
			return nil
		}
		if remark(record) {
			continue
		}
		line, _ := r.FieldPos(0)
		if line += p.firstLine - 1; len(record) < width || filled(record[width:]) > 0 {
			return fmt.Errorf("%s: line %d has %d cells, and the table has %d columns; mend or delete the line, or give --delimiter", d.name, line, len(record), width)
		}
		for j, cell := range record[:width] {
			if cell = strings.TrimSpace(cell); d.verbatim[j] {
				p.spellings = append(p.spellings, cell)
			}
			if x, ok := d.number(cell); ok {
				p.cells = append(p.cells, x)
			} else if cell == "" {
				p.cells = append(p.cells, emptyCell)
			} else {
				p.addText(cell)
			}
		}
		p.lines = append(p.lines, line)
	}
}
