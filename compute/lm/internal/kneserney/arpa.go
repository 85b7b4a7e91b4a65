package kneserney

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"unsafe"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm/arpa"
	"github.com/markern/markern/mmap"
)

type arpaFormat struct{ *estimator }

func (*arpaFormat) answerWidth() int { return 1 }

func (a *arpaFormat) bits(order int, rows totals) int64 {
	return 8 * (rows.Text + rows.Rows*int64(arpa.RowOverhead(order == a.order)))
}

// before returns what precedes the rows of an order.
func (a *arpaFormat) before(order int) []byte {
	if order > 1 {
		return arpa.Section(order)
	}
	rows := make([]int64, a.order)
	for i, total := range a.Totals {
		rows[i] = total.Rows
	}
	return append(arpa.Header(rows), arpa.Section(1)...)
}

// measure returns the place of each order's rows, in bits, and the bytes up to the last row's end.
func (a *arpaFormat) measure() (places []int64, size int64) {
	for i, total := range a.Totals {
		size += int64(len(a.before(i + 1)))
		places, size = append(places, 8*size), size+a.bits(i+1, total)/8
	}
	return places, size
}

func (a *arpaFormat) lay() ([]int64, error) {
	places, size := a.measure()
	if size > 1<<30 {
		a.env.Note(fmt.Sprintf("the ARPA text takes %s", job.Bytes(size)))
	}
	file := a.out.Plain()
	if file == nil {
		return nil, a.out.ExpectCompressed(size, "the ARPA file")
	}
	if err := file.ExpectSize(size, "the ARPA file"); err != nil {
		return nil, err
	}
	for i, place := range places {
		before := a.before(i + 1)
		if _, err := file.WriteAt(before, place/8-int64(len(before))); err != nil {
			return nil, err
		}
	}
	return places, nil
}

func (a *arpaFormat) open() (sink, error) {
	if a.out.Plain() == nil {
		return direct{}, nil
	}
	_, size := a.measure()
	return a.out.Plain().Streams(a.order, size)
}

func (a *arpaFormat) commit(context.Context) error {
	if a.out.Plain() != nil {
		_, a.out.Size = a.measure()
	}
	if _, err := io.WriteString(a.out, arpa.End); err != nil {
		return err
	}
	return a.out.Commit()
}

func (a *arpaFormat) encodeUnigrams(k *worker, p *piece) error {
	p.answers[0] = resize(p.answers[0], int(p.to-p.from))
	if a.order > 1 {
		if _, err := a.firsts.ReadAt(mmap.Bytes(p.answers[0]), a.firstsAt(1, p.from, 1)); err != nil {
			return err
		}
	}
	page, n := &k.page, int(p.to-p.from)
	k.ids, page.Text, page.LogProbs, page.Backoffs = k.ids[:0], p.out[0].Bytes, make([]float32, 0, n), make([]float32, 0, n)
	for w := p.from; w < p.to; w++ {
		if a.keepsUnigram(w) {
			k.ids, page.LogProbs, page.Backoffs = append(k.ids, w), append(page.LogProbs, a.unigramField(w)), append(page.Backoffs, math.Float32frombits(p.answers[0][w-p.from]))
		}
	}
	a.counts.Vocabulary.Spell(&k.spelt, k.ids)
	page.Spell(&k.spelt, 1, a.order == 1)
	p.out[0].Bytes, p.out[0].Bits = page.Text, 8*int64(len(page.Text))
	return nil
}

// span is the words of a row, in the text of its level.
type span struct{ start, size int }

// copySlack is how far past the end of some words they are read and written, since copies have fixed sizes.
const copySlack = 64

// spellBase spells the rows of the base level, without numbers.
func (a *arpaFormat) spellBase(k *worker) {
	var context []byte
	for _, w := range slices.Backward(k.under) {
		context = append(append(context, a.counts.Vocabulary.Bytes(w)...), ' ')
	}
	a.counts.Vocabulary.Spell(&k.spelt, k.words.ids)
	k.spans[0], k.baseText = resize(k.spans[0], len(k.words.ids)), k.baseText[:0]
	for i, start := range k.spelt.Starts[:len(k.words.ids)] {
		word := k.spelt.Text[start : k.spelt.Starts[i+1]-1]
		k.spans[0][i] = span{len(k.baseText), len(context) + len(word)}
		k.baseText = append(append(k.baseText, context...), word...)
	}
	k.baseText = slices.Grow(k.baseText, copySlack)
}

// encodeLevel spells each row as its oldest word and then the words of the row below, which are already spelt.
func (a *arpaFormat) encodeLevel(k *worker, p *piece, length int) {
	l, lower := &k.levels[length], p.out[length-1].Bytes
	if length == p.base+1 {
		a.spellBase(k)
		lower = k.baseText
	}
	a.counts.Vocabulary.Spell(&k.spelt, l.oldest)
	k.page.LogProbs = k.logProbs
	k.spans[0], k.spans[1] = resize(k.spans[1], len(l.rows)), k.spans[0]
	out := &p.out[length]
	if k.opens {
		size := int(p.level(length, a.buckets()).text) + arpa.RowOverhead(length+1 == a.order)*max(len(l.rows), p.wideWords)
		out.Bytes = resize(out.Bytes, size+copySlack)[:0]
		k.page.Backoffs = mmap.Cast[float32](mmap.Bytes(p.answers[length]))
		k.backoffs = k.page.BackoffDigits()
	}
	out.Bytes = out.Bytes[:k.spellRows(out.Bytes, l.rows, lower[:cap(lower)])]
	out.Bits = 8 * int64(len(out.Bytes))
}

// spellRows writes the kept rows after out, within its capacity, and returns their end.
func (k *worker) spellRows(out []byte, rows []row, lower []byte) (at int) {
	const numberField = arpa.NumberSize + 1
	probs, backoffs := k.page.LogProbDigits(), k.backoffs
	out, at = out[:cap(out)], len(out)
	for i := range rows {
		r := &rows[i]
		if r.status != kept {
			continue
		}
		bounds, rest := (*[2]int)(k.spelt.Starts[r.context:]), k.spans[1][r.lower]
		first, head := k.spelt.Text[bounds[0]:bounds[1]], (*[numberField + 16]byte)(out[at:])
		if !arpa.PutDigits((*[numberField]byte)(head[:]), probs[i], '\t') {
			arpa.PutUnusual(out[at:], k.logProbs[i])
		}
		at += numberField
		if *(*[16]byte)(head[numberField:]) = [16]byte(first[:16]); len(first) > 16 {
			copy(out[at:], first)
		}
		k.spans[0][i] = span{at, len(first) + rest.size}
		at += len(first)
		if copyFixed((*[copySlack]byte)(out[at:]), (*[copySlack]byte)(lower[rest.start:])); rest.size > copySlack {
			copy(out[at:], lower[rest.start:][:rest.size])
		}
		at += rest.size + 1
		if out[at-1] = '\n'; len(backoffs) > 0 {
			if out[at-1] = '\t'; !arpa.PutDigits((*[numberField]byte)(out[at:]), backoffs[k.answerOf[i]], '\n') {
				arpa.PutUnusual(out[at:], k.page.Backoffs[k.answerOf[i]])
			}
			at += numberField
		}
	}
	return at
}

// copyFixed is four moves in line, where copy would be a call that branches on the size.
func copyFixed(dst, src *[copySlack]byte) {
	d, s := (*[4][16]byte)(unsafe.Pointer(dst)), (*[4][16]byte)(unsafe.Pointer(src))
	d[0] = s[0]
	d[1] = s[1]
	d[2] = s[2]
	d[3] = s[3]
}
