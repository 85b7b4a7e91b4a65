package textkernel

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/embed"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/mmap"
)

// spareWords is how many words of a vector file, from its start, a model keeps although its text lacks them.
const spareWords = 200_000

// read gives the model its two lexicons and its word vectors, and returns the samples to train and to validate on.
func (m *Model) read(ctx context.Context, ws *job.Workspace, inputs []string, o Options) (training, validation samples, err error) {
	reading, held := text.Options{Settings: o.Text.Settings, Format: o.Text.Format}, o.Text.Format
	if held.Docs = o.ValidationDocs; o.Validation == nil && o.ValidationDocs != nil {
		if o.Validation, reading.Format.Docs = inputs, reading.Format.Docs.Without(held.Docs); len(reading.Format.Docs) == 0 || slices.Contains(inputs, job.Stdio) {
			return training, validation, job.UsageError("--validation-docs must leave documents to train on, and reads the text twice, so it cannot be standard input")
		}
	}
	corpus, err := text.Read(ctx, ws, inputs, reading)
	if err != nil {
		return training, validation, err
	}
	defer corpus.Close()
	frequencies, err := corpus.Frequencies(ctx)
	if err != nil {
		return training, validation, err
	}
	tokens := 1 + frequencies[text.End]
	for _, n := range frequencies {
		tokens += n
	}
	if _, err := ws.Env().Fit(fmt.Sprintf("a text of %d tokens (see --docs)", tokens), 32*int64(min(tokens, 1<<55)), 1); err != nil {
		return training, validation, err
	}
	var train, valid passage
	if train = passageOf(corpus, int(tokens)); o.Validation == nil && o.Learn.Solver == SGD {
		train, valid = train.holdOut()
	}
	vectors, err := vectorsFor(ctx, ws, corpus.Lexicon, train, o)
	if err == nil {
		err = m.chooseWords(corpus.Lexicon, frequencies, vectors, o)
	}
	if err == nil {
		err = m.takeVectors(ws, vectors, o)
	}
	if err != nil {
		return training, validation, err
	}
	names := corpus.Vocabulary.Translate(m.known.Vocabulary)
	if train, valid = train.rename(names), valid.rename(names); o.Validation != nil {
		stream, err := text.ReadKnown(ctx, ws.Env(), o.Validation, m.known, held, false)
		if err != nil {
			return training, validation, err
		}
		defer stream.Close()
		valid = passageOf(stream, len(stream.IDs))
	}
	training, validation = samplesOf(train, m.Predicted, corpus.Settings.Stream, o, o.MaxSamples), samplesOf(valid, m.Predicted, corpus.Settings.Stream, o, 0)
	const remedy = "%s: no position has a whole context in the vocabulary; give more text, a shorter --context, or a lower --min-count"
	if training.len() == 0 {
		err = fmt.Errorf(remedy, inputs[0])
	} else if validation.len() == 0 && o.Validation != nil {
		err = fmt.Errorf(remedy, "the validation text in "+o.Validation[0])
	}
	return training, validation, err
}

// vectorsFor reads the word vectors, or trains them on text that validation does not see.
func vectorsFor(ctx context.Context, ws *job.Workspace, lexicon text.Lexicon, train passage, o Options) (v *embed.Vectors, err error) {
	switch {
	case o.Inputs == OneHot && o.Outputs == OneHot:
		return &embed.Vectors{}, nil
	case o.Vectors != "":
		v, _, err = embed.Read(ctx, ws.Env(), o.Vectors, 0)
		return v, err
	}
	// A vector that is trained long, or on a few occurrences, memorises the words that follow them in this very
	// text, and the model then trusts it too far. A narrow window predicts the next word best.
	options := embed.Options{Window: 2, Rate: 0.05, Epochs: max(5, min(10, 100_000_000/len(train))), Seed: o.Learn.Seed, Markers: true}
	if o.Outputs == OneHot {
		train = train.withoutRare(lexicon.Vocabulary.Len())
	}
	v, _, err = embed.Train(ctx, ws, text.StreamOf(lexicon, train), options)
	return v, err
}

// chooseWords makes the lexicon of the predicted words, and the one that adds every other word with a vector.
func (m *Model) chooseWords(corpus text.Lexicon, frequencies []uint64, vectors *embed.Vectors, o Options) error {
	limited, err := corpus.Narrow(o.Text.Limits, frequencies)
	if err != nil {
		return err
	}
	defer limited.Vocabulary.Close()
	m.known = limited
	words := wordsOf(limited.Vocabulary, limited.Vocabulary.Len())
	lacking := func(word string) bool { _, found := vectors.Find(word); return !found }
	switch {
	case o.Vectors != "" && len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return !lacking(word) }):
		err = fmt.Errorf("%s has a vector for no word of the text; train the vectors with the same --tokens and --lowercase", o.Vectors)
	case m.ngram != nil:
		theirs := m.ngram.Lexicon()
		m.known.Limit, words = theirs.Limit, wordsOf(theirs.Vocabulary, theirs.Vocabulary.Len())
		if o.Text.Limits != (text.Limits{}) && (len(words) != limited.Vocabulary.Len()-int(text.FirstWord) || slices.Contains(theirs.Vocabulary.Translate(limited.Vocabulary)[text.FirstWord:], text.Unknown)) {
			err = job.UsageError(fmt.Sprintf("%s has other words than --min-count, --max-vocab and --vocab leave here; a mixed model takes its vocabulary, so leave them out", o.Mix))
		}
	case o.Outputs == Embedding:
		words = slices.DeleteFunc(words, lacking)
	}
	if len(words) == 0 {
		err = fmt.Errorf("no word is left to predict; give more text, or a lower --min-count")
	}
	if m.known.Vocabulary, m.Predicted = nil, int(text.FirstWord)+len(words); err != nil {
		return err
	}
	for i, word := range vectors.Words {
		token := word != "" && !strings.ContainsFunc(word, func(c rune) bool { return c < 0x80 && text.IsSpace(byte(c)) })
		if token && o.Inputs == Embedding && (i < spareWords || corpus.Vocabulary.ID(word) != text.Unknown) {
			words = append(words, word)
		}
	}
	if m.known.Vocabulary, err = text.NewVocabulary(words...); err != nil {
		return err
	}
	m.closers = append(m.closers, m.known.Vocabulary.Close)
	return m.narrow()
}

// wordsOf lists the ordinary words among the first n ids.
func wordsOf(v *text.Vocabulary, n int) (words []string) {
	for id := text.FirstWord; int(id) < n; id++ {
		words = append(words, v.Word(id))
	}
	return words
}

// takeVectors gives each known id a unit vector. A marker without one gets a random direction, and a word that of <unk>.
func (m *Model) takeVectors(ws *job.Workspace, vectors *embed.Vectors, o Options) error {
	table, random, missing := blas.New[float32](m.known.Vocabulary.Len(), vectors.Matrix.Cols), rand.New(rand.NewPCG(o.Learn.Seed, streamMarkers)), 0
	for id := range table.Rows {
		vector := table.Row(id)
		if row, found := vectors.Find(m.known.Vocabulary.Word(text.ID(id))); found {
			copy(vector, vectors.Matrix.Row(row))
		} else if id >= int(text.FirstWord) {
			missing++
			copy(vector, table.Row(int(text.Unknown)))
		} else {
			for j := range vector {
				vector[j] = float32(random.NormFloat64())
			}
		}
		embed.Normalise(vector)
	}
	if m.Encoder.vectors = table; o.Vectors != "" && missing > 0 {
		ws.Env().Note(fmt.Sprintf("%d of the %d words have no vector in %s, and count as <unk> in a context", missing, m.Predicted-int(text.FirstWord), o.Vectors))
	}
	if o.Vectors != "" {
		return nil
	}
	// Several threads train other vectors each time, so a resumed fit takes those that it began with.
	kept, _, err := ws.Snapshot("inputs", mmap.Bytes(table.Data))
	if err != nil {
		return err
	}
	return kept.Hold()
}
