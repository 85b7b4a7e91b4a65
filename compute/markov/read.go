package markov

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/simd"
)

// Layout is how a file holds a chain.
type Layout string

// The layouts.
const (
	Matrix    Layout = "matrix"    // a row for each state; a header, a first column or both may name them
	Edges     Layout = "edges"     // rows of from, to and, unless all count 1, a weight
	Sequences Layout = "sequences" // text, whose words are the symbols
)

// The memory of an edge and of a state, as they are read and then in the chain.
const bytesPerEdge, bytesPerName = 24 + bytesPerTransition, 96 + bytesPerState

// drafted is a chain as a sheet has it.
type drafted struct {
	states []string
	lines  []int // where each state first appears
	edges  []Edge
	bare   bool // the edges have no weights
}

// Read reads a Matrix or Edges from delimited UTF-8 text called name. Without a layout, its shape decides.
func Read(ctx context.Context, env job.Env, name string, r io.Reader, layout Layout, entries Entries) (*Chain, error) {
	s := newSheet(env, name, r)
	err := s.look(8)
	if err != nil {
		return nil, err
	}
	if s.ahead == nil {
		return nil, fmt.Errorf("%s has no rows of a matrix or of edges; check the path, or give --format sequences", name)
	} else if layout == "" {
		if layout, err = s.layout(ctx); err != nil {
			return nil, err
		}
	}
	var d drafted
	if layout == Edges {
		d, err = s.edges(ctx)
	} else if err = s.lookAll(ctx); err == nil {
		d, err = s.matrix()
	}
	if err != nil {
		return nil, err
	} else if d.bare {
		entries = max(entries, Weights)
	}
	c, err := New(d.states, d.edges, entries)
	if bad := (*RowError)(nil); errors.As(err, &bad) {
		return nil, fmt.Errorf("%s: line %d: %w", name, d.lines[bad.State], err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return c, nil
}

// layout tells a matrix from edges by the rows ahead. Only a few rows of whole numbers can be either,
// and then their sums decide.
func (s *sheet) layout(ctx context.Context) (Layout, error) {
	if from, to, _ := edgeColumns(s.ahead[0]); from >= 0 && to >= 0 {
		return Edges, nil
	} else if slices.ContainsFunc(s.ahead, func(r row) bool { return len(r.cells) > 3 }) {
		return Matrix, nil
	}
	if len(s.ahead) > 4 {
		return Edges, nil
	}
	d, notMatrix := s.matrix()
	if notMatrix != nil {
		if s.ahead[0].cells[0] == "" { // no edge starts so
			return "", notMatrix
		}
		return Edges, nil
	}
	if _, err := New(d.states, d.edges, Probabilities); err == nil || slices.ContainsFunc(s.ahead, func(r row) bool {
		return len(r.cells) < 2 || strings.Trim(r.cells[0]+r.cells[1], "0123456789") != ""
	}) {
		return Matrix, nil
	}
	asEdges := &sheet{budget: s.budget, name: s.name, reader: s.reader, source: s.source, ahead: slices.Clone(s.ahead)}
	if d, err := asEdges.edges(ctx); err == nil && !d.bare {
		if _, err := New(d.states, d.edges, Probabilities); err == nil {
			return Edges, nil
		}
	}
	return "", fmt.Errorf("%s may be edges or a matrix of weights; say which with --format edges or --format matrix", s.name)
}

// edgeColumns finds the columns that a header names, or -1.
func edgeColumns(header row) (from, to, weight int) {
	find := func(names string) int {
		return slices.IndexFunc(header.cells, func(cell string) bool { return slices.Contains(strings.Fields(names), strings.ToLower(cell)) })
	}
	return find("from source src origin"), find("to target dst destination"), find("weight probability prob p count")
}

// edgeHeader takes the header if there is one. It returns the columns, with -1 for no weights, and how many there are.
func (s *sheet) edgeHeader() (from, to, weight, width int, err error) {
	first := s.ahead[0]
	from, to, weight = edgeColumns(first)
	named, width := from >= 0 && to >= 0, len(first.cells)
	if !named && max(from, to) >= 0 && weight >= 0 {
		return 0, 0, 0, 0, s.errorAt(first, "names only one end of an edge; name the columns from, to and weight")
	} else if !named {
		from, to, weight = 0, 1, -1
	}
	if width == 3 {
		weight = 3 - from - to
	} else if width > 3 && weight < 0 {
		err = s.errorAt(first, "has more than three cells; name the columns from, to and weight")
	}
	if named || width == 3 && s.isText(first.cells[2]) && !strings.ContainsAny(first.cells[2], "0123456789") {
		s.ahead = s.ahead[1:]
	}
	return from, to, weight, width, err
}

func (s *sheet) edges(ctx context.Context) (d drafted, err error) {
	from, to, weight, width, err := s.edgeHeader()
	d.bare = weight < 0
	index := map[string]State{}
	state := func(r row, column int) State {
		i, known := index[r.cells[column]]
		if name := r.cells[column]; !known {
			i, name = State(len(d.states)), strings.Clone(name)
			index[name], d.states, d.lines = i, append(d.states, name), append(d.lines, r.line)
		}
		return i
	}
	for err == nil {
		if err = cmp.Or(s.look(1), ctx.Err()); err != nil || len(s.ahead) == 0 {
			break
		}
		r := s.ahead[0]
		if s.ahead = slices.Delete(s.ahead, 0, 1); len(r.cells) <= max(from, to, weight) || len(r.cells) > width || r.cells[from] == "" || r.cells[to] == "" {
			return d, s.errorAt(r, fmt.Sprintf("has %d cells that do not make an edge like the first; mend it, or give --format matrix or --format sequences", len(r.cells)))
		}
		known := len(d.states)
		e := Edge{state(r, from), state(r, to), 1}
		if !d.bare {
			e.Weight, err = s.weight(r, weight)
		}
		size := bytesPerEdge
		for _, name := range d.states[known:] {
			size += bytesPerName + len(name)
		}
		d.edges, err = append(d.edges, e), cmp.Or(err, s.hold(r, size))
	}
	return d, err
}

// margins tells whether the rows ahead have a header, and a first column of names.
func (s *sheet) margins() (header, named bool) {
	top, below, width := s.ahead[0].cells, s.ahead[1:], 0
	var firsts []string
	for _, r := range below {
		firsts, width = append(firsts, r.cells[0]), max(width, len(r.cells))
	}
	// States may be called by numbers, which only stand out by being on both margins.
	names := top[max(0, len(top)-len(below)):]
	if corner := len(top) - len(below); (corner == 1 && (top[0] == "" || s.isText(top[0])) || corner == 0 && width > len(top)) &&
		len(below) > 0 && slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(firsts))) {
		return true, true
	}
	named = slices.ContainsFunc(firsts, s.isText)
	counts := len(top) == len(below) && len(top) > 1
	for k, cell := range top {
		counts = counts && (cell == strconv.Itoa(k) && top[0] == "0" || cell == strconv.Itoa(k+1) && top[0] == "1")
	}
	return counts || len(top) > 1 && !slices.ContainsFunc(top[1:], func(cell string) bool { return !s.isText(cell) }), named
}

func (s *sheet) matrix() (d drafted, err error) {
	header, named := s.margins()
	body, margin := s.ahead[simd.Bit(header):], simd.Bit(named)
	n := len(body)
	for i, r := range body {
		if len(r.cells) > margin+n || r.width < margin+n {
			return d, s.errorAt(r, fmt.Sprintf("has %d entries, and the matrix has %d rows; give it one column for each row, with any names first, or give --format edges", max(len(r.cells), r.width)-margin, n))
		}
		if d.states = append(d.states, strconv.Itoa(i)); named {
			d.states[i] = r.cells[0]
		}
	}
	if top := s.ahead[0]; header {
		if len(top.cells) != n && len(top.cells) != n+margin {
			return d, s.errorAt(top, fmt.Sprintf("names %d states, and the matrix has %d rows; make it square", len(top.cells), n))
		}
		d.states = top.cells[len(top.cells)-n:]
	}
	states := newLabels(d.states)
	d.lines = make([]int, n)
	for k, r := range body {
		name := d.states[k]
		if named {
			name = r.cells[0]
		}
		i, known := states.Find(name)
		if !known && strings.EqualFold(name, d.states[k]) {
			i, known, d.states[k] = State(k), true, name
		}
		if !known || d.lines[i] != 0 {
			return d, s.errorAt(r, fmt.Sprintf("is the row of %q, which comes twice or is not in the header; give each state one row and one column", name))
		}
		d.lines[i] = r.line
		before := len(d.edges)
		for j := range r.cells[margin:] {
			if weight, err := s.weight(r, margin+j); err != nil {
				return d, err
			} else if weight > 0 {
				d.edges = append(d.edges, Edge{i, State(j), weight})
			}
		}
		if err := s.hold(r, bytesPerName+bytesPerEdge*(len(d.edges)-before)); err != nil {
			return d, err
		}
	}
	return d, nil
}
