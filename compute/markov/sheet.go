package markov

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/markern/markern/compute/job"
)

// row is a line of a sheet, without the empty cells at its end.
type row struct {
	cells       []string
	line, width int // width counts those empty cells too
}

// sheet reads the rows of a matrix or an edge list. Package table cannot serve, since it needs cgo.
type sheet struct {
	name   string
	reader *csv.Reader
	source *io.LimitedReader // which ends a row that has no end
	ahead  []row             // read, and not yet taken
	begun  bool

	held, budget int64 // the memory that the chain will take, and its cap
}

const sheetHead = 1 << 20

// maxRow is the longest row, in bytes. A matrix with such rows would have a million million entries.
const maxRow = 16 << 20

var quoted = regexp.MustCompile(`"[^"]*"`)

func newSheet(env job.Env, name string, r io.Reader) *sheet {
	buffered := bufio.NewReaderSize(r, sheetHead)
	head, _ := buffered.Peek(sheetHead) // an error comes again with the rows
	s := &sheet{budget: env.Budget(), name: name, source: &io.LimitedReader{R: buffered}}
	s.reader = csv.NewReader(s.source)
	s.reader.FieldsPerRecord, s.reader.Comma = -1, ' '
	lines := bytes.FieldsFunc(quoted.ReplaceAll(head, nil), func(r rune) bool { return r == '\n' || r == '\r' })
	// The separator is the first of these that most lines have. A comma may be a decimal mark beside the others.
	for _, separator := range "\t;|," {
		without := slices.DeleteFunc(slices.Clone(lines), func(line []byte) bool { return bytes.ContainsRune(line, separator) })
		if 2*len(without) <= len(lines) {
			s.reader.Comma = separator
			break
		}
	}
	s.reader.TrimLeadingSpace = s.reader.Comma != '\t'
	return s
}

// look reads until n rows are ahead, or the sheet ends. It passes over blank rows, comments and a title.
func (s *sheet) look(n int) error {
	for len(s.ahead) < n {
		s.source.N = maxRow
		cells, err := s.reader.Read()
		if s.source.N == 0 {
			return fmt.Errorf("%s: a row is longer than %s; check that this is a matrix or an edge list, and that its quotes close", s.name, job.Bytes(maxRow))
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if errors.As(err, new(*csv.ParseError)) {
			return fmt.Errorf("%s: %w; put the cell in quotes, and double the quotes in it", s.name, err)
		} else if err != nil {
			return err
		}
		r := row{width: len(cells)}
		r.line, _ = s.reader.FieldPos(0)
		for k, cell := range cells {
			if cells[k] = strings.TrimSpace(cell); !utf8.ValidString(cell) || strings.ContainsRune(cell, 0) {
				return s.errorAt(r, "is not UTF-8 text; name its --encoding")
			} else if strings.Contains(cell, "\r") {
				return s.errorAt(r, "holds a bare carriage return; save the file with LF or CRLF line ends")
			} else if cells[k] != "" {
				r.cells = cells[:k+1]
			}
		}
		if r.cells == nil || cells[0] == "#" || strings.HasPrefix(cells[0], "# ") || !s.begun && len(r.cells) == 1 && s.isText(cells[0]) {
			continue
		}
		s.ahead, s.begun = append(s.ahead, r), true
	}
	return nil
}

// lookAll reads all the rows, as a matrix needs.
func (s *sheet) lookAll(ctx context.Context) (err error) {
	for i := 0; i < len(s.ahead) && err == nil; i++ {
		size := 24 * s.ahead[i].width // a string, its separator, and their room to grow
		for _, cell := range s.ahead[i].cells {
			size += len(cell)
		}
		err = cmp.Or(s.hold(s.ahead[i], size), s.look(i+2), ctx.Err())
	}
	return err
}

// hold counts the memory that a row will take, and fails once the rows so far pass the cap.
func (s *sheet) hold(r row, size int) error {
	if s.held += int64(size); s.held > s.budget-job.ProcessOverhead {
		return s.errorAt(r, fmt.Sprintf("takes the chain past the %s of memory; raise --memory", job.Bytes(s.budget)))
	}
	return nil
}

func (s *sheet) errorAt(r row, problem string) error {
	return fmt.Errorf("%s: line %d %s", s.name, r.line, problem)
}

// number reads a cell such as 0.25, 1/4 or 25%, or 0,25 where commas part nothing. An empty one is 0.
func (s *sheet) number(cell string) (float64, bool) {
	if cell == "" {
		return 0, true
	} else if s.reader.Comma != ',' {
		cell = strings.Replace(cell, ",", ".", 1)
	}
	top, bottom, isFraction := strings.Cut(strings.Replace(cell, "%", "/100", 1), "/")
	x, err := strconv.ParseFloat(strings.TrimSpace(top), 64)
	if isFraction && err == nil {
		var divisor float64
		divisor, err = strconv.ParseFloat(strings.TrimSpace(bottom), 64)
		x /= divisor
	}
	return x, err == nil && math.Abs(x) <= math.MaxFloat64
}

func (s *sheet) isText(cell string) bool {
	_, ok := s.number(cell)
	return !ok
}

var thousands = regexp.MustCompile(`^[1-9]\d{0,2},\d{3}$`)

// weight reads a cell of a row as a probability or a weight.
func (s *sheet) weight(r row, column int) (float64, error) {
	cell := r.cells[column]
	x, ok := s.number(cell)
	if !ok || x < 0 || len(cell) > 4 && cell[len(cell)-4] == ',' && thousands.MatchString(cell) {
		return 0, s.errorAt(r, fmt.Sprintf("has %q in column %d; write a plain number from 0 up, without thousands marks", cell, column+1))
	}
	return x, nil
}
