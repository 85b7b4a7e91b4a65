package bench

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// row is one job in the table that ends a run. A usage of no seconds was not measured.
type row struct {
	job, peer string
	// work is the size of the large input, in units.
	work float64
	unit string

	small, large, crowded usage
	peerSmall, peerLarge  usage
}

var tableRows []*row

func addRow(r row) *row {
	tableRows = append(tableRows, &r)
	return &r
}

// printTable writes the rows as Markdown that also reads well on a terminal.
func printTable(to io.Writer) error {
	if len(tableRows) == 0 {
		return nil
	}
	w := tabwriter.NewWriter(to, 0, 0, 1, ' ', 0)
	line := func(cells ...string) { fmt.Fprintf(w, "| %s\t|\n", strings.Join(cells, "\t| ")) }
	headings := []string{
		"Job", "Small, s", "Large, s", "Growth", "A second", "MiB", "64 threads", "Their MiB",
		"Peer", "Speed-up, small", "Large", "Peer's MiB",
	}
	fmt.Fprintln(w)
	line(headings...)
	line(strings.Fields(strings.Repeat("--- ", len(headings)))...)
	for _, r := range tableRows {
		line(r.job, seconds(r.small), seconds(r.large), ratio(r.large, r.small), r.throughput(), peak(r.large),
			ratio(r.crowded, r.large), peak(r.crowded),
			r.peer, ratio(r.peerSmall, r.small), ratio(r.peerLarge, r.large), peak(r.peerLarge))
	}
	return w.Flush()
}

func (r *row) throughput() string {
	if r.unit == "" || r.large.seconds == 0 {
		return ""
	}
	value, prefix := humanize.ComputeSI(r.work / r.large.seconds)
	return fmt.Sprintf("%.3g%s %s", value, prefix, r.unit)
}

func seconds(u usage) string { return measured(u, "%.3g", u.seconds) }

func peak(u usage) string { return measured(u, "%.0f", u.peakMiB) }

func ratio(u, base usage) string {
	if base.seconds == 0 {
		return ""
	}
	return measured(u, "%.1f×", u.seconds/base.seconds)
}

func measured(u usage, format string, value float64) string {
	if u.seconds == 0 {
		return ""
	}
	return fmt.Sprintf(format, value)
}
