package ngram

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/tiny"
	"github.com/markern/markern/mmap"
)

// counter turns records into a table. What fits in memory is sorted at once. More
// is sorted in runs, which are merged by sorting them again a range at a time, so
// that one sort serves every size of job.
type counter struct {
	*counterState
	ws     *job.Workspace
	name   string // of its state and scratch files
	fields int
	limit  text.ID
	held   int64 // bytes that the caller keeps in memory meanwhile

	*layout
	arena    *mmap.Array[uint64]
	capacity int // of the arena, in keys
	workers  int
}

type counterState struct {
	Piece   int // the first that is in no run
	Runs    []*sinkState
	Made    int // runs so far, which number their files
	Merging *mergeState
	Result  sinkState
	Done    bool
}

// mergeState is a merge of the first Inputs runs, done up to From.
type mergeState struct {
	Inputs int
	Into   *sinkState // nil for the result
	From   []text.ID
	Held   encoded // the last block, which the next range may add to
}

// sinkState is a table in the making.
type sinkState struct {
	Name              string
	Bytes, IndexBytes int64
	Totals            Totals
}

// target is where the blocks of a table go: a place in a file, or scratch if the file is nil.
type target struct {
	file *job.File
	base int64
}

// maxCapacity bounds a sort, and so the time between checkpoints, for each thread.
func maxCapacity() int { return tiny.Or(1<<27, 70) }

// workerMemory covers a worker's buffers, and the input that it has mapped in.
const workerMemory = 8 << 20

// count makes a table of the records of in. Once it has no more use for them it calls drained.
func (c *counter) count(ctx context.Context, in source, to target, drained func() error) (t *Table, err error) {
	if c.counterState, err = job.Track[counterState](c.ws, c.name); err != nil {
		return nil, err
	}
	c.Result.Name = c.name
	defer func() { c.arena.Free() }()
	if !c.Done && c.Piece >= 0 {
		if err := c.makeRuns(ctx, in, to); err != nil {
			return nil, err
		}
	}
	if c.Piece = -1; drained != nil {
		if err := drained(); err != nil {
			return nil, err
		}
	}
	for !c.Done {
		if err := c.merge(ctx, to); err != nil {
			return nil, err
		}
	}
	return c.open(&c.Result, to)
}

// prepare sizes the arena for up to so many records.
func (c *counter) prepare(records int64, maxCount uint64, held int64) (err error) {
	env := c.ws.Env().ForItems(int(records / int64(8*blockMean(c.fields))))
	c.layout = newLayout(c.fields, c.limit, maxCount)
	// Sorting a giant shard takes as much again as the arena, and the other shards a quarter.
	perKey, least := int64(8*c.width*9/4), int64(16*max(blockLimit(c.fields), tokensPerPiece()))
	if c.workers, err = env.Fit("counting with this vocabulary", held+min(least, records)*perKey, workerMemory); err != nil {
		return err
	}
	spare := env.Budget() - job.ProcessOverhead - held
	c.workers = int(min(int64(c.workers), max(1, spare/3/workerMemory)))
	room := min((spare-int64(c.workers)*workerMemory)/perKey, int64(maxCapacity()*c.workers))
	c.capacity = int(min(records, max(room, least)))
	c.arena.Free()
	c.arena, err = mmap.Make[uint64](c.capacity * c.width)
	return err
}

func (c *counter) makeRuns(ctx context.Context, in source, to target) error {
	maxCount, total := in.extent()
	if total >= 1<<63 {
		return errors.New("the counts add up to more than 2^63; scale the repeat counts down")
	}
	var records, done int64
	for piece := range in.pieces() {
		if records += int64(in.size(piece)); piece < c.Piece {
			done = records
		}
	}
	if err := c.prepare(records, max(maxCount, 1), c.held); err != nil {
		return err
	}
	phase := c.ws.Env().Begin("count", records, "n-grams")
	defer phase.End()
	phase.Add(done)
	for !c.Done && (c.Piece < in.pieces() || c.Piece == 0) {
		first, end, size := c.Piece, c.Piece, 0
		for ; end < in.pieces() && size+in.size(end) <= c.capacity; end++ {
			size += in.size(end)
		}
		keys, err := c.sortLoad(ctx, load{pieces: end - first, costly: in.costly(), fill: func(piece int, p *packer) ([]uint64, error) { return in.fill(first+piece, p) }})
		if err != nil {
			return err
		}
		run, place, only := &sinkState{Name: fmt.Sprint(c.name, "-run-", c.Made)}, target{}, first == 0 && end == in.pieces()
		if only {
			run.Name, place = c.name, to
		}
		if err := c.write(ctx, keys, run, place, nil); err != nil {
			return err
		}
		phase.Add(int64(size))
		if c.Piece, c.Done = end, only; only {
			c.Result = *run
		} else if c.Runs, c.Made = append(c.Runs, run), c.Made+1; c.Made == 1 {
			if err := c.forecast(run, float64(records)/float64(size)); err != nil {
				return err
			}
		}
		if err := c.ws.Checkpoint(); err != nil {
			return err
		}
	}
	return nil
}

// forecast stops the job if the first of so many runs shows that the rest will not fit.
func (c *counter) forecast(first *sinkState, runs float64) error {
	need := int64(float64(first.Bytes) * runs)
	c.ws.Env().Note(fmt.Sprintf("out of core: about %.0f sorted runs, which take %s of scratch space, and up to as much again to merge", runs+0.5, job.Bytes(need)))
	file, err := c.ws.File(first.Name)
	if err != nil {
		return err
	}
	return file.Expect(need-first.Bytes, "sorting the counts")
}

func (c *counter) files(s *sinkState, to target) (data target, index *job.File, err error) {
	if to.file == nil {
		if to.file, err = c.ws.File(s.Name); err != nil {
			return to, nil, err
		}
	}
	index, err = c.ws.File(s.Name + "-index")
	return to, index, err
}

// write appends sorted keys to a table. If held is set, it gets the last block in place of the table.
func (c *counter) write(ctx context.Context, keys []uint64, s *sinkState, to target, held *encoded) error {
	to, index, err := c.files(s, to)
	if err != nil {
		return err
	}
	n, stride := len(keys)/c.width, 64*blockMean(c.fields)
	encoders, outs := make([]encoder, c.workers), make([]encoded, job.Slots(c.workers))
	return job.InOrder(ctx, c.workers, 0, (n+stride-1)/stride, func(worker, slot, i int) error {
		e, out := encoders[worker], outs[slot] // copies, so that workers share no cache line
		e.layout = c.layout
		out.reset()
		e.encode(keys, i*stride, min((i+1)*stride, n), &out, held)
		encoders[worker], outs[slot] = e, out
		return nil
	}, func(slot, i int) error {
		if s.Name == c.name && held == nil { // the arena's last use, so the blocks can have its memory
			c.arena.Forget(max(0, 8*c.width*(i-1)*stride-2<<20), 8*c.width*i*stride)
		}
		return s.append(&outs[slot], c.fields, to, index)
	})
}

func (s *sinkState) append(out *encoded, fields int, to target, index *job.File) error {
	for e := range slices.Chunk(out.Index, entryKey+fields) {
		entry(e).setOffset(s.Bytes + entry(e).offset())
	}
	if _, err := to.file.WriteAt(out.Data, to.base+s.Bytes); err != nil {
		return err
	}
	s.Bytes += int64(len(out.Data))
	s.Totals.add(out.Totals)
	return index.Append(mmap.Bytes(out.Index), &s.IndexBytes)
}

func (c *counter) open(s *sinkState, to target) (*Table, error) {
	to, index, err := c.files(s, to)
	if err != nil {
		return nil, err
	}
	t := c.table(io.NewSectionReader(to.file, to.base, s.Bytes), make([]uint32, s.IndexBytes/4), s.Totals)
	_, err = index.ReadAt(mmap.Bytes(t.index), 0)
	return t, err
}

func (c *counter) table(data io.ReaderAt, index []uint32, totals Totals) *Table {
	return &Table{Order: c.fields, Totals: totals, name: "a scratch file", limit: c.limit, data: data, index: index}
}

// merge merges as many runs as memory allows, into another run or the result.
func (c *counter) merge(ctx context.Context, to target) error {
	var (
		all     Totals
		indexes int64
	)
	for _, run := range c.Runs {
		all.Records, all.MaxCount, indexes = all.Records+run.Totals.Records, all.MaxCount+run.Totals.MaxCount, indexes+run.IndexBytes
	}
	if err := c.prepare(all.Records+int64(blockLimit(c.fields)), all.MaxCount, c.held+indexes); err != nil {
		return err
	}
	if c.Merging == nil {
		// Each run may bring two blocks that a range only touches.
		c.Merging = &mergeState{Inputs: min(len(c.Runs), max(2, c.capacity/blockLimit(c.fields)/4), 512)}
		if c.Merging.Inputs < len(c.Runs) {
			c.Merging.Into, c.Made = &sinkState{Name: fmt.Sprint(c.name, "-run-", c.Made)}, c.Made+1
		}
	}
	m, into := c.Merging, &c.Result
	if m.Into != nil {
		into, to = m.Into, target{}
	}
	var (
		runs  []*Table
		spent []string
	)
	for _, run := range c.Runs[:m.Inputs] {
		t, err := c.open(run, target{})
		if err != nil {
			return err
		}
		runs, spent = append(runs, t), append(spent, run.Name, run.Name+"-index")
	}
	if err := c.mergeRanges(ctx, runs, into, to); err != nil {
		return err
	}
	if c.Runs, c.Merging, c.Done = c.Runs[m.Inputs:], nil, m.Into == nil; !c.Done {
		c.Runs = append(c.Runs, m.Into)
	}
	return c.ws.Drop(spent...)
}

func (c *counter) mergeRanges(ctx context.Context, runs []*Table, into *sinkState, to target) error {
	m, total := c.Merging, 0
	for _, run := range runs {
		total += run.blocks()
	}
	phase := c.ws.Env().Begin("merge", int64(total), "blocks")
	defer phase.End()
	for {
		held := wholeTable(c.table(bytes.NewReader(m.Held.Data), m.Held.Index, Totals{}))
		sources, lo := []source{held}, m.From
		if held.pieces() > 0 {
			lo = held.entry(0).key()
		}
		hi, done := nextBound(runs, m.From, c.capacity-int(m.Held.Totals.Records)), 0
		for _, run := range runs {
			first, end := run.covering(m.From, hi)
			sources, done = append(sources, &blocks{Table: run, first: first, end: end, lo: m.From, hi: hi}), done+end
		}
		if hi != nil && slices.Compare(hi, m.From) <= 0 {
			return errors.New("this merge began with more memory; raise --memory to what it was")
		}
		in := join(sources...)
		keys, err := c.sortLoad(ctx, load{pieces: in.pieces(), fill: in.fill, costly: true, lo: lo, hi: hi})
		if err != nil {
			return err
		}
		if hi == nil {
			phase.Add(int64(total) - phase.Done())
			return c.write(ctx, keys, into, to, nil)
		}
		m.Held, m.From = encoded{}, slices.Clone(hi)
		if err := c.write(ctx, keys, into, to, &m.Held); err != nil {
			return err
		}
		phase.Add(int64(done) - phase.Done())
		if err := c.ws.Checkpoint(); err != nil {
			return err
		}
	}
}

// nextBound returns the furthest key, or nil for the end, up to which the blocks of runs from lo on hold at most room records.
func nextBound(runs []*Table, lo []text.ID, room int) []text.ID {
	next := make([]int, len(runs))
	for i, run := range runs {
		next[i], _ = run.covering(lo, nil)
	}
	for {
		var least entry
		leastRun := -1
		for i, run := range runs {
			if next[i] < run.blocks() && (least == nil || slices.Compare(run.entry(next[i]).key(), least.key()) < 0) {
				least, leastRun = run.entry(next[i]), i
			}
		}
		if least == nil {
			return nil
		}
		if room -= int(least.records()); room < 0 {
			return least.key()
		}
		next[leastRun]++
	}
}
