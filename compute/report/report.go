// Package report writes a run as one HTML page, which needs no script and no network. It uses no cgo.
package report

import (
	"bytes"
	_ "embed" // for the template
	"html/template"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/markern/markern/compute/plot"
)

// Table is rows of text. Its first column names each row, and the others hold figures.
type Table struct {
	Title string
	Head  []string // may be nil
	Rows  [][]string
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// Content is what a run found. A table without rows is left out.
type Content struct {
	Figures []plot.Figure
	Tables  []Table
}

// Page is a whole report. All its strings are text, never markup.
type Page struct {
	Title, Subtitle, Command string
	Warnings, Notes          []string
	Content
	// Run is the tables about the run itself, such as its files and phases.
	Run []Table
}

//go:embed page.html
var layout string

// Write writes the page.
func (p Page) Write(w io.Writer) error {
	page, err := template.New("page").Funcs(template.FuncMap{"svg": inline}).Parse(layout)
	if err != nil {
		return err
	}
	var html bytes.Buffer
	if err := page.Execute(&html, p); err != nil {
		return err
	}
	_, err = w.Write(bytes.ToValidUTF8(html.Bytes(), []byte("\uFFFD")))
	return err
}

// inline draws a figure as an element. That is safe to trust, since the SVG writer escapes its labels.
func inline(figure plot.Figure) (template.HTML, error) {
	var file strings.Builder
	if err := plot.Write(&file, "svg", figure); err != nil {
		return "", err
	}
	_, element, _ := strings.Cut(file.String(), "<svg")
	return template.HTML("<svg" + element), nil
}

// Number spells a figure to five digits.
func Number(x float64) string { return strconv.FormatFloat(x, 'g', 5, 64) }

// Count spells a whole number with its thousands apart.
func Count[T int | int64 | uint64](n T) string {
	return humanize.Comma(int64(min(uint64(n), math.MaxInt64)))
}

// Percent spells a share.
func Percent(share float64) string { return strconv.FormatFloat(100*share, 'g', 4, 64) + "%" }

// Optional spells a figure, or what stands for nil.
func Optional(x *float64, none string) string {
	if x == nil {
		return none
	}
	return Number(*x)
}
