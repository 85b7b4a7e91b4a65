package faulttest

import (
	"flag"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/markern/markern/internal/testkit"
)

var thorough = flag.Bool("thorough", false, "strike at many more places with each fault")

// Table is the commands of one program. In a command line, <name is an input and >name an output.
type Table struct {
	// Parser tells the program's name, under which it must be on PATH, and its commands.
	Parser *kong.Kong
	// Files is the content of the first inputs.
	Files map[string]string
	// Commands meet every fault. The outputs of each may be inputs of later ones.
	Commands []string
	// Iterated names the float32 kernel models that a resumed solver reaches by another path, and so only within its tolerance.
	Iterated []string
}

// command is a row of the table, with what it does when nothing goes wrong.
type command struct {
	program         string
	words           []string
	inputs, outputs []string
	files           map[string]string // the inputs and the outputs
	iterated        []string
	stdout          string
	calls           []call
}

func parse(program, line string, files map[string]string) *command {
	c := &command{program: program, words: strings.Fields(line), files: files}
	for _, word := range c.words {
		if name, ok := strings.CutPrefix(word, "<"); ok {
			c.inputs = append(c.inputs, name)
		} else if name, ok := strings.CutPrefix(word, ">"); ok {
			c.outputs = append(c.outputs, name)
		}
	}
	return c
}

// Run checks that the table is complete, and runs each command through each fault.
func (table Table) Run(t *testing.T) {
	table.checkComplete(t)
	if testing.Short() {
		t.Skip("it starts a thousand processes")
	}
	table.Files = maps.Clone(table.Files)
	forged := map[string]bool{}
	for _, line := range table.Commands {
		c := parse(table.Parser.Model.Name, line, table.Files)
		c.iterated = table.Iterated
		c.learn(t)
		toForge := slices.DeleteFunc(slices.Clone(c.inputs), func(name string) bool { return forged[name] && !*thorough })
		for _, name := range c.inputs {
			forged[name] = true
		}
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			for _, f := range append(slices.Clip(faults), fault{"forged", false, func(s scene) { forgeInputs(s, toForge) }}) {
				t.Run(f.name, func(t *testing.T) {
					if f.traced && !canTrace() {
						t.Skip("needs ptrace")
					}
					f.strike(scene{t, c, rand.New(rand.NewPCG(1, uint64(crc32.ChecksumIEEE([]byte(t.Name())))))})
				})
			}
		})
	}
}

// learn runs the command undisturbed.
func (c *command) learn(t *testing.T) {
	trial := scene{T: t, command: c}.trial("%s", strings.Join(c.words, " "))
	var end ending
	if canTrace() {
		end = trial.runUntil(func(next call) bool { c.calls = append(c.calls, next); return false }, nil)
	} else {
		end = trial.run()
	}
	if end.code != 0 {
		trial.fail(end, "it fails by itself")
	}
	c.stdout = end.stdout
	for _, name := range c.outputs {
		if _, taken := c.files[name]; taken {
			t.Fatalf("the table makes %s twice", name)
		}
		content, err := os.ReadFile(filepath.Join(trial.dir, outFolder, name))
		testkit.Must(t, err)
		c.files[name] = string(content)
	}
}

var namesFile = regexp.MustCompile(`^FILE$`)

// checkComplete fails unless the table has every command, and every option that names a file.
func (table Table) checkComplete(t *testing.T) {
	all := "\n" + strings.Join(table.Commands, " \n") + " "
	for _, leaf := range table.Parser.Model.Leaves(true) {
		name := strings.TrimPrefix(leaf.FullPath(), table.Parser.Model.Name+" ")
		if !strings.Contains(all, "\n"+name+" ") {
			t.Errorf("the table lacks the command %s", name)
		}
		for _, option := range leaf.Flags {
			used := strings.Contains(all, " --"+option.Name+" ") || option.Short != 0 && strings.Contains(all, " -"+string(option.Short)+" ")
			if namesFile.MatchString(option.PlaceHolder) && !used {
				t.Errorf("the table lacks the option --%s, as of %s", option.Name, name)
			}
		}
	}
}
