package bench

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// row is one job in the table that ends a run. Seconds or a peak of 0 were not measured.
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

// rowOf returns the row of a benchmark at one size, with our run in it.
func rowOf(b *testing.B, ours usage) *row {
	b.ReportMetric(ours.seconds*1e9, "ns/op")
	if ours.peakMiB > 0 {
		b.ReportMetric(ours.peakMiB, "peak-MiB")
	}
	name := strings.TrimPrefix(b.Name(), "Benchmark")
	if n := len(tableRows); n == 0 || tableRows[n-1].job != name {
		addRow(row{job: name})
	}
	r := tableRows[len(tableRows)-1]
	r.large, r.large.output = ours, nil
	return r
}

// report reports our time and memory for so many units of work.
func report(b *testing.B, ours usage, work float64, unit string) {
	r := rowOf(b, ours)
	r.work, r.unit = work, unit
	b.ReportMetric(work/ours.seconds, unit+"/s")
}

// compare reports our time and memory beside a peer's. The speed-up is its time over ours.
func compare(b *testing.B, ours, theirs usage) {
	r := rowOf(b, ours)
	r.peer, r.peerLarge, r.peerLarge.output = theirs.program, theirs, nil
	b.ReportMetric(theirs.seconds, "peer-sec")
	b.ReportMetric(theirs.peakMiB, "peer-peak-MiB")
	b.ReportMetric(theirs.seconds/ours.seconds, "speed-up")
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

func peak(u usage) string {
	if u.peakMiB == 0 {
		return ""
	}
	return measured(u, "%.0f", u.peakMiB)
}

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
