package textkernel

import (
	"context"
	"slices"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/plot"
	"github.com/markern/markern/compute/solve"
)

// Report tells how a fit went. Under SGD, Curves has an entry for each round, of which an epoch has several, and
// TrainLoss is measured on at most 10,000 of the samples.
type Report struct {
	learn.Report
	Info
	// DistinctRows is what the solver merged the samples into. SGD merges none.
	DistinctRows      int `json:"distinct_rows,omitempty"`
	ValidationSamples int `json:"validation_samples"`
	// ValidationLoss is that of the coefficients that a descent kept.
	ValidationLoss *float64 `json:"validation_loss,omitempty"`
	// MixedLoss is the logistic loss on validation text of the mixture with an n-gram model.
	MixedLoss *float64 `json:"mixed_validation_loss,omitempty"`
}

// Figure draws the loss curves of a descent.
func (r Report) Figure(title string) plot.Figure {
	if r.Curves == nil {
		return plot.Figure{Title: title}
	}
	figure := plot.Losses(title, r.Curves.Train, r.Curves.Validation)
	if r.Solver == SGD {
		figure.X = "round"
	}
	return figure
}

// Fit learns a model from text or token streams. It resumes if the workspace does, whose settings must then
// include the options' Identity.
func Fit(ctx context.Context, ws *job.Workspace, inputs []string, options Options) (m *Model, report Report, err error) {
	if err := options.Check(); err != nil {
		return nil, report, err
	}
	o := options.resolved()
	m = &Model{header: header{Outputs: o.Outputs, Loss: o.Learn.Loss}}
	if err := job.Guard(func() error { return m.fit(ctx, ws, inputs, o, &report) }); err != nil {
		m.Close()
		return nil, Report{}, err
	}
	return m, report, nil
}

func (m *Model) fit(ctx context.Context, ws *job.Workspace, inputs []string, o Options, report *Report) (err error) {
	if o.Mix != "" {
		if o.Text.Settings, err = m.openNGram(ctx, ws.Env(), o); err != nil {
			return err
		}
	}
	training, validation, err := m.read(ctx, ws, inputs, o)
	if err != nil {
		return err
	}
	r := solve.NewRun(ctx, ws.Env())
	r.Workspace, m.Samples = ws, training.len()
	r.Notef("%d positions to train on and %d to validate on", training.len(), validation.len())
	if o.Learn.Solver != SGD {
		report.Report, err = m.fitPenalised(ctx, ws, training, validation, o)
	} else {
		report.Report, err = m.fitSoftmax(r, training, validation, o)
	}
	if err != nil {
		return err
	}
	if m.ngram != nil {
		report.MixedLoss = new(float64)
		if *report.MixedLoss, err = m.weigh(ctx, ws.Env(), validation); err != nil {
			return err
		}
	}
	report.Info, report.DistinctRows, report.ValidationSamples = m.Info(), report.Report.DistinctRows, validation.len()
	if curves := report.Curves; curves != nil && validation.len() > 0 && len(curves.Validation) > 0 {
		report.ValidationLoss = new(slices.Min(curves.Validation))
	}
	return nil
}
