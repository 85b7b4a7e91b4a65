package job

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"
)

func TestInOrderFinishesEachItemOnceInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		workers, n := rapid.IntRange(1, 9).Draw(t, "workers"), rapid.IntRange(0, 200).Draw(t, "n")
		results, busy := make([]int, Slots(workers)), make([]atomic.Bool, workers)
		finished := 0
		err := InOrder(context.Background(), workers, 0, n, func(worker, slot, i int) error {
			if busy[worker].Swap(true) {
				return errors.New("two calls share a worker")
			}
			defer busy[worker].Store(false)
			for range i * 7 % 5 {
				runtime.Gosched()
			}
			results[slot] = i * i
			return nil
		}, func(slot, i int) error {
			if i != finished || results[slot] != i*i {
				return errors.New("out of order")
			}
			finished++
			return nil
		})
		if err != nil || finished != n {
			t.Fatalf("finished %d of %d: %v", finished, n, err)
		}
	})
}

func TestAFailingStageStopsThePipeline(t *testing.T) {
	broken := errors.New("broken")
	for stage := range 3 {
		var calls [3]atomic.Int32
		step := func(this int) error {
			if calls[this].Add(1) == 10 && this == stage {
				return broken
			}
			return nil
		}
		err := Pipeline{
			Workers: 4,
			Next:    func(int) (bool, error) { return true, step(0) },
			Work:    func(int, int) error { return step(1) },
			Finish:  func(int) error { return step(2) },
		}.Run(context.Background())
		if !errors.Is(err, broken) {
			t.Errorf("stage %d: got %v", stage, err)
		}
	}
}

func TestForEachStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	err := ForEach(ctx, 3, 1<<60, func(int, int) error { cancel(); return nil })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAFileThatShrinksWhileMappedIsAnError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	must(t, os.WriteFile(path, make([]byte, 1<<20), 0o600))
	in, err := Open(path)
	must(t, err)
	defer in.Close()
	mapping, err := in.Map(Env{})
	must(t, err)
	defer mapping.Close()
	must(t, os.Truncate(path, 0))
	err = ForEach(context.Background(), 2, 2, func(int, int) error {
		if mapping.Data[1<<19] != 0 {
			return errors.New("not zero")
		}
		return nil
	})
	if !errors.Is(err, ErrShrunk) {
		t.Errorf("got %v", err)
	}
}

func TestDefaultsRespectSlurm(t *testing.T) {
	t.Setenv("SLURM_CPUS_PER_TASK", "1")
	t.Setenv("SLURM_MEM_PER_NODE", "100")
	if workers, budget := (Env{}).Workers(), (Env{}).Budget(); workers != 1 || budget != 75<<20 {
		t.Errorf("got %d workers and %d bytes", workers, budget)
	}
}
