// Package solve holds the solvers. They see an operator, and know no kernel and no file.
//
// A set of vectors is a float64 matrix with one vector in each row, so that each is contiguous. Only operators
// and factors, where the time and memory go, are generic over the precision.
package solve

import (
	"context"
	"errors"
	"fmt"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/mmap"
)

// ErrOverflow reports numbers that left the range of floating point.
var ErrOverflow = errors.New("the kernel's values overflow; scale the columns (--scale standard), or lower --gamma or --degree")

// Vectors holds one vector in each row.
type Vectors = blas.Matrix[float64]

// Run carries one computation's threads, off-heap memory and first error. After an error every loop is skipped
// and results are meaningless, so callers check Err before they trust one. It belongs to one goroutine.
type Run struct {
	Env job.Env
	// Workspace, if set, keeps the checkpoints of long solves.
	Workspace *job.Workspace

	ctx    context.Context
	err    error
	arrays []*mmap.Array[byte]
	steps  int // the resumable steps begun so far
}

// WorkerBytes is the memory to allow for each thread's tiles and sums.
const WorkerBytes = 8 << 20

// NewRun starts a computation, on as many threads as take no more than a quarter of the budget. Defer its Scope.
func NewRun(ctx context.Context, env job.Env) *Run {
	env.Threads = int(max(1, min(int64(env.Workers()), env.Budget()/(4*WorkerBytes))))
	return &Run{Env: env, ctx: ctx}
}

// Err returns the first error.
func (r *Run) Err() error {
	if r.err == nil && r.ctx.Err() != nil {
		r.err = context.Cause(r.ctx)
	}
	return r.err
}

// Fail records err, unless an earlier error stands.
func (r *Run) Fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// Each calls f for each i below n, in parallel.
func (r *Run) Each(n int, f func(worker, i int)) {
	if r.err == nil {
		r.err = job.ForEach(r.ctx, r.Env.Threads, n, func(worker, i int) error {
			f(worker, i)
			return nil
		})
	}
}

// Spans cuts [0, n) into spans of the given size, and calls f for each in parallel.
func (r *Run) Spans(n, size int, f func(worker, from, to int)) {
	r.Each(count(n, size), func(worker, i int) { f(worker, i*size, min(n, (i+1)*size)) })
}

// Fork makes n silent computations, up to atOnce at a time, which share this one's threads and memory.
func (r *Run) Fork(n, atOnce int, f func(sub *Run, i int)) {
	if r.err != nil {
		return
	}
	atOnce = max(1, min(n, atOnce, r.Env.Threads))
	env := job.Env{Threads: r.Env.Threads / atOnce, Memory: job.ProcessOverhead + max(1, r.Spare()/int64(atOnce)), Temp: r.Env.Temp}
	r.err = job.ForEach(r.ctx, atOnce, n, func(_, i int) error {
		sub := NewRun(r.ctx, env)
		defer sub.Scope()()
		f(sub, i)
		return sub.Err()
	})
}

// Begin starts a phase of progress, and returns it with the function that ends it.
func (r *Run) Begin(name string, total int, unit string) (*job.Phase, func()) {
	phase := job.Env{Observer: r.Env.Observer}.Begin(name, int64(total), unit) // large arrays are off the heap: no collection
	return phase, phase.End
}

// silently stops progress and checkpoints, for a minor step, until the returned function is called.
func (r *Run) silently() func() {
	observer, workspace := r.Env.Observer, r.Workspace
	r.Env.Observer, r.Workspace = nil, nil
	return func() { r.Env.Observer, r.Workspace = observer, workspace }
}

// Notef adds a line to the plan.
func (r *Run) Notef(format string, args ...any) { r.Env.Note(fmt.Sprintf(format, args...)) }

// Spare returns the bytes of the budget that no array holds.
func (r *Run) Spare() int64 {
	spare := r.Env.Budget() - job.ProcessOverhead
	for _, a := range r.arrays {
		spare -= int64(len(a.Data))
	}
	return spare
}

// Scope returns a function that frees all that Alloc hands out from now on.
func (r *Run) Scope() func() {
	held := len(r.arrays)
	return func() {
		for _, a := range r.arrays[held:] {
			a.Free()
		}
		r.arrays = r.arrays[:held]
	}
}

// Alloc returns zeros on huge pages, which last until the enclosing Scope ends.
func Alloc[T blas.Float](r *Run, rows, cols int) blas.Matrix[T] {
	if bytes := rows * cols * blas.Size[T](); bytes >= 1<<20 {
		array, err := mmap.Make[byte](bytes)
		if err == nil {
			r.arrays = append(r.arrays, array)
			return blas.View(rows, cols, mmap.Cast[T](array.Data))
		}
		r.Fail(err)
	}
	return blas.New[T](rows, cols)
}

// resumable returns the state of the next long step: zero, or as a killed run last saved it. The step calls
// save whenever its state is whole. A repeated run reaches the same steps in the same order.
func resumable[State any](r *Run) (state *State, name string, save func()) {
	if r.Workspace == nil {
		return new(State), "", func() {}
	}
	r.steps++
	name = fmt.Sprint("solve-", r.steps)
	state, err := job.Track[State](r.Workspace, name)
	if err != nil {
		r.Fail(err)
		state = new(State)
	}
	return state, name, func() {
		if r.Err() == nil {
			r.Fail(r.Workspace.Checkpoint())
		}
	}
}

// buffer is memory that is used again and again, and so is touched for the first time only once.
type buffer[T blas.Float] []T

func (b *buffer[T]) get(rows, cols int) blas.Matrix[T] {
	if len(*b) < rows*cols {
		*b = blas.New[T](rows, cols).Data
	}
	return blas.View(rows, cols, *b)
}

// narrow returns v in the precision T: itself if it already is, and otherwise a copy in the buffer.
func (b *buffer[T]) narrow(r *Run, v Vectors) blas.Matrix[T] {
	if same, ok := any(v).(blas.Matrix[T]); ok {
		return same
	}
	narrowed := b.get(v.Dims())
	r.Spans(v.Rows, 16, func(_, from, to int) { blas.Copy(narrowed.RowRange(from, to), v.RowRange(from, to)) })
	return narrowed
}

// scratch gives each worker a buffer of its own.
type scratch[T blas.Float] []buffer[T]

func newScratch[T blas.Float](r *Run) scratch[T] { return make(scratch[T], r.Env.Threads) }

func (s scratch[T]) get(worker, rows, cols int) blas.Matrix[T] { return s[worker].get(rows, cols) }

// count returns how many spans of the given size cover n.
func count(n, size int) int { return (n + size - 1) / size }

// Sequence returns from, from+1, …, to−1.
func Sequence(from, to int) []int {
	s := make([]int, to-from)
	for i := range s {
		s[i] = from + i
	}
	return s
}

// Gather returns the listed elements of s.
func Gather[E any](s []E, at []int) []E {
	picked := make([]E, len(at))
	for k, i := range at {
		picked[k] = s[i]
	}
	return picked
}
