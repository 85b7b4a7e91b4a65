package ngram

import (
	"iter"
	"slices"

	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/text"
)

// Records is a run of a Table, decoded as the columns of a trie. The zero value is ready for Table.Read.
type Records struct {
	// Shared is how many words of context each record has in common with the one before.
	Shared []uint8
	Count  []uint64

	fields [][]text.ID
	raw    []byte
}

// Len returns the number of records.
func (r *Records) Len() int { return len(r.Count) }

// Next returns the next word of each record.
func (r *Records) Next() []text.ID { return r.fields[len(r.fields)-1] }

// Oldest returns the oldest word of each distinct context of a length from 1 up. A record opens one if it shares less than that.
func (r *Records) Oldest(length int) []text.ID { return r.fields[length-1] }

func (r *Records) reset(fields int) {
	r.Shared, r.Count, r.fields = r.Shared[:0], r.Count[:0], slices.Grow(r.fields[:0], fields)[:fields]
	for i := range r.fields {
		r.fields[i] = r.fields[i][:0]
	}
}

// cursor is the place before a record: how much of each column lies behind.
type cursor struct {
	record int
	fields [maxFields]int
}

func (r *Records) end() (c cursor) {
	c.record = r.Len()
	for i, column := range r.fields {
		c.fields[i] = len(column)
	}
	return c
}

// seek advances c to the first record whose ids are not below bound.
func (r *Records) seek(c cursor, bound []text.ID) cursor {
	for below := len(bound); c.record < r.Len(); c.record++ {
		shared := int(r.Shared[c.record])
		// A record that shares the field in which the last one fell below the bound is below it too.
		if shared <= below || below == len(bound) {
			id := func(field int) text.ID { return r.fields[field][c.fields[field]-min(max(shared-field, 0), 1)] }
			for below = 0; below < len(bound) && id(below) == bound[below]; {
				below++
			}
			if below == len(bound) || id(below) > bound[below] {
				break
			}
		}
		for field := shared; field < len(r.fields); field++ {
			c.fields[field]++
		}
	}
	return c
}

func (r *Records) truncate(c cursor) {
	r.Shared, r.Count = r.Shared[:c.record], r.Count[:c.record]
	for i := range r.fields {
		r.fields[i] = r.fields[i][:c.fields[i]]
	}
}

func (r *Records) dropBefore(c cursor) {
	for i := 0; c.record < r.Len() && i < int(r.Shared[c.record]); i++ {
		c.fields[i]-- // the new first record needs the words that it shared
	}
	for i := range r.fields {
		r.fields[i] = slices.Delete(r.fields[i], 0, c.fields[i])
	}
	if r.Shared, r.Count = slices.Delete(r.Shared, 0, c.record), slices.Delete(r.Count, 0, c.record); r.Len() > 0 {
		r.Shared[0] = 0
	}
}

// expand returns each field with an id for every record, in the space of columns.
func (r *Records) expand(columns [][]text.ID) [][]text.ID {
	columns = slices.Grow(columns[:0], len(r.fields))[:len(r.fields)]
	for field, ids := range r.fields {
		column, at := resize(columns[field], r.Len()), -1
		for i, shared := range r.Shared {
			at += simd.Bit(int(shared) <= field)
			column[i] = ids[at]
		}
		columns[field] = column
	}
	return columns
}

// State is a full-length context, and the words that follow it.
type State struct {
	// Context has the oldest word first, and is padded with <s>.
	Context []text.ID
	// Shared is how many of its latest words the state before has too.
	Shared int
	Next   []text.ID
	Count  []uint64
}

// States yields the records context by context. Each state is valid until the next.
func (r *Records) States() iter.Seq[*State] {
	return func(yield func(*State) bool) {
		length := len(r.fields) - 1
		state, at := &State{Context: make([]text.ID, length)}, make([]int, length)
		for start, end := 0, 0; start < r.Len(); start = end {
			for end++; end < r.Len() && int(r.Shared[end]) == length; {
				end++
			}
			state.Shared, state.Next, state.Count = int(r.Shared[start]), r.Next()[start:end], r.Count[start:end]
			for field := state.Shared; field < length; field++ {
				state.Context[length-1-field] = r.fields[field][at[field]]
				at[field]++
			}
			if !yield(state) {
				return
			}
		}
	}
}
