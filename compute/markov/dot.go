package markov

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// MaxDrawn is the most states that WriteDOT draws.
const MaxDrawn = 1000

// dotText keeps a name from being read as DOT's syntax, as one of its escapes, or as an entity.
var dotText = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`, "\r", "")

// WriteDOT writes the chain for Graphviz. Transient states are dashed, and absorbing ones have a double outline.
func (c *Chain) WriteDOT(w io.Writer, classes Classes) error {
	if c.Len() > MaxDrawn {
		return fmt.Errorf("the chain has %d states, and a drawing can have %d; lower --order, or narrow the vocabulary", c.Len(), MaxDrawn)
	}
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, "digraph chain {\n\trankdir=LR;")
	for i := range State(c.Len()) {
		style := ""
		if class := classes.List[classes.Of[i]]; class.Absorbing() {
			style = ", peripheries=2"
		} else if !class.Closed {
			style = ", style=dashed"
		}
		fmt.Fprintf(out, "\t%d [label=\"%s\"%s];\n", i, dotText.Replace(c.Name(i)), style)
		to, p := c.Row(i)
		for k, j := range to {
			fmt.Fprintf(out, "\t%d -> %d [label=\"%.3g\"];\n", i, j, p[k])
		}
	}
	fmt.Fprintln(out, "}")
	return out.Flush()
}
