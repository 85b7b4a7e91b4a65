package learn

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/simd"
	"github.com/markern/markern/compute/solve"
)

const (
	// smoothRows is the most rows for which Auto solves a smooth loss exactly, which costs n³.
	smoothRows = 12_000
	// roughCentres is how many centres serve to score a setting.
	roughCentres = 600
)

// functions returns how many functions a loss other than the square one fits.
func (p *problem) functions() int {
	switch classes := len(p.sample.classes); {
	case classes == 0:
		return p.y.Rows
	case classes > 2 && p.Loss == Logistic:
		return classes
	default:
		return classes * (classes - 1) / 2
	}
}

// minimise fits a loss other than the square one at each of the ascending alphas.
func (p *problem) minimise(alphas []float64) []fitted {
	if p.byDecomposition() {
		return p.decompose(alphas)
	}
	fits, free := make([]fitted, len(alphas)), p.run.Scope()
	design, f := p.design(alphas[0])
	if p.run.Err() != nil {
		return fits
	}
	weights := blas.New[float64](p.functions(), design.Width)
	widths := []float64{0}
	if p.Loss == Hinge || p.Loss.Regresses() { // the kink is rounded off, less and less
		widths, f.Exact = []float64{0.3, 0.05, 0.01}, false
		if p.Loss != Hinge {
			floats.Scale(max(1e-100, floats.Min(spreads(solve.Ridge{Y: p.y, Weights: p.w}))), widths)
		}
	}
	for i, alpha := range slices.Backward(alphas) {
		task := solve.Smooth{Design: design, Alpha: alpha, Curvature: make([]float64, len(p.w)), Tolerance: 3e-5, MaxIterations: 1000}
		if p.rough {
			task.Tolerance, task.MaxIterations = 3e-3, 100
		}
		var m solve.Minimum
		iterations := 0
		for _, width := range widths {
			task.Respond = p.response(task.Curvature, width)
			m = task.Minimise(p.run, weights)
			weights, iterations = m.Weights, iterations+m.Iterations
		}
		f.Solution, f.GradientNorm = design.Expand(p.run, weights), new(m.GradientNorm/p.total())
		if stalled := !m.Converged && m.Iterations < task.MaxIterations; !f.wide && !p.rough && p.run.Err() == nil && (stalled || p.misled(f, alpha, m.Loss)) {
			p.run.Notef("float32 is not precise enough for this problem: starting again in float64")
			free()
			p.Float64 = true
			return p.minimise(alphas)
		}
		if widths[0] > 0 {
			m.Loss = design.Pass(p.run, blas.New[float64](weights.Dims()), weights, p.response(task.Curvature, 1e-9*widths[0]))
		}
		f.Loss[0], f.Solution.Iterations, f.Solution.Converged = m.Loss, iterations, m.Converged
		fits[i] = f
	}
	return fits
}

// misled tells whether a float32 fit has another objective than it believes. Where centres are nearly dependent,
// rounding in their factor hides part of a function's norm.
func (p *problem) misled(f fitted, alpha, loss float64) bool {
	product, believed := blas.New[float64](f.Coef.Dims()), floats.Sum(f.Norm)
	solve.Symmetric(p.run, gram[float64](p.run, p.Kernel, p.x.pick(f.centres)))(product, f.Coef)
	allowed := 1e-4
	if !f.Exact { // its centres leave out more than that
		allowed = 1e-3
	}
	return alpha*math.Abs(floats.Dot(product.Data, f.Coef.Data)-believed) > allowed*(loss+alpha*believed)
}

// design chooses the features: the columns themselves, the Cholesky factor of all the rows, or Nyström centres.
func (p *problem) design(alpha float64) (solve.Design, fitted) {
	n, t := len(p.w), p.functions()
	f := fitted{Report: Report{Solver: LBFGS, Exact: true}, wide: true}
	switch {
	case p.isSparseLinear():
		bytes := p.sparseBytes(2*solve.Memory+8, t)
		p.run.Notef("solver: L-BFGS on the sparse columns in float64, in %s", job.Bytes(bytes))
		p.needs(bytes, "a linear model of these columns", "--solver nystrom")
		return p.sparseColumns().Design(), f
	case p.isPrimal():
		x, rows := p.columns(p.x), choose(p.random(streamPivots), n, max(10_000, 10*p.x.cols))
		if !p.planPrimal(x.Width(), t) {
			return solve.Design{}, f
		}
		if 16*int64(n)*int64(x.Cols) < p.run.Spare() {
			x = x.Stored(p.run)
		}
		sketch := solve.Sketch[float64]{F: dense[float64](p.run, p.x.pick(rows), p.constant()).Transpose(), Rows: rows}
		return x.Design(sketch, float64(60+4*t)), f
	}
	m, s := p.Centres, p.survey()
	switch {
	case p.rough:
		m = min(cmp.Or(m, n), roughCentres)
	case p.Solver == Cholesky || p.Solver == Auto && n <= smoothRows && 36*int64(n)*int64(n)+64<<20 < p.run.Spare():
		m = n
	}
	if s.wide || !p.rough && (n <= 2000 || !p.centresFitFloat32(s, 4*alpha)) {
		return kernelDesign[float64](p, m, s)
	}
	return kernelDesign[float32](p, m, s)
}

func kernelDesign[T blas.Float](p *problem, m int, s survey) (solve.Design, fitted) {
	t, free := p.functions(), p.run.Scope()
	b := newBasis[T](p, m, 6, t)
	if m == len(p.w) && !b.complete && !p.rough && blas.Size[T]() == 4 && p.run.Err() == nil {
		p.run.Notef("float32 cannot factor this kernel: working in float64")
		free()
		return kernelDesign[float64](p, m, s)
	}
	if bytes := int64(b.Rows) * int64(b.Cols*blas.Size[T]()); s.cost > 110 && 2*bytes < p.run.Spare() && p.run.Err() == nil {
		p.run.Notef("storing the kernel: %s", job.Bytes(bytes))
		b.Features, s.cost = b.Stored(p.run), storingCost
	}
	f := fitted{Report: Report{Solver: LBFGS, Exact: b.complete}, centres: b.centres, wide: blas.Size[T]() == 8}
	return b.Design(b.sketch, s.cost+productCost(float64(t))), f
}

// term is a loss at one value: the loss, and its first two derivatives.
type term struct{ loss, slope, bend float64 }

// ramp is width·log(1 + exp(z/width)), which tends to max(0, z).
func ramp(z, width float64) term {
	chance := sigmoid(z / width)
	return term{width * softplus(z/width), chance, chance * (1 - chance) / width}
}

// term returns the loss of the value f at the target y. A kink is rounded off over the given width.
func (p *problem) term(f, y, width float64) term {
	switch p.Loss {
	case Logistic:
		t := ramp(-y*f, 1)
		return term{t.loss, -y * t.slope, t.bend}
	case Exponential:
		loss := math.Exp(min(-y*f, 50))
		return term{loss, -y * loss, loss}
	case Hinge:
		t := ramp(1-y*f, width)
		return term{t.loss, -y * t.slope, t.bend}
	}
	above, below := ramp(f-y-p.Epsilon, width), ramp(y-f-p.Epsilon, width)
	return term{above.loss + below.loss, above.slope - below.slope, above.bend + below.bend}
}

// response returns the loss as a solver needs it. It leaves each row's curvature, as a mean over the functions.
func (p *problem) response(curvature []float64, width float64) solve.Response {
	classes := len(p.sample.classes)
	if classes > 2 && p.Loss == Logistic {
		return func(first int, values solve.Vectors) float64 { return p.softmax(first, values, curvature[first:]) }
	}
	return func(first int, values solve.Vectors) (loss float64) {
		w, bends := p.w[first:first+values.Cols], curvature[first:first+values.Cols]
		floats.ScaleTo(bends, 1e-4/cmp.Or(30*width, 1), w) // so that a far-off start still has a direction
		add := func(k int, target func(i int) (y float64, counts bool)) {
			for i, f := range values.Row(k) {
				var t term
				if y, counts := target(first + i); counts {
					t = p.term(f, y, width)
				}
				values.Set(k, i, w[i]*t.slope)
				loss, bends[i] = loss+w[i]*t.loss, bends[i]+w[i]*t.bend/float64(values.Rows)
			}
		}
		for k := range p.y.Rows {
			add(k, func(i int) (float64, bool) { return p.y.At(k, i), true })
		}
		eachPair(classes, func(pair, a, b int) {
			add(pair, func(i int) (float64, bool) { return sign(p.class[i] == a), p.class[i] == a || p.class[i] == b })
		})
		return loss
	}
}

// softmax is the multinomial loss, log Σ exp(f) − f[class], on values with a row for each class.
func (p *problem) softmax(first int, values solve.Vectors, curvature []float64) (loss float64) {
	n := values.Cols
	lowered, sums, squares := slices.Repeat([]float64{math.Inf(1)}, n), make([]float64, n), make([]float64, n)
	for k := range values.Rows {
		for i, f := range values.Row(k) {
			if -f < lowered[i] {
				lowered[i] = -f
			}
		}
	}
	w, class := p.w[first:first+n], p.class[first:first+n]
	for i := range n {
		loss -= w[i] * (values.At(class[i], i) + lowered[i])
	}
	for k := range values.Rows {
		simd.ExpSum(values.Row(k), lowered, 0)
		for i, e := range values.Row(k) {
			sums[i], squares[i] = sums[i]+e, squares[i]+e*e
		}
	}
	for i, sum := range sums {
		loss += w[i] * math.Log(sum)
		curvature[i], sums[i] = w[i]*(1e-4+1-squares[i]/(sum*sum))/float64(values.Rows-1), w[i]/sum
	}
	for k := range values.Rows {
		floats.Mul(values.Row(k), sums)
	}
	for i, k := range class {
		values.Row(k)[i] -= w[i]
	}
	return loss
}
