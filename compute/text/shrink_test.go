package text

import (
	"os"
	"testing"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/internal/testkit"
)

func TestAFileThatShrinksWhileItWaitsIsNamed(t *testing.T) {
	path := testkit.File(t, t.TempDir(), "a.txt", "a b\nc d\n")
	all, err := openSources(job.Env{}, []string{path}, Share{})
	testkit.Must(t, err)
	defer all.close()
	testkit.Must(t, os.Truncate(path, 4))
	_, err = all[0].open(job.Env{}, framing{}, nil)
	testkit.WantError(t, err, "a.txt shrank")
}
