// Package manual turns a program's kong grammar into its command reference, its man page and its shell completion.
//
// Beside kong's own tags it reads `example`, a command line without the program's name, which a command may repeat, and
// `uses`, which names the program's `selective` flags that act on a command.
// A flag whose placeholder holds FILE or DIR completes as one, and a flag with an enum completes to its values.
package manual

import (
	"embed"
	"io"
	"slices"
	"strings"
	"text/template"

	"github.com/alecthomas/kong"
)

//go:embed templates
var templates embed.FS

// Write renders app as markdown, man, bash, zsh or fish.
func Write(w io.Writer, app *kong.Application, format string) error {
	t, err := template.New(format+".tmpl").Funcs(escapes).ParseFS(templates, "templates/"+format+".tmpl")
	if err != nil {
		return err
	}
	return t.Execute(w, describe(app))
}

// Examples returns the command lines that show a command in use.
func Examples(node *kong.Node) (lines []string) {
	program, _, _ := strings.Cut(node.FullPath(), " ")
	for _, example := range node.Tag.GetAll("example") {
		lines = append(lines, program+" "+example)
	}
	return lines
}

// Acts tells whether a flag that node accepts has an effect on it.
func Acts(f *kong.Flag, node *kong.Node) bool {
	return !f.Tag.Has("selective") || slices.Contains(strings.Fields(node.Tag.Get("uses")), f.Name)
}

// program is what the templates see.
type program struct {
	Name, Help, Version string
	Common              []flag
	// Commands starts with the program itself, and includes those that only hold others.
	Commands []command
}

type command struct{ *kong.Node }

type flag struct{ *kong.Flag }

// group is the flags under one heading. Above names an earlier command with the very same ones.
type group struct {
	Title, Above string
	Flags        []flag
}

func describe(app *kong.Application) program {
	p := program{Name: app.Name, Help: app.Help, Version: app.Vars()["version"], Common: command{app.Node}.flags()}
	var visit func(command)
	visit = func(c command) {
		p.Commands = append(p.Commands, c)
		for _, child := range c.Subcommands() {
			visit(child)
		}
	}
	visit(command{app.Node})
	return p
}

// flags lists those that c declares, and the selective ones that it uses.
func (c command) flags() (shown []flag) {
	levels := c.AllFlags(true)
	slices.Reverse(levels)
	for _, f := range slices.Concat(levels...) {
		if Acts(f, c.Node) && (f.Tag.Has("selective") || slices.Contains(c.Flags, f)) {
			shown = append(shown, flag{f})
		}
	}
	return shown
}

// Groups sorts the flags of c under their headings, those without one first.
func (p program) Groups(c command) []group {
	groups := c.groups()
	for i, g := range groups {
		first := slices.IndexFunc(p.Commands, func(other command) bool { return slices.ContainsFunc(other.groups(), g.equal) })
		if g.Title != "" && p.Commands[first] != c {
			groups[i].Above = p.Commands[first].FullPath()
		}
	}
	return groups
}

func (g group) equal(other group) bool {
	return g.Title == other.Title && slices.EqualFunc(g.Flags, other.Flags, func(a, b flag) bool { return a.Name == b.Name && a.Help == b.Help })
}

func (c command) groups() []group {
	groups := []group{{}}
	for _, f := range c.flags() {
		title := ""
		if f.Group != nil {
			title = f.Group.Title
		}
		i := slices.IndexFunc(groups, func(g group) bool { return g.Title == title })
		if i < 0 {
			i, groups = len(groups), append(groups, group{Title: title})
		}
		groups[i].Flags = append(groups[i].Flags, f)
	}
	return groups
}

// Subcommands lists the commands one level down.
func (c command) Subcommands() (shown []command) {
	for _, child := range c.Children {
		if !child.Hidden {
			shown = append(shown, command{child})
		}
	}
	return shown
}

// Own lists the flags of c beside the common ones.
func (c command) Own() []flag {
	if c.Parent == nil {
		return nil
	}
	return c.flags()
}

// Examples is as the function of that name.
func (c command) Examples() []string { return Examples(c.Node) }

// Choices lists the values of c's first argument, if it has a fixed set of them.
func (c command) Choices() []string {
	if len(c.Positional) == 0 {
		return nil
	}
	return choices(c.Positional[0])
}

// Choices lists the values of f, if it has a fixed set of them.
func (f flag) Choices() []string { return choices(f.Value) }

func choices(v *kong.Value) []string {
	return slices.DeleteFunc(v.EnumSlice(), func(choice string) bool { return choice == "" })
}

// Spellings lists the long name and any short one, with their dashes.
func (f flag) Spellings() []string {
	if f.Short == 0 {
		return []string{"--" + f.Name}
	}
	return []string{"--" + f.Name, "-" + string(f.Short)}
}

// Takes tells whether the value of f may be a FILE or a DIR.
func (f flag) Takes(kind string) bool { return strings.Contains(f.PlaceHolder, kind) }

// escapes make text safe in each format.
var escapes = template.FuncMap{
	"join": strings.Join,
	"brief": func(help string) string {
		first, _, _ := strings.Cut(help, ". ")
		return strings.TrimSuffix(first, ".")
	},
	"anchor":   replacing(" ", "-"),
	"code":     replacing("|", `\|`),
	"markdown": replacing(`\`, `\\`, "|", `\|`, "<", `\<`, "*", `\*`),
	"roff":     roff,
	"fish":     replacing(`\`, `\\`, `'`, `\'`),
	"zsh":      replacing(`\`, `\\`, `'`, `'\''`, "[", `\[`, "]", `\]`, ":", `\:`),
}

func replacing(pairs ...string) func(string) string {
	return func(text string) string { return strings.NewReplacer(pairs...).Replace(text) }
}

// roff starts with a character of no width, so that a full stop at the start of a line is no request.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`).Replace(text)
}
