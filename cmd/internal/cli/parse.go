package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/markern/markern/cmd/internal/manual"
	"github.com/markern/markern/compute/job"
)

// Parser returns the parser that fills in grammar. Given args, it knows only the command that they start with.
func (p Program) Parser(grammar Grammar, args ...string) *kong.Kong {
	return kong.Must(grammar, slices.Concat(narrow(reflect.TypeOf(grammar).Elem(), args), numberMappers(), []kong.Option{
		kong.Name(p.Name), kong.Description(p.Description), kong.Bind(p), kong.Vars{"version": Version},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true, WrapUpperBound: 120}), kong.Help(printHelp),
	})...)
}

// printHelp adds a command's examples, and moves the common flags below its own. The program then exits.
func printHelp(options kong.HelpOptions, ctx *kong.Context) error {
	ctx.Model.HelpFlag.Group = ctx.Model.Flags[1].Group
	node := cmp.Or(ctx.Selected(), ctx.Model.Node)
	ctx.Model.Flags = slices.DeleteFunc(ctx.Model.Flags, func(f *kong.Flag) bool { return !manual.Acts(f, node) })
	if node.Leaf() {
		node.Detail = "Examples:\n\n\t" + strings.Join(manual.Examples(node), "\n\t")
		node.Flags, ctx.Model.Flags = append(node.Flags, ctx.Model.Flags...), nil
	}
	return kong.DefaultHelpPrinter(options, ctx)
}

// parse reads a command line. Even after an error it returns the context, which knows the command.
func parse(parser *kong.Kong, args []string) (*kong.Context, error) {
	ctx, err := parser.Parse(args)
	if failure, ok := errors.AsType[*kong.ParseError](err); ok {
		if write, ok := errors.AsType[*fs.PathError](err); ok && write.Op == "write" { // of the help or the version
			return failure.Context, write
		}
		return failure.Context, job.UsageError(reword(err.Error()))
	}
	return ctx, checkFlags(givenFlags(ctx))
}

// reword makes a message of kong's fit before "; see --help".
func reword(message string) string {
	message, guess, _ := strings.Cut(message, ", did you mean ")
	if guess != "" && !strings.Contains(guess, `"-h"`) { // every letter is near to every short flag
		message += " (did you mean " + guess + ")"
	}
	// An enum starts with the empty string where the default depends on the input.
	return strings.Replace(message, `one of "",`, "one of ", 1)
}

// checkFlags refuses the flags that would be passed over in silence.
func checkFlags(given []*kong.Flag) error {
	for i, flag := range given {
		needs, kind := strings.Fields(flag.Tag.Get("needs")), flag.Target.Kind()
		switch {
		case len(needs) > 0 && !slices.ContainsFunc(needs, func(need string) bool { return holds(given, need) }):
			return job.UsageError(fmt.Sprintf("--%s needs --%s", flag.Name, strings.ReplaceAll(strings.Join(needs, " or --"), "=", " ")))
		case (kind == reflect.String || kind == reflect.Slice) && flag.Target.Len() == 0: // as from a shell variable that is not set
			return job.UsageError(fmt.Sprintf("--%s is given an empty value", flag.Name))
		case kind == reflect.String && strings.Contains(flag.PlaceHolder, "FILE") && slices.Contains(given[:i], flag):
			return job.UsageError(fmt.Sprintf("--%s takes one %s, and is given twice", flag.Name, flag.PlaceHolder))
		}
	}
	return nil
}

func givenFlags(ctx *kong.Context) (given []*kong.Flag) {
	for _, step := range ctx.Path {
		if step.Flag != nil {
			given = append(given, step.Flag)
		}
	}
	return given
}

// warnOfIdleFlags does not refuse them, so that a script can give all its commands the same common flags.
func warnOfIdleFlags(ctx *kong.Context, env job.Env) {
	for _, flag := range givenFlags(ctx) {
		if !manual.Acts(flag, ctx.Selected()) {
			env.Warn(fmt.Sprintf("--%s has no effect on %s", flag.Name, commandName(ctx)))
		}
	}
}

// holds tells whether one of flags meets a condition, which is NAME or NAME=VALUE.
func holds(flags []*kong.Flag, condition string) bool {
	name, value, valued := strings.Cut(condition, "=")
	return slices.ContainsFunc(flags, func(f *kong.Flag) bool { return f.Name == name && (!valued || f.Target.String() == value) })
}

// commandName is the program's name and as much of the command as was read.
func commandName(ctx *kong.Context) string {
	return cmp.Or(ctx.Selected(), ctx.Model.Node).FullPath()
}

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish. Load the script from that shell's start-up file."`
}

func (c *completionCmd) Run(ctx *kong.Context) error {
	return manual.Write(ctx.Stdout, ctx.Model, c.Shell)
}

// manualCmd serves the build, which makes docs/commands.md and the man pages from it.
type manualCmd struct {
	Format string `arg:"" enum:"markdown,man"`
}

func (c *manualCmd) Run(ctx *kong.Context) error {
	return manual.Write(ctx.Stdout, ctx.Model, c.Format)
}
