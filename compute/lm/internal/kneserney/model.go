package kneserney

import (
	"context"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/tiny"
	"github.com/markern/markern/mmap"
)

// Name is what a model file calls this estimator.
const Name = "kneser-ney"

type modelFormat struct {
	*estimator
	container *container.Writer
	header    trie.Header
}

// narrowSlots is the most slots whose places fit in half an answer.
func narrowSlots() int64 { return int64(tiny.Or(1<<(32-trie.SizeBits)-1, 100)) }

func (m *modelFormat) answerWidth() int {
	for _, total := range m.Totals {
		if total.Slots > narrowSlots() {
			return 3
		}
	}
	return 2
}

func (m *modelFormat) bits(order int, rows totals) int64 { return rows.Slots * m.header.RowBits(order) }

func (m *modelFormat) lay() (places []int64, err error) {
	lexicon := m.counts.Lexicon
	if m.dropsUnigrams() {
		if lexicon, err = lexicon.Subset(m.keepsUnigram); err != nil {
			return nil, err
		}
		defer lexicon.Vocabulary.Close()
	}
	return m.header.Reserve(m.container, lexicon)
}

func (m *modelFormat) open() (sink, error) { return direct{m.container.File()}, nil }

func (m *modelFormat) commit(ctx context.Context) error { return m.container.Commit(ctx, m.env) }

// linked returns the row of a word with the key, size and backoff that its answer gives.
func linked(w text.ID, answer []uint32) trie.Row {
	list := uint64(answer[1])
	if len(answer) > 2 {
		list |= uint64(answer[2]) << 32
	}
	return trie.Row{Word: w, Key: list>>trie.SizeBits + uint64(w) + 1, Size: uint8(list % (1 << trie.SizeBits)), Backoff: answer[0]}
}

func (m *modelFormat) encodeUnigrams(_ *worker, p *piece) error {
	width, n, orders := m.answerWidth(), int(p.to-p.from), m.header.Orders
	for length := range m.order - 1 {
		p.answers[length] = resize(p.answers[length], n*width)
		if _, err := m.firsts.ReadAt(mmap.Bytes(p.answers[length]), m.firstsAt(length+1, p.from, width)); err != nil {
			return err
		}
	}
	out := &p.out[0]
	out.Reset(int64(m.modelID(p.from)) * m.header.RowBits(1))
	out.Grow(int64(n+1) * m.header.RowBits(1))
	for w := p.from; w < p.to; w++ {
		if !m.keepsUnigram(w) {
			continue
		}
		answer := func(length int) []uint32 { return p.answers[length][int(w-p.from)*width:][:width] }
		var r trie.Row
		if m.order > 1 {
			r = linked(m.modelID(w), answer(0))
		}
		r.Prob = trie.ProbCode(m.unigramField(w))
		out.PutRow(&orders[0], r)
		for length := 1; length < m.order-1; length++ {
			out.Put(linked(m.modelID(w), answer(length)).Key, orders[length].KeyBits)
		}
	}
	if int(p.to) == m.words() {
		out.PutClosingUnigram(&m.header)
	}
	out.Bytes = out.Done()
	return nil
}

func (m *modelFormat) encodeLevel(k *worker, p *piece, length int) {
	order, rows, out := &m.header.Orders[length], k.levels[length].rows, &p.out[length]
	if k.opens {
		out.Reset(p.slot[length] * int64(order.Width()))
		out.Grow(p.level(length, m.buckets()).slots * int64(order.Width()))
		k.list = resize(k.list, p.wideWords)[:0]
	}
	if length == p.base+1 {
		k.ids = resize(k.ids, len(k.words.ids))
		for i, w := range k.words.ids {
			k.ids[i] = m.modelID(w)
		}
	}
	list, answers, width := k.list, p.answers[length], m.answerWidth()
	for i := range rows {
		r := &rows[i]
		if r.status == kept {
			packed := trie.Row{Word: k.ids[r.word], Key: uint64(k.ids[r.word]) + 1}
			if len(answers) > 0 {
				packed = linked(packed.Word, answers[int(k.answerOf[i])*width:][:width])
			}
			packed.Prob = trie.ProbCode(k.logProbs[i])
			list = append(list, packed)
		}
		if i+1 == len(rows) && k.closes || i+1 < len(rows) && rows[i+1].context != r.context {
			out.PutList(order, list)
			list = list[:0]
		}
	}
	if k.list = list; k.closes {
		if out.Bytes = out.Done(); !k.opens {
			k.list = nil // it is large
		}
	}
}
