package doctest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/markern/markern/internal/testkit"
)

// shells has the way to start each shell without its user's settings, and a line that loads the completion and then puts
// a function in the program's place, which logs its arguments.
var shells = map[string]struct{ start, setUp string }{
	"bash": {"bash --norc", `LOAD; PROGRAM() { echo "$*" >>../log; }`},
	"zsh":  {"zsh -f", `autoload -U compinit; compinit -uD; LOAD; PROGRAM() { echo "$*" >>../log; }`},
	"fish": {"fish --no-config", `LOAD; function PROGRAM; echo "$argv" >>../log; end`},
}

// loader is the line that docs/install.md gives for a shell's start-up file.
func loader(t *testing.T, shell, program string) string {
	row := regexp.MustCompile(`(?m)^\| ` + shell + " .*`(.*)` \\|$").FindStringSubmatch(page(t, "docs/install.md"))
	if row == nil {
		t.Fatalf("docs/install.md has no line for %s", shell)
	}
	return strings.NewReplacer("ngramd", program, `\|`, "|").Replace(row[1])
}

// Completion types arguments with tabs in them into real shells, and checks what they become.
// The folder holds the file "data file.txt" and the folder scratch.
func Completion(t *testing.T, program string, cases [][2]string) {
	for name, shell := range shells {
		t.Run(name, func(t *testing.T) {
			for _, tool := range []string{name, "script"} {
				if _, err := exec.LookPath(tool); err != nil {
					t.Skipf("needs %s", tool)
				}
			}
			home := t.TempDir()
			dir := filepath.Join(home, "work")
			testkit.Must(t, os.MkdirAll(filepath.Join(dir, "scratch"), 0o700))
			testkit.File(t, dir, "data file.txt", "")
			typed, want := strings.NewReplacer("PROGRAM", program, "LOAD", loader(t, name, program)).Replace(shell.setUp)+"\n", ""
			for _, c := range cases {
				typed += fmt.Sprintf("%s %s\n", program, c[0])
				want += c[1] + "\n"
			}

			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, "script", "--quiet", "--command", shell.start, os.DevNull) // it gives the shell a terminal
			cmd.Dir, cmd.Env = dir, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "TERM=vt100", "LANG=C.UTF-8"}
			keyboard, err := cmd.StdinPipe() // open until the shell exits
			testkit.Must(t, err)
			_, err = keyboard.Write([]byte(typed + "exit\n"))
			testkit.Must(t, err)
			screen, err := cmd.CombinedOutput()
			log, _ := os.ReadFile(filepath.Join(home, "log"))
			// The shells differ in the slash after a folder, and in what joins a flag to its value.
			if got := strings.NewReplacer("/", "", "=", " ").Replace(string(log)); err != nil || got != want {
				t.Errorf("got %v and\n%swant\n%sThe screen: %q", err, got, want, screen)
			}
		})
	}
}
