package text

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/markern/markern/compute/job"
)

const (
	scanMemory    = 6 << 20 // about the most that a worker's batches take, which is for Chars
	bytesPerToken = 8
	maxChunks     = 16 // in a batch that is larger than usual
)

// Scan is a pass over text with a fixed vocabulary.
type Scan struct {
	Lexicon Lexicon
	Format  Format
	// DropUnknown leaves out the words that the vocabulary lacks. Otherwise they become Unknown.
	DropUnknown bool
	// Tokens, if set, asks for batches of about so many tokens, where those are more than usual.
	Tokens int
	// Work gets the batches in parallel, with numbers as in job.Pipeline below Env.Workers and its Slots.
	Work func(worker, slot int, b *Batch) error
	// Finish then gets them one at a time, in order.
	Finish func(slot int, b *Batch) error
}

// Run scans the inputs, which are text or token streams.
func (s Scan) Run(ctx context.Context, env job.Env, name string, inputs []string) error {
	all, err := openSources(env, inputs, s.Format.Share, StreamKind)
	if err != nil {
		return err
	}
	defer all.close()
	if err := all.agree(s.Lexicon.Settings, "the model"); err != nil {
		return err
	}
	for _, in := range all {
		if !in.isText() && s.Format.JSONL != "" {
			return job.UsageError(in.name + " is a token stream, which keeps no JSON records; give the text, or leave out --jsonl")
		}
	}
	all.warnOfIdle(env, s.Format)
	phase := env.Begin(name, all.size(), "bytes")
	defer phase.End()
	pass := scanner{Scan: s, sources: all, phase: phase, at: &bookmark{}, unknown: fixedWords(s.DropUnknown)}
	return pass.run(ctx, env)
}

// agree fails if a binary input was tokenised otherwise than settings, which are owner's.
func (all sources) agree(settings Settings, owner string) error {
	for _, s := range all {
		if s.file != nil && s.lexicon.Settings != settings {
			return fmt.Errorf("%s was made with %s, but %s with %s; make both with the same options", s.name, s.lexicon.Settings, owner, settings)
		}
	}
	return nil
}

// bookmark is the place after the last finished batch.
type bookmark struct {
	Position position
	Lines    int64 // so far in the current input
	Bytes    int64 // so far in all inputs
}

type scanner struct {
	Scan
	sources sources
	unknown unknownWords
	phase   *job.Phase
	at      *bookmark
}

func (s *scanner) run(ctx context.Context, env job.Env) (err error) {
	chunks := max(1, min(s.Tokens*bytesPerToken/chunkSize, maxChunks, int(env.Budget()/4/scanMemory)))
	reader := &chunker{env: env, size: chunks * chunkSize, sources: s.sources, at: s.at.Position, framing: framing{Format: s.Format}}
	defer reader.close()
	if err := s.Format.Check(s.Lexicon.Settings); err != nil {
		return err
	}
	if reader.framing.tokenizer, err = newTokenizer(s.Lexicon.Settings); err != nil {
		return err
	}
	if reader.spellings, err = readSpellings(s.Format.IDs.Spellings); err != nil {
		return err
	}
	if size := s.sources.size(); size > 0 && s.Work == nil {
		env = env.ForItems(max(int(size)/chunkSize, len(s.sources)))
	}
	workers := env.LightWorkers(int64(chunks) * scanMemory)
	batches, scratches := make([]Batch, job.Slots(workers)), make([]scratch, workers)
	s.phase.Add(s.at.Bytes)
	err = job.Pipeline{
		Workers: workers,
		Next:    func(slot int) (bool, error) { return reader.next(&batches[slot].chunk) },
		Work: func(worker, slot int) error {
			b := &batches[slot]
			if b.fill(s.Lexicon.Vocabulary, s.unknown, &scratches[worker]); b.fault != nil || s.Work == nil {
				return nil
			}
			if err := s.Work(worker, slot, b); !errors.As(err, &b.fault) {
				return err
			}
			return nil
		},
		Finish: func(slot int) error { return s.finish(slot, &batches[slot]) },
	}.Run(ctx)
	if err != nil {
		return err
	}
	for _, chosen := range s.Format.Docs {
		if docs := reader.at.Docs; chosen.From >= docs || chosen.To > docs && chosen.To != unbounded {
			env.Warn(fmt.Sprintf("--docs reaches past the end of %s, which has %d documents", s.sources, docs))
			break
		}
	}
	return nil
}

func (s *scanner) finish(slot int, b *Batch) error {
	defer b.finished()
	firstLine := s.at.Lines + b.skippedLines + 1
	if b.fault == nil {
		if s.at.Lines += b.skippedLines + b.lines; b.last {
			s.at.Lines = 0
		}
		s.at.Position = b.resumeAt()
		s.at.Bytes += b.end.Offset - b.start.Offset
		s.phase.Add(b.end.Offset - b.start.Offset)
		if err := s.Finish(slot, b); !errors.As(err, &b.fault) {
			return err
		}
	}
	if b.mapping != nil {
		firstLine += int64(bytes.Count(b.mapping.Data[:b.base], []byte{'\n'}))
	}
	line := firstLine + int64(bytes.Count(b.data[:b.fault.offset], []byte{'\n'}))
	return fmt.Errorf("%s: line %d: %s", b.name, line, b.fault.message)
}
