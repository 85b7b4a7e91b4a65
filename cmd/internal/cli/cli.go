// Package cli is what ngramd and krrbatch share: the parser, common flags and commands, progress, output and exit codes.
//
// A command line is a kong grammar. Beside kong's tags and those of package manual, a flag may have:
//
//	needs:"a b=c"  it is refused unless --a or --b c is given too
//	positive:""    it is refused unless its number is above zero, which leaves zero to mean the default
package cli

import (
	"cmp"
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
	"github.com/markern/markern/compute/simd"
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
}

// Grammar is a kong grammar that embeds Common. Each command has a method Run(*Session) error.
type Grammar interface{ common() *Common }

// Session is one run of a command.
type Session struct {
	Ctx  context.Context
	Env  job.Env
	Seed uint64
	JSON bool

	flags   *Common
	command string // such as "krrbatch text fit"
}

// Main parses the command line into grammar, runs the command and returns the exit code.
func Main(program Program, grammar Grammar) int {
	if err := simd.Err(); err != nil {
		return program.fail(exitUsage, err.Error())
	}
	command, err := parse(program.Parser(grammar, os.Args[1:]...), os.Args[1:])
	if err == nil {
		err = program.run(command, grammar.common())
	}

	var (
		bug    *job.PanicError
		system *os.PathError
	)
	switch {
	case err == nil, errors.Is(err, syscall.EPIPE): // a reader such as head has all that it wants
		return 0
	case errors.As(err, new(job.UsageError)):
		return program.fail(exitUsage, fmt.Sprintf("%v; see `%s --help`", err, commandName(command)))
	case errors.As(err, &system) && system.Path == os.Stdout.Name():
		return program.fail(exitFailed, fmt.Sprintf("standard output: %v; free some space where it goes, or send it elsewhere", system.Err))
	case errors.As(err, &bug) && os.Getenv("MARKERN_TRACE") != "":
		os.Stderr.Write(bug.Stack)
	case bug != nil:
		return program.fail(exitFailed, err.Error()+"; please report it, with the output under MARKERN_TRACE=1")
	}
	return program.fail(exitFailed, err.Error())
}

func (p Program) run(command *kong.Context, flags *Common) error {
	ctx := untilSignal(func() { os.Exit(p.fail(exitFailed, errInterrupted.Error())) })
	progress := newProgress(p.Name, flags.Quiet)
	env := job.Env{
		Threads: flags.Threads, Memory: int64(flags.Memory), Temp: flags.Temp, CheckpointEvery: flags.Checkpoint,
		Observer: progress, Ledger: &job.Ledger{StdoutTaken: flags.JSON},
	}
	env.Threads = env.Workers()
	runtime.GOMAXPROCS(env.Threads + 4) // the spare ones wait on the disk, which would otherwise hold up a worker
	paceCollector(flags.Memory > 0 || env.Threads > 8)
	warnOfIdleFlags(command, env)
	err := job.Guard(func() error {
		return command.Run(&Session{Ctx: ctx, Env: env, Seed: flags.Seed, JSON: flags.JSON, flags: flags, command: commandName(command)})
	})
	err = cmp.Or(env.Ledger.Err(), err)
	progress.close(err == nil)
	if err != nil && ctx.Err() != nil {
		return errInterrupted
	}
	return err
}

// paceCollector sets how much garbage the heap may hold. A memory cap allows for little, and many workers' buffers would leave much.
func paceCollector(tight bool) {
	if tight {
		debug.SetGCPercent(20)
		return
	}
	// The first collection waits for 16 MiB, since those before that take a tenth of a small job's time.
	usual := debug.SetGCPercent(400)
	runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, usual)
}

// fail prints message on one line, and returns code.
func (p Program) fail(code int, message string) int {
	fmt.Fprintf(os.Stderr, "%s: %s\n", p.Name, strings.ReplaceAll(message, "\n", "; "))
	return code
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
