package embed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/mmap"
)

// Method is one of word2vec's two models.
type Method string

// The methods.
const (
	CBOW     Method = "cbow"     // the mean of a window predicts its middle word
	SkipGram Method = "skipgram" // each word of a window predicts its middle word
)

// DefaultMinCount is the limit with which word2vec's users read a corpus.
const DefaultMinCount = 5

// Options are word2vec's settings. Fields that are zero take the defaults in brackets, which but for Epochs are gensim's.
type Options struct {
	Method   Method  // [CBOW]
	Dim      int     // [100]
	Window   int     // the most words on either side [5]
	Negative int     // noise words for each position [5]
	Epochs   int     // [5 from 20 million tokens up, and more below, up to 100]
	Sample   float64 // words more frequent than this share are thinned out; 1 keeps all [0.001]
	Rate     float64 // the first step size, which falls linearly to nearly zero [0.025]
	Seed     uint64
	// Markers trains <unk> and </s> like any word. Otherwise they are dropped, as word2vec drops rare words.
	Markers bool
}

// resolved fills in the defaults for a corpus of so many tokens.
func (o Options) resolved(tokens float64) Options {
	o.Method, o.Dim, o.Window, o.Negative = cmp.Or(o.Method, CBOW), cmp.Or(o.Dim, 100), cmp.Or(o.Window, 5), cmp.Or(o.Negative, 5)
	o.Epochs = cmp.Or(o.Epochs, int(min(100, max(5, 5*math.Sqrt(20e6/tokens)))))
	o.Sample, o.Rate = cmp.Or(o.Sample, 1e-3), cmp.Or(o.Rate, 0.025)
	return o
}

// Check refuses settings that no corpus could be trained with.
func (o Options) Check() error {
	switch o = o.resolved(1); {
	case o.Method != CBOW && o.Method != SkipGram:
		return job.UsageError(fmt.Sprintf("--method is %q: use cbow or skipgram", o.Method))
	case o.Dim < 0 || o.Dim > maxDim || min(o.Window, o.Negative) < 0 || max(o.Window, o.Negative) > 1000 || o.Epochs < 0 || o.Epochs > 1e6:
		return job.UsageError(fmt.Sprintf("--dim must lie between 1 and %d, --window and --negative between 1 and 1000, and --epochs between 1 and a million", maxDim))
	case !(o.Sample > 0 && o.Sample <= 1 && o.Rate > 0 && o.Rate <= 1):
		return job.UsageError("--sample and --rate must lie between 0 and 1")
	}
	return nil
}

// Report tells what training did.
type Report struct {
	Method Method `json:"method"`
	Words  int    `json:"vocabulary"`
	Dim    int    `json:"dim"`
	Tokens uint64 `json:"tokens"` // of those words, in one epoch
	Epochs int    `json:"epochs"`
}

const (
	pieceSize     = 1 << 12 // tokens that a worker takes at a time; windows end with the piece
	piecesInRound = 256     // for each worker, between chances to save a checkpoint
	lastRate      = 1e-4
)

// Train learns a vector for each word of a corpus, by negative sampling. It resumes if the workspace does.
//
// Workers update the shared vectors without locks (Hogwild). One thread gives the same vectors from the same
// seed at the same vector level; several threads do not.
func Train(ctx context.Context, ws *job.Workspace, corpus *text.Stream, options Options) (*Vectors, Report, error) {
	if err := options.Check(); err != nil {
		return nil, Report{}, err
	}
	frequencies, err := corpus.Frequencies(ctx)
	if err != nil {
		return nil, Report{}, err
	}
	words, tokens := byFrequency(frequencies, options.Markers)
	if len(words) == 0 {
		return nil, Report{}, errors.New("the text has no words to train vectors on; give more text, or lower --min-count")
	}
	env, o := ws.Env(), options.resolved(float64(tokens))
	width := simd.Padded(o.Dim)
	cells := len(words) * width
	fixed := 8*int64(cells) + 16*int64(len(frequencies)) + corpus.Vocabulary.Size()
	workers, err := env.Fit(fmt.Sprintf("%d vectors of %d dimensions (see --min-count and --dim)", len(words), o.Dim), fixed, 4*pieceSize*int64(o.Negative+4))
	if err != nil {
		return nil, Report{}, err
	}
	weights, err := mmap.Make[float32](2 * cells)
	if err != nil {
		return nil, Report{}, err
	}
	defer weights.Free()
	m := newModel(o, frequencies, words, tokens, weights.Data)
	env.Note(fmt.Sprintf("training %s vectors: %d words, %d dimensions, %d epochs over %d tokens", o.Method, len(words), o.Dim, o.Epochs, tokens))
	if err := m.run(ctx, ws, corpus, workers, fixed+4*int64(len(corpus.IDs)) > env.Budget()/2); err != nil {
		return nil, Report{}, err
	}
	v, err := m.vectors(corpus.Vocabulary, words)
	return v, Report{o.Method, len(words), o.Dim, tokens, o.Epochs}, err
}

// byFrequency lists the ids that get a vector, the most frequent first, and counts their tokens.
func byFrequency(frequencies []uint64, markers bool) (words []text.ID, tokens uint64) {
	for id, n := range frequencies {
		if n > 0 && (markers || text.ID(id) >= text.FirstWord) {
			words, tokens = append(words, text.ID(id)), tokens+n
		}
	}
	slices.SortStableFunc(words, func(a, b text.ID) int { return cmp.Compare(frequencies[b], frequencies[a]) })
	return words, tokens
}

// run takes the pieces of the corpus in a new order in each epoch, so that no part of it has the last word.
func (m *model) run(ctx context.Context, ws *job.Workspace, corpus *text.Stream, workers int, release bool) error {
	snapshots, done, err := ws.Snapshot("vectors", mmap.Bytes(m.in.Data), mmap.Bytes(m.out.Data))
	if err != nil {
		return err
	}
	pieces := (len(corpus.IDs) + pieceSize - 1) / pieceSize
	steps := pieces * m.Epochs
	phase := ws.Env().Begin("training vectors", int64(len(corpus.IDs))*int64(m.Epochs), "tokens")
	defer phase.End()
	phase.Add(int64(float64(phase.Total) * float64(done) / float64(steps)))
	trainers := make([]*trainer, workers)
	var order []int
	for done < steps {
		if order == nil || done%pieces == 0 {
			order = rand.New(rand.NewPCG(m.Seed, uint64(done/pieces))).Perm(pieces)
		}
		round := order[done%pieces : min(pieces, done%pieces+workers*piecesInRound)]
		err := job.ForEach(ctx, workers, len(round), func(worker, i int) error {
			if trainers[worker] == nil {
				trainers[worker] = newTrainer(m)
			}
			t, from, to := trainers[worker], round[i]*pieceSize, min((round[i]+1)*pieceSize, len(corpus.IDs))
			t.random.Seed(^m.Seed, uint64(done+i))
			t.rate = float32(m.Rate - (m.Rate-min(m.Rate, lastRate))*float64(done+i)/float64(steps))
			corpus.Stretches(from, to, func(from, to int, times uint64) {
				for ; times > 0 && ctx.Err() == nil; times-- {
					t.train(corpus.IDs[from:to])
				}
			})
			if phase.Add(int64(to - from)); release {
				corpus.Release(from, to)
			}
			return context.Cause(ctx)
		})
		if done += len(round); err == nil {
			err = snapshots.Save(done)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// vectors copies the input vectors out of the model.
func (m *model) vectors(vocabulary *text.Vocabulary, words []text.ID) (*Vectors, error) {
	v := &Vectors{Words: make([]string, len(words)), Matrix: blas.New[float32](len(words), m.Dim)}
	for i, id := range words {
		v.Words[i] = vocabulary.Word(id)
		if copy(v.Matrix.Row(i), m.in.Row(uint32(i))); !finite(v.Matrix.Row(i)) {
			return nil, fmt.Errorf("the word vectors diverged; give a --rate below %g", m.Rate)
		}
	}
	return v, nil
}

func finite(x []float32) bool { return blas.Dot(x, x) < math.Inf(1) }
