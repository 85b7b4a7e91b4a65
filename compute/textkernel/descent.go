package textkernel

import (
	"errors"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/solve"
	"github.com/markern/markern/mmap"
)

const (
	// An epoch has this many rounds, or more if one would pass longestRound steps. Validation follows each.
	roundsInEpoch, longestRound = 3, 1000
	// Validation looks at this many positions at most, so many at a time.
	mostValidated, validationRows = 10_000, 256
	// A round must lower the validation loss by this much to count as progress.
	progress = 1e-3
)

// descent fits a softmax by stochastic descent on the logistic loss. It returns a running average of its
// iterates, taken where that did best on the validation text.
//
// Each set of parameters is one matrix: A, with a row for each centre, and below it U, with a row for each word.
type descent struct {
	*history
	plan
	r        *solve.Run
	basis    *basis
	whitener whitener
	seed     uint64

	training, validation samples

	current, average, best blas.Matrix[float32]
	squares                []float32 // the running mean square of the gradient of each row of U, and last of A
	batch
}

// history is the part of a descent's state that is no array.
type history struct {
	solve.Curves // with an entry for each round
	Steps        int
	Stalled      int // rounds since the last progress
}

func newDescent(r *solve.Run, e encoder, training, validation samples, p plan, o learn.Options) *descent {
	d := &descent{history: &history{}, plan: p, r: r, seed: o.Seed, training: training, validation: validation.thinned(mostValidated)}
	if d.basis, d.whitener = newBasis(r, e, o.Kernel, training, p.centres, o.Seed); r.Err() != nil {
		return d
	}
	m, words, counts := len(d.basis.centres), int(training.words), training.counts()
	d.squares, d.batch = make([]float32, words+1), newBatch(counts, p, m, r.Env.Threads)
	d.current, d.average, d.best = solve.Alloc[float32](r, m+words, p.rank), solve.Alloc[float32](r, m+words, p.rank), blas.New[float32](m+words, p.rank)
	// A word's output starts as its vector, so that like words are predicted alike, and its intercept as its frequency.
	random := rand.New(rand.NewPCG(o.Seed, streamOutputs))
	for id, n := range counts {
		u := d.current.Row(m + id)
		for j := range u {
			u[j] = float32(0.3 * random.NormFloat64() / math.Sqrt(float64(p.rank)))
		}
		copy(u, e.vectors.Row(id))
		u[len(u)-1] = float32(math.Log((n + 0.5) / float64(training.len())))
	}
	copy(d.average.Data, d.current.Data)
	return d
}

// split returns A and U.
func (d *descent) split(parameters blas.Matrix[float32]) (a, u blas.Matrix[float32]) {
	m := len(d.basis.centres)
	return parameters.RowRange(0, m), parameters.RowRange(m, parameters.Rows)
}

// resume takes up a killed run's state, and returns the function that saves this one's.
func (d *descent) resume() (save func()) {
	ws := d.r.Workspace
	if ws == nil {
		return func() {}
	}
	snapshots, _, err := ws.Snapshot("descent", mmap.Bytes(d.current.Data), mmap.Bytes(d.average.Data), mmap.Bytes(d.best.Data), mmap.Bytes(d.squares))
	if err == nil {
		d.history, err = job.Track[history](ws, "descent-history")
	}
	if err != nil {
		d.r.Fail(err)
		d.history = &history{}
	}
	return func() { d.r.Fail(snapshots.Save(d.Steps)) }
}

func (d *descent) run() {
	if d.r.Err() != nil {
		return
	}
	save, epoch := d.resume(), d.training.len()/d.Batch
	rounds := min(epoch, max(roundsInEpoch, epoch/longestRound))
	phase, end := d.r.Begin("descent", 0, "positions")
	defer end()
	var order []int
	for d.Steps < d.Epochs*epoch && !d.StoppedEarly && d.r.Err() == nil {
		if order == nil || d.Steps%epoch == 0 {
			order = rand.New(rand.NewPCG(d.seed, streamEpochs+uint64(d.Steps/epoch))).Perm(d.training.len())
		}
		var loss float64
		first, last := d.Steps, (len(d.Train)+1)*epoch/rounds
		for every := 1 + (last-first)/16; d.Steps < last && d.r.Err() == nil; {
			loss += d.step(order[d.Steps%epoch*d.Batch:][:d.Batch])
			if d.Steps++; d.Steps%every == 0 {
				// The average forgets in about two rounds, and sooner at the start.
				d.blend(float32(min(1, max(0.5*float64(every)/float64(last-first), 4*float64(every)/float64(d.Steps)))))
			}
			phase.Add(int64(d.Batch))
		}
		if d.judge(loss/float64(last-first), min(rounds, roundsInEpoch)); d.r.Err() == nil {
			d.r.Notef("epoch %.2f: validation perplexity %.2f", float64(d.Steps)/float64(epoch), math.Exp(d.Validation[len(d.Validation)-1]))
			save()
		}
	}
}

// blend moves the average towards the current parameters.
func (d *descent) blend(share float32) {
	d.r.Spans(d.average.Rows, 256, func(_, from, to int) {
		average := d.average.RowRange(from, to).Data
		simd.Affine(average, 1-share, 0)
		simd.AddScaled(average, share, d.current.RowRange(from, to).Data)
	})
}

// judge ends a round. Descent ends once Patience times so many rounds have brought no progress.
func (d *descent) judge(trainingLoss float64, rounds int) {
	loss, least := d.loss(d.average, d.validation), math.Inf(1)
	if d.Best > 0 {
		least = d.Validation[d.Best-1]
	}
	if math.IsNaN(loss) {
		d.r.Fail(errors.New("the descent diverged; lower --rate"))
	}
	d.Train, d.Validation = append(d.Train, trainingLoss), append(d.Validation, loss)
	if d.Stalled++; loss < least {
		d.Best = len(d.Validation)
		copy(d.best.Data, d.average.Data)
	}
	if loss < least-progress {
		d.Stalled = 0
	}
	d.StoppedEarly = d.Stalled >= d.Patience*rounds
}

// loss returns the mean logistic loss over the whole vocabulary.
func (d *descent) loss(parameters blas.Matrix[float32], s samples) float64 {
	model, sums := d.model(parameters), make([]float64, s.len()/validationRows+1)
	d.r.Spans(s.len(), validationRows, func(worker, from, to int) {
		own := &d.workers[worker]
		scores := sized(&own.scores, to-from, model.outputs.Rows)
		model.score(scores, s.span(from, to).contexts(), own)
		for i := range scores.Rows {
			own.normaliser.Apply(scores.Row(i))
			sums[from/validationRows] -= math.Log(float64(scores.At(i, int(s.target(from+i)))))
		}
	})
	return floats.Sum(sums) / float64(s.len())
}

// model views a set of parameters as a model.
func (d *descent) model(parameters blas.Matrix[float32]) *softmax {
	coef, outputs := d.split(parameters)
	return &softmax{Rank: d.rank, basis: d.basis, coef: coef, outputs: outputs}
}
