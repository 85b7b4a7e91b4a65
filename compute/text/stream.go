package text

import (
	"cmp"
	"context"
	"slices"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/mmap"
)

// StreamKind is the token stream file (.tok). It has the sections of a Lexicon, and:
//
//	ids      uint32 each
//	repeats  pairs of uint64, as in Repeat
var StreamKind = container.Kind{Tag: "tokens", Name: "a token stream", Maker: "ngramd tokenize", Version: 1}

// Stream is a corpus as mapped ids. Close it after use.
type Stream struct {
	Lexicon
	// IDs is read-only. End follows each sequence, unless the settings say Stream; Begin never occurs.
	IDs []ID
	// Repeats is sorted, and empty if every token counts once.
	Repeats []Repeat
	// Markers counts the <s> and </s> that stood in the text, and were dropped.
	Markers int64
	// Attached is the inputs of the kind Options.Attach, whose words the vocabulary has taken in.
	Attached []Attachment

	borrowed bool // the vocabulary is somebody else's to close
	release  func(from, to int)
	discard  func() error
	sources  sources
	mappings []*mmap.File
}

// Attachment is an open input that is not text.
type Attachment struct {
	File    *container.File
	Lexicon Lexicon
}

// Repeat says that the tokens from Start until the next Repeat count Times times each.
type Repeat struct{ Start, Times uint64 }

// Close unmaps the stream and frees its vocabulary.
func (s *Stream) Close() {
	s.unmap()
	if s.Vocabulary != nil && !s.borrowed {
		s.Vocabulary.Close()
	}
	s.sources.close()
}

func (s *Stream) unmap() {
	for _, mapping := range s.mappings {
		mapping.Close()
	}
	s.IDs, s.Repeats, s.mappings = nil, nil, nil
}

// Release stops counting IDs[from:to] as resident memory. They stay readable.
func (s *Stream) Release(from, to int) { s.release(from, to) }

// Discard gives up the ids and their scratch space, and keeps the lexicon. A job
// that resumes after this gets a stream without ids.
func (s *Stream) Discard() error {
	s.unmap()
	if s.discard == nil {
		return nil
	}
	return s.discard()
}

// Stretches divides IDs[from:to] by how often they count.
func (s *Stream) Stretches(from, to int, visit func(from, to int, times uint64)) {
	next, _ := slices.BinarySearchFunc(s.Repeats, uint64(from), func(r Repeat, at uint64) int {
		if r.Start <= at {
			return -1
		}
		return 1
	})
	for ; from < to; next++ {
		end, times := to, uint64(1)
		if next > 0 {
			times = s.Repeats[next-1].Times
		}
		if next < len(s.Repeats) {
			end = min(to, int(s.Repeats[next].Start))
		}
		visit(from, end, times)
		from = end
	}
}

// pieceSize is how many ids a pass over the stream takes at a time.
const pieceSize = 1 << 19

func (s *Stream) pieces() int { return (len(s.IDs) + pieceSize - 1) / pieceSize }

func (s *Stream) piece(i int) (from, to int) { return i * pieceSize, min((i+1)*pieceSize, len(s.IDs)) }

// each visits all the ids in order, without keeping them resident.
func (s *Stream) each(ctx context.Context, visit func(ids []ID, times uint64)) error {
	return job.ForEach(ctx, 1, s.pieces(), func(_, i int) error {
		from, to := s.piece(i)
		s.Stretches(from, to, func(from, to int, times uint64) { visit(s.IDs[from:to], times) })
		s.Release(from, to)
		return nil
	})
}

// Frequencies returns how often each id occurs.
func (s *Stream) Frequencies(ctx context.Context) ([]uint64, error) {
	frequencies := make([]uint64, s.Vocabulary.Len())
	return frequencies, s.each(ctx, func(ids []ID, times uint64) {
		for _, id := range ids {
			frequencies[id] += times
		}
	})
}

// AddTo adds the sections of a token stream file to w.
func (s *Stream) AddTo(ctx context.Context, w *container.Writer) error {
	if err := w.File().Expect(4*int64(len(s.IDs))+s.Vocabulary.Size(), "the token stream"); err != nil {
		return err
	}
	start := w.Reserve("ids", 4*int64(len(s.IDs)))
	err := job.ForEach(ctx, 1, s.pieces(), func(_, i int) error {
		from, to := s.piece(i)
		defer s.Release(from, to)
		_, err := w.File().WriteAt(mmap.Bytes(s.IDs[from:to]), start+4*int64(from))
		return err
	})
	if err != nil {
		return err
	}
	w.Add("repeats", mmap.Bytes(s.Repeats))
	return s.Store(w)
}

// adopt makes the stream a view of a token stream file, having checked all of it.
func (s *Stream) adopt(ctx context.Context, env job.Env, f *container.File) error {
	ids, err := f.Section("ids")
	if err != nil {
		return err
	}
	repeats, err := f.Bytes("repeats")
	if err != nil {
		return err
	}
	s.IDs, s.Repeats = mmap.Cast[ID](ids.Data), mmap.Cast[Repeat](repeats)
	s.release = func(from, to int) { ids.Release(4*int64(from), 4*int64(to)) }
	for i, r := range s.Repeats {
		if r.Start > uint64(len(s.IDs)) || r.Times == 0 || i > 0 && r.Start < s.Repeats[i-1].Start {
			return f.Damaged("its repeat counts are inconsistent")
		}
	}
	return job.ForEach(ctx, env.Workers(), s.pieces(), func(_, i int) error {
		from, to := s.piece(i)
		defer s.Release(from, to)
		if err := ids.Check(4*int64(from), 4*int64(to)); err != nil {
			return err
		}
		words := ID(s.Vocabulary.Len())
		if slices.ContainsFunc(s.IDs[from:to], func(id ID) bool { return id >= words || id == Begin }) {
			return f.Damaged("it holds an id outside its vocabulary")
		}
		return nil
	})
}

// Summary describes a token stream.
type Summary struct {
	Tokens     uint64 `json:"tokens"` // without </s>
	Sequences  uint64 `json:"sequences"`
	Vocabulary int    `json:"vocabulary"` // without <unk>, <s> and </s>
	Markers    int64  `json:"dropped_markers,omitempty"`
}

// Summarise reads the whole stream.
func (s *Stream) Summarise(ctx context.Context) (Summary, error) {
	summary := Summary{Vocabulary: s.Vocabulary.Len() - int(FirstWord), Markers: s.Markers}
	err := s.each(ctx, func(ids []ID, times uint64) {
		var ends uint64
		for _, id := range ids {
			ends += uint64(simd.Bit(id == End))
		}
		summary.Tokens, summary.Sequences = summary.Tokens+(uint64(len(ids))-ends)*times, summary.Sequences+ends*times
	})
	return summary, err
}

// TokenizeFile reads the inputs into a token stream file. If it is stopped, the same call carries on.
func TokenizeFile(ctx context.Context, env job.Env, inputs []string, output string, options Options) (Summary, error) {
	ws, err := job.Resume(env, output, "tokenize "+options.String(), options.Files(inputs...)...)
	if err != nil {
		return Summary{}, err
	}
	defer ws.Close()
	w, err := container.NewWriter(ws.Output, StreamKind)
	if err != nil {
		return Summary{}, err
	}
	s, err := Read(ctx, ws, inputs, options)
	if err != nil {
		return Summary{}, err
	}
	defer s.Close()
	summary, err := s.Summarise(ctx)
	if err = cmp.Or(err, s.AddTo(ctx, w)); err != nil {
		return Summary{}, err
	}
	return summary, w.Commit(ctx, env)
}

// LoadStream returns the stream that f holds. It takes the file over.
func LoadStream(ctx context.Context, env job.Env, f *container.File) (s *Stream, err error) {
	s = &Stream{sources: sources{{file: f}}}
	if s.Lexicon, err = LoadLexicon(f); err == nil {
		err = s.adopt(ctx, env, f)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}
