// Package cli is what ngramd and krrbatch share: common flags, progress, output and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/markern/markern/compute/job"
)

// Exit codes.
const (
	exitFailed = 1
	exitUsage  = 2
)

// Program describes one of the two programs.
type Program struct {
	Name, Description string
	// Build gives what --version adds to the version, such as the vector level.
	Build func() string
	// Check reports a fault in the environment, before any command runs. It may be nil.
	Check func() error
}

// Grammar is a kong grammar that embeds Common. Each command has a method Run(*Session) error.
type Grammar interface{ common() *Common }

// Session is one run of a command.
type Session struct {
	Ctx  context.Context
	Env  job.Env
	Seed uint64
	JSON bool

	flags *Common
}

// Main parses the command line into grammar, runs the command and returns the exit code.
func Main(program Program, grammar Grammar) int {
	parser := kong.Must(grammar, kong.Name(program.Name), kong.Description(program.Description),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true}), kong.Bind(program))
	fail := func(code int, message string) int {
		fmt.Fprintf(os.Stderr, "%s: %s\n", program.Name, strings.ReplaceAll(message, "\n", "; "))
		return code
	}
	if program.Check != nil {
		if err := program.Check(); err != nil {
			return fail(exitUsage, err.Error())
		}
	}
	command, err := parser.Parse(os.Args[1:])
	if err != nil {
		return fail(exitUsage, fmt.Sprintf("%v; see `%s --help`", err, program.Name))
	}

	ctx := untilSignal(func() { os.Exit(fail(exitFailed, errInterrupted.Error())) })
	flags := grammar.common()
	progress := newProgress(program.Name, flags.Quiet)
	session := &Session{flags: flags, Ctx: ctx, Seed: flags.Seed, JSON: flags.JSON, Env: job.Env{
		Threads: flags.Threads, Memory: int64(flags.Memory), Temp: flags.Temp, CheckpointEvery: flags.Checkpoint, Observer: progress,
	}}
	// The spare ones are for goroutines that wait on the disk, which would otherwise hold up a worker.
	session.Env.Threads = session.Env.Workers()
	runtime.GOMAXPROCS(session.Env.Threads + 4)
	if flags.Memory > 0 {
		debug.SetGCPercent(20) // the budget allows for little garbage
	}
	err = job.Guard(func() error { return command.Run(session) })
	progress.close(err == nil)

	var bug *job.PanicError
	switch {
	case err == nil, errors.Is(err, syscall.EPIPE): // a reader such as head has all that it wants
		return 0
	case ctx.Err() != nil:
		return fail(exitFailed, errInterrupted.Error())
	case errors.As(err, new(job.UsageError)):
		return fail(exitUsage, err.Error())
	case errors.As(err, &bug) && os.Getenv("MARKERN_TRACE") != "":
		os.Stderr.Write(bug.Stack)
	case bug != nil:
		return fail(exitFailed, err.Error()+"; please report it, with the output under MARKERN_TRACE=1")
	}
	return fail(exitFailed, err.Error())
}

var errInterrupted = errors.New("interrupted; earlier outputs are untouched, and the same command carries on from its last checkpoint, if it saved one")

// untilSignal returns a context that ends on a request to stop. If the job is then
// still running after a grace period, as when it waits on a pipe, it calls giveUp.
func untilSignal(giveUp func()) context.Context {
	signal.Ignore(syscall.SIGPIPE, syscall.SIGXFSZ) // the write then fails, and the job cleans up
	stops := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		stops = append(stops, syscall.SIGHUP)
	}
	ctx, restore := signal.NotifyContext(context.Background(), stops...)
	context.AfterFunc(ctx, func() {
		restore()
		time.AfterFunc(5*time.Second, giveUp)
	})
	return ctx
}
