package solve

import (
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
)

// LowRank approximates a positive semidefinite K by FᵀF, where F grows by blocks of randomly pivoted Cholesky
// steps (arXiv 2207.06503): a row becomes a pivot with a chance in proportion to what F has left unexplained of it.
type LowRank[T blas.Float] struct {
	// F has a row for each pivot, and a column for each row of K.
	F      blas.Matrix[T]
	Pivots []int
	// Residual is the diagonal of K − FᵀF.
	Residual []float64
	// Gain is the mean weighted squared norm of the newest rows of F. It follows the norm of K − FᵀF.
	Gain float64
	// Broken tells that rounding spoilt a block of pivots, which was dropped, before the residuals were spent.
	Broken bool

	k        Operator[T]
	weights  []float64
	diagonal []float64
	room     blas.Matrix[T]
	rng      *rand.Rand
}

// NewLowRank returns the approximation of rank zero. Only the rows that F grows to become resident.
func NewLowRank[T blas.Float](r *Run, k Operator[T], weights []float64, maxRank int, rng *rand.Rand) *LowRank[T] {
	l := &LowRank[T]{Residual: k.Diagonal(), k: k, weights: weights, rng: rng, room: Alloc[T](r, maxRank, len(weights))}
	l.F, l.Pivots = l.room.RowRange(0, 0), []int{}
	l.diagonal = slices.Clone(l.Residual)
	return l
}

// noise is the residual below which a row holds only rounding.
func (l *LowRank[T]) noise(i int) float64 { return 100 * blas.Epsilon[T]() * l.diagonal[i] }

// Grow adds a block of pivots. It reports false once there is no room, or nothing but rounding is left.
func (l *LowRank[T]) Grow(r *Run) bool {
	rank := l.F.Rows
	proposed := l.propose(min(max(96, rank/2), 384))
	if len(proposed) == 0 || rank == l.room.Rows || r.Err() != nil {
		return false
	}
	known := blas.New[T](len(proposed), rank) // the columns of F at the proposed pivots, as rows
	r.Spans(rank, 64, func(_, from, to int) {
		for k := from; k < to; k++ {
			for p, i := range proposed {
				known.Set(p, k, l.F.At(k, i))
			}
		}
	})
	kept, factor := l.thin(proposed, known)
	if len(kept) == 0 {
		return true
	}
	pivots := Gather(proposed, kept)
	rows, fresh, known := l.k.Pick(pivots, nil), l.room.RowRange(rank, rank+len(kept)), known.PickRows(kept)
	before := slices.Clone(l.Residual)
	r.Spans(fresh.Cols, 512, func(_, from, to int) {
		part := fresh.ColRange(from, to)
		fill(part, rows, 0, from)
		blas.Gemm(blas.NN, -1, known, l.F.ColRange(from, to), 1, part)
		blas.Trsm(blas.Left, factor, part)
		residual := l.Residual[from:to]
		for k := range part.Rows {
			for j, v := range part.Row(k)[:len(residual)] {
				residual[j] -= float64(v * v)
			}
		}
	})
	for i, residual := range l.Residual { // nearly dependent pivots multiply rounding, until FᵀF far exceeds K
		if residual < -1e-3*l.diagonal[i]-1e-300 {
			l.Residual, l.Broken = before, true
			return false
		}
	}
	for _, i := range pivots {
		l.Residual[i] = 0
	}
	l.F, l.Pivots = l.room.RowRange(0, rank+len(kept)), append(l.Pivots, pivots...)
	l.Gain = max(0, floats.Dot(l.weights, before)-floats.Dot(l.weights, l.Residual)) / float64(len(kept))
	return true
}

// propose draws distinct rows by their weighted residuals.
func (l *LowRank[T]) propose(draws int) (rows []int) {
	cumulative, total := make([]float64, len(l.Residual)), 0.0
	for i, v := range l.Residual {
		if v > l.noise(i) {
			total += l.weights[i] * v
		}
		cumulative[i] = total
	}
	for ; draws > 0 && total > 0; draws-- {
		if i := sort.SearchFloat64s(cumulative, total*(1-l.rng.Float64())); i < len(cumulative) && !slices.Contains(rows, i) {
			rows = append(rows, i)
		}
	}
	return rows
}

// thin factors the proposals' own residual matrix, and rejects each with the chance that those before it have
// explained it (arXiv 2410.03969). It returns the places of the others, and their Cholesky factor.
func (l *LowRank[T]) thin(proposed []int, known blas.Matrix[T]) (kept []int, factor blas.Matrix[T]) {
	h := blas.New[T](len(proposed), len(proposed))
	fill(h, l.k.Pick(proposed, proposed), 0, 0)
	blas.Syrk(blas.NT, -1, known, 1, h)
	wide := blas.New[float64](h.Rows, h.Rows)
	for p := 0; p < h.Rows && l.F.Rows+len(kept) < l.room.Rows; p++ {
		i, row := proposed[p], wide.Row(len(kept))
		for q, earlier := range kept {
			row[q] = (float64(h.At(p, earlier)) - floats.Dot(row[:q], wide.Row(q)[:q])) / wide.At(q, q)
		}
		whole := float64(h.At(p, p))
		l.Residual[i] = whole // fresher than the running value, and it ends the draws of a row that is all rounding
		if left := whole - floats.Dot(row[:len(kept)], row[:len(kept)]); left > max(l.noise(i), whole*max(0.05, l.rng.Float64())) {
			row[len(kept)] = math.Sqrt(left)
			kept = append(kept, p)
		}
	}
	return kept, blas.Clone[T](wide.Slice(0, len(kept), 0, len(kept)))
}

// Factor returns L, the Cholesky factor of K at the pivots. F is L⁻¹ times the pivots' rows of K.
func (l *LowRank[T]) Factor(r *Run) blas.Matrix[T] {
	factor := Alloc[T](r, l.F.Rows, l.F.Rows)
	r.Spans(l.F.Rows, 64, func(_, from, to int) {
		for p := from; p < l.F.Rows; p++ {
			for k := from; k < min(to, p+1); k++ {
				factor.Set(p, k, l.F.At(k, l.Pivots[p]))
			}
		}
	})
	return factor
}

// addGram adds to the lower triangle of total the product F·W·Fᵀ for the form NT, or Fᵀ·W·F for TN.
// Sums in the precision T are kept short.
func addGram[T blas.Float](r *Run, total Vectors, form blas.Form, f blas.Matrix[T], weights []float64) {
	const depth = 4096
	m, n := f.Dims()
	part := f.Slice
	if form == blas.TN {
		m, n = n, m
		part = func(i, k, from, to int) blas.Matrix[T] { return f.Slice(from, to, i, k) }
	}
	tiles := count(m, panelWidth)
	size, uniform := count(m, max(1, tiles)), floats.Min(weights) == floats.Max(weights)
	sums, copies, locks := newScratch[T](r), newScratch[T](r), make([]sync.Mutex, tiles*tiles)
	r.Each(count(n, depth)*tiles*tiles, func(worker, task int) {
		tile, from := task%len(locks), task/len(locks)*depth
		i, j, to := tile/tiles*size, tile%tiles*size, min(n, from+depth)
		if j > i {
			return
		}
		k, l := min(m, i+size), min(m, j+size)
		a, b, sum, scale := part(i, k, from, to), part(j, l, from, to), sums.get(worker, k-i, l-j), weights[0]
		if !uniform {
			a, scale = weighted(copies.get(worker, a.Rows, a.Cols), a, form, weights[from:to]), 1
		}
		if uniform && i == j {
			blas.Syrk(form, 1, a, 0, sum)
		} else {
			blas.Gemm(form, 1, a, b, 0, sum)
		}
		locks[tile].Lock()
		defer locks[tile].Unlock()
		blas.Add(total.Slice(i, k, j, l), scale, sum)
	})
	for i := range m { // the diagonal tiles spilled over
		clear(total.Row(i)[i+1 : min(m, (i/size+1)*size)])
	}
}

// weighted copies a to dst, with its columns (NT) or its rows (TN) multiplied by weights.
func weighted[T blas.Float](dst, a blas.Matrix[T], form blas.Form, weights []float64) blas.Matrix[T] {
	for i := range a.Rows {
		out := dst.Row(i)
		for j, v := range a.Row(i) {
			if form == blas.NT {
				out[j] = v * T(weights[j])
			} else {
				out[j] = v * T(weights[i])
			}
		}
	}
	return dst
}

// An Inverse overwrites each row v with about H⁻¹·v, where H, such as K + alpha·W⁻¹, has that row's alpha.
type Inverse func(v Vectors, alphas []float64)

// Inverse returns the inverse of FᵀF + (alpha+μ)·W⁻¹ by Woodbury's identity, where μ is the mean weighted
// residual. Shifts within a factor of two share one factorisation.
func (l *LowRank[T]) Inverse(r *Run, alphas []float64) Inverse {
	rank, n := l.F.Dims()
	gram, mu := Alloc[float64](r, rank, rank), max(0, floats.Dot(l.weights, l.Residual)/float64(n))
	addGram(r, gram, blas.NT, l.F, l.weights)
	inner := newShifted[T](r, gram, rank, mu, alphas)
	const span = 768
	parts, spans := newScratch[T](r), newScratch[T](r)
	return func(v Vectors, alphas []float64) {
		projected, lock := blas.New[float64](v.Rows, rank), sync.Mutex{}
		r.Spans(n, span, func(worker, from, to int) {
			part, scaled := parts.get(worker, v.Rows, rank), spans.get(worker, v.Rows, to-from)
			for k := range v.Rows {
				out, weights := scaled.Row(k), l.weights[from:to]
				for i, x := range v.Row(k)[from:to] {
					out[i] = T(x * weights[i])
				}
			}
			blas.Gemm(blas.NT, 1, scaled, l.F.ColRange(from, to), 0, part)
			lock.Lock()
			defer lock.Unlock()
			blas.Add(projected, 1, part)
		})
		inner.inverse(r)(projected, alphas)
		coefficients := new(buffer[T]).narrow(r, projected)
		r.Spans(n, span, func(worker, from, to int) {
			explained := spans.get(worker, v.Rows, to-from)
			blas.Gemm(blas.NN, 1, coefficients, l.F.ColRange(from, to), 0, explained)
			for k := range v.Rows {
				out, weights, inverse := v.Row(k)[from:to], l.weights[from:to], 1/inner[alphas[k]].shift
				for i, x := range explained.Row(k) {
					out[i] = (out[i] - float64(x)) * weights[i] * inverse
				}
			}
		})
	}
}

// shifted maps each alpha to a factor of G + shift·I, where shift is near alpha+μ. It serves to precondition.
type shifted[T blas.Float] map[float64]*shiftedFactor[T]

type shiftedFactor[T blas.Float] struct {
	shift  float64
	factor *Lower[T]
}

// newShifted shifts the first penalised diagonal elements of gram. A shift that rounding defeats is raised.
func newShifted[T blas.Float](r *Run, gram Vectors, penalised int, mu float64, alphas []float64) shifted[T] {
	defer r.silently()()
	s, last := shifted[T]{}, &shiftedFactor[T]{}
	for _, alpha := range slices.Sorted(slices.Values(alphas)) {
		for shift := alpha + mu; last.factor == nil || shift > 2*last.shift; shift = max(4*shift, blas.Epsilon[T]()*gram.At(0, 0), 1e-300) {
			free := r.Scope()
			if last = (&shiftedFactor[T]{shift, Cholesky(r, rounded[T]{gram}, penalty(shift, penalised), 0)}); last.factor == nil {
				free()
			}
			if math.IsInf(shift, 1) || math.IsNaN(shift) {
				r.Fail(ErrOverflow)
			}
			if last.factor != nil || r.Err() != nil {
				break
			}
		}
		s[alpha] = last
	}
	return s
}

func penalty(alpha float64, penalised int) func(i int) float64 {
	return func(i int) float64 {
		if i < penalised {
			return alpha
		}
		return 0
	}
}

func (s shifted[T]) inverse(r *Run) Inverse {
	return func(v Vectors, alphas []float64) {
		for from, to := 0, 0; from < v.Rows && r.Err() == nil; from = to {
			for to < v.Rows && s[alphas[to]] == s[alphas[from]] {
				to++
			}
			s[alphas[from]].factor.Solve(r, v.RowRange(from, to))
		}
	}
}
