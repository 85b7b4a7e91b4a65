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
	return kong.Must(grammar, append(narrow(reflect.TypeOf(grammar).Elem(), args), kong.Name(p.Name), kong.Description(p.Description), kong.Bind(p),
		kong.Vars{"version": Version},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true, WrapUpperBound: 120}), kong.Help(printHelp))...)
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
		// An enum starts with the empty string where the default depends on the input.
		return failure.Context, job.UsageError(strings.Replace(err.Error(), `one of "",`, "one of ", 1))
	}
	given := givenFlags(ctx)
	// A flag that has an effect only beside others lists them in its tag `needs`. Any one of those will do.
	for _, flag := range given {
		needs := strings.Fields(flag.Tag.Get("needs"))
		if len(needs) > 0 && !slices.ContainsFunc(needs, func(need string) bool { return holds(given, need) }) {
			return ctx, job.UsageError(fmt.Sprintf("--%s needs --%s", flag.Name, strings.ReplaceAll(strings.Join(needs, " or --"), "=", " ")))
		}
	}
	return ctx, nil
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
