package text

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
)

// Options say how to read a corpus.
type Options struct {
	// Settings that are left zero are taken from the binary inputs, if there are any.
	Settings Settings
	Format   Format
	Limits   Limits
	// Attach is a further kind of input with a Lexicon. It may be nil.
	Attach *AttachKind
}

// AttachKind is a kind of file whose words Read takes in, in their turn, leaving the rest of it to the caller.
type AttachKind struct {
	container.Kind
	// Check, if set, may refuse a file before any text is read.
	Check func(Attachment) error
	// Frequencies returns how often each of the file's own ids occurs. Limits need that.
	Frequencies func(context.Context, job.Env, Attachment) ([]uint64, error)
}

// Files returns all that reading inputs with these options depends on.
func (o Options) Files(inputs ...string) []string {
	files := append(slices.Clone(inputs), o.Limits.List, o.Format.IDs.Spellings)
	return slices.DeleteFunc(files, func(path string) bool { return path == "" })
}

// String spells out all the options, for telling one job from another.
func (o Options) String() string { return fmt.Sprintf("%v %#v %#v", o.Settings, o.Format, o.Limits) }

// Load is Read for a job that does not resume.
func Load(ctx context.Context, env job.Env, inputs []string, options Options) (*Stream, error) {
	ws := job.Scratch(env)
	defer ws.Close()
	return Read(ctx, ws, inputs, options)
}

// Read tokenises the inputs, which are text or token streams, into one stream.
// Ids follow first appearance, or the order of Limits.List.
func Read(ctx context.Context, ws *job.Workspace, inputs []string, options Options) (s *Stream, err error) {
	kinds := []container.Kind{StreamKind}
	if options.Attach != nil {
		kinds = append(kinds, options.Attach.Kind)
	}
	s = &Stream{}
	if s.sources, err = openSources(ws.Env(), inputs, options.Format.Share, kinds...); err != nil {
		return nil, err
	}
	s.sources.warnOfIdle(ws.Env(), options.Format)
	if err := job.Guard(func() error { return s.read(ctx, ws, options) }); err != nil {
		s.Close()
		return nil, err
	}
	if s.Markers > 0 {
		ws.Env().Note(fmt.Sprintf("dropped %d <s> and </s> markers that stood in the text", s.Markers))
	}
	return s, nil
}

func (s *Stream) read(ctx context.Context, ws *job.Workspace, options Options) error {
	if err := s.settle(options); err != nil {
		return err
	}
	for _, a := range s.Attached {
		if check := options.Attach.Check; check != nil {
			if err := check(a); err != nil {
				return err
			}
		}
	}
	cut, err := openSpool(ws, "cut")
	if err != nil {
		return err
	}
	if cut.Done {
		if s.Vocabulary, err = NewVocabulary(); err != nil {
			return err
		}
		s.Limit = cutByFrequency
		if err := cut.recall(s.Vocabulary); err != nil {
			return err
		}
		return cut.attach(s)
	}
	if only := s.sources[0]; len(s.sources) > 1 || only.file == nil || options.Limits.List != "" || len(options.Format.Docs) > 0 || only.from > 0 {
		err = s.tokenize(ctx, ws, options)
	} else if s.Lexicon = only.lexicon; len(s.Attached) == 0 {
		err = s.adopt(ctx, ws.Env(), only.file)
	}
	if err != nil || !options.Limits.byFrequency() {
		return err
	}
	return s.cut(ctx, cut, options)
}

// settle works out the settings from the options and the binary inputs.
func (s *Stream) settle(options Options) error {
	s.Settings = options.Settings.Resolved()
	first := slices.IndexFunc(s.sources, func(s *source) bool { return s.file != nil })
	if first < 0 {
		return nil
	}
	s.Settings = s.sources[first].lexicon.Settings
	for _, in := range s.sources {
		if in.file != nil && in.file.Kind.Tag != StreamKind.Tag {
			if s.Attached = append(s.Attached, Attachment{in.file, in.lexicon}); len(options.Format.Docs) > 0 {
				return job.UsageError(fmt.Sprintf("%s is %s, which has no documents for --docs to choose; give the text", in.name, in.file.Kind.Name))
			}
		}
	}
	return cmp.Or(s.Settings.Allow(s.sources[first].name, options.Settings), s.sources.agree(s.Settings, s.sources[first].name))
}

// ReadKnown tokenises the inputs with a model's lexicon. Other words become Unknown,
// or are dropped. Closing the stream leaves the vocabulary open.
func ReadKnown(ctx context.Context, env job.Env, inputs []string, lexicon Lexicon, format Format, drop bool) (s *Stream, err error) {
	ws := job.Scratch(env)
	defer ws.Close()
	s = &Stream{Lexicon: lexicon, borrowed: true}
	if s.sources, err = openSources(env, inputs, format.Share, StreamKind); err != nil {
		return nil, err
	}
	s.sources.warnOfIdle(env, format)
	spool, err := openSpool(ws, "text")
	if err = cmp.Or(err, s.sources.agree(lexicon.Settings, "the model")); err == nil {
		err = spool.fill(ctx, s, format, fixedWords(drop))
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// tokenize reads all the sources into a new vocabulary.
func (s *Stream) tokenize(ctx context.Context, ws *job.Workspace, options Options) (err error) {
	if s.Vocabulary, err = NewVocabulary(); err != nil {
		return err
	}
	unknown := addUnknown
	if options.Limits.List != "" {
		if err := s.takeList(options.Limits.List); err != nil {
			return err
		}
		unknown = markUnknown
	}
	for _, in := range s.sources {
		switch limit := in.lexicon.Limit; {
		case limit == "" || limit == s.Limit:
		case len(s.sources) == 1:
			s.Limit = cutByFrequency
		case limit == cutByFrequency:
			return fmt.Errorf("%s cannot be merged, because its rare words have become <unk>; make it again without --min-count and --max-vocab, and give those when merging", in.name)
		default:
			return fmt.Errorf("%s was limited to a word list; give the same --vocab to merge it", in.name)
		}
	}
	spool, err := openSpool(ws, "text")
	if err != nil {
		return err
	}
	return spool.fill(ctx, s, options.Format, unknown)
}
