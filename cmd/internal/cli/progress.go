package cli

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/markern/markern/compute/job"
)

const (
	noticeable = 500 * time.Millisecond // shorter phases pass in silence
	logEvery   = 30 * time.Second
	pollEvery  = 200 * time.Millisecond
)

// progress shows a job on standard error: bars on a terminal, timed lines in a log.
type progress struct {
	program         string
	quiet, terminal bool
	started         time.Time

	lock     sync.Mutex // guards the fields below
	bars     *mpb.Progress
	watchers map[*job.Phase]func() // each stops its watcher and waits for it
}

func newProgress(program string, quiet bool) *progress {
	return &progress{
		program: program, quiet: quiet, terminal: term.IsTerminal(int(os.Stderr.Fd())),
		started: time.Now(), watchers: map[*job.Phase]func(){},
	}
}

func (p *progress) Note(message string) {
	if !p.quiet {
		p.print(message)
	}
}

func (p *progress) Warn(message string) { p.print("warning: " + message) }

func (p *progress) print(message string) {
	p.lock.Lock()
	defer p.lock.Unlock()
	var out io.Writer = os.Stderr
	if p.bars != nil {
		out = p.bars
	}
	if p.terminal {
		fmt.Fprintln(out, message)
	} else {
		fmt.Fprintf(out, "%s %s: %s\n", time.Now().Format(time.TimeOnly), p.program, message)
	}
}

func (p *progress) Began(phase *job.Phase) {
	if p.quiet {
		return
	}
	stop := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		if p.terminal {
			p.drawBar(phase, stop)
			return
		}
		for waited(logEvery, stop) {
			p.print(phase.Name + ": " + amount(phase) + remaining(phase))
		}
	})
	p.lock.Lock()
	defer p.lock.Unlock()
	p.watchers[phase] = func() { close(stop); watcher.Wait() }
}

func (p *progress) Ended(phase *job.Phase) {
	p.lock.Lock()
	stop := p.watchers[phase]
	delete(p.watchers, phase)
	p.lock.Unlock()
	if stop == nil {
		return
	}
	stop()
	if took := time.Since(phase.Started); took >= noticeable {
		p.print(fmt.Sprintf("%s: %s in %s", phase.Name, amount(phase), seconds(took)))
	}
}

// waited sleeps for d, and returns false if stop came first.
func waited(d time.Duration, stop <-chan struct{}) bool {
	select {
	case <-stop:
		return false
	case <-time.After(d):
		return true
	}
}

func (p *progress) drawBar(phase *job.Phase, stop <-chan struct{}) {
	if !waited(noticeable, stop) {
		return
	}
	p.lock.Lock()
	if p.bars == nil {
		p.bars = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(32))
	}
	style := mpb.BarFillerBuilder(mpb.BarStyle())
	if phase.Total == 0 {
		style = mpb.SpinnerStyle()
	}
	bar := p.bars.New(phase.Total, style, mpb.BarRemoveOnComplete(), mpb.PrependDecorators(decor.Name(phase.Name+" ")),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return amount(phase) + remaining(phase) })))
	p.lock.Unlock()
	for ok := true; ok; ok = waited(pollEvery, stop) {
		bar.SetCurrent(phase.Done())
	}
	bar.Abort(true)
	bar.Wait()
}

func amount(phase *job.Phase) string {
	if phase.Unit == "bytes" {
		return job.Bytes(phase.Done())
	}
	return humanize.Comma(phase.Done()) + " " + phase.Unit
}

func remaining(phase *job.Phase) string {
	share := float64(phase.Done()) / float64(phase.Total)
	if !(share > 0 && share <= 1) {
		return ""
	}
	left := time.Duration(float64(time.Since(phase.Started)) * (1 - share) / share)
	return fmt.Sprintf(", %.0f%%, about %s left", 100*share, left.Round(time.Second))
}

func seconds(d time.Duration) string { return d.Round(10 * time.Millisecond).String() }

// close ends the display, with a summary if the job succeeded and was long enough to deserve one.
func (p *progress) close(succeeded bool) {
	p.lock.Lock()
	bars := p.bars
	p.bars = nil
	p.lock.Unlock()
	if bars != nil {
		bars.Shutdown()
	}
	if took := time.Since(p.started); succeeded && took >= noticeable {
		p.Note(fmt.Sprintf("done in %s, with a peak of %s in memory", seconds(took), job.Bytes(job.PeakMemory())))
	}
}
