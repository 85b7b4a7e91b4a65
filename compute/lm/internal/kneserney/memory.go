package kneserney

import "runtime/debug"

// Memory for each row of a tree and what is made from it, and for each next word of a wide context, which is never all in a tree.
const (
	rowMemory  = 160
	wideMemory = 150
)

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

// treeRows bounds the rows of any tree.
func (e *estimator) treeRows() (rows int64) {
	for _, part := range e.parts {
		rows = max(rows, int64(part.Records*(e.order-len(part.Context))))
	}
	return max(rows, 2*int64(min(wideStep(), e.words())))
}

// turns lets the few contexts with very many next words into the last pass as memory allows.
type turns struct {
	tokens chan struct{}
	budget int64
}

// take runs work on a context with so many next words. If they are many it waits for a turn.
func (t turns) take(words int, work func() error) error {
	if words <= wideStep() {
		return work()
	}
	t.tokens <- struct{}{}
	defer func() { <-t.tokens }()
	if int64(words)*wideMemory > t.budget/16 {
		debug.FreeOSMemory() // what those before have left
	}
	return work()
}
