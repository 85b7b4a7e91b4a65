package doctest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/markern/markern/internal/testkit"
)

// Fixtures runs the commands in the README of a folder of stored files, on a copy of it, as Tutorial does.
// Each file must be named by one of them, but for the data that the others were made from.
func Fixtures(t *testing.T, folder string, tolerance float64) {
	dir, steps := t.TempDir(), parseSteps(string(testkit.Content(t, filepath.Join(folder, "README.md"))))
	testkit.Must(t, os.CopyFS(dir, os.DirFS(folder)))
	files, err := os.ReadDir(dir)
	testkit.Must(t, err)
	for _, file := range files {
		name := file.Name()
		named := slices.ContainsFunc(steps, func(s step) bool { return slices.Contains(strings.Fields(s.command), name) })
		if !named && name != "README.md" && !strings.HasPrefix(name, "train.") {
			t.Errorf("nothing checks the answers of %s", name)
		}
	}
	replay(t, dir, steps, tolerance)
}
