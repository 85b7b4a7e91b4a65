package lm

import (
	"context"
	"errors"
	"fmt"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm/arpa"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/text"
)

const (
	absentUnknown = -100    // the log10 probability of <unk> in a file without it, as in KenLM
	upperUnknown  = "<UNK>" // which older toolkits write
)

// readARPA builds a model in memory.
func readARPA(ctx context.Context, env job.Env, in *job.Input, settings text.Settings) (*trie.Model, error) {
	r, err := arpa.NewReader(in)
	if err != nil {
		return nil, err
	}
	var total int64
	for _, rows := range r.Counts {
		if total += rows; rows > trie.MaxBuilt {
			return nil, fmt.Errorf("%s: its header promises %d rows of one order, more than the %d that can be held in memory; train the model file directly", in.Name, rows, int64(trie.MaxBuilt))
		}
	}
	if _, err := env.Fit("holding this model in memory", 7*total, 0); err != nil {
		return nil, fmt.Errorf("%s: %w", in.Name, err)
	}
	phase := env.Begin("read ARPA", total, "rows")
	defer phase.End()
	importer := &importer{Reader: r, name: in.Name, env: env, phase: phase}
	if err := importer.readUnigrams(ctx, settings); err != nil {
		return nil, err
	}
	for order := 2; order <= len(r.Counts); order++ {
		if err := job.Guard(func() error { return importer.readOrder(ctx, order) }); err != nil {
			importer.builder.Close()
			return nil, err
		}
	}
	return &importer.builder.Model, nil
}

type importer struct {
	*arpa.Reader
	name       string
	env        job.Env
	phase      *job.Phase
	builder    *trie.Builder
	upperAlias bool // the file's unknown word is upperUnknown
}

func (im *importer) readUnigrams(ctx context.Context, settings text.Settings) error {
	v, err := text.NewVocabulary()
	if err != nil {
		return err
	}
	logProbs, backoffs := []float32{absentUnknown, arpa.Never, arpa.Never}, make([]float32, text.FirstWord)
	var markers [text.FirstWord]bool
	err = im.ReadOrder(ctx, im.env, im.phase, nil, func(_ int, rows *arpa.Rows) error {
		for i := range rows.Len() {
			word := rows.Word(i)
			if string(word) == upperUnknown && !markers[text.Unknown] {
				word, im.upperAlias = v.Bytes(text.Unknown), true
			}
			switch id, err := v.Add(word); {
			case err != nil:
				return err
			case int(id) == len(logProbs):
				logProbs, backoffs = append(logProbs, rows.LogProbs[i]), append(backoffs, rows.Backoffs[i])
			case id < text.FirstWord && !markers[id]:
				logProbs[id], backoffs[id], markers[id] = rows.LogProbs[i], rows.Backoffs[i], true
			default:
				return arpa.RowError{Row: i, Problem: fmt.Sprintf("the word %.40q has a row already", word)}
			}
		}
		return nil
	})
	if err != nil {
		v.Close()
		return err
	}
	if !settings.Stream && logProbs[text.End] <= arpa.Never {
		im.env.Warn(im.name + " gives </s> no probability; if it was trained with --stream, give that again")
	}
	if im.builder, err = trie.NewBuilder(im.env, text.Lexicon{Settings: settings.Resolved(), Vocabulary: v}, logProbs, backoffs); err == nil {
		im.builder.Smoothing = "unknown"
	}
	return err
}

func (im *importer) readOrder(ctx context.Context, order int) error {
	b := im.builder
	if err := b.Open(im.Counts[order-1]); err != nil {
		return fmt.Errorf("%s: %w", im.name, err)
	}
	locators, incoming := make([]locator, im.env.Workers()), make([][]trie.Incoming, job.Slots(im.env.Workers()))
	err := im.ReadOrder(ctx, im.env, im.phase, func(worker, slot int, rows *arpa.Rows) error {
		l := &locators[worker]
		l.ids = resize(l.ids, len(rows.Words))
		b.Lexicon.Vocabulary.LookupAll(rows.Buffer, rows.Words, l.ids)
		for i, id := range l.ids {
			if id != text.Missing {
				continue
			}
			if l.ids[i] = text.Unknown; !im.upperAlias || string(rows.Word(i)) != upperUnknown {
				return arpa.RowError{Row: i / order, Problem: fmt.Sprintf("the word %.40q is not among the unigrams", rows.Word(i))}
			}
		}
		incoming[slot] = resize(incoming[slot], rows.Len())
		for i, parent := range l.parents(&b.Model, l.ids, order) {
			if parent < 0 {
				return arpa.RowError{Row: i, Problem: "the row's context, which is all its words but the last, has no row of its own"}
			}
			incoming[slot][i] = trie.Incoming{Parent: uint32(parent), Word: l.ids[i*order+order-1], LogProb: rows.LogProbs[i], Backoff: rows.Backoffs[i]}
		}
		return nil
	}, func(slot int, _ *arpa.Rows) error {
		b.Add(incoming[slot])
		return nil
	})
	if err != nil {
		return err
	}
	if err = b.CloseOrder(ctx); errors.As(err, new(trie.RepeatError)) {
		return fmt.Errorf(`%s: under \%d-grams: %w; remove one of the two`, im.name, order, err)
	}
	return err
}
