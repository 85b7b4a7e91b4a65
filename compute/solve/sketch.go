package solve

import (
	"cmp"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
)

// Sketch is Φ at some of its rows, from which to estimate ΦᵀWΦ.
type Sketch[T blas.Float] struct {
	// F has a column for each of Rows.
	F    blas.Matrix[T]
	Rows []int
}

// gram estimates the Gram matrix of the given width, for weights on all the rows.
func (s Sketch[T]) gram(r *Run, width int, weights []float64) Vectors {
	m, gram, stands := s.F.Rows, Alloc[float64](r, width, width), float64(len(weights))/float64(len(s.Rows))
	weights = Gather(weights, s.Rows)
	floats.Scale(stands, weights)
	addGram(r, gram.Slice(0, m, 0, m), blas.NT, s.F, weights)
	if width > m {
		Mul(r, gram.Slice(m, width, 0, m), Dense[T]{s.F}, blas.View(1, len(weights), weights))
		gram.Set(m, m, floats.Sum(weights))
	}
	return gram
}

// Iterate solves p by conjugate gradients on the normal equations, preconditioned from a sketch as in Falkon
// (arXiv 2006.10350): a step is one pass, in which an entry of K costs cost. It also returns each system's error:
// the estimated root mean square change in its fitted values that is still to come.
//
// A uniform sketch misses the rare rows that alone decide some direction, and the more rows there are, the more steps
// those cost. So where a few passes' work allows it, the sketch only serves to draw a better one.
func (f Features[T]) Iterate(r *Run, p Ridge, sketch Sketch[T], cost float64, rng *rand.Rand, limits Limits) (Solution, []float64) {
	defer r.Scope()()
	var e Normal
	var gram Vectors
	if affordable := 3 * float64(f.Rows) * cost / float64(2*f.Cols); affordable > 12*float64(f.Cols) {
		var leverage []float64
		e, leverage = f.leverages(r, p, sketch, rng)
		gram = f.resample(r, p.Weights, leverage, affordable, rng)
	} else {
		e, gram = f.rightSides(r, p, f.Pass, Vectors{}, nil), sketch.gram(r, f.Width(), p.Weights)
	}
	inverse, total := newShifted[T](r, gram, f.Cols, 0, p.Alphas).inverse(r), floats.Sum(p.Weights)
	return f.iterate(r, p, e, f.Pass, inverse, limits, func(residuals Vectors, left []float64) {
		z := blas.Clone[float64](residuals)
		inverse(z, p.Alphas)
		for k := range left {
			left[k] = math.Sqrt(math.Abs(floats.Dot(z.Row(k), residuals.Row(k))) / total)
		}
	})
}

// leverages returns the right sides, and from the same pass an estimate of each row's leverage w·φᵀH⁻¹φ: the mean
// square, at that row, of a few random functions whose weights have the covariance H⁻¹.
func (f Features[T]) leverages(r *Run, p Ridge, sketch Sketch[T], rng *rand.Rand) (e Normal, leverage []float64) {
	defer r.Scope()()
	probes, alpha := blas.New[float64](8, f.Width()), floats.Min(p.Alphas)
	for i := range probes.Data {
		probes.Data[i] = rng.NormFloat64() / math.Sqrt(float64(probes.Rows))
	}
	if rough := newShifted[T](r, sketch.gram(r, f.Width(), p.Weights), f.Cols, 0, []float64{alpha}); r.Err() == nil {
		rough[alpha].factor.substitute(r, probes, false)
	}
	leverage = make([]float64, f.Rows)
	return f.rightSides(r, p, f.Pass, probes, func(first int, values Vectors) {
		for k := range values.Rows {
			for i, v := range values.Row(k) {
				leverage[first+i] += p.Weights[first+i] * v * v
			}
		}
	}), leverage
}

// resample estimates the Gram matrix from no more than about the given number of rows, drawn by their leverages.
func (f Features[T]) resample(r *Run, weights, leverage []float64, most float64, rng *rand.Rand) Vectors {
	defer r.silently()()
	expected := func(rate float64) (rows float64) {
		for _, l := range leverage {
			rows += min(1, rate*l)
		}
		return rows
	}
	rate := 40.0 // rows for each unit of leverage
	for tries := 0; tries < 60 && expected(rate) > most; tries++ {
		rate *= 0.7
	}
	var rows []int
	var stands []float64
	for i, l := range leverage {
		if chance := min(1, rate*l+500/float64(f.Rows)); rng.Float64() < chance {
			rows, stands = append(rows, i), append(stands, weights[i]/chance)
		}
	}
	return f.Pick(rows).Normal(r, blas.New[float64](0, len(rows)), stands).Gram
}

// rightSides returns the normal equations without their Gram matrix. If there are probes, it shows their values to see.
func (f Features[T]) rightSides(r *Run, p Ridge, pass Pass, probes Vectors, see func(first int, values Vectors)) Normal {
	y, _ := p.centred()
	t, weights := y.Rows, p.Weights
	functions, sums := blas.New[float64](t+probes.Rows, f.Width()), blas.New[float64](t+probes.Rows, f.Width())
	copy(functions.Data[t*f.Width():], probes.Data)
	pass(r, sums, functions, func(first int, values Vectors) float64 {
		if probes.Rows > 0 {
			see(first, values.RowRange(t, values.Rows))
		}
		weighted(values, y.ColRange(first, first+values.Cols), blas.NT, weights[first:])
		return 0
	})
	e := Normal{Cross: sums.RowRange(0, t), Squares: make([]float64, t), Rows: f.Rows}
	for k := range y.Rows {
		for i, v := range y.Row(k) {
			e.Squares[k] += weights[i] * v * v
		}
	}
	return e
}

// iterate runs conjugate gradients on the normal equations, until the errors that estimate finds are within the limits.
func (f Features[T]) iterate(r *Run, p Ridge, e Normal, pass Pass, inverse Inverse, limits Limits, estimate func(residuals Vectors, left []float64)) (s Solution, left []float64) {
	y, means := p.centred()
	left = make([]float64, y.Rows)
	c, _, save := resumable[conjugate](r)
	c.start(e.Cross)
	precondition := func(dst Vectors, systems []int) {
		for k, system := range systems {
			copy(dst.Row(k), c.R.Row(system))
		}
		inverse(dst, Gather(p.Alphas, systems))
	}
	apply := func(dst, v Vectors, systems []int) {
		pass(r, dst, v, func(first int, values Vectors) float64 {
			weighted(values, values, blas.NT, p.Weights[first:])
			return 0
		})
		for k, system := range systems {
			floats.AddScaled(dst.Row(k)[:f.Cols], p.Alphas[system], v.Row(k)[:f.Cols])
		}
	}
	now := make([]float64, y.Rows)
	measure := func() {
		estimate(c.R, now)
		for k, v := range now {
			left[k] = cmp.Or(v, left[k]) // a last step leaves no residual to measure, so the one before it stands
		}
	}
	measure()
	converged := c.iterate(r, operations{apply, precondition}, limits, func() { measure(); save() }, func(k int) float64 { return now[k] })
	s = f.solution(r, c.X, means)
	s.Iterations, s.Converged = c.Iterations, converged
	for k, alpha := range p.Alphas { // wᵀ·Gram·w = w·(cross − residual) − alpha·‖w‖²
		w := c.X.Row(k)
		s.Loss[k] = max(0, e.Squares[k]-floats.Dot(w, e.Cross.Row(k))-floats.Dot(w, c.R.Row(k))-alpha*s.Norm[k])
	}
	return s, left
}
