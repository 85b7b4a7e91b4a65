package cli

import (
	"reflect"
	"strings"

	"github.com/alecthomas/kong"
)

// narrow returns options that hide from kong all commands but the one that args start with, if they start with one.
// Reading the tags of every command would take longer than a small job does.
func narrow(grammar reflect.Type, args []string) []kong.Option {
	if len(args) == 0 {
		return nil
	}
	var options []kong.Option
	var others []string
	settled := args[0] == "--version"
	for field := range grammar.Fields() {
		switch _, command := field.Tag.Lookup("cmd"); {
		case command && strings.ToLower(field.Name) == args[0]:
			options, settled = narrow(field.Type, args[1:]), true
		case command:
			others = append(others, field.Name)
		}
	}
	if !settled || len(others) == 0 {
		return options
	}
	return append(options, kong.IgnoreFields("^"+grammar.Name()+`\.(`+strings.Join(others, "|")+")$"))
}
