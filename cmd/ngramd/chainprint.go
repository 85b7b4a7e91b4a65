package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/markov"
)

type chainSummary struct {
	States      int  `json:"states"`
	Transitions int  `json:"transitions"`
	Irreducible bool `json:"irreducible"`
	// Period is nil unless the closed classes share one.
	Period     *int `json:"period"`
	ClassCount int  `json:"class_count"`
	Recurrent  int  `json:"recurrent_states"`
	Transient  int  `json:"transient_states"`
	Absorbing  int  `json:"absorbing_states"`

	Converged      bool     `json:"converged"`
	Residual       float64  `json:"residual"` // the largest
	EntropyRate    *float64 `json:"entropy_rate,omitempty"`
	AbsorptionTime *float64 `json:"absorption_time,omitempty"`
}

type chainResult struct {
	chainSummary
	// Classes has the closed ones first, in the order of Stationary.
	Classes      []classResult `json:"classes"`
	Stationary   []byState     `json:"stationary"`
	Hitting      []hitting     `json:"hitting,omitempty"`
	Arrivals     byState       `json:"arrivals,omitempty"`
	Absorption   byState       `json:"absorption,omitempty"`
	Visits       byState       `json:"visits,omitempty"`
	Distribution byState       `json:"distribution,omitempty"`
	FirstPassage []float64     `json:"first_passage,omitempty"`
	Simulation   []average     `json:"simulation,omitempty"`
	Kernel       byState       `json:"kernel,omitempty"`
	Similar      byState       `json:"similar,omitempty"`
	KernelStates []string      `json:"kernel_states,omitempty"`
}

type classResult struct {
	Kind   string   `json:"kind"`
	Size   int      `json:"size"`
	Period int      `json:"period"`
	States []string `json:"states"`
	*solution
}

type solution struct {
	Converged   bool          `json:"converged"`
	Residual    float64       `json:"residual"`
	EntropyRate *float64      `json:"entropy_rate"`
	Method      markov.Method `json:"method"`
	Sweeps      int           `json:"sweeps,omitempty"`
}

type hitting struct {
	From        string   `json:"from"`
	Probability float64  `json:"probability"`
	Time        *float64 `json:"time"` // nil if infinite
}

func (r *chainResult) addHitting(from string, h markov.Hitting) {
	if r.Hitting = append(r.Hitting, hitting{from, h.Probability, nil}); !math.IsInf(h.Time, 0) {
		r.Hitting[len(r.Hitting)-1].Time = &h.Time
	}
}

type average struct {
	State      string  `json:"state"`
	Share      float64 `json:"time_average"`
	Stationary float64 `json:"stationary"`
}

type entry struct {
	state string
	value float64
}

// byState is a JSON object that keeps its order.
type byState []entry

func (list byState) MarshalJSON() ([]byte, error) {
	out := bytes.NewBufferString("{")
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for k, e := range list {
		if k > 0 {
			out.WriteByte(',')
		}
		if err := encoder.Encode(e.state); err != nil {
			return nil, err
		}
		out.Write(strconv.AppendFloat(append(out.AvailableBuffer(), ':'), e.value, 'g', -1, 64))
	}
	return append(out.Bytes(), '}'), nil
}

// shown quotes a name that would otherwise be invisible, or break a table.
func shown(name string) string {
	if name == "" || name != strings.TrimSpace(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}

// printTable writes a heading and a line for each row, if there are any. Both have tabs between their cells.
func printTable[T any](out *bufio.Writer, heading string, rows []T, line func(k int, row T) string) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for k, row := range rows {
		if k == 0 {
			fmt.Fprintf(table, "\n%s\n", heading)
		}
		fmt.Fprintln(table, line(k, row))
	}
	table.Flush()
}

func (r *chainResult) print(s *cli.Session) error {
	if s.JSON {
		return cli.Print(s, r)
	} else if err := cli.Print(s, r.chainSummary); err != nil {
		return err
	}
	out := bufio.NewWriter(os.Stdout)
	printTable(out, "class\tkind\tsize\tperiod\tresidual\tentropy rate\tfirst state", r.Classes, func(k int, c classResult) string {
		solved := "\t"
		if c.solution != nil {
			solved = fmt.Sprintf("%.2g\t%s", c.Residual, cli.Optional("%.7g", c.EntropyRate, "not converged"))
		}
		return fmt.Sprintf("%d\t%s\t%d\t%d\t%s\t%s", k+1, c.Kind, c.Size, c.Period, solved, shown(c.States[0]))
	})
	for k, pi := range r.Stationary {
		if r.Classes[k].Size > 1 {
			printTable(out, fmt.Sprintf("class %d\tstationary\treturn time", k+1), pi, func(_ int, e entry) string {
				return fmt.Sprintf("%s\t%.7g\t%.7g", shown(e.state), e.value, 1/e.value)
			})
		}
	}
	printTable(out, "from\thitting probability\texpected time", r.Hitting, func(_ int, h hitting) string {
		return fmt.Sprintf("%s\t%.7g\t%s", shown(h.From), h.Probability, cli.Optional("%.7g", h.Time, "infinite"))
	})
	list := func(heading string, entries byState) {
		printTable(out, heading, entries, func(_ int, e entry) string { return fmt.Sprintf("%s\t%.7g", shown(e.state), e.value) })
	}
	list("target\thit first", r.Arrivals)
	list("class of\tabsorption probability", r.Absorption)
	list("state\texpected visits", r.Visits)
	list("state\tprobability after the steps", r.Distribution)
	printTable(out, "step\tfirst passage", r.FirstPassage, func(k int, f float64) string { return fmt.Sprintf("%d\t%.7g", k+1, f) })
	printTable(out, "state\ttime average\tstationary", r.Simulation, func(_ int, a average) string {
		return fmt.Sprintf("%s\t%.7g\t%.7g", shown(a.State), a.Share, a.Stationary)
	})
	list("kernel\tvalue", r.Kernel)
	list("similar state\tkernel", r.Similar)
	printTable(out, "kernel row\tstate", r.KernelStates, func(k int, name string) string { return fmt.Sprintf("%d\t%s", k+1, shown(name)) })
	return out.Flush()
}
