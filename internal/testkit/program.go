package testkit

import (
	"fmt"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// Main runs the tests of a program, with that program on PATH.
func Main(m *testing.M, name string, main func()) {
	if _, err := os.Executable(); err != nil { // as in a chroot without /proc
		fmt.Printf("--- SKIP: the tests of %s, which need to find their own executable: %v\n", name, err)
		return
	}
	testscript.Main(m, map[string]func(){name: main})
}
