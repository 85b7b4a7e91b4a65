package textkernel

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/solve"
	"github.com/markern/markern/compute/text"
)

// softmax is p(w | x) ∝ exp(u_w·(f(x), 1)), where each of the few functions in f is Σ aᵢ·k(x, cᵢ) over the centres.
// A function for each word would cost a hundred times as much on a large vocabulary, and share nothing among rare words.
type softmax struct {
	Rank int `json:"rank"` // the length of u_w, whose last element is the word's intercept

	*basis
	coef    blas.Matrix[float32] // a row for each centre, whose last element is unused
	outputs blas.Matrix[float32] // u_w for each predicted id
}

// scratch is one goroutine's space for scoring.
type scratch struct {
	normaliser                       simd.Softmax
	points, features, values, scores []float32
}

// score fills a row of logits for each context.
func (s *softmax) score(scores blas.Matrix[float32], contexts [][]text.ID, own *scratch) {
	k := sized(&own.features, len(contexts), s.coef.Rows)
	s.features(k, contexts, &own.points)
	logits(scores, sized(&own.values, len(contexts), s.Rank), k, s.coef, s.outputs)
}

// logits sets f = (features·weights, 1) and scores = f·outputsᵀ.
func logits(scores, f, features, weights, outputs blas.Matrix[float32]) {
	blas.Gemm(blas.NN, 1, features, weights, 0, f)
	for i := range f.Rows {
		f.Set(i, f.Cols-1, 1)
	}
	blas.Gemm(blas.NT, 1, f, outputs, 0, scores)
}

// plan is the size of a softmax model and of its descent.
type plan struct {
	centres, rank int
	solve.Schedule
}

// planFor sizes a model to its text.
func planFor(s samples, o learn.Options) plan {
	p := plan{centres: cmp.Or(o.Centres, min(4096, max(256, s.len()/16))), rank: 128, Schedule: o.Schedule}
	if s.words > 10_000 {
		p.rank = 256
	}
	p.Batch = min(s.len(), cmp.Or(p.Batch, min(4096, max(32, s.len()/80))))
	p.Epochs, p.Patience, p.Rate = cmp.Or(p.Epochs, 20), cmp.Or(p.Patience, 1), cmp.Or(p.Rate, 0.5)
	return p
}

// bytes is the memory of a fit.
func (p plan) bytes(training samples, e encoder, workers int) int64 {
	m, words := min(p.centres, training.len()), int(training.words)
	fixed := len(e.vectors.Data) + 6*len(training.passage) + m*m + 5*(m+words)*p.rank
	choosing := (sketchRows+2)*m*m + (sketchRows+1)*m*min(e.width(), 4096)
	descending := (p.Batch+workers*validationRows)*m + 2*p.Batch*min(words, 2*p.Batch+drawn) + workers*validationRows*words
	return 4*int64(fixed+max(choosing, descending)) + 32<<20
}

// fitSoftmax chooses the settings that were left out, and fits the model.
func (m *Model) fitSoftmax(r *solve.Run, training, validation samples, o Options) (report learn.Report, err error) {
	defer r.Scope()()
	p, e := planFor(training, o.Learn), newEncoder(o, m.Encoder.vectors)
	for o.Learn.Centres == 0 && p.centres > 256 && p.bytes(training, e, r.Env.Threads) > r.Spare() {
		p.centres -= p.centres / 8
	}
	needed := p.bytes(training, e, r.Env.Threads)
	if _, err := r.Env.Fit(fmt.Sprintf("a model of %d words on %d centres (see --centers and --max-vocab)", training.words, p.centres), needed, 1); err != nil {
		return report, err
	}
	if !blas.Fast {
		r.Env.Warn("this fit runs on " + blas.Name() + "; install OpenBLAS and build again for many times the speed")
	}
	if validation.len() == 0 {
		r.Env.Warn("the text is too short to hold any of it out, so nothing checks this model; give more text, or --validation")
		p.Epochs, validation = cmp.Or(o.Learn.Schedule.Epochs, 3), training
	}
	o = m.choose(r, training, validation, o)
	m.Encoder, m.Kernel = newEncoder(o, m.Encoder.vectors), o.Learn.Kernel
	r.Notef("kernel %s on %s; solver: stochastic descent on up to %d Nyström centres, rank %d, in %s; the result is approximate",
		m.Kernel, m.Encoder, p.centres, p.rank, job.Bytes(needed))
	d := newDescent(r, m.Encoder, training, validation, p, o.Learn)
	if d.run(); r.Err() != nil {
		return report, r.Err()
	}
	m.Softmax = d.model(d.best)
	report = learn.Report{Solver: SGD, Converged: d.StoppedEarly, Rows: training.len(), Iterations: d.Steps, Curves: &d.Curves}
	if report.TrainLoss = d.loss(d.best, training.thinned(mostValidated)); !report.Converged && o.Learn.Schedule.Epochs == 0 && p.Epochs > 3 {
		r.Env.Warn(fmt.Sprintf("validation was still improving after %d epochs; raise --epochs", p.Epochs))
	}
	report.Objective = report.TrainLoss
	return report, r.Err()
}

// The trials that choose a decay or a γ are this small.
const trialSamples, trialCentres, trialValidated = 60_000, 512, 4000

// choose fits a small model for each open setting, and returns the options whose validation loss is least.
func (m *Model) choose(r *solve.Run, training, validation samples, o Options) Options {
	decays, gammas := []float64{o.Decay}, o.Learn.Gammas
	if o.Aggregate == "" && o.Decay == 0 && o.Context > 1 {
		decays = []float64{0.5, 0.65, 0.8}
	}
	if len(gammas) == 0 {
		gammas = []float64{o.Learn.Kernel.Gamma}
	}
	var trials []Options
	for _, o.Decay = range decays {
		for _, o.Learn.Kernel.Gamma = range gammas {
			trials = append(trials, o)
		}
	}
	if len(trials) == 1 {
		return trials[0]
	}
	training, validation = training.thinned(trialSamples), validation.thinned(trialValidated)
	p, losses := planFor(training, learn.Options{Centres: trialCentres, Schedule: solve.Schedule{Epochs: 2}}), make([]float64, len(trials))
	phase, end := r.Begin("choosing settings", len(trials), "trials")
	r.Fork(len(trials), 1, func(r *solve.Run, i int) {
		d := newDescent(r, newEncoder(trials[i], m.Encoder.vectors), training, validation, p, trials[i].Learn)
		if d.run(); r.Err() == nil {
			losses[i] = slices.Min(d.Validation)
		}
		phase.Add(1)
	})
	end()
	for i, trial := range trials {
		r.Notef("trial with decay %g and kernel %s: validation perplexity %.2f", trial.Decay, trial.Learn.Kernel, math.Exp(losses[i]))
	}
	return trials[slices.Index(losses, slices.Min(losses))]
}

func (e encoder) String() string {
	description := fmt.Sprintf("the %s of %d words", e.Aggregate, len(e.Weights))
	if e.Decay > 0 {
		description += fmt.Sprintf(" with decay %g", e.Decay)
	}
	return description
}
