package job

import (
	"runtime/debug"
	"sync/atomic"
	"time"
)

// Observer hears what a job is doing. Its methods may be called from any goroutine.
type Observer interface {
	// Began announces a phase, whose Done the observer may poll until Ended.
	Began(*Phase)
	Ended(*Phase)
	// Note is a line of the plan or the summary.
	Note(message string)
	// Warn is a line that the user should see even in a quiet run.
	Warn(message string)
}

// Phase is one stretch of work with a measure of progress.
type Phase struct {
	Name    string
	Unit    string // what Total and Done count, in the plural
	Total   int64  // 0 if unknown
	Started time.Time

	env  Env
	done atomic.Int64
}

// Begin starts a phase. The caller ends it, whether or not the work succeeds.
func (e Env) Begin(name string, total int64, unit string) *Phase {
	p := &Phase{Name: name, Unit: unit, Total: total, Started: time.Now(), env: e}
	if e.Observer != nil {
		e.Observer.Began(p)
	}
	return p
}

// Add records n more units as done. It is safe for concurrent use.
func (p *Phase) Add(n int64) { p.done.Add(n) }

// Done returns the units done so far.
func (p *Phase) Done() int64 { return p.done.Load() }

// End closes the phase. Under an explicit memory cap it also returns the phase's
// garbage to the system, because the next phase budgets as if it were gone.
func (p *Phase) End() {
	if p.env.Memory > 0 {
		debug.FreeOSMemory()
	}
	if p.env.Observer != nil {
		p.env.Observer.Ended(p)
	}
}

// Note passes a line of the plan or the summary to the observer.
func (e Env) Note(message string) {
	if e.Observer != nil {
		e.Observer.Note(message)
	}
}

// Warn passes a warning to the observer.
func (e Env) Warn(message string) {
	if e.Observer != nil {
		e.Observer.Warn(message)
	}
}
