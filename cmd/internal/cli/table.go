package cli

import (
	"fmt"
	"os"
	"text/tabwriter"
)

// NewTable lines up the cells, with tabs between them, that are written to standard output through it.
func NewTable() *tabwriter.Writer { return tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0) }

// Optional spells x in a format, or gives what stands for nil.
func Optional(format string, x *float64, none string) string {
	if x == nil {
		return none
	}
	return fmt.Sprintf(format, *x)
}
