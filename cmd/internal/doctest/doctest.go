// Package doctest holds a program to what is written about it: its help, its reference, its completion, the README and
// its tutorial. It serves the tests of a folder of cmd, whose TestMain has put the program on PATH.
package doctest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/markern/markern/cmd/internal/manual"
	"github.com/markern/markern/internal/testkit"
)

// root is the top of the checkout, from a folder of cmd.
const root = "../.."

func page(t *testing.T, name string) string {
	return string(testkit.Content(t, filepath.Join(root, name)))
}

// run runs a line of shell in dir, and returns its standard output.
func run(t *testing.T, dir, line string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command("bash", "-e", "-o", "pipefail", "-c", line)
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s\n%v: %s", line, err, &stderr)
	}
	return string(stdout)
}

// sampleFolder has small files under the names that the examples and the README use.
func sampleFolder(t *testing.T) string {
	dir := t.TempDir()
	run(t, dir, page(t, "cmd/internal/doctest/samples.sh"))
	return dir
}

// Examples checks that the help of each command shows an example of it, and runs them all in the order of the help.
func Examples(t *testing.T, app *kong.Application) {
	dir := sampleFolder(t)
	for _, command := range app.Leaves(true) {
		help, examples := run(t, dir, command.FullPath()+" --help"), manual.Examples(command)
		if len(examples) == 0 {
			t.Errorf("%s has no example", command.FullPath())
		}
		for _, example := range examples {
			if !strings.HasPrefix(example, command.FullPath()+" ") || !strings.Contains(help, example+"\n") {
				t.Errorf("the help of %s does not show it in %q", command.FullPath(), example)
			}
			run(t, dir, example)
		}
	}
}

// Flags checks that each flag has help, which names all its choices, and that the flags that it needs exist.
func Flags(t *testing.T, app *kong.Application) {
	for _, command := range app.Leaves(true) {
		flags := slices.Concat(command.AllFlags(true)...)
		for _, flag := range flags {
			name := command.FullPath() + " --" + flag.Name
			if !strings.HasSuffix(flag.Help, ".") || flag.PlaceHolder == "" && !flag.IsBool() {
				t.Errorf("%s lacks a sentence of help, or a placeholder", name)
			}
			for _, choice := range flag.EnumSlice() {
				if !strings.Contains(flag.Help, choice) {
					t.Errorf("the help of %s leaves out %s", name, choice)
				}
			}
			for need := range strings.FieldsSeq(flag.Tag.Get("needs")) {
				other, value, _ := strings.Cut(need, "=")
				if !slices.ContainsFunc(flags, func(f *kong.Flag) bool { return f.Name == other && (value == "" || f.EnumMap()[value]) }) {
					t.Errorf("%s needs --%s, which does not exist", name, need)
				}
			}
		}
	}
}

// Reference checks that the program's section of docs/commands.md is what its flags give. Under UPDATE_DOCS it writes that.
func Reference(t *testing.T, program string) {
	const name = "docs/commands.md"
	sections := strings.Split(page(t, name), "\n## ")
	i := slices.IndexFunc(sections, func(section string) bool { return strings.HasPrefix(section, program+"\n") })
	if i < 0 {
		t.Fatalf("%s has no section for %s", name, program)
	}
	current := strings.TrimPrefix(run(t, root, program+" manual markdown"), "## ")
	if os.Getenv("UPDATE_DOCS") != "" {
		sections[i] = current
		testkit.File(t, root, name, strings.Join(sections, "\n## "))
	} else if sections[i] != current {
		t.Errorf("%s is stale; run make docs", name)
	}
}

// Readme runs the README's commands of the program.
func Readme(t *testing.T, program string) {
	dir, ran := sampleFolder(t), 0
	for line := range strings.Lines(page(t, "README.md")) {
		if strings.HasPrefix(line, "    "+program+" ") {
			run(t, dir, line)
			ran++
		}
	}
	if ran == 0 {
		t.Errorf("the README shows no command of %s", program)
	}
}

var option = regexp.MustCompile(` --([a-z0-9-]+)`)

// Pages checks the commands that the other pages of the manual show. Those read the reader's own files and cannot be run,
// but they must name options that exist.
func Pages(t *testing.T, app *kong.Application) {
	pages, _ := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	checked := 0
	for _, command := range app.Leaves(true) {
		shown := regexp.MustCompile("(?m)(?:^    |`)" + command.FullPath() + "( (?:\\\\\n|[^\n`|#])*)")
		flags := slices.Concat(command.AllFlags(true)...)
		for _, path := range pages {
			for _, line := range shown.FindAllStringSubmatch(string(testkit.Content(t, path)), -1) {
				for _, name := range option.FindAllStringSubmatch(line[1], -1) {
					checked++
					if !slices.ContainsFunc(flags, func(f *kong.Flag) bool {
						return (f.Name == name[1] || slices.Contains(f.Aliases, name[1])) && manual.Acts(f, command)
					}) {
						t.Errorf("%s gives %s the option --%s, which it lacks", filepath.Base(path), command.FullPath(), name[1])
					}
				}
			}
		}
	}
	if checked == 0 {
		t.Error("the manual shows no option")
	}
}
