package ngram

import (
	"context"
	"slices"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
)

// Part is a piece of a table that holds whole subtrees of the trie of contexts.
//
// A context with too many records for one part, such as the empty one, is wide. It gets a
// part without records, which the parts of the contexts that extend it follow.
type Part struct {
	// Context is the wide context that the part is, or lies under, with its latest word first.
	Context []text.ID
	Wide    bool
	// Lo and Hi bound the word that extends Context in the records of a part that is not wide.
	Lo, Hi text.ID
	// Records is at least as many as it has.
	Records int
}

// Plan divides the table into parts of some thousands of records, from its index alone.
// Each of the three markers has parts of its own. Even a context of full length may be wide,
// and the parts under it are then ranges of its next words.
func (t *Table) Plan() []Part { return t.planUnder(nil, nil, 0, t.blocks(), t.Order-1) }

// wholeStates is the parts of a plan that splits no state, however large.
func (t *Table) wholeStates() []Part {
	if t.Order == 1 {
		return []Part{{Hi: t.limit}}
	}
	return slices.DeleteFunc(t.planUnder(nil, nil, 0, t.blocks(), t.Order-2), func(p Part) bool { return p.Wide })
}

// planUnder plans a wide context, which the blocks from first up to end start within. No wide one is longer than longest.
func (t *Table) planUnder(parts []Part, context []text.ID, first, end, longest int) []Part {
	parts = append(parts, Part{Context: context, Wide: true})
	depth, target := len(context), 8*blockMean(t.Order)
	lo, gathered := text.ID(0), 0
	cutAt := func(hi text.ID) {
		for lo < hi {
			part := Part{Context: context, Lo: lo, Hi: hi}
			if depth == 0 && lo < text.FirstWord {
				part.Hi = lo + 1
			}
			for block, end := t.covering(part.bounds()); block < end; block++ {
				part.Records += int(t.entry(block).records())
			}
			parts, lo, gathered = append(parts, part), part.Hi, 0
		}
	}
	for block := first; block < end; {
		start, word, records := block, t.entry(block).key()[depth], 0
		for ; block < end && t.entry(block).key()[depth] == word; block++ {
			records += int(t.entry(block).records())
		}
		if gathered+records > target {
			cutAt(word)
		}
		if gathered += records; records > target && depth < longest {
			parts, lo, gathered = t.planUnder(parts, append(slices.Clip(context), word), start, block, longest), word+1, 0
		}
	}
	cutAt(t.limit)
	return parts
}

func (p Part) bounds() (lo, hi []text.ID) {
	return append(slices.Clip(p.Context), p.Lo), append(slices.Clip(p.Context), p.Hi)
}

// ReadPart sets r to the records of a part that is not wide.
func (t *Table) ReadPart(r *Records, p Part) error {
	lo, hi := p.bounds()
	return t.Read(r, lo, hi)
}

// Each reads the table in parallel, in runs that split no state. Work gets each run, with
// numbers as in job.Pipeline below Env.Workers and its Slots; finish then gets them in order.
// Either may be nil.
func (t *Table) Each(ctx context.Context, env job.Env, name string, work func(worker, slot int, r *Records) error, finish func(slot int, r *Records) error) error {
	parts := t.wholeStates()
	phase := env.Begin(name, t.Records, "n-grams")
	defer phase.End()
	workers := env.ForItems(len(parts)).LightWorkers(workerMemory)
	runs := make([]Records, job.Slots(workers))
	return job.InOrder(ctx, workers, 0, len(parts), func(worker, slot, i int) error {
		if err := t.ReadPart(&runs[slot], parts[i]); err != nil || work == nil {
			return err
		}
		return work(worker, slot, &runs[slot])
	}, func(slot, _ int) error {
		if phase.Add(int64(runs[slot].Len())); finish == nil {
			return nil
		}
		return finish(slot, &runs[slot])
	})
}
