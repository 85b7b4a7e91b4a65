package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/markern/markern/blas"
)

// looksSparse tells whether one of the first lines is a label followed by index:value pairs.
func looksSparse(head []byte) bool {
	lines := 0
	for line := range bytes.Lines(head) {
		if lines++; lines > 50 {
			break
		}
		line, _, _ = bytes.Cut(line[:min(len(line), 200)], []byte("#"))
		fields := slices.DeleteFunc(strings.Fields(string(line)), func(f string) bool { return strings.HasPrefix(f, "qid:") })
		if len(fields) > 1 && (numeric(fields[0]) || strings.Contains(fields[0], ":") || len(fields) > 2 && isPair(fields[2])) && isPair(fields[1]) {
			return true
		}
		if len(fields) == 1 && isPair(fields[0]) && strings.HasPrefix(fields[0], "1:") {
			return true
		}
	}
	return false
}

func isPair(field string) bool {
	_, _, ok := pair(field)
	return ok
}

// MaxIndex is the highest index of a LIBSVM file.
const MaxIndex = math.MaxInt32 - 1

func pair(field string) (index uint64, value float64, ok bool) {
	left, right, _ := strings.Cut(field, ":")
	index, err := strconv.ParseUint(strings.TrimPrefix(left, "+"), 10, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0, 0, false
	}
	value, err = strconv.ParseFloat(right, 64)
	return index, value, err == nil && finite(value)
}

// parseSparse reads lines of the form "label index:value …". A label may be missing, and # starts a comment.
func (t *Table) parseSparse(p *piece) error {
	number := p.firstLine - 1
	for line := range strings.Lines(string(p.text)) {
		number++
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		label := line
		if end := strings.IndexAny(line, " \t"); end >= 0 {
			label = line[:end]
		}
		if x, err := strconv.ParseFloat(label, 64); err == nil && finite(x) {
			p.cells = append(p.cells, x)
		} else if strings.Contains(label, ":") {
			p.cells, label = append(p.cells, emptyCell), ""
		} else {
			p.addText(label)
		}
		if err := AppendPairs(&p.sparse, line[len(label):]); err != nil {
			return fmt.Errorf("%s: line %d: %w", t.Name, number, err)
		}
		p.spellings, p.lines = append(p.spellings, label), append(p.lines, number)
	}
	return nil
}

// appendPlainPairs adds the pairs from the start of text that have plain numbers and one space between them, and
// returns the rest.
func appendPlainPairs(s *blas.Sparse[float64], text string) string {
	for strings.HasPrefix(text, " ") {
		index, colon := appendDigits(0, text, 1)
		if colon == 1 || colon > 10 || colon == len(text) || text[colon] != ':' {
			break
		}
		value, length := leadingNumber(text[colon+1:], '.')
		rest := text[colon+1+length:]
		if length == 0 || rest != "" && rest[0] != ' ' {
			break
		}
		s.Put(int32(index), value)
		s.Cols, text = max(s.Cols, int(index)+1), rest
	}
	return text
}

// AppendPairs adds a row of index:value pairs, in any order, and widens s to hold them.
func AppendPairs(s *blas.Sparse[float64], text string) error {
	for field := range strings.FieldsSeq(appendPlainPairs(s, text)) {
		index, value, ok := pair(field)
		switch {
		case ok && index > MaxIndex:
			return fmt.Errorf("the index of %s is past the limit of %d; number the columns afresh", brief(field), MaxIndex)
		case ok:
			s.Put(int32(index), value)
			s.Cols = max(s.Cols, int(index)+1)
		case !strings.HasPrefix(field, "qid:"):
			return fmt.Errorf("%s is not index:value with a finite number; mend it", brief(field))
		}
	}
	s.EndRow()
	index, values := s.Row(len(s.Start) - 2)
	if !slices.IsSorted(index) {
		order := make([]int, len(index))
		for k := range order {
			order[k] = k
		}
		slices.SortFunc(order, func(a, b int) int { return cmp.Compare(index[a], index[b]) })
		unsorted := slices.Clone(values)
		for k, from := range order {
			values[k] = unsorted[from]
		}
		slices.Sort(index)
	}
	for k := 1; k < len(index); k++ {
		if index[k] == index[k-1] {
			return errors.New("the index " + strconv.Itoa(int(index[k])) + " comes twice; keep one")
		}
	}
	return nil
}

// fromOne returns the sparse rows with index 1 as their first column. An index 0 is dropped, or else moves to a
// column beyond the given width, where it counts as any other that a model has not seen.
func fromOne(s *blas.Sparse[float64], width int, drop bool) *blas.Sparse[float64] {
	beyond := max(width, s.Cols-1)
	shifted := &blas.Sparse[float64]{Cols: max(1, s.Cols-1), Start: s.Start, Index: make([]int32, len(s.Index)), Value: s.Value}
	if !slices.Contains(s.Index, 0) {
		for k, index := range s.Index {
			shifted.Index[k] = index - 1
		}
		return shifted
	}
	if shifted = blas.NewSparse[float64](shifted.Cols); !drop {
		shifted.Cols = beyond + 1
	}
	for i := range len(s.Start) - 1 {
		index, values := s.Row(i)
		for k, j := range index {
			if j > 0 {
				shifted.Put(j-1, values[k])
			}
		}
		if len(index) > 0 && index[0] == 0 && !drop {
			shifted.Put(int32(beyond), values[0])
		}
		shifted.EndRow()
	}
	return shifted
}
