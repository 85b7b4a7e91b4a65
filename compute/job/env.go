// Package job is what every batch job needs from its surroundings: threads and a
// memory budget, parallel loops, inputs, atomic outputs, resumable scratch space
// and progress events.
package job

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

// Env is the share of the machine that a job may use. The zero value takes the defaults.
type Env struct {
	// Threads defaults to the CPUs that the affinity mask, the cgroup and Slurm allow.
	Threads int
	// Memory caps the resident bytes of the whole process. It defaults to three quarters
	// of what the machine, the cgroup and Slurm allow.
	Memory int64
	// Temp is the folder for scratch files. It defaults to the folder of the job's
	// output or, without one, to the system's.
	Temp string
	// CheckpointEvery is the most work that a killed job repeats. It defaults to 30 s.
	CheckpointEvery time.Duration
	// Observer hears of progress. It may be nil.
	Observer Observer
	// Ledger notices an input that changes while it is mapped, and two outputs in one place. It may be nil.
	Ledger *Ledger
	// BeforeWrite, if set, is asked before each write, sync and rename, and fails it
	// by returning an error. It must be safe for concurrent use.
	BeforeWrite func(path string) error
}

// Workers returns the number of threads to use.
func (e Env) Workers() int {
	if e.Threads > 0 {
		return e.Threads
	}
	threads := runtime.GOMAXPROCS(0)
	if granted := slurmNumber("SLURM_CPUS_PER_TASK"); granted > 0 {
		return min(threads, int(granted))
	}
	return threads
}

// CheckpointInterval returns the time between checkpoints.
func (e Env) CheckpointInterval() time.Duration { return cmp.Or(e.CheckpointEvery, 30*time.Second) }

// Budget returns the memory cap in bytes.
func (e Env) Budget() int64 {
	if e.Memory > 0 {
		return e.Memory
	}
	limit := machineMemory()
	perCPU := slurmNumber("SLURM_MEM_PER_CPU") * max(1, slurmNumber("SLURM_CPUS_ON_NODE"))
	for _, mib := range []int64{slurmNumber("SLURM_MEM_PER_NODE"), perCPU} {
		if mib > 0 {
			limit = min(limit, mib<<20)
		}
	}
	return limit / 4 * 3
}

var machineMemory = sync.OnceValue(func() int64 {
	limit := uint64(1 << 50)
	for _, source := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if bytes, err := source(); err == nil { // an error means that this source sets no limit
			limit = min(limit, bytes)
		}
	}
	return int64(limit)
})

func slurmNumber(name string) int64 {
	n, _ := strconv.ParseInt(os.Getenv(name), 10, 64) // 0 outside Slurm
	return n
}

// ProcessOverhead is the part of the budget that the program's code and the Go runtime take.
const ProcessOverhead = 16 << 20

// Fit returns how many workers of perWorker bytes each fit in the budget beside
// fixed bytes: at most Workers, and an error that names what if not even one does.
func (e Env) Fit(what string, fixed, perWorker int64) (int, error) {
	spare := e.Budget() - ProcessOverhead - fixed
	if spare < perWorker {
		return 0, fmt.Errorf("%s needs %s of memory, and the cap is %s; raise --memory",
			what, Bytes(ProcessOverhead+fixed+perWorker), Bytes(e.Budget()))
	}
	return int(min(int64(e.Workers()), spare/max(1, perWorker))), nil
}

// PeakMemory returns the most bytes that this process has had resident.
func PeakMemory() int64 {
	var usage unix.Rusage
	if unix.Getrusage(unix.RUSAGE_SELF, &usage) == nil && runtime.GOOS != "darwin" {
		return usage.Maxrss * 1024
	}
	return usage.Maxrss
}

// Bytes spells a size for people, such as "1.5 GiB".
func Bytes(n int64) string { return humanize.IBytes(uint64(max(0, n))) }

// UsageError is a request that cannot work on any input, such as two options that exclude each other.
type UsageError string

func (e UsageError) Error() string { return string(e) }
