package text

import (
	"cmp"
	"strings"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/mmap"
)

// Lexicon is all that a model needs to read text as it was trained to.
//
// A container holds it in four sections:
//
//	text       JSON: the settings, the limit, and the number of ids
//	spellings  each word, then a space
//	offsets    5 bytes for each word, where it starts, and 5 for the end of the last
//	index      a uint32 hash table, laid out as in Vocabulary
type Lexicon struct {
	Settings   Settings
	Vocabulary *Vocabulary
	// Limit tells how words became <unk>: empty if none did, "cut" if by frequency, or else a digest of the word list.
	Limit string
}

const cutByFrequency = "cut"

type lexiconHeader struct {
	Settings
	Limit string `json:"limit,omitempty"`
	IDs   int    `json:"ids"`
}

// Store adds the lexicon's sections to w.
func (l Lexicon) Store(w *container.Writer) error {
	v := l.Vocabulary
	// A fresh index is smaller, and does not depend on how this one grew.
	index, _, err := v.buildIndex(v.words + v.words/4 + 1)
	if err != nil {
		return err
	}
	defer index.Free()
	container.AddJSON(w, "text", lexiconHeader{l.Settings.Resolved(), l.Limit, v.words})
	w.Add("spellings", v.spellings[:v.offset(v.words)])
	w.Add("offsets", v.offsets[:offsetSize*(v.words+1)])
	w.Add("index", mmap.Bytes(index.Data))
	return nil
}

// LoadLexicon returns the lexicon of f, which is valid until f is closed and cannot take more words.
func LoadLexicon(f *container.File) (Lexicon, error) {
	header, errHeader := container.JSON[lexiconHeader](f, "text")
	spellings, errSpellings := f.Bytes("spellings")
	offsets, errOffsets := f.Bytes("offsets")
	index, errIndex := f.Bytes("index")
	if err := cmp.Or(errHeader, errSpellings, errOffsets, errIndex); err != nil {
		return Lexicon{}, err
	}
	v := &Vocabulary{
		words: header.IDs, spellings: spellings[:len(spellings)+container.Slack], offsets: offsets[:len(offsets)+container.Slack],
		index: mmap.Cast[uint32](index), idMask: indexMask(len(index) / 4),
	}
	_, errSettings := newTokenizer(header.Settings)
	if errSettings != nil || v.words < int(FirstWord) || v.words > MaxWords || len(offsets) != offsetSize*(v.words+1) ||
		v.offset(v.words) != len(spellings) || !v.sound() {
		return Lexicon{}, f.Damaged("its vocabulary is inconsistent")
	}
	return Lexicon{Settings: header.Settings, Vocabulary: v, Limit: header.Limit}, nil
}

// sound tells whether look-ups stay in bounds, end, and find the markers. It takes a nanosecond or two a word.
func (v *Vocabulary) sound() bool {
	previous := v.offset(0)
	for i := 1; i <= v.words; i++ {
		next := v.offset(i)
		if next < previous+2 {
			return false
		}
		previous = next
	}
	var taken, named, highest uint32
	for _, entry := range v.index {
		taken, named, highest = taken+min(entry, 1), named+min(entry&v.idMask, 1), max(highest, entry&v.idMask)
	}
	if int(taken) >= len(v.index) || named != taken || int(highest) > v.words {
		return false
	}
	return v.ID(markers[Begin]) == Begin && v.ID(markers[End]) == End
}

// Tokenize returns the ids of a short text such as a prompt, without <s> or </s>.
func (l Lexicon) Tokenize(prompt string) ([]ID, error) {
	t, err := newTokenizer(l.Settings)
	if err != nil {
		return nil, err
	}
	buffer, words := SplitWords(t.rewrite(nil, []byte(prompt), &scratch{}), nil)
	ids := []ID{}
	for _, w := range words {
		if id, _ := l.Vocabulary.Lookup(buffer[w.Start:w.End]); id != Begin && id != End {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// Join spells ids as running text: with spaces between words, and none between characters.
func (l Lexicon) Join(ids []ID) string {
	var joined strings.Builder
	for i, id := range ids {
		word := l.Vocabulary.Bytes(id)
		if l.Settings.Tokens == Chars && string(word) == Space {
			word = []byte{' '}
		} else if l.Settings.Tokens != Chars && i > 0 {
			joined.WriteByte(' ')
		}
		joined.Write(word)
	}
	return joined.String()
}
