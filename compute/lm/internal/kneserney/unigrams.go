package kneserney

import (
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm/arpa"
	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/mmap"
)

// unigrams is the rows of the empty context, which are dense.
type unigrams struct {
	adjusted *mmap.Array[uint32] // distinct words before each, so at most the vocabulary
	raw      *mmap.Array[uint64] // empty unless needsRawUnigrams
	shape
	discounts [4]float64
	spare     [2]float64 // of the discounted mass, what <unk> gets and what each other word does
	renamed   []text.ID  // the id that each word has in the model, if dropsUnigrams
}

func (e *estimator) needsRawUnigrams() bool { return e.order == 1 || e.threshold(1) > 0 }

func (e *estimator) dropsUnigrams() bool { return e.excluded != nil || e.threshold(1) > 0 }

func (e *estimator) makeUnigrams() (err error) {
	u := &e.unigrams
	if u.adjusted, err = mmap.Make[uint32](e.words()); err != nil {
		return err
	}
	if u.raw = new(mmap.Array[uint64]); e.needsRawUnigrams() {
		u.raw, err = mmap.Make[uint64](e.words())
	}
	return err
}

func (u *unigrams) free() {
	u.adjusted.Free()
	u.raw.Free()
}

func (u *unigrams) add(rows *extensions) {
	adjusted, raw, counts := u.adjusted.Data, u.raw.Data, rows.Counts[:len(rows.Words)]
	for i, w := range rows.Words {
		if adjusted[w] += uint32(counts[i].Adjusted); raw != nil {
			raw[w] += counts[i].Raw
		}
	}
}

// transfer writes the counts to a file or reads them from it, as its one of two copies.
func (u *unigrams) transfer(move func([]byte, int64) (int, error), copyNumber int64) error {
	adjusted, raw := mmap.Bytes(u.adjusted.Data), mmap.Bytes(u.raw.Data)
	at := copyNumber * int64(len(adjusted)+len(raw))
	if _, err := move(adjusted, at); err != nil {
		return err
	}
	_, err := move(raw, at+int64(len(adjusted)))
	return err
}

func (e *estimator) unigramCount(w text.ID) uint64 {
	if e.order == 1 {
		return e.unigrams.raw.Data[w]
	}
	return uint64(e.unigrams.adjusted.Data[w])
}

// keepsUnigram is true even of a word that never occurs, since a list that names it is the vocabulary.
func (e *estimator) keepsUnigram(w text.ID) bool {
	return w < text.FirstWord || (e.excluded == nil || !e.excluded[w]) && (e.threshold(1) == 0 || e.unigrams.raw.Data[w] > e.threshold(1))
}

func (e *estimator) surveyUnigrams() (total totals) {
	u := &e.unigrams
	if e.dropsUnigrams() {
		u.renamed = make([]text.ID, e.words())
	}
	for w := range text.ID(e.words()) {
		count := e.unigramCount(w)
		total.Counts[min(count, 5)]++
		if u.sum += count; u.renamed != nil {
			u.renamed[w] = text.ID(total.Rows)
		}
		if !e.keepsUnigram(w) {
			continue
		}
		u.kept, u.few, u.rows = u.kept+count, u.few+fewOf[class(count)], u.rows+min(count, 1)
		total.Rows++
		total.Text += int64(len(e.counts.Vocabulary.Bytes(w)) + 1)
	}
	return total
}

func (e *estimator) settleUnigrams() {
	u := &e.unigrams
	outcomes := int(e.Totals[0].Rows) - 1 // never <s>
	if e.counts.Settings.Stream {
		outcomes--
	}
	gamma := u.gamma(&e.discounts[0])
	each := gamma / float64(max(outcomes, e.VocabPad))
	if u.discounts, u.spare = e.discounts[0].byCount(), [2]float64{each, each}; e.UnknownTakesAll {
		u.spare = [2]float64{gamma, 0}
	}
}

// prob is p(w), for a word with an adjusted count.
func (u *unigrams) prob(w text.ID, count uint64) float64 {
	return (float64(int64(count))-u.discounts[class(count)])/float64(int64(u.sum)) + u.spare[simd.Bit(w != text.Unknown)]
}

// unigramField is the log10 probability that the row of w holds.
func (e *estimator) unigramField(w text.ID) float32 {
	switch p := e.unigrams.prob(w, e.unigramCount(w)); {
	case w == text.Begin:
		return 0
	case p == 0, w == text.End && e.counts.Settings.Stream:
		return arpa.Never
	default:
		return min(simd.Log10(p), 0)
	}
}

// modelID returns the id that a kept word has in the model.
func (e *estimator) modelID(w text.ID) text.ID {
	if e.unigrams.renamed != nil {
		return e.unigrams.renamed[w]
	}
	return w
}

// saveUnigrams writes the copy that the last checkpoint does not rely on.
func (e *estimator) saveUnigrams(file *job.File) error {
	file.Disown()
	e.UnigramCopy, e.Saved = 1-e.UnigramCopy, true
	return e.unigrams.transfer(file.WriteAt, e.UnigramCopy)
}
