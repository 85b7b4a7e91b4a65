package ngram

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
)

// ListOptions choose the rows of a frequency list.
type ListOptions struct {
	Orders  []int  // the default is all
	AtLeast uint64 // only n-grams that occur this often
	Top     int64  // at most this many of each order; 0 is all
	Markers bool   // also n-grams with <s> or </s>
	Raw     bool   // never guard an n-gram that a spreadsheet would take for a formula
}

// WriteList writes a frequency list as TSV: order by order, by falling count, and ties
// by the words' first appearance. The rate is among the n-grams of that order which the
// list would have without AtLeast and Top.
func (c *Counts) WriteList(ctx context.Context, env job.Env, out *job.Output, options ListOptions) error {
	orders := slices.Compact(slices.Sorted(slices.Values(options.Orders)))
	for n := 1; len(options.Orders) == 0 && n <= c.Order; n++ {
		orders = append(orders, n)
	}
	if orders[0] < 1 || orders[len(orders)-1] > c.Order {
		return job.UsageError(fmt.Sprintf("%s has the orders 1 to %d; choose among those", c.name, c.Order))
	}
	if _, err := io.WriteString(out, "ngram\torder\tcount\tper_million\n"); err != nil {
		return err
	}
	for _, n := range orders {
		list := &list{Counts: c, ListOptions: options, n: n, ws: job.Scratch(env)}
		err := list.write(ctx, out)
		if list.ws.Close(); err != nil {
			return err
		}
	}
	return nil
}

// list is the rows of one order.
type list struct {
	*Counts
	ListOptions
	n      int
	ws     *job.Workspace
	total  float64
	counts []uint64 // those that the list has, falling
}

func (l *list) counter(name string, fields int, limit text.ID) *counter {
	return &counter{ws: l.ws, name: name, fields: fields, limit: limit, held: l.Vocabulary.Size() + 2*l.IndexSize()}
}

func (l *list) write(ctx context.Context, out *job.Output) (err error) {
	table := l.Table
	if l.n < l.Order {
		if table, err = l.counter("counts", l.n, l.limit).count(ctx, join(wholeTable(table)), target{}, nil); err != nil {
			return err
		}
		table.phantoms = l.phantoms
	}
	if err := l.survey(ctx, table); err != nil || len(l.counts) == 0 {
		return err
	}
	// The rank of the count leads each key, so the counter's sort puts the rows in order.
	ranked := wholeTable(table)
	ranked.arrange = l.arrange
	if table, err = l.counter("ranked", l.n+1, max(l.limit, text.ID(len(l.counts)))).count(ctx, ranked, target{}, nil); err != nil {
		return err
	}
	return l.print(ctx, table, out)
}

// listed tells whether the record whose context has these two oldest words belongs in the list.
// A word that the context is too short for is given as FirstWord.
func (l *list) listed(oldest, second, next text.ID) bool {
	if l.ListOptions.Markers && !l.Settings.Stream {
		return second != text.Begin
	}
	return oldest != text.Begin && next != text.End
}

// each calls visit with the place of each record that belongs in the list. Columns are as in Table.
func (l *list) each(columns [][]text.ID, visit func(i int)) {
	for i, next := range columns[l.n-1] {
		oldest, second := text.FirstWord, text.FirstWord
		if l.n > 1 {
			oldest = columns[l.n-2][i]
		}
		if l.n > 2 {
			second = columns[l.n-3][i]
		}
		if l.listed(oldest, second, next) {
			visit(i)
		}
	}
}

// survey finds the distinct counts that the list will have. There are at most sqrt(2 × tokens).
func (l *list) survey(ctx context.Context, table *Table) error {
	rows := map[uint64]int64{}
	var columns [][]text.ID
	err := table.Each(ctx, l.ws.Env(), "rank", nil, func(_ int, r *Records) error {
		columns = r.expand(columns)
		l.each(columns, func(i int) { rows[r.Count[i]]++ })
		return nil
	})
	var listed int64
	for _, count := range slices.Backward(slices.Sorted(maps.Keys(rows))) {
		if l.total += float64(count) * float64(rows[count]); count >= l.AtLeast && (l.Top == 0 || listed < l.Top) {
			l.counts, listed = append(l.counts, count), listed+rows[count]
		}
	}
	return err
}

// arrange makes the records (rank, first word, ..., last word).
func (l *list) arrange(columns [][]text.ID, counts []uint64) ([][]text.ID, []uint64) {
	ranks, kept := make([]text.ID, len(counts)), 0
	l.each(columns, func(i int) {
		rank, found := slices.BinarySearchFunc(l.counts, counts[i], func(a, b uint64) int { return cmp.Compare(b, a) })
		for _, column := range columns {
			column[kept] = column[i]
		}
		if ranks[kept], counts[kept] = text.ID(rank), 1; found {
			kept++
		}
	})
	arranged := [][]text.ID{ranks[:kept]}
	for field := l.n - 2; field >= 0; field-- {
		arranged = append(arranged, columns[field][:kept])
	}
	return append(arranged, columns[l.n-1][:kept]), counts[:kept]
}

func (l *list) print(ctx context.Context, table *Table, out *job.Output) error {
	tails := make([][]byte, len(l.counts))
	for rank, count := range l.counts {
		tails[rank] = fmt.Appendf(nil, "\t%d\t%d\t%.6g\n", l.n, count, 1e6*float64(count)/l.total)
	}
	type page struct {
		Records
		columns         [][]text.ID
		row, text, sent []byte
		compressed      []byte
	}
	env := l.ws.Env()
	phase := env.Begin("write", table.Records, "n-grams")
	defer phase.End()
	left, blocks := []int64{cmp.Or(l.Top, table.Records)}, 0 // rows to write from each block on
	for ; blocks < table.blocks() && left[blocks] > 0; blocks++ {
		left = append(left, left[blocks]-int64(table.entry(blocks).records()))
	}
	workers := env.ForItems(blocks / 4).LightWorkers(workerMemory)
	pages := make([]page, job.Slots(workers))
	return job.InOrder(ctx, workers, 0, blocks, func(_, slot, block int) (err error) {
		p := &pages[slot]
		if err := table.readBlocks(&p.Records, block, block+1, nil, nil); err != nil {
			return err
		}
		p.columns, p.text = p.expand(p.columns), p.text[:0]
		for i, rank := range p.columns[0][:min(int64(p.Len()), left[block])] {
			p.row = p.row[:0]
			for _, column := range p.columns[1:] {
				p.row = append(append(p.row, l.Vocabulary.Bytes(column[i])...), ' ')
			}
			if l.Raw {
				p.text = append(p.text, p.row...)
			} else {
				p.text = job.AppendCell(p.text, p.row)
			}
			p.text = append(p.text[:len(p.text)-1], tails[rank]...)
		}
		p.sent, err = out.Encode(p.text, &p.compressed)
		return err
	}, func(slot, _ int) error {
		phase.Add(int64(pages[slot].Len()))
		return out.Append(pages[slot].sent)
	})
}
