package bench

import (
	"os"
	"regexp"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/internal/testkit"
)

// surveyed is a job that is timed at two sizes, with far too many threads, and beside its peer.
type surveyed struct {
	name string
	// size is that of the small input, in units such as tokens. The large one is ten times that.
	size int
	unit string
	ours func(b *testing.B, size, threads int) usage
	// theirs may be nil. It skips if the peer is not installed.
	peer   string
	theirs func(b *testing.B, size int) usage
}

// crowd is a number of threads that shows contention, and memory that grows with threads.
const crowd = 64

// survey makes each job a row of the table.
func survey(b *testing.B, jobs ...surveyed) {
	for _, j := range jobs {
		b.Run(j.name, func(b *testing.B) {
			small, large, threads := j.size, 10*j.size, runtime.GOMAXPROCS(0)
			r := addRow(row{job: j.name, work: float64(large), unit: j.unit})
			r.small = steady(b, "small", func(b *testing.B) usage { return j.ours(b, small, threads) })
			r.large = steady(b, "large", func(b *testing.B) usage { return j.ours(b, large, threads) })
			r.crowded = steady(b, "crowded", func(b *testing.B) usage { return j.ours(b, large, crowd) })
			if j.theirs != nil {
				r.peer = j.peer
				r.peerSmall = steady(b, "peer-small", func(b *testing.B) usage { return j.theirs(b, small) })
				r.peerLarge = steady(b, "peer-large", func(b *testing.B) usage { return j.theirs(b, large) })
			}
		})
	}
}

// steady returns the fastest of three runs, or of as many as start within a second.
func steady(b *testing.B, name string, job func(*testing.B) usage) (best usage) {
	b.Run(name, func(b *testing.B) {
		for runs, spent := 0, 0.0; runs < 3 && spent < 1; runs++ {
			u := job(b)
			if spent += u.seconds; runs == 0 || u.seconds < best.seconds {
				best, best.output = u, nil
			}
		}
		b.ReportMetric(best.seconds*1e9, "ns/op")
		b.ReportMetric(best.peakMiB, "peak-MiB")
	})
	return best
}

// threadsFlag starts with a space, to follow other options.
func threadsFlag(threads int) string { return " --threads " + strconv.Itoa(threads) }

// call times a use of the Go API. Its peak is what it adds to this process, on Linux.
func call(b *testing.B, threads int, use func(env job.Env) error) usage {
	b.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads))
	forgetPeak()
	before, start := ownPeakMiB(), time.Now()
	testkit.Must(b, use(job.Env{Threads: threads}))
	return usage{seconds: time.Since(start).Seconds(), peakMiB: ownPeakMiB() - before}
}

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

func ownPeakMiB() (mib float64) {
	status, _ := os.ReadFile("/proc/self/status")
	if found := peakLine.FindSubmatch(status); found != nil {
		mib, _ = strconv.ParseFloat(string(found[1]), 64)
	}
	return mib / 1024
}
