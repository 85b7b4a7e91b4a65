package textkernel

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/embed"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/text"
)

// penalised is a model that package learn fitted, and the way from its outputs to probabilities.
type penalised struct {
	// Words has the word of each one-hot output: those that training saw. Shares has their frequencies.
	Words  []text.ID `json:"words,omitempty"`
	Shares []float32 `json:"shares,omitempty"`
	// Temperature is the τ of a softmax over the scores. At 0 the scores are clipped at zero instead.
	Temperature float64 `json:"temperature"`
	// Background is the mass that goes to the words' frequencies in training.
	Background float64 `json:"background"`

	functions *learn.Model
}

// fitPenalised minimises the mean loss + λ‖f‖² with package learn, which merges repeated contexts exactly.
func (m *Model) fitPenalised(ctx context.Context, ws *job.Workspace, training, validation samples, o Options) (report learn.Report, err error) {
	p := &penalised{Temperature: o.Temperature}
	m.Encoder, m.Penalised = newEncoder(o, m.Encoder.vectors), p
	for id, n := range training.counts() {
		if n > 0 && o.Outputs == OneHot {
			p.Words, p.Shares = append(p.Words, text.ID(id)), append(p.Shares, float32(n/float64(training.len())))
		}
	}
	if o.Learn.Loss == learn.Logistic && len(p.Words) < 3 {
		return report, errors.New("the logistic loss with a penalty needs three different words to predict; leave the penalty out")
	}
	what := fmt.Sprintf("one-hot targets for %d words at %d positions (see --min-count and --max-samples, or give no penalty and --loss logistic)", len(p.Words), training.len())
	if _, err := ws.Env().Fit(what, 24*int64(len(p.Words))*int64(training.len()), 1); err != nil {
		return report, err
	}
	options := o.Learn
	if options.Workspace = ws; validation.len() > 0 && (options.Solver == learn.Descent || !options.Settled()) {
		options.Validation = new(m.data(validation, o))
	}
	if p.functions, report, err = learn.Fit(ctx, ws.Env(), m.data(training, o), options); err != nil {
		return report, err
	}
	m.Kernel = p.functions.Kernel
	if o.Learn.Loss == learn.Logistic {
		p.Temperature = 1
	}
	return report, m.calibrate(ctx, ws.Env(), training, validation)
}

// data presents samples as (4.63) and (4.64).
func (m *Model) data(s samples, o Options) learn.Data {
	d, words := learn.Data{X: m.Encoder.rows(s.contexts())}, m.Penalised.Words
	switch {
	case o.Outputs == Embedding:
		d.Y = lazyRows{s.len(), m.Encoder.vectors.Cols, func(y []float64, i int) { m.Encoder.vectors.ReadRow(y, int(s.target(i))) }}
	case o.Learn.Loss == learn.Square:
		d.Y = lazyRows{s.len(), len(words), func(y []float64, i int) {
			clear(y)
			if column, seen := slices.BinarySearch(words, s.target(i)); seen {
				y[column] = 1
			}
		}}
	default:
		classes := blas.New[float64](s.len(), 1)
		d.Y, d.Weights = classes, make([]float64, s.len())
		for i := range d.Weights {
			if class, seen := slices.BinarySearch(words, s.target(i)); seen {
				classes.Data[i], d.Weights[i] = float64(class), 1
			}
		}
		for _, id := range words {
			d.Classes = append(d.Classes, m.known.Vocabulary.Word(id))
		}
	}
	return d
}

// impossible is the score of a word that the model has no output for.
const impossible = -1e30

// scorePenalised fills a row of scores for each context: cosines with the words' vectors, or one-hot outputs.
func (m *Model) scorePenalised(ctx context.Context, env job.Env, scores blas.Matrix[float32], contexts [][]text.ID) error {
	values, err := m.Penalised.functions.Predict(ctx, env, m.Encoder.rows(contexts))
	if err != nil {
		return err
	}
	if m.Outputs == Embedding {
		directions := blas.Clone[float32](values)
		for i := range directions.Rows {
			embed.Normalise(directions.Row(i))
		}
		blas.Gemm(blas.NT, 1, directions, m.Encoder.vectors.RowRange(0, m.Predicted), 0, scores)
		return nil
	}
	for i := range scores.Rows {
		row := scores.Row(i)
		for id := range row {
			row[id] = impossible
		}
		for column, id := range m.Penalised.Words {
			row[id] = float32(values.At(i, column))
		}
	}
	return nil
}

// unseenShare is the part of the background that all words share alike, so that none is impossible.
const unseenShare = 0.05

// normalise turns one row of scores, of which so many are possible, into probabilities.
func (p *penalised) normalise(row []float32, possible int, scratch *simd.Softmax) {
	background := float32(p.Background)
	if p.Temperature > 0 {
		simd.Affine(row, float32(min(1/p.Temperature, 1e6)), 0)
		scratch.Apply(row)
	} else {
		total := 0.0
		for id, score := range row {
			row[id] = max(0, score)
			total += float64(row[id])
		}
		if total < 1e-20 {
			total, background = 1, 1
		}
		simd.Affine(row, float32(1/total), 0)
	}
	simd.Affine(row, 1-background, background*unseenShare/float32(possible))
	for column, id := range p.Words {
		row[id] += background * (1 - unseenShare) * p.Shares[column]
	}
}

// calibrate chooses the one number that turns scores into probabilities, unless it was given. The temperature
// of cosines does not overfit, and may be chosen on the training text; the background needs validation text.
func (m *Model) calibrate(ctx context.Context, env job.Env, training, validation samples) error {
	p := m.Penalised
	setting, candidates := &p.Background, []float64{0.001, 0.003, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5}
	switch {
	case m.Outputs == OneHot && validation.len() == 0 && p.Temperature == 0:
		p.Background = 0.1
		return nil
	case m.Outputs == OneHot && validation.len() == 0, m.Loss == learn.Square && p.Temperature > 0:
		return nil
	case m.Outputs == Embedding:
		setting, candidates = &p.Temperature, nil
		for τ := 1.0; τ > 0.01; τ *= 0.85 {
			candidates = append(candidates, τ)
		}
		if validation.len() == 0 {
			validation = training
		}
	}
	s := validation.thinned(min(1024, 1+(8<<20)/m.Predicted))
	scores, row, losses := blas.New[float32](s.len(), m.Predicted), make([]float32, m.Predicted), make([]float64, len(candidates))
	if err := m.scorePenalised(ctx, env, scores, s.contexts()); err != nil {
		return err
	}
	var scratch simd.Softmax
	for k, value := range candidates {
		*setting = value
		for i := range s.len() {
			copy(row, scores.Row(i))
			set(row, m.never(), impossible)
			p.normalise(row, len(row)-len(m.never()), &scratch)
			losses[k] -= math.Log(float64(row[s.target(i)]))
		}
	}
	*setting = candidates[slices.Index(losses, slices.Min(losses))]
	return nil
}
