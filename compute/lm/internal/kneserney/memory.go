package kneserney

import (
	"runtime/debug"

	"github.com/markern/markern/compute/ngram"
)

// rowMemory is about what a tree, and what is made from it, take for each row.
const rowMemory = 160

// held is the memory that stays in use through every pass.
func (e *estimator) held() int64 {
	perWord := 3 + 4 + min(len(e.excluded), 1)
	if e.needsRawUnigrams() {
		perWord += 8
	}
	if e.dropsUnigrams() {
		perWord += 4
	}
	return e.counts.Vocabulary.Size() + e.counts.IndexSize() + int64(perWord*e.words()+128*len(e.parts))
}

// crew is the workers of a pass that fit in memory. Each keeps room for an ordinary part. The few
// parts far larger than that, which are contexts with very many next words, take turns in what is left.
type crew struct {
	workers  int
	ordinary int64 // rows
	turns    chan struct{}
	tight    bool
}

// hire plans a pass whose largest part has so many rows, each of which takes extra bytes more than in a survey.
func (e *estimator) hire(what string, fixed, largest, extra int64) (*crew, error) {
	c := &crew{ordinary: min(largest, int64(2*e.counts.PartRecords()*e.order))}
	fixed += e.held()
	each, large := c.ordinary*(rowMemory+extra), (largest-c.ordinary)*(rowMemory+extra)
	var err error
	if c.workers, err = e.env.Fit(what, fixed+large, each); err != nil {
		return nil, err
	}
	turns, _ := e.env.Fit(what, fixed+int64(c.workers)*each, large) // one fits, as was just seen
	c.turns, c.tight = make(chan struct{}, max(turns, 1)), e.env.Budget() < 4*(fixed+int64(c.workers)*(each+large))
	return c, nil
}

// take runs work on a part of so many rows. If that is large it waits for a turn, and afterwards calls shed to give up the space.
func (c *crew) take(rows int64, work func() error, shed func()) error {
	if rows <= c.ordinary {
		return work()
	}
	c.turns <- struct{}{}
	defer func() {
		if shed(); c.tight {
			debug.FreeOSMemory()
		}
		<-c.turns
	}()
	return work()
}

// rowsOf bounds the rows of the tree of a part that is not wide.
func (e *estimator) rowsOf(part ngram.Part) int64 {
	return int64(part.Records * (e.order - len(part.Context)))
}
