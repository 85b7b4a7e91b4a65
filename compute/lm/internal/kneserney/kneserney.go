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

	"github.com/markern/markern/compute/job"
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
	// begin forecasts the output, writes what is not rows, and returns the place of each order's rows, in bits.
	begin() ([]int64, error)
	// section returns where the rows of a length of context are written, and flush brings them into the file.
	section(length int) io.WriterAt
	flush() error
	// encodeUnigrams and encodeLevel fill p.out. They run in parallel.
	encodeUnigrams(w *worker, p *piece) error
	encodeLevel(w *worker, p *piece, length int)
	commit(ctx context.Context) error
	close()
}

func estimate(ctx context.Context, ws *job.Workspace, counts *ngram.Counts, options Options, newFormat func(*estimator) format) (Result, error) {
	e := &estimator{Options: options, ws: ws, env: ws.Env(), counts: counts, order: counts.Order, parts: counts.Plan()}
	if err := e.prepare(); err != nil {
		return Result{}, err
	}
	defer e.unigrams.free()
	if err := e.runSurvey(ctx); err != nil {
		return Result{}, err
	}
	result := e.settle()
	f := newFormat(e)
	defer f.close()
	places, err := f.begin()
	if err != nil {
		return Result{}, err
	}
	if err := e.runShuffle(ctx, f.answerWidth()); err != nil {
		return Result{}, err
	}
	if err := e.runOutput(ctx, f, places); err != nil {
		return Result{}, err
	}
	return result, f.commit(ctx)
}

func (e *estimator) words() int { return e.counts.Vocabulary.Len() }

func (e *estimator) threshold(order int) uint64 {
	if len(e.Prune) == 0 {
		return 0
	}
	return e.Prune[min(order, len(e.Prune))-1]
}

func (e *estimator) prepare() (err error) {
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
	if e.survey, err = job.Track[survey](e.ws, "survey"); err != nil {
		return err
	}
	if e.Buckets == nil {
		e.start(e.order, len(e.parts), e.planBuckets())
	}
	e.lengths, e.bucketOf = make([]uint8, v.Len()), make([]uint16, v.Len())
	for b := range e.buckets() {
		for w := e.Buckets[b]; w < e.Buckets[b+1]; w++ {
			e.lengths[w], e.bucketOf[w] = uint8(min(len(v.Bytes(w))+1, 255)), uint16(b)
		}
	}
	return nil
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

// planBuckets cuts the vocabulary into ranges whose contexts fit in memory, or which are a single word.
// </s> has rows but no contexts, so it is always alone.
func (e *estimator) planBuckets() []text.ID {
	const bytesEach = 20
	fits := (e.env.Budget() - e.held()) / 2 / bytesEach / int64(e.env.Workers())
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
