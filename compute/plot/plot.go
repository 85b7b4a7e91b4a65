// Package plot draws line and scatter figures as PNG, SVG or PDF. It uses no cgo.
package plot

import (
	"fmt"
	"image/color"
	"io"
	"math"
	"path/filepath"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/markern/markern/compute/job"
)

// Style is how a series is drawn.
type Style uint8

// The styles.
const (
	Line Style = iota
	Dashed
	Points
)

// Series is one curve or cloud. Points that the axes cannot show, such as NaN, are left out.
type Series struct {
	Name  string    // in the legend, unless it is empty
	X, Y  []float64 // without X, the points stand at 1, 2, 3…
	Style Style
}

// Figure is one pair of axes.
type Figure struct {
	Title, X, Y string
	LogX, LogY  bool
	Series      []Series
}

// Losses is the figure of a solver's loss after each epoch. Validation may be empty. A long run does most at its
// start, so it gets a logarithmic axis.
func Losses(title string, training, validation []float64) Figure {
	return Figure{Title: title, X: "epoch", Y: "loss", LogX: len(training) > 200, Series: []Series{
		{Name: "training", Y: training}, {Name: "validation", Y: validation, Style: Dashed},
	}}
}

// The palette is Okabe and Ito's, which colour-blind readers can tell apart.
var palette = []color.RGBA{
	{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255}, {230, 159, 0, 255}, {86, 180, 233, 255}, {0, 0, 0, 255},
}

const (
	panelWidth, panelHeight = 6 * vg.Inch, 3.6 * vg.Inch
	panelsInRow             = 3
	margin                  = 10
)

func (f Figure) points(s Series) (points plotter.XYs) {
	shown := func(v float64, log bool) bool { return math.Abs(v) < math.Inf(1) && (!log || v > 0) }
	for i, y := range s.Y {
		x := float64(i + 1)
		if s.X != nil {
			x = s.X[i]
		}
		if shown(x, f.LogX) && shown(y, f.LogY) {
			points = append(points, plotter.XY{X: x, Y: y})
		}
	}
	return points
}

func (f Figure) build() *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = f.Title, f.X, f.Y
	p.Legend.Top = true
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{Y: 230}, color.Gray{Y: 230}
	p.Add(grid)
	for i, s := range f.Series {
		points, ink := f.points(s), palette[i%len(palette)]
		var mark interface {
			plot.Plotter
			plot.Thumbnailer
		}
		switch {
		case len(points) == 0:
			continue
		case s.Style == Points || len(points) == 1:
			mark = &plotter.Scatter{XYs: points, GlyphStyle: draw.GlyphStyle{Color: ink, Radius: 1.6, Shape: draw.CircleGlyph{}}}
		case s.Style == Dashed:
			mark = &plotter.Line{XYs: points, LineStyle: draw.LineStyle{Color: ink, Width: 1.3, Dashes: []vg.Length{5, 3}}}
		default:
			mark = &plotter.Line{XYs: points, LineStyle: draw.LineStyle{Color: ink, Width: 1.3}}
		}
		if p.Add(mark); s.Name != "" {
			p.Legend.Add(s.Name, mark)
		}
	}
	logarithmic(&p.X, f.LogX)
	logarithmic(&p.Y, f.LogY)
	return p
}

// draw puts the legend beside the axes, where it hides no data.
func (f Figure) draw(c draw.Canvas) {
	p := f.build()
	legend, width := p.Legend, min(p.Legend.Rectangle(c).Size().X, c.Size().X/2)
	if p.Legend = plot.NewLegend(); width > 0 {
		legend.Left = true
		legend.Draw(draw.Crop(c, c.Size().X-width, 0, 0, -2*margin))
		c = draw.Crop(c, 0, -width-2*margin, 0, 0)
	}
	p.Draw(c)
}

// logarithmic rescales an axis if that is wanted and the axis has a range to show.
func logarithmic(axis *plot.Axis, wanted bool) {
	if wanted && axis.Min < axis.Max {
		axis.Scale, axis.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: -1}
	}
}

// Write draws the figures side by side, three to a row, in the format png, svg or pdf.
func Write(w io.Writer, format string, figures ...Figure) error {
	columns := max(1, min(len(figures), panelsInRow))
	rows := max(1, (len(figures)+columns-1)/columns)
	width, height := panelWidth*vg.Length(columns), panelHeight*vg.Length(rows)
	canvas, err := draw.NewFormattedCanvas(width, height, format)
	if err != nil {
		return err
	}
	if format == "png" {
		canvas = vgimg.PngCanvas{Canvas: vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(130))}
	}
	tiles := draw.Tiles{Rows: rows, Cols: columns, PadX: 2 * margin, PadY: margin, PadTop: margin, PadBottom: margin, PadLeft: margin, PadRight: 2 * margin}
	for i, f := range figures {
		f.draw(tiles.At(draw.New(canvas), i%columns, i/columns))
	}
	_, err = canvas.WriteTo(w)
	return err
}

// File is a picture in the making. A nil File draws nothing.
type File struct {
	out    *job.Output
	format string
}

// Create starts the picture at path, whose ending names its format, as job.Create does. An empty path gives nil.
func Create(env job.Env, path string, inputs ...string) (*File, error) {
	if path == "" {
		return nil, nil
	}
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
	if format != "png" && format != "svg" && format != "pdf" {
		return nil, job.UsageError(fmt.Sprintf("%s: a picture's name must end in .png, .svg or .pdf", path))
	}
	out, err := job.Create(env, path, inputs...)
	if err != nil {
		return nil, err
	}
	return &File{out, format}, nil
}

// Draw writes the figures and commits the file.
func (f *File) Draw(figures ...Figure) error {
	if f == nil {
		return nil
	}
	if err := Write(f.out, f.format, figures...); err != nil {
		return err
	}
	return f.out.Commit()
}

// Close discards the picture unless it was drawn.
func (f *File) Close() {
	if f != nil {
		f.out.Close()
	}
}
