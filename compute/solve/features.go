package solve

import (
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
)

// Features is a tall matrix Φ = K·L⁻ᵀ that is made a block of rows at a time, and never held whole. K holds
// either the rows themselves, with no L, or their kernel values at some centres whose own kernel is L·Lᵀ.
// Either way a function is a vector of weights, and its norm is theirs. An intercept is one more weight, the last.
type Features[T blas.Float] struct {
	Rows, Cols int
	Block      func(from, to int) Tiles[T]
	// Pick, which only Iterate needs, returns the features of the listed rows.
	Pick      func(rows []int) Features[T]
	L         blas.Matrix[T]
	Intercept bool
}

// Width returns the number of weights.
func (f Features[T]) Width() int {
	if f.Intercept {
		return f.Cols + 1
	}
	return f.Cols
}

// Stored returns the same features with K computed once and kept.
func (f Features[T]) Stored(r *Run) Features[T] {
	k := Alloc[T](r, f.Rows, f.Cols)
	r.Spans(f.Rows, side[T](), func(_, from, to int) { fill(k.RowRange(from, to), f.Block(from, to), 0, 0) })
	f.Block = func(from, to int) Tiles[T] { return Dense[T]{k.RowRange(from, to)} }
	return f
}

// divide divides the rows of v by L, if there is one.
func (f Features[T]) divide(r *Run, how blas.Division, v blas.Matrix[T]) blas.Matrix[T] {
	if f.L.Rows > 0 {
		r.Spans(v.Rows, max(4, min(256, count(v.Rows, r.Env.Threads))), func(_, from, to int) { blas.Trsm(how, f.L, v.RowRange(from, to)) })
	}
	return v
}

// Expand turns weights into the coefficients of the columns of K, and the intercepts.
func (f Features[T]) Expand(r *Run, weights Vectors) (coef blas.Matrix[T], intercepts []float64) {
	intercepts = make([]float64, weights.Rows)
	if f.Intercept {
		intercepts = weights.ColRange(f.Cols, f.Cols+1).Transpose().Data
	}
	return f.divide(r, blas.Right, blas.Clone[T](weights.ColRange(0, f.Cols))), intercepts
}

// A Response overwrites the values of some functions at the rows from first on with what to send back through Φ,
// and returns those rows' loss.
type Response func(first int, values Vectors) (loss float64)

// A Pass computes values = weights·Φᵀ, lets respond change them, and sets dst = values·Φ. It returns the total loss.
type Pass func(r *Run, dst, weights Vectors, respond Response) (loss float64)

// Pass is a Pass that computes each tile of K once for both products.
func (f Features[T]) Pass(r *Run, dst, weights Vectors, respond Response) (loss float64) {
	const height, blocks = 192, 8
	coef, intercepts := f.Expand(r, weights)
	s, t := side[T](), weights.Rows
	strips, sums, narrowed, widened := newScratch[T](r), newScratch[T](r), newScratch[T](r), newScratch[float64](r)
	var lock sync.Mutex
	dst.Clear()
	r.Spans(f.Rows, height*max(1, min(blocks, f.Rows/(4*height*r.Env.Threads))), func(worker, first, end int) {
		sum, tiles, part, constants := sums.get(worker, t, f.Cols), make([]blas.Matrix[T], count(f.Cols, s)), 0.0, make([]float64, t)
		sum.Clear()
		for from := first; from < end; from += height {
			rows := min(height, end-from)
			k, strip := f.Block(from, from+rows), strips.get(worker, rows, f.Cols).Data
			values, wide := narrowed.get(worker, t, rows), widened.get(worker, t, rows)
			values.Clear()
			for j := range tiles {
				tiles[j] = k.Tile(blas.View(rows, min(s, f.Cols-j*s), strip[j*s*rows:]), 0, j*s)
				blas.Gemm(blas.NT, 1, coef.ColRange(j*s, j*s+tiles[j].Cols), tiles[j], 1, values)
			}
			blas.Copy(wide, values)
			for k, b := range intercepts {
				floats.AddConst(b, wide.Row(k))
			}
			part += respond(from, wide)
			for k := range constants {
				constants[k] += floats.Sum(wide.Row(k))
			}
			blas.Copy(values, wide)
			for j, tile := range slices.Backward(tiles) { // the latest are still in the cache
				blas.Gemm(blas.NN, 1, values, tile, 1, sum.ColRange(j*s, j*s+tile.Cols))
			}
		}
		lock.Lock()
		defer lock.Unlock()
		blas.Add(dst.ColRange(0, f.Cols), 1, sum)
		if loss += part; f.Intercept {
			blas.Add(dst.ColRange(f.Cols, f.Cols+1), 1, blas.View(t, 1, constants))
		}
	})
	blas.Copy(dst.ColRange(0, f.Cols), f.divide(r, blas.RightTransposed, blas.Clone[T](dst.ColRange(0, f.Cols))))
	return loss
}

// Normal holds the normal equations of some rows. Those of several sets of rows add up.
type Normal struct {
	// Gram is the lower triangle of ΦᵀWΦ, and Cross is y·WΦ for each target.
	Gram, Cross Vectors
	// Squares is Σ w·y² for each target.
	Squares []float64
	// Rows counts the rows that have been added.
	Rows int
}

// Add adds the equations of other rows.
func (e *Normal) Add(other Normal) {
	if e.Rows == 0 {
		*e = other
	} else if other.Rows > 0 {
		blas.Add(e.Gram, 1, other.Gram)
		blas.Add(e.Cross, 1, other.Cross)
		floats.Add(e.Squares, other.Squares)
		e.Rows += other.Rows
	}
}

// Normal sums the normal equations in one pass.
func (f Features[T]) Normal(r *Run, y Vectors, weights []float64) Normal {
	defer r.Scope()()
	e, _, save := resumable[Normal](r)
	m := f.Width()
	if e.Rows == 0 {
		*e = Normal{Gram: blas.New[float64](m, m), Cross: blas.New[float64](y.Rows, m), Squares: make([]float64, y.Rows)}
	}
	phase, end := r.Begin("normal equations", f.Rows, "rows")
	defer end()
	phase.Add(int64(e.Rows))
	height := min(f.Rows, max(2048, min(1<<16, (8<<20)/max(1, m+y.Rows))))
	room, targets, crosses := Alloc[T](r, height, m), Alloc[T](r, y.Rows, height), newScratch[T](r)
	for e.Rows < f.Rows && r.Err() == nil {
		first, rows := e.Rows, min(height, f.Rows-e.Rows)
		phi, w := room.RowRange(0, rows), weights[first:first+rows]
		r.Spans(rows, 512, func(_, from, to int) {
			part := phi.Slice(from, to, 0, f.Cols)
			fill(part, f.Block(first+from, first+to), 0, 0)
			if f.L.Rows > 0 {
				blas.Trsm(blas.RightTransposed, f.L, part)
			}
			for i := from; i < to && f.Intercept; i++ {
				phi.Set(i, f.Cols, 1)
			}
		})
		addGram(r, e.Gram, blas.TN, phi, w)
		r.Spans(y.Rows, max(32, count(y.Rows, r.Env.Threads)), func(worker, from, to int) {
			wy, cross := targets.Slice(from, to, 0, rows), crosses.get(worker, to-from, m)
			for k := from; k < to; k++ {
				for i, v := range y.Row(k)[first : first+rows] {
					wy.Set(k-from, i, T(w[i]*v))
					e.Squares[k] += w[i] * v * v
				}
			}
			blas.Gemm(blas.NN, 1, wy, phi, 0, cross)
			blas.Add(e.Cross.RowRange(from, to), 1, cross)
		})
		e.Rows += rows
		phase.Add(int64(rows))
		save()
	}
	return *e
}

// Mirror copies the lower triangle of a to the upper.
func Mirror(a Vectors) Vectors {
	for i := range a.Rows {
		for j, v := range a.Row(i)[:i] {
			a.Set(j, i, v)
		}
	}
	return a
}

// centred eliminates the intercept, whose weight follows the first m. It also returns the means of the features
// and of the targets.
func (e Normal) centred(m int) (centred Normal, features, targets []float64) {
	centred = Normal{Gram: Mirror(blas.Clone[float64](e.Gram.Slice(0, m, 0, m))), Cross: blas.Clone[float64](e.Cross.ColRange(0, m))}
	features, targets = make([]float64, m), make([]float64, e.Cross.Rows)
	if e.Gram.Rows > m {
		sums, total := e.Gram.Row(m)[:m], e.Gram.At(m, m)
		floats.ScaleTo(features, 1/total, sums)
		for i := range m {
			floats.AddScaled(centred.Gram.Row(i), -features[i], sums)
		}
		for k := range targets {
			targets[k] = e.Cross.At(k, m) / total
			floats.AddScaled(centred.Cross.Row(k), -targets[k], sums)
		}
	}
	return centred, features, targets
}

// solve returns the weights for each target: by Cholesky, or where that finds the features dependent, those of
// least norm.
func (e Normal) solve(r *Run, p Ridge, m int) Vectors {
	defer r.silently()()
	weights := blas.New[float64](e.Cross.Dims())
	leastNorm := sync.OnceValue(func() func(target int) {
		c, features, targets := e.centred(m)
		values, projected := eigen(r, c.Gram), blas.New[float64](1, m)
		return func(k int) {
			blas.Gemm(blas.NT, 1, c.Cross.RowRange(k, k+1), c.Gram, 0, projected)
			floats.Mul(projected.Data, pseudoInverse(values, p.Alphas[k]))
			blas.Gemm(blas.NN, 1, projected, c.Gram, 0, weights.Slice(k, k+1, 0, m))
			if p.Intercept {
				weights.Set(k, m, targets[k]-floats.Dot(features, weights.Row(k)[:m]))
			}
		}
	})
	for _, targets := range p.ByAlpha() {
		free, part := r.Scope(), e.Cross.PickRows(targets)
		l := Cholesky(r, Dense[float64]{e.Gram}, penalty(p.Alphas[targets[0]], m), 1e-10)
		if l != nil {
			l.Solve(r, part)
		}
		free()
		for k, target := range targets {
			if copy(weights.Row(target), part.Row(k)); l == nil {
				leastNorm()(target)
			}
		}
	}
	return weights
}

// losses returns Σ w·(y − f)² for each target's weights, given their product with the Gram matrix.
func (e Normal) losses(weights, product Vectors) []float64 {
	losses := make([]float64, weights.Rows)
	for k := range losses {
		w := weights.Row(k)
		losses[k] = max(0, e.Squares[k]-2*floats.Dot(w, e.Cross.Row(k))+floats.Dot(w, product.Row(k)))
	}
	return losses
}

// solution expands weights, and adds means to the intercepts.
func (f Features[T]) solution(r *Run, weights Vectors, means []float64) Solution {
	s := NewSolution(weights.Rows, 0)
	coef, intercepts := f.Expand(r, weights)
	s.Coef, s.Intercept = blas.Clone[float64](coef), intercepts
	for k, mean := range means {
		s.Intercept[k] += mean
		s.Norm[k] = blas.Dot(weights.Row(k)[:f.Cols], weights.Row(k))
	}
	return s
}

// OnePass solves p through its normal equations, in O(n·m²). It also returns their largest relative residual.
func (f Features[T]) OnePass(r *Run, p Ridge) (s Solution, residual float64) {
	return f.Solve(r, p, f.Sum(r, p, 0, f.Rows))
}

// Sum returns the normal equations of p's rows from to to−1.
func (f Features[T]) Sum(r *Run, p Ridge, from, to int) Normal {
	y, _ := p.centred()
	part := f
	part.Rows, part.Block = to-from, func(a, b int) Tiles[T] { return f.Block(from+a, from+b) }
	return part.Normal(r, y.ColRange(from, to), p.Weights[from:to])
}

// Solve is OnePass, given the sum of all the rows.
func (f Features[T]) Solve(r *Run, p Ridge, e Normal) (s Solution, residual float64) {
	_, means := p.centred()
	weights, product := e.solve(r, p, f.Cols), blas.New[float64](e.Cross.Dims())
	Mul(r, product, Dense[float64]{Mirror(e.Gram)}, weights)
	s = f.solution(r, weights, means)
	s.Loss = e.losses(weights, product)
	for k, alpha := range p.Alphas {
		floats.AddScaled(product.Row(k)[:f.Cols], alpha, weights.Row(k)[:f.Cols])
		if size := floats.Norm(e.Cross.Row(k), 2); size > 0 {
			residual = max(residual, floats.Distance(product.Row(k), e.Cross.Row(k), 2)/size)
		}
	}
	return s, residual
}
