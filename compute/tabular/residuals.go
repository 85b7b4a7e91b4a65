package tabular

import (
	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/compute/plot"
)

// Residuals draws a regression's errors against its predictions, for the targets that Figure shows. Classes have none.
func (m Model) Residuals(s Sample) []plot.Figure {
	if m.Classes != nil {
		return nil
	}
	figure := m.Figure(s)
	figure.Title, figure.X, figure.Y = figure.Title+": residuals", "predicted", "actual − predicted"
	for k, series := range figure.Series { // the diagonal becomes the line at zero
		figure.Series[k].X, figure.Series[k].Y = series.Y, floats.SubTo(make([]float64, len(series.Y)), series.X, series.Y)
	}
	return []plot.Figure{figure}
}
