package tabular

import (
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/plot"
)

// Sample is the predictions for up to 2,000 evenly spaced rows.
type Sample struct {
	// Actual has the targets or class indices, and Predicted the model's values.
	Actual, Predicted blas.Matrix[float64]
	// Unseen tells that the model was not fitted on them.
	Unseen bool
}

func (m Model) sample(ctx context.Context, env job.Env, data learn.Data, unseen bool) (s Sample, err error) {
	n, _ := data.X.Dims()
	var rows []int
	for i := 0; i < n; i += n/2000 + 1 {
		if data.Weights == nil || data.Weights[i] > 0 {
			rows = append(rows, i)
		}
	}
	pick := func(from blas.Rows) blas.Matrix[float64] {
		_, cols := from.Dims()
		picked := blas.New[float64](len(rows), cols)
		for k, i := range rows {
			from.ReadRow(picked.Row(k), i)
		}
		return picked
	}
	if sparse, ok := data.X.(*blas.Sparse[float64]); ok {
		data.X = sparse.PickRows(rows)
	} else {
		data.X = pick(data.X)
	}
	s = Sample{Actual: pick(data.Y), Unseen: unseen}
	s.Predicted, err = m.Model.Predict(ctx, env, data.X)
	return s, err
}

// Figures draws how the settings were chosen, a descent's losses, and the sample.
func (o Outcome) Figures() (figures []plot.Figure) {
	if search := o.Report.Search; search != nil {
		figures = append(figures, ValidationCurve(search))
	}
	if curves := o.Report.Curves; curves != nil {
		figures = append(figures, plot.Losses("Descent", curves.Train, curves.Validation))
	}
	return append(figures, o.Figure(o.Sample))
}

// ValidationCurve has a curve for each γ near the chosen one. It leaves out scores far above the best, which would
// flatten the rest.
func ValidationCurve(s *learn.Search) plot.Figure {
	figure := plot.Figure{Title: "Validation", X: "alpha = Nλ", Y: s.Metric, LogX: true}
	trials := s.Trials
	if len(trials) > 50 {
		trials = slices.DeleteFunc(slices.Clone(trials), func(t learn.Trial) bool {
			return t.Gamma > 9*s.Gamma || t.Gamma < s.Gamma/9 || t.Alpha > 1e3*floats.Max(s.Alphas) || t.Alpha < 1e-3*floats.Min(s.Alphas)
		})
	}
	for i, trial := range trials {
		if i == 0 || trial.Gamma != trials[i-1].Gamma {
			if figure.Series = append(figure.Series, plot.Series{X: []float64{}}); trial.Gamma != 0 {
				figure.Series[len(figure.Series)-1].Name = fmt.Sprintf("γ = %.3g", trial.Gamma)
			}
		}
		if curve := &figure.Series[len(figure.Series)-1]; trial.Score <= 2*s.Score || s.Score == 0 {
			curve.X, curve.Y = append(curve.X, trial.Alpha), append(curve.Y, trial.Score)
		}
	}
	figure.Series = slices.DeleteFunc(figure.Series, func(curve plot.Series) bool { return curve.Y == nil })
	figure.Series = append(figure.Series, plot.Series{Name: "chosen", X: s.Alphas, Y: slices.Repeat([]float64{s.Score}, len(s.Alphas)), Style: plot.Points})
	return figure
}

// Figure draws predicted against actual, for the first few targets. For classes it draws the first decision value.
func (m Model) Figure(s Sample) plot.Figure {
	figure := plot.Figure{Title: "Training rows", X: "actual", Y: "predicted"}
	if s.Unseen {
		figure.Title = "Held-out rows"
	}
	actual, predicted := s.Actual.Transpose(), s.Predicted.Transpose()
	if m.Classes != nil {
		if figure.X, figure.Y = "row of its class", m.decisionNames()[0]; len(m.Classes) == 2 {
			floats.Scale(-1, predicted.Data)
		}
		for class, name := range m.Classes[:min(6, len(m.Classes))] {
			cloud := plot.Series{Name: name, Style: plot.Points}
			for i, index := range actual.Data {
				if int(index) == class {
					cloud.Y = append(cloud.Y, predicted.At(0, i))
				}
			}
			figure.Series = append(figure.Series, cloud)
		}
		return figure
	}
	for k, name := range m.targetNames()[:min(4, actual.Rows)] {
		figure.Series = append(figure.Series, plot.Series{Name: name, X: actual.Row(k), Y: predicted.Row(k), Style: plot.Points})
	}
	if shown := actual.RowRange(0, len(figure.Series)).Data; len(shown) > 0 {
		ends := []float64{floats.Min(shown), floats.Max(shown)}
		figure.Series = append(figure.Series, plot.Series{X: ends, Y: ends, Style: plot.Dashed})
	}
	return figure
}
