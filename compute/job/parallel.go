package job

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// ErrChanged ends the error for a file that somebody wrote to while a job read it.
var ErrChanged = errors.New("shrank or changed while it was being read; run again when nothing else writes to it")

// ErrShrunk reports a fault on a mapped file. Ledger.Err tells on which.
var ErrShrunk = fmt.Errorf("an input or a scratch file %w", ErrChanged)

// Guard runs f and returns a fault on a mapped file, or any other panic, as an error,
// so that the job can clean up after itself.
func Guard(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = ErrShrunk
		default:
			err = &PanicError{Cause: fmt.Sprint(cause), Stack: debug.Stack()}
		}
	}()
	return f()
}

// PanicError is a bug in this library, caught by Guard.
type PanicError struct {
	Cause string
	Stack []byte
}

func (e *PanicError) Error() string { return "internal error: " + e.Cause }

// ForEach calls f for each i in [0, n), starting them in order on up to workers
// goroutines. Calls with the same worker number never overlap, so that number can
// pick scratch space. It stops at the first error.
func ForEach(ctx context.Context, workers, n int, f func(worker, i int) error) error {
	var next atomic.Int64
	return spawn(ctx, min(workers, n), func(ctx context.Context, worker int) error {
		for ctx.Err() == nil {
			i := int(next.Add(1)) - 1
			if i >= n {
				return nil
			}
			if err := f(worker, i); err != nil {
				return err
			}
		}
		return context.Cause(ctx)
	})
}

func spawn(ctx context.Context, workers int, f func(ctx context.Context, worker int) error) error {
	if workers == 1 {
		return Guard(func() error { return f(ctx, 0) })
	}
	group, ctx := errgroup.WithContext(ctx)
	for worker := range workers {
		group.Go(func() error { return Guard(func() error { return f(ctx, worker) }) })
	}
	return group.Wait()
}

// Pipeline works on a sequence of items in parallel and finishes them in order.
// Each item in flight has a slot number below Slots(Workers), for its input and result.
type Pipeline struct {
	Workers int
	// Next prepares the next item, or returns false at the end. Calls never overlap.
	Next func(slot int) (bool, error)
	// Work does the parallel part. Calls with the same worker number never overlap.
	Work func(worker, slot int) error
	// Finish takes the items in the order of Next. Calls never overlap.
	Finish func(slot int) error
}

// Slots returns how many items a pipeline keeps in flight: enough that a slow item stalls nobody.
func Slots(workers int) int {
	if workers == 1 {
		return 1
	}
	return 2 * workers
}

// Run runs the pipeline until the items end or a stage fails.
func (p Pipeline) Run(ctx context.Context) error {
	r := &pipelineRun{Pipeline: p, free: make(chan struct{}, Slots(p.Workers)), worked: map[int]int{}}
	for slot := Slots(p.Workers) - 1; slot >= 0; slot-- {
		r.idle = append(r.idle, slot)
		r.free <- struct{}{}
	}
	return spawn(ctx, p.Workers, r.work)
}

type pipelineRun struct {
	Pipeline
	free chan struct{} // a token for each idle slot

	source  sync.Mutex // guards Next and the two fields below
	started int
	ended   bool

	sink      sync.Mutex  // guards the fields below
	idle      []int       // a stack, so that the slots in use stay few and warm
	worked    map[int]int // item number to slot, for items that await Finish
	finished  int
	finishing bool
}

func (r *pipelineRun) work(ctx context.Context, worker int) error {
	for ctx.Err() == nil {
		select {
		case <-r.free:
		case <-ctx.Done():
			continue
		}
		item, slot, err := r.start()
		if err != nil {
			return err
		}
		if item < 0 {
			r.release(slot)
			return nil
		}
		if err := r.Work(worker, slot); err != nil {
			return err
		}
		for slot, ok := r.handOver(item, slot); ok; slot, ok = r.nextInLine() {
			if err := r.Finish(slot); err != nil {
				return err
			}
			r.release(slot)
		}
	}
	return context.Cause(ctx)
}

// start takes an idle slot and fills it. The item is negative at the end.
func (r *pipelineRun) start() (item, slot int, err error) {
	r.sink.Lock()
	slot, r.idle = r.idle[len(r.idle)-1], r.idle[:len(r.idle)-1]
	r.sink.Unlock()

	r.source.Lock()
	defer r.source.Unlock()
	if r.ended {
		return -1, slot, nil
	}
	r.ended = true // stays so if Next fails or panics
	if more, err := r.Next(slot); err != nil || !more {
		return -1, slot, err
	}
	r.ended = false
	r.started++
	return r.started - 1, slot, nil
}

// handOver queues a worked item. If nobody else is finishing items, the caller
// takes that duty, and gets the first one that is ready.
func (r *pipelineRun) handOver(item, slot int) (int, bool) {
	r.sink.Lock()
	r.worked[item] = slot
	taken := r.finishing
	r.finishing = true
	r.sink.Unlock()
	if taken {
		return 0, false
	}
	return r.nextInLine()
}

// nextInLine returns the next item to finish, or gives up the duty if it is not ready.
func (r *pipelineRun) nextInLine() (int, bool) {
	r.sink.Lock()
	defer r.sink.Unlock()
	slot, ready := r.worked[r.finished]
	if r.finishing = ready; ready {
		delete(r.worked, r.finished)
		r.finished++
	}
	return slot, ready
}

func (r *pipelineRun) release(slot int) {
	r.sink.Lock()
	r.idle = append(r.idle, slot)
	r.sink.Unlock()
	r.free <- struct{}{}
}

// InOrder is a Pipeline over the numbers from first up to end.
func InOrder(ctx context.Context, workers, first, end int, work func(worker, slot, i int) error, finish func(slot, i int) error) error {
	numbers := make([]int, Slots(workers))
	return Pipeline{
		Workers: workers,
		Next: func(slot int) (bool, error) {
			numbers[slot] = first
			first++
			return numbers[slot] < end, nil
		},
		Work:   func(worker, slot int) error { return work(worker, slot, numbers[slot]) },
		Finish: func(slot int) error { return finish(slot, numbers[slot]) },
	}.Run(ctx)
}
