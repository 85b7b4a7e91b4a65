package learn

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/solve"
)

// Model is a set of fitted functions f(x) = Σ aᵢ·k(x, cᵢ) + b. It is safe for concurrent use.
type Model struct {
	Kernel  kernel.Spec `json:"kernel"`
	Loss    Loss        `json:"loss"`
	Epsilon float64     `json:"epsilon,omitempty"`
	// Columns is the width of an input row.
	Columns int     `json:"columns"`
	Scaling Scaling `json:"scaling"`
	// Classes is empty for a regression.
	Classes []string `json:"classes,omitempty"`
	// Intercept has the b of each function.
	Intercept []float64 `json:"intercept"`
	// Alpha is the penalty Nλ: one, or one for each target. Weight is N.
	Alpha  []float64 `json:"alpha,omitempty"`
	Weight float64   `json:"weight,omitempty"`
	// Norm is ‖f‖ in the kernel's space, over all the functions.
	Norm float64 `json:"norm"`
	// Float64 tells that the solve needed that precision, which the model then keeps.
	Float64 bool `json:"float64"`
	// Primal tells that there are no centres, and the coefficients are weights of the columns.
	Primal bool `json:"primal,omitempty"`
	// Support, in an exact one-against-one SVM, counts the centres of each class. They are in that order, and as in
	// LIBSVM each has a coefficient against each other class.
	Support []int `json:"support,omitempty"`
	// Sigmoids, if set, has Platt's A and B for each function: P(first class) = 1/(1 + exp(A·f + B)).
	Sigmoids [][2]float64 `json:"sigmoids,omitempty"`

	centres inputs // already scaled; of a precomputed kernel, only their rows
	coef    solve.Vectors

	prepare     sync.Once
	takesSparse bool // it is linear, and its scaling leaves sparse rows sparse
	evaluate    func(r *solve.Run, dst solve.Vectors, in inputs)
}

// model keeps a solution, with the centres that it uses.
func (p *problem) model(f fitted) *Model {
	m := &Model{
		Kernel: p.Kernel, Loss: p.Loss, Epsilon: p.Epsilon, Columns: p.x.cols, Scaling: p.x.scaling, Classes: p.sample.classes,
		Intercept: slices.Clone(f.Intercept), Weight: p.total(), Norm: math.Sqrt(floats.Sum(f.Norm)),
		Float64: f.wide, Primal: f.centres == nil, Support: f.support, coef: f.Coef,
	}
	switch centres := p.x.pick(f.centres); {
	case m.Primal:
		if p.constant() == 1 {
			floats.Add(m.Intercept, f.Coef.ColRange(m.Columns, m.Columns+1).Transpose().Data)
		}
		m.coef = blas.Clone[float64](f.Coef.ColRange(0, m.Columns))
	case p.Kernel.Kind == kernel.Precomputed:
		m.centres.rows = centres.rows
	case centres.sparse:
		m.setCentres(sparse[float64](centres))
	default:
		m.setCentres(dense[float64](p.run, centres, 0))
	}
	return m
}

func (m *Model) setCentres(x blas.Rows) {
	n, _ := x.Dims()
	_, isSparse := x.(*blas.Sparse[float64])
	m.centres = inputs{x: x, rows: solve.Sequence(0, n), cols: m.Columns, sparse: isSparse}
}

// Outputs returns the number of functions. Two classes have one, positive for the first class. More have one for
// each class or, under a one-against-one loss, for each pair (0, 1), (0, 2), …, (1, 2), …, positive for its first.
func (m *Model) Outputs() int { return len(m.Intercept) }

// Centres returns how many rows the model keeps: its support vectors or Nyström centres.
func (m *Model) Centres() int { return len(m.centres.rows) }

// Predict returns a row of Outputs values for each row of x: the predictions of a regression, or the decision
// values of a classifier. Sparse rows may have more or fewer columns than the model, as in LIBSVM.
func (m *Model) Predict(ctx context.Context, env job.Env, x blas.Rows) (blas.Matrix[float64], error) {
	n, _ := x.Dims()
	return m.PredictRange(ctx, env, x, 0, n)
}

// PredictRange is Predict for the rows from to to−1.
func (m *Model) PredictRange(ctx context.Context, env job.Env, x blas.Rows, from, to int) (values blas.Matrix[float64], err error) {
	r := solve.NewRun(ctx, env)
	defer r.Scope()()
	err = job.Guard(func() error {
		in := inputs{x: x, rows: solve.Sequence(from, to), cols: m.Columns}
		if err := checkInputs(r, m.Kernel, in); err != nil {
			return err
		}
		values = m.predict(r, in)
		if at := slices.IndexFunc(values.Data, notFinite); at >= 0 {
			r.Fail(fmt.Errorf("row %d: %w", from+at/values.Cols+1, solve.ErrOverflow))
		}
		return r.Err()
	})
	return values, err
}

func serial() *solve.Run { return solve.NewRun(context.Background(), job.Env{Threads: 1}) }

func notFinite(v float64) bool { return !(math.Abs(v) <= math.MaxFloat64) }

func (m *Model) predict(r *solve.Run, in inputs) blas.Matrix[float64] {
	m.prepare.Do(func() {
		shifted := len(m.Scaling.shifted())
		m.takesSparse = m.Primal && (shifted == 0 || blas.StaysSparse(1, m.Columns, shifted))
		if m.Float64 {
			m.evaluate = evaluator[float64](m)
		} else {
			m.evaluate = evaluator[float32](m)
		}
	})
	_, given := in.x.(*blas.Sparse[float64])
	in.scaling, in.sparse = m.Scaling, m.centres.sparse || given && m.takesSparse
	values, width := blas.New[float64](len(in.rows), m.Outputs()), m.Outputs()
	if !in.sparse {
		width += m.Columns
	}
	for from, size := 0, max(256, (2<<20)/width); from < values.Rows && r.Err() == nil; from += size {
		part := in.span(from, min(values.Rows, from+size))
		sums := blas.New[float64](m.Outputs(), len(part.rows))
		m.evaluate(r, sums, part)
		for i := range part.rows {
			out, damping := values.Row(from+i), m.damping(part, i)
			for k, b := range m.Intercept {
				out[k] = damping*sums.At(k, i) + b
			}
		}
	}
	return values
}

// damping is the factor that columns beyond the model's put on a radial kernel. A scaled model drops them, as svm-scale does.
func (m *Model) damping(in inputs, i int) float64 {
	s, ok := in.x.(*blas.Sparse[float64])
	if !ok || s.Cols <= m.Columns || !m.Kernel.Kind.Radial() || m.Scaling.Factor != nil {
		return 1
	}
	_, _, beyond := in.stored(s, i)
	return math.Exp(-m.Kernel.Gamma * kernel.Extent(m.Kernel.Kind, beyond))
}

// evaluator returns the function that sums the model's terms, without the intercepts.
func evaluator[T blas.Float](m *Model) func(r *solve.Run, dst solve.Vectors, in inputs) {
	coef := blas.Clone[T](m.coef)
	if m.Primal {
		return func(r *solve.Run, dst solve.Vectors, in inputs) {
			if in.sparse {
				solve.MulSparse(r, dst, sparse[float64](in), m.coef)
			} else {
				solve.MulNarrow(r, dst, solve.Dense[T]{Matrix: dense[T](r, in, 0)}, coef)
			}
		}
	}
	kernelAt := against[T](m.Kernel, m.centres)
	if len(m.Support) <= 2 {
		return func(r *solve.Run, dst solve.Vectors, in inputs) { solve.MulNarrow(r, dst, kernelAt(r, in), coef) }
	}
	return func(r *solve.Run, dst solve.Vectors, in inputs) {
		k, part, first, classes := kernelAt(r, in), blas.New[float64](coef.Rows, dst.Cols), 0, len(m.Support)
		for class, n := range m.Support {
			solve.MulNarrow(r, part, k.Pick(nil, solve.Sequence(first, first+n)), coef.ColRange(first, first+n))
			for other := range classes {
				if other != class {
					floats.Add(dst.Row(pairIndex(class, other, classes)), part.Row(rivalIndex(class, other)))
				}
			}
			first += n
		}
	}
}

// pairIndex numbers the pairs of classes in the order (0, 1), (0, 2), …, (1, 2), …
func pairIndex(a, b, classes int) int {
	a, b = min(a, b), max(a, b)
	return a*(2*classes-a-1)/2 + b - a - 1
}

// rivalIndex numbers the classes other than class.
func rivalIndex(class, other int) int {
	if other > class {
		return other - 1
	}
	return other
}
