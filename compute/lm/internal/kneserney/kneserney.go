// Package kneserney estimates interpolated modified Kneser-Ney models from sorted counts,
// in memory that depends on the vocabulary alone.
//
// Counts are sorted by context, latest word first, so a part of them holds every lower
// order of its own contexts. Only the backoff of a row lies elsewhere: under the row's
// last word. So there are three passes, each parallel and each resumable.
//
//  1. The survey finds the adjusted counts of each part. It totals what the discounts and
//     the output's size need, and notes each context's shape and each row's last word.
//  2. The shuffle turns shapes into backoffs, and deals them out to the rows. That needs no
//     sort: the rows that end in w come in the same order as the contexts whose latest word is w.
//  3. The last pass finds the adjusted counts again, interpolates, and writes all orders at once.
package kneserney

import (
	"context"
	"io"
	"slices"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/tiny"
)

// Options shape the model.
type Options struct {
	// Prune drops the n-grams of each order that occur at most this often. It does not fall, and its last entry repeats.
	Prune []uint64
	// Keep is the path of a word list. N-grams with other words are dropped.
	Keep string
	// VocabPad is the least number of words over which the unigrams' spare mass is spread.
	VocabPad int
	// UnknownTakesAll gives all that mass to <unk>, as SRILM does.
	UnknownTakesAll bool
}

// Result describes the model.
type Result struct {
	NGrams    []int64     `json:"ngrams"`
	Discounts []Discounts `json:"discounts"`
	// Fallback is the orders whose discounts could not be estimated.
	Fallback []int `json:"fallback_orders"`
}

// estimator is what the passes share. It is read-only while workers run, except as their comments say.
type estimator struct {
	Options
	ws     *job.Workspace
	env    job.Env
	counts *ngram.Counts
	order  int
	parts  []ngram.Part
	out    *job.Output

	// What the earlier passes wrote.
	manifests, answers, firsts io.ReaderAt

	excluded []bool   // by word, if there is a Keep list
	lengths  []uint8  // of each word and its separator, up to 255
	bucketOf []uint16 // by word

	*survey
	unigrams  unigrams
	discounts []Discounts // by order, from 1
}

// format is a kind of output.
type format interface {
	// answerWidth is how many uint32 a row gets from the shuffle.
	answerWidth() int
	// bits returns the size of some rows of an order.
	bits(order int, rows totals) int64
	// lay forecasts the output, writes what is not rows, and returns the place of each order's rows, in bits.
	// Those are nil if the output can only be appended to.
	lay() ([]int64, error)
	// open returns where the rows go.
	open() (sink, error)
	// encodeUnigrams and encodeLevel fill p.out. They run in parallel.
	encodeUnigrams(w *worker, p *piece) error
	encodeLevel(w *worker, p *piece, length int)
	commit(ctx context.Context) error
}

// sink takes the rows for each length of context as a stream of its own.
type sink interface {
	Stream(length int) io.WriterAt
	Flush() error
	Close()
}

// direct is a sink that writes at once.
type direct struct{ *job.File }

func (d direct) Stream(int) io.WriterAt { return d.File }
func (direct) Flush() error             { return nil }
func (direct) Close()                   {}

func newEstimator(ws *job.Workspace, counts *ngram.Counts, options Options) *estimator {
	parts := counts.Plan()
	return &estimator{Options: options, ws: ws, env: ws.Env().ForItems(len(parts)), counts: counts, order: counts.Order, parts: parts}
}

// Write estimates the model of counts into out, and commits that. It is ARPA, unless w lays a model file out in out.
func Write(ctx context.Context, ws *job.Workspace, out *job.Output, w *container.Writer, counts *ngram.Counts, options Options) (Result, error) {
	e := newEstimator(ws, counts, options)
	defer e.unigrams.free()
	if err := e.prepare(ws, (e.env.Budget()-e.held())/2/bucketMemory/int64(e.env.Workers())); err != nil {
		return Result{}, err
	}
	if err := e.runSurvey(ctx, len(e.parts)); err != nil {
		return Result{}, err
	}
	result, f := e.settle(), e.format(out, w)
	places, err := f.lay()
	if err != nil {
		return Result{}, err
	}
	if err := e.runShuffle(ctx, f.answerWidth(), 0, len(e.Requests)); err != nil {
		return Result{}, err
	}
	if err := ws.Drop("lanes"); err != nil {
		return Result{}, err
	}
	state, err := job.Track[outputState](ws, "output")
	if err != nil {
		return Result{}, err
	}
	if state.Slots == nil {
		*state = e.startOutput(places)
	}
	rows, err := f.open()
	if err != nil {
		return Result{}, err
	}
	defer rows.Close()
	if err := e.runOutput(ctx, f, rows, state, e.items()); err != nil {
		return Result{}, err
	}
	return result, f.commit(ctx)
}

func (e *estimator) format(out *job.Output, w *container.Writer) format {
	if e.out = out; w == nil {
		return &arpaFormat{e}
	}
	rows, slots := make([]int64, e.order), make([]int64, e.order)
	for i, total := range e.Totals {
		rows[i], slots[i] = total.Rows, total.Slots
	}
	m := &modelFormat{estimator: e, container: w, header: trie.NewHeader(rows, slots)}
	m.header.Smoothing, m.header.Tokens = Name, e.counts.Tokens
	return m
}

func (e *estimator) words() int { return e.counts.Vocabulary.Len() }

func (e *estimator) threshold(order int) uint64 {
	if len(e.Prune) == 0 {
		return 0
	}
	return e.Prune[min(order, len(e.Prune))-1]
}

// prepare takes up the survey of a workspace, or starts it with buckets of at most so many records.
func (e *estimator) prepare(ws *job.Workspace, fits int64) (err error) {
	v := e.counts.Vocabulary
	if e.Keep != "" {
		e.excluded = slices.Repeat([]bool{true}, v.Len())
		clear(e.excluded[:text.FirstWord])
		err := text.ReadList(e.Keep, e.counts.Settings.Lowercase, func(word []byte) error {
			id, _ := v.Lookup(word)
			e.excluded[id] = false
			return nil
		})
		if err != nil {
			return err
		}
	}
	if e.survey, err = job.Track[survey](ws, "survey"); err != nil {
		return err
	}
	if e.Buckets == nil {
		e.start(e.order, len(e.parts), e.planBuckets(fits))
	}
	e.bucketOf = make([]uint16, v.Len())
	for b := range e.buckets() {
		words := e.bucketOf[e.Buckets[b]:e.Buckets[b+1]]
		for i := range words {
			words[i] = uint16(b)
		}
	}
	return e.makeUnigrams()
}

// spellings returns the bytes of each word with its separator, in the space of dst.
func (e *estimator) spellings(dst []int32, words []text.ID) []int32 {
	dst = resize(dst, len(words))
	var anyLong int32
	for i, w := range words {
		dst[i] = int32(e.lengths[w])
		anyLong |= dst[i] + 1
	}
	for i := 0; anyLong > 255 && i < len(dst); i++ {
		if dst[i] == 255 {
			dst[i] = int32(len(e.counts.Vocabulary.Bytes(words[i])) + 1)
		}
	}
	return dst
}

// bucketRecords is the size of bucket whose shuffle stays in the cache.
func bucketRecords() int64 { return int64(tiny.Or(1<<20, 40)) }

// bucketMemory is the most that the shuffle takes for each record of a bucket.
const bucketMemory = 20

// planBuckets cuts the vocabulary into ranges whose contexts fit in memory, or which are a single word.
// </s> has rows but no contexts, so it is always alone.
func (e *estimator) planBuckets(fits int64) []text.ID {
	target := int(max(min(max(bucketRecords(), e.counts.Records/256), fits), e.counts.Records/10_000, 1))
	bounds, gathered := []text.ID{0}, 0
	for i := 1; i < len(e.parts); {
		first, records := firstWord(e.parts[i]), e.parts[i].Records
		for i++; i < len(e.parts) && firstWord(e.parts[i]) == first; i++ {
			records += e.parts[i].Records
		}
		if first > 0 && (gathered+records > target || first == text.End || first == text.FirstWord) {
			bounds, gathered = append(bounds, first), 0
		}
		gathered += records
	}
	return append(bounds, text.ID(e.words()))
}

// firstWord returns the lowest latest word of the contexts of a part other than the root.
func firstWord(p ngram.Part) text.ID {
	if len(p.Context) > 0 {
		return p.Context[0]
	}
	return p.Lo
}

// gather returns table's entry for each of ids, in the space of dst. So tight a loop overlaps its cache misses.
func gather[T comparable](dst, table []T, ids []text.ID) []T {
	dst = resize(dst, len(ids))
	for i, id := range ids {
		dst[i] = table[id]
	}
	return dst
}

func resize[T comparable](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
