package solve

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
)

// Schedule holds the settings of gradient descent.
type Schedule struct {
	// Epochs is the most that it runs; by default 2,000.
	Epochs int
	// Patience is how many epochs without a better validation loss end it; by default 200.
	Patience int
	// Rate is the step as a share of η_max; by default 0.9.
	Rate float64
	// Batch, if set, is how many rows each step sees.
	Batch int
}

// Curves records a descent. The losses are means over rows, summed over targets, after each epoch.
type Curves struct {
	Train      []float64 `json:"train"`
	Validation []float64 `json:"validation,omitempty"`
	// Best is the epoch, counted from 1, whose coefficients were kept.
	Best int `json:"best_epoch"`
	// SpectralNorm is ‖K‖₂, and Step is η.
	SpectralNorm float64 `json:"spectral_norm"`
	Step         float64 `json:"step"`
	// GradientNorm is the Frobenius norm of the gradient after the last epoch.
	GradientNorm float64 `json:"gradient_norm"`
	StoppedEarly bool    `json:"stopped_early"`
}

// Descent is the thesis's Algorithm 1: A ← A − η·∇, with ∇ = −(2/N)·K·(Y − K·A) + 2λ·K·A.
//
// It runs on a state z with z ← z − η·S·R, where R = (2/N)·(S·z − C) + 2λ·z. Over merged rows, z sums A within
// each group and divides by √w, S = W^½·K·W^½ and C = W^½·Y. For a linear kernel z = XᵀA, S = XᵀX and C = XᵀY.
// Both give exactly the iterates of the dense form.
type Descent struct {
	Ridge
	Schedule
	// Start is A at epoch 0, summed over the rows that were merged.
	Start Vectors
	// Scatter is the loss within merged rows, which no fit removes.
	Scatter float64
	Rand    *rand.Rand
}

// form is one choice of z, S and C.
type form struct {
	s            Product
	c            Vectors
	train, valid func(z, sz Vectors) float64 // total and mean; valid may be nil
	squaredNorm  func(r, sr Vectors) float64 // of the gradient
	batch        func(rows []int) (gradient func(dst, z Vectors), norm float64)
}

// descending is the state of a descent, and its checkpoint.
type descending struct {
	Z, Best  Vectors
	Curves   Curves
	Gradient float64 // at the start
}

func inner(a, b Vectors) float64 { return floats.Dot(a.Data, b.Data) }

// spectralNorm finds the largest eigenvalue of a positive semidefinite s by power iteration.
func spectralNorm(r *Run, n int, s Product, rng *rand.Rand, tolerance float64) (norm float64) {
	v, next := blas.New[float64](1, n), blas.New[float64](1, n)
	for i := range n {
		next.Data[i] = rng.NormFloat64()
	}
	for step, length := 0, floats.Norm(next.Data, 2); step < 500 && length > 0 && r.Err() == nil; step++ {
		floats.ScaleTo(v.Data, 1/length, next.Data)
		s(next, v)
		length = floats.Norm(next.Data, 2)
		if math.Abs(length-norm) <= tolerance*length {
			return length
		}
		norm = length
	}
	return norm
}

// residual sets dst = R.
func (d Descent) residual(dst, sz, c, z Vectors, total float64) {
	for k, alpha := range d.Alphas {
		out, c, z := dst.Row(k), c.Row(k), z.Row(k)
		for i, v := range sz.Row(k) {
			out[i] = (v - c[i] + alpha*z[i]) * (2 / total)
		}
	}
}

// maxStep is the thesis's bound (4.55), N/(‖K‖² + Nλ‖K‖).
func (d Descent) maxStep(norm float64) float64 {
	if norm == 0 {
		return 0
	}
	return floats.Sum(d.Weights) / (norm*norm + floats.Max(d.Alphas)*norm)
}

// epoch returns the function that takes an epoch's steps, given the full gradient.
func (d Descent) epoch(f form, step float64) func(z, gradient Vectors) {
	n := len(d.Weights)
	if f.batch == nil {
		return func(z, gradient Vectors) { floats.AddScaled(z.Data, -step, gradient.Data) }
	}
	var steps []func(z, work Vectors)
	for order, from := d.Rand.Perm(n), 0; from < n; from += d.Batch {
		gradient, norm := f.batch(order[from:min(n, from+d.Batch)])
		steps = append(steps, func(z, work Vectors) {
			gradient(work, z)
			floats.AddScaled(z.Data, -d.Rate*d.maxStep(norm)/2, work.Data) // the bound for its own rows, halved for noise
		})
	}
	return func(z, work Vectors) {
		for _, i := range d.Rand.Perm(len(steps)) {
			steps[i](z, work)
		}
	}
}

// run descends from z, and returns the best state, its product with S, and whether the gradient vanished.
func (d Descent) run(r *Run, f form, z Vectors) (best, product Vectors, curves Curves, converged bool) {
	state, _, save := resumable[descending](r)
	if state.Z.Rows == 0 {
		state.Z, state.Best = z, blas.Clone[float64](z)
	}
	z, c, total := state.Z, &state.Curves, floats.Sum(d.Weights)
	c.SpectralNorm = spectralNorm(r, z.Cols, f.s, d.Rand, 1e-7)
	c.Step = d.Rate * d.maxStep(c.SpectralNorm)
	epoch := d.epoch(f, c.Step)
	sz, residual, gradient := blas.New[float64](z.Dims()), blas.New[float64](z.Dims()), blas.New[float64](z.Dims())
	differentiate := func() {
		f.s(sz, z)
		d.residual(residual, sz, f.c, z, total)
		f.s(gradient, residual)
		c.GradientNorm = math.Sqrt(max(0, f.squaredNorm(residual, gradient)))
	}
	differentiate()
	if len(c.Train) == 0 {
		state.Gradient = c.GradientNorm
	}
	phase, end := r.Begin("descent", d.Epochs, "epochs")
	defer end()
	for phase.Add(int64(len(c.Train))); len(c.Train) < d.Epochs && !c.StoppedEarly && !converged && r.Err() == nil; phase.Add(1) {
		epoch(z, gradient)
		differentiate()
		c.Train = append(c.Train, (f.train(z, sz)+d.Scatter)/total)
		if f.valid != nil {
			c.Validation = append(c.Validation, f.valid(z, sz))
		}
		if now := len(c.Train); f.valid == nil || c.Best == 0 || c.Validation[now-1] < c.Validation[c.Best-1] {
			c.Best = now
			blas.Copy(state.Best, z)
		}
		c.StoppedEarly, converged = len(c.Train)-c.Best >= d.Patience, c.GradientNorm <= 1e-7*state.Gradient
		save()
	}
	f.s(sz, state.Best)
	return state.Best, sz, *c, converged
}

// Primal descends for the linear kernel of x in O(d²) an epoch for each target, whatever the number of rows.
// Held, if it has rows, holds the normal equations of the validation data with an intercept, which give its loss.
func (d Descent) Primal(r *Run, x Features[float64], held Normal) (Solution, Curves) {
	m, t := x.Cols, d.Y.Rows
	e := x.Normal(r, d.Y, d.Weights)
	c, features, targets := e.centred(m)
	c.Squares = floats.AddScaledTo(make([]float64, t), e.Squares, -floats.Sum(d.Weights), floats.MulTo(make([]float64, t), targets, targets))
	start := blas.New[float64](t, x.Width())
	x.Pass(r, start, blas.New[float64](t, x.Width()), func(first int, values Vectors) float64 {
		blas.Copy(values, d.Start.ColRange(first, first+values.Cols))
		return 0
	})
	weights, product := blas.New[float64](t, m+1), blas.New[float64](t, m+1)
	withIntercepts := func(z Vectors) Vectors {
		blas.Copy(weights.ColRange(0, m), z)
		for k := 0; k < t && d.Intercept; k++ {
			weights.Set(k, m, targets[k]-floats.Dot(features, z.Row(k)))
		}
		return weights
	}
	f := form{
		s: func(dst, v Vectors) { multiply(r, dst, v, c.Gram) }, c: c.Cross, squaredNorm: inner,
		train: func(z, sz Vectors) float64 { return floats.Sum(c.losses(z, sz)) },
	}
	if held.Rows > 0 {
		Mirror(held.Gram)
		f.valid = func(z, _ Vectors) float64 {
			multiply(r, product, withIntercepts(z), held.Gram)
			return floats.Sum(held.losses(weights, product)) / held.Gram.At(m, m)
		}
	}
	z, sz, curves, converged := d.run(r, f, blas.Clone[float64](start.ColRange(0, m)))
	s := x.solution(r, withIntercepts(z), make([]float64, t))
	s.Loss, s.Iterations, s.Converged = c.losses(z, sz), len(curves.Train), converged
	return s, curves
}

// multiply sets dst = v·a, on several threads only if that is worth waking them.
func multiply(r *Run, dst, v, a Vectors) {
	rows := max(count(v.Rows, r.Env.Threads), (8<<20)/max(1, a.Rows*a.Cols))
	r.Spans(v.Rows, rows, func(_, from, to int) { blas.Gemm(blas.NN, 1, v.RowRange(from, to), a, 0, dst.RowRange(from, to)) })
}

// DualDescent descends on the coefficients of the rows of k. Valid, which may be nil, returns a function's validation loss.
func DualDescent[T blas.Float](r *Run, d Descent, k Operator[T], valid func(coef Vectors, intercepts []float64) float64) (Solution, Curves) {
	defer r.Scope()()
	n, root := len(d.Weights), roots(d.Weights)
	product := Symmetric(r, Cheapest(r, k, r.Spare()-int64(80*n*d.Y.Rows)))
	y, means := d.centred()
	unit, rowMeans := make([]float64, n), blas.New[float64](1, n) // an intercept centres K: S = P·S·P with P = I − unit·unitᵀ
	if d.Intercept {
		total := floats.Sum(d.Weights)
		floats.ScaleTo(unit, 1/math.Sqrt(total), root)
		product(rowMeans, blas.View(1, n, floats.ScaleTo(make([]float64, n), 1/total, d.Weights)))
	}
	project := func(v Vectors) Vectors {
		for k := 0; k < v.Rows && d.Intercept; k++ {
			floats.AddScaled(v.Row(k), -floats.Dot(v.Row(k), unit), unit)
		}
		return v
	}
	byRoots := func(v Vectors) Vectors { return weighted(v, v, blas.NT, root) }
	expand := func(z Vectors) (coef Vectors, intercepts []float64) {
		coef, intercepts = byRoots(project(blas.Clone[float64](z))), make([]float64, z.Rows)
		for k := range intercepts {
			intercepts[k] = means[k%len(means)] - floats.Dot(rowMeans.Data, coef.Row(k))
		}
		return coef, intercepts
	}
	f := form{c: byRoots(blas.Clone[float64](y)), squaredNorm: func(_, sr Vectors) float64 { return inner(sr, sr) }}
	f.s = func(dst, z Vectors) {
		coef, _ := expand(z)
		product(dst, coef)
		project(byRoots(dst))
	}
	f.train = func(_, sz Vectors) float64 { return math.Pow(floats.Distance(sz.Data, f.c.Data, 2), 2) }
	if valid != nil {
		f.valid = func(z, _ Vectors) float64 { return valid(expand(z)) }
	}
	if d.Batch > 0 && d.Batch < n {
		f.batch = func(rows []int) (func(dst, z Vectors), float64) {
			b := batch[T]{r, k.Pick(rows, nil), k.Pick(nil, rows), Gather(root, rows), rowMeans.Data, root, project}
			return b.gradient(d, rows, f.c), b.norm(d.Rand)
		}
	}
	for k := range d.Start.Rows {
		floats.Div(d.Start.Row(k), root)
	}
	z, sz, curves, converged := d.run(r, f, project(d.Start))
	s := NewSolution(z.Rows, 0)
	s.Coef, s.Intercept = expand(z)
	for k := range z.Rows {
		s.Loss[k], s.Norm[k] = math.Pow(floats.Distance(sz.Row(k), f.c.Row(k), 2), 2), floats.Dot(z.Row(k), sz.Row(k))
	}
	s.Iterations, s.Converged = len(curves.Train), converged
	return s, curves
}

// batch is some rows of S. The gradient S·R is a sum over the rows of R, and a step takes one batch's terms.
type batch[T blas.Float] struct {
	run            *Run
	rows, columns  Operator[T]
	ownRoot        []float64
	rowMeans, root []float64
	project        func(Vectors) Vectors
}

// forward returns the batch's elements of S·z, for a z that P leaves alone.
func (b batch[T]) forward(z Vectors) Vectors {
	coef, own := weighted(blas.New[float64](z.Dims()), z, blas.NT, b.root), blas.New[float64](z.Rows, len(b.ownRoot))
	Mul(b.run, own, b.rows, coef)
	for k := range own.Rows {
		floats.AddConst(-floats.Dot(b.rowMeans, coef.Row(k)), own.Row(k))
	}
	return weighted(own, own, blas.NT, b.ownRoot)
}

// backward sets dst to S times vectors that are zero outside the batch.
func (b batch[T]) backward(dst, own Vectors) {
	weighted(own, own, blas.NT, b.ownRoot)
	Mul(b.run, dst, b.columns, own)
	for k := range own.Rows {
		floats.AddScaled(dst.Row(k), -floats.Sum(own.Row(k)), b.rowMeans)
	}
	b.project(weighted(dst, dst, blas.NT, b.root))
}

func (b batch[T]) norm(rng *rand.Rand) float64 {
	wide := blas.New[float64](1, len(b.root))
	return math.Sqrt(spectralNorm(b.run, len(b.ownRoot), func(dst, v Vectors) {
		b.backward(wide, v)
		blas.Copy(dst, b.forward(wide))
	}, rng, 1e-2))
}

func (b batch[T]) gradient(d Descent, rows []int, c Vectors) func(dst, z Vectors) {
	columns := func(v Vectors) Vectors {
		own := blas.New[float64](v.Rows, len(rows))
		for k := range v.Rows {
			copy(own.Row(k), Gather(v.Row(k), rows))
		}
		return own
	}
	ownC, total := columns(c), floats.Sum(d.Weights)
	return func(dst, z Vectors) {
		own := b.forward(z)
		d.residual(own, own, ownC, columns(z), total)
		b.backward(dst, own)
	}
}
