package trie

import (
	"math/bits"
	"sort"

	"github.com/markern/markern/compute/text"
)

// linkWords tells the words of 32 links in a row. Each word has at least one link, so a count of bits finds it.
type linkWords struct {
	before text.ID // how many words, from id 1 on, have their first link before these
	firsts uint32  // a bit for each of these links that is a word's first
}

// wordsOf sets words to those of the rows of t with some keys. Many tells that an index will repay its making.
func (m *Model) wordsOf(t *table, words []text.ID, keys []uint64, many bool) {
	last := m.Lexicon.Vocabulary.Len() - 1
	switch {
	case t.BackoffBits == 0:
		for i, key := range keys {
			words[i] = text.ID(min(key-1, uint64(last)))
		}
	case !many:
		for i, key := range keys {
			words[i] = text.ID(sort.Search(last, func(w int) bool { return m.firstLink(t, w+1) > key }))
		}
	default:
		t.wordsOnce.Do(func() { m.indexWords(t) })
		for i, key := range keys {
			entry := t.words[min(key/32, uint64(len(t.words)-1))]
			words[i] = entry.before + text.ID(bits.OnesCount32(entry.firsts<<(31-key%32)))
		}
	}
}

func (m *Model) firstLink(t *table, w int) uint64 {
	return m.tables[0].bits(m.unigram(text.ID(w))+t.firstAt) & t.keyMask
}

func (m *Model) indexWords(t *table) {
	end := m.endLink(t.number)
	t.words = make([]linkWords, end/32+1)
	for w := 1; w < m.Lexicon.Vocabulary.Len(); w++ {
		first := min(m.firstLink(t, w), end)
		t.words[first/32].firsts |= 1 << (first % 32)
	}
	for i, entry := range t.words[:len(t.words)-1] {
		t.words[i+1].before = entry.before + text.ID(bits.OnesCount32(entry.firsts))
	}
}
