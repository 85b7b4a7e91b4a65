package text

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/mmap"
)

// Limits narrow the vocabulary. Other words become Unknown.
type Limits struct {
	MinCount uint64 // keep the words that occur at least this often
	MaxVocab int    // keep at most this many, the most frequent; ties go to the earlier word
	List     string // the path of a word list, which is then the vocabulary exactly
}

func (l Limits) byFrequency() bool { return l.MinCount > 1 || l.MaxVocab > 0 }

// readAll returns a small file as UTF-8.
func readAll(path string) ([]byte, error) {
	in, err := job.OpenSmall(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	r, _, err := decode(in, "")
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(r)
	if err == nil && !utf8.Valid(data) {
		line := 1 + slices.IndexFunc(bytes.Split(data, []byte{'\n'}), func(line []byte) bool { return !utf8.Valid(line) })
		err = fmt.Errorf("%s: line %d: bytes that do not decode; save the file as UTF-8", in.Name, line)
	}
	return data, err
}

var (
	numberedLines = regexp.MustCompile(`^(\s*\S+[ \t]+\d+[ \t\r]*(\n|$))+\s*$`)
	kaldiSymbol   = regexp.MustCompile(`^(<eps>|#\d+)$`)
)

// ReadList calls visit with each word of a list: words between white space, or lines of
// a word and a number, as in Kaldi's symbol tables, whose <eps> and #0 are no words.
func ReadList(path string, lowercase bool, visit func(word []byte) error) error {
	data, err := readAll(path)
	if err != nil {
		return err
	}
	t, _ := newTokenizer(Settings{Lowercase: lowercase}) // these settings are valid
	buffer, words := SplitWords(t.rewrite(nil, data, nil), nil)
	if len(words) == 0 {
		return fmt.Errorf("%s: no words found; a word list has a word on each line", path)
	}
	numbered := numberedLines.Match(data)
	for i, w := range words {
		word := buffer[w.Start:w.End]
		if numbered && (i%2 == 1 || kaldiSymbol.Match(word)) {
			continue
		}
		if err := visit(word); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stream) takeList(path string) error {
	v := s.Vocabulary
	err := ReadList(path, s.Settings.Lowercase, func(word []byte) error {
		_, err := v.Add(word)
		return err
	})
	s.Limit = fmt.Sprintf("list-%.8x", sha256.Sum256(v.spellings[:v.offset(v.words)]))
	return err
}

// cut replaces the stream with one whose rare words are Unknown.
func (s *Stream) cut(ctx context.Context, sp *spool, options Options) error {
	env := sp.ws.Env()
	frequencies, err := s.Frequencies(ctx)
	if err != nil {
		return err
	}
	for _, a := range s.Attached {
		theirs, err := options.Attach.Frequencies(ctx, env, a)
		if err != nil {
			return err
		}
		for id, ours := range a.Lexicon.Vocabulary.Translate(s.Vocabulary) {
			frequencies[ours] += theirs[id]
		}
	}
	kept, renamed, err := options.Limits.keep(s.Vocabulary, frequencies)
	if err != nil {
		return err
	}
	s.Vocabulary.Close()
	if s.Vocabulary, s.Limit = kept, cutByFrequency; kept.Len() == int(FirstWord) {
		return fmt.Errorf("%s: no word occurs %d times; lower --min-count", s.sources, options.Limits.MinCount)
	}
	env.Note(fmt.Sprintf("kept %d of %d words", kept.Len()-int(FirstWord), len(renamed)-int(FirstWord)))
	if err := sp.openFiles(); err != nil {
		return err
	}
	*sp.spoolState = spoolState{Markers: s.Markers, IDBytes: 4 * int64(len(s.IDs))}
	buffers := make([][]ID, env.Workers())
	err = job.ForEach(ctx, min(len(buffers), 4), s.pieces(), func(worker, i int) error {
		from, to := s.piece(i)
		defer s.Release(from, to)
		buffers[worker] = append(buffers[worker][:0], s.IDs[from:to]...)
		ids := buffers[worker]
		for i, id := range ids {
			ids[i] = renamed[id]
		}
		_, err := sp.ids.WriteAt(mmap.Bytes(ids), 4*int64(from))
		return err
	})
	if err := cmp.Or(err, sp.saveWords(kept, int(FirstWord)), sp.repeats.Append(mmap.Bytes(s.Repeats), &sp.RepeatBytes)); err != nil {
		return err
	}
	sp.Done = true
	return cmp.Or(s.Discard(), sp.attach(s))
}

// keep returns the words that pass the limits, in their old order, and the new id for each old one.
func (l Limits) keep(v *Vocabulary, frequencies []uint64) (kept *Vocabulary, renamed []ID, err error) {
	floor, ties := l.MinCount, math.MaxInt
	if words := frequencies[FirstWord:]; l.MaxVocab > 0 && l.MaxVocab < len(words) {
		top := slices.Sorted(slices.Values(words))[len(words)-l.MaxVocab:]
		if top[0] >= floor {
			floor = top[0]
			ties, _ = slices.BinarySearch(top, floor+1)
		}
	}
	if kept, err = v.subset(func(id ID) bool {
		if frequencies[id] == floor {
			ties--
		}
		return frequencies[id] > floor || frequencies[id] == floor && ties >= 0
	}); err != nil {
		return nil, nil, err
	}
	return kept, v.Translate(kept), nil
}

// subset returns the markers and the words for which keep is true. It asks of each ordinary word once, in order.
func (v *Vocabulary) subset(keep func(ID) bool) (*Vocabulary, error) {
	kept, err := NewVocabulary()
	for id := FirstWord; err == nil && int(id) < v.words; id++ {
		if keep(id) {
			if _, err = kept.Add(v.Bytes(id)); err != nil {
				kept.Close()
			}
		}
	}
	return kept, err
}

// Subset returns the lexicon with the markers and the words for which keep is true, in the same order. Close its vocabulary after use.
func (l Lexicon) Subset(keep func(ID) bool) (Lexicon, error) {
	v, err := l.Vocabulary.subset(keep)
	return Lexicon{Settings: l.Settings, Vocabulary: v, Limit: cutByFrequency}, err
}
