package text

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/mmap"
)

// spool is a token stream in scratch files, which a killed job carries on with.
type spool struct {
	*spoolState
	ws                  *job.Workspace
	name                string
	ids, words, repeats *job.File
}

type spoolState struct {
	At                              bookmark
	IDBytes, WordBytes, RepeatBytes int64
	Times                           uint64 // of the last Repeat, or 0 before any
	Markers                         int64
	HasWords                        bool
	Done                            bool
}

func openSpool(ws *job.Workspace, name string) (sp *spool, err error) {
	sp = &spool{ws: ws, name: name}
	sp.spoolState, err = job.Track[spoolState](ws, name)
	return sp, err
}

func (sp *spool) openFiles() error {
	var errs [3]error
	sp.ids, errs[0] = sp.ws.File(sp.name + "-ids")
	sp.words, errs[1] = sp.ws.File(sp.name + "-words")
	sp.repeats, errs[2] = sp.ws.File(sp.name + "-repeats")
	return cmp.Or(errs[:]...)
}

// recall opens the files, and adds the words that an earlier run had found.
func (sp *spool) recall(v *Vocabulary) error {
	if err := sp.openFiles(); err != nil {
		return err
	}
	saved := bufio.NewReader(io.NewSectionReader(sp.words, 0, sp.WordBytes))
	for left := sp.WordBytes; left > 0; {
		word, err := saved.ReadBytes(' ')
		if err != nil {
			return err
		}
		if _, err := v.Add(word[:len(word)-1]); err != nil {
			return err
		}
		left -= int64(len(word))
	}
	return nil
}

// saveWords appends the words of v from first on.
func (sp *spool) saveWords(v *Vocabulary, first int) error {
	return sp.words.Append(v.spellings[v.offset(first):v.offset(v.words)], &sp.WordBytes)
}

// fill tokenises the sources of s, or the rest of them, and makes s the result.
func (sp *spool) fill(ctx context.Context, s *Stream, format Format, unknown unknownWords) error {
	env, size := sp.ws.Env(), s.sources.size()
	if unknown == addUnknown {
		// A guess at the words saves rebuilding the index, which no other thread can help with.
		if err := s.Vocabulary.reserve(int(min(size/64, env.Budget()/128, 1<<21)), 0); err != nil {
			return err
		}
	}
	if err := sp.recall(s.Vocabulary); err != nil {
		return err
	}
	if !sp.Done {
		phase := env.Begin("tokenise", size, "bytes")
		defer phase.End()
		pass := scanner{sources: s.sources, unknown: unknown, phase: phase, at: &sp.At, Scan: Scan{
			Lexicon: s.Lexicon, Format: format,
			Finish: func(_ int, b *Batch) error { return sp.take(b, s.Vocabulary, size) },
		}}
		if err := pass.run(ctx, env); err != nil {
			return err
		}
		if !sp.HasWords && format.Share.Of == 0 {
			return fmt.Errorf("%s: no words found; check the file, and the options that choose documents and tokens", s.sources)
		}
		sp.Done = true
	}
	return sp.attach(s)
}

// take numbers the new words of a batch and appends it.
func (sp *spool) take(b *Batch, v *Vocabulary, inputSize int64) error {
	known := v.Len()
	if err := b.addPending(v); err != nil {
		return fmt.Errorf("%s: %w", b.name, err)
	}
	if env := sp.ws.Env(); v.Len() > known && v.Size() > VocabularyRoom(env) {
		return fmt.Errorf("%s: after %s of input the vocabulary (%d words, %s) outgrows its share of the %s of memory; raise --memory, or give a list of words with --vocab",
			b.name, job.Bytes(sp.At.Bytes), v.Len(), job.Bytes(v.Size()), job.Bytes(env.Budget()))
	}
	if err := sp.saveWords(v, known); err != nil {
		return err
	}
	sp.HasWords = sp.HasWords || b.Dropped > 0 || slices.ContainsFunc(b.IDs, func(id ID) bool { return id != End })
	if b.wordsOnly {
		return sp.ws.Checkpoint()
	}
	if err := sp.repeats.Append(mmap.Bytes(sp.changesOfCount(b)), &sp.RepeatBytes); err != nil {
		return err
	}
	if err := sp.ids.Append(mmap.Bytes(b.IDs), &sp.IDBytes); err != nil {
		return err
	}
	sp.Markers += int64(b.Markers)
	const sample = 8 << 20
	if done := sp.At.Bytes; done >= sample && done-(b.end.Offset-b.start.Offset) < sample {
		// Half of what the start suggests, so that an unusual start refuses no job that would fit.
		if err := sp.ids.Expect(int64(float64(inputSize-done)*float64(sp.IDBytes)/float64(done)/2), "the token stream at the least"); err != nil {
			return err
		}
	}
	return sp.ws.Checkpoint()
}

// VocabularyRoom is the most memory that a vocabulary may take. The rest is for the work on it.
func VocabularyRoom(env job.Env) int64 { return (env.Budget() - job.ProcessOverhead) / 8 * 5 }

func (sp *spool) changesOfCount(b *Batch) (changes []Repeat) {
	start := 0
	for _, doc := range b.Docs {
		if doc.Times != 0 && doc.Times != max(1, sp.Times) {
			changes, sp.Times = append(changes, Repeat{uint64(sp.IDBytes/4) + uint64(start), doc.Times}), doc.Times
		}
		start = doc.End
	}
	return changes
}

// attach maps the finished spool as the content of s.
func (sp *spool) attach(s *Stream) error {
	ids, err := sp.ids.Map(sp.IDBytes)
	if err != nil {
		return err
	}
	s.mappings = append(s.mappings, ids)
	repeats, err := sp.repeats.Map(sp.RepeatBytes)
	if err != nil {
		return err
	}
	s.mappings = append(s.mappings, repeats)
	s.IDs, s.Repeats, s.Markers = mmap.Cast[ID](ids.Data), mmap.Cast[Repeat](repeats.Data), sp.Markers
	s.release = func(from, to int) {
		ids.Release(ids.Data[4*from : 4*to])
		repeats.Release(repeats.Data)
	}
	s.discard = func() error {
		sp.IDBytes, sp.RepeatBytes = 0, 0
		return sp.ws.Drop(sp.name+"-ids", sp.name+"-repeats")
	}
	return nil
}
