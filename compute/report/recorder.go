package report

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/markern/markern/compute/job"
)

const sampleEvery = 20 * time.Millisecond

// Recorder is a job.Observer that keeps what a page says about a run, and passes it all on.
type Recorder struct {
	next    job.Observer
	started time.Time
	stop    chan struct{}

	lock            sync.Mutex // guards the fields below
	totals          []*phaseTotal
	running         map[*job.Phase]*phaseTotal
	highWater       int64
	warnings, notes []string
}

// phaseTotal sums the phases of one name.
type phaseTotal struct {
	name, unit string
	took       time.Duration
	done, peak int64
}

// Record starts a recorder in front of next, which may be nil. Close it after use.
func Record(next job.Observer) *Recorder {
	r := &Recorder{next: next, started: time.Now(), stop: make(chan struct{}), running: map[*job.Phase]*phaseTotal{}}
	_, r.highWater = memory()
	go func() {
		for tick := time.Tick(sampleEvery); ; {
			select {
			case <-r.stop:
				return
			case <-tick:
				r.update(func() {})
			}
		}
	}()
	return r
}

// Close stops watching the memory.
func (r *Recorder) Close() { close(r.stop) }

// memory returns the bytes that are resident, where Linux tells, and the most that ever were.
func memory() (now, highWater int64) {
	if statm, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, _ = fmt.Sscan(string(statm), new(int64), &now) // 0 will do
	}
	return now * int64(os.Getpagesize()), job.PeakMemory()
}

// update charges the memory in use to the running phases, and then makes a change.
func (r *Recorder) update(change func()) {
	r.lock.Lock()
	defer r.lock.Unlock()
	peak, highWater := memory()
	if highWater > r.highWater || peak == 0 { // a new record shows even between two samples
		peak, r.highWater = max(peak, highWater), highWater
	}
	for _, total := range r.running {
		total.peak = max(total.peak, peak)
	}
	change()
}

// Began implements job.Observer.
func (r *Recorder) Began(p *job.Phase) {
	r.update(func() {
		k := slices.IndexFunc(r.totals, func(t *phaseTotal) bool { return t.name == p.Name && t.unit == p.Unit })
		if k < 0 {
			k, r.totals = len(r.totals), append(r.totals, &phaseTotal{name: p.Name, unit: p.Unit})
		}
		r.running[p] = r.totals[k]
	})
	if r.next != nil {
		r.next.Began(p)
	}
}

// Ended implements job.Observer.
func (r *Recorder) Ended(p *job.Phase) {
	r.update(func() {
		if total := r.running[p]; total != nil {
			total.took, total.done = total.took+time.Since(p.Started), total.done+p.Done()
		}
		delete(r.running, p)
	})
	if r.next != nil {
		r.next.Ended(p)
	}
}

// Note implements job.Observer.
func (r *Recorder) Note(message string) {
	r.update(func() { r.notes = append(r.notes, time.Now().Format(time.TimeOnly)+"  "+message) })
	job.Env{Observer: r.next}.Note(message)
}

// Warn implements job.Observer.
func (r *Recorder) Warn(message string) {
	r.update(func() { r.warnings = append(r.warnings, message) })
	job.Env{Observer: r.next}.Warn(message)
}

// Page returns the report of the run so far, which command started and which read inputs.
func (r *Recorder) Page(title string, command, inputs []string, content Content) Page {
	page := Page{Title: title, Command: shellLine(command), Content: content}
	phases := Table{Title: "Phases", Head: []string{"phase", "work", "time", "peak memory"}}
	r.update(func() {
		for _, t := range r.totals {
			work := Count(t.done) + " " + t.unit
			if t.unit == "bytes" {
				work = job.Bytes(t.done)
			}
			phases.Add(t.name, work, t.took.Round(time.Millisecond).String(), job.Bytes(t.peak))
		}
		page.Warnings, page.Notes = slices.Clone(r.warnings), slices.Clone(r.notes)
		page.Subtitle = fmt.Sprintf("Started %s and took %s, with a peak of %s in memory.",
			r.started.Format("2006-01-02 15:04 MST"), time.Since(r.started).Round(time.Millisecond), job.Bytes(r.highWater))
	})
	page.Run = []Table{phases, files(inputs)}
	return page
}

func files(paths []string) Table {
	table := Table{Title: "Inputs", Head: []string{"file", "size", "changed"}}
	for _, path := range paths {
		if info, err := os.Stat(path); path == job.Stdio {
			table.Add("standard input", "", "")
		} else if err != nil || !info.Mode().IsRegular() {
			table.Add(path, "", "")
		} else {
			table.Add(path, job.Bytes(info.Size()), info.ModTime().Format("2006-01-02 15:04"))
		}
	}
	return table
}

// shellLine spells a command so that pasting it into a shell runs just that.
func shellLine(command []string) string {
	plain, words := regexp.MustCompile(`^[\pL\pN_./:,=+@%-]+$`), slices.Clone(command)
	for k, word := range words {
		if !plain.MatchString(word) {
			words[k] = job.ShellWord(word)
		}
	}
	return strings.Join(words, " ")
}
