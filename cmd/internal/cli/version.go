package cli

import (
	"fmt"

	"github.com/alecthomas/kong"
)

// Version is that of both programs. The archives and the package take theirs from --version.
const Version = "0.1.0"

type versionFlag bool

// BeforeReset is called by kong, ahead of its check for a command.
func (versionFlag) BeforeReset(app *kong.Kong, program Program) error {
	if _, err := fmt.Fprintf(app.Stdout, "%s %s, %s\n", program.Name, Version, program.Build()); err != nil {
		return err
	}
	app.Exit(0)
	return nil
}
