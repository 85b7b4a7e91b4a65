package learn

import (
	"context"
	"fmt"
	"math"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
)

// Errors measures a regression. R2 is nil where the target is constant.
type Errors struct {
	RMSE float64  `json:"rmse"`
	MAE  float64  `json:"mae"`
	R2   *float64 `json:"r2"`
}

// Verdicts measures a classifier.
type Verdicts struct {
	Accuracy float64 `json:"accuracy"`
	// Error is the 0-1 loss.
	Error   float64 `json:"error"`
	Correct int     `json:"correct"`
	// LogLoss needs a calibrated model, and takes a probability as at least 1e-15.
	LogLoss *float64 `json:"log_loss,omitempty"`
	// Confusion counts the rows of each true class by their predicted class, both in the order of Classes.
	// Unseen counts the rows of classes that the model lacks, which are all wrong.
	Classes   []string `json:"classes,omitempty"`
	Confusion [][]int  `json:"confusion,omitempty"`
	Unseen    int      `json:"unseen,omitempty"`
}

// Metrics is a model's weighted performance on some rows: either Errors or Verdicts.
type Metrics struct {
	Rows int `json:"rows"`
	// Errors pools the targets: its R2 is the mean of theirs.
	*Errors
	Targets []Errors `json:"-"`
	*Verdicts
}

// Blocks predicts x a block of rows at a time, so that memory does not grow with it.
func (m *Model) Blocks(ctx context.Context, env job.Env, x blas.Rows, start, end int, use func(first int, values blas.Matrix[float64]) error) error {
	phase := job.Env{Observer: env.Observer}.Begin("predict", int64(end-start), "rows")
	defer phase.End()
	for from, size := start, max(256, min(2048*env.Workers()+16384, (2<<20)/m.Outputs())); from < end; from += size {
		values, err := m.PredictRange(ctx, env, x, from, min(end, from+size))
		if err == nil {
			err = use(from, values)
		}
		if err != nil {
			return err
		}
		phase.Add(int64(values.Rows))
	}
	return nil
}

// Evaluate measures the model on data, whose class indices are the model's, or −1 for any other class.
func (m *Model) Evaluate(ctx context.Context, env job.Env, data Data) (Metrics, error) {
	n, _ := data.X.Dims()
	rows, cols := data.Y.Dims()
	var tally interface {
		add(values, y []float64, w float64)
		fill(*Metrics)
	} = &errorTally{sums: make([]errorSums, cols)}
	want := m.Outputs()
	if m.Classes != nil {
		tally, want = newVerdictTally(m), 1
	}
	if rows != n || cols != want || data.Weights != nil && len(data.Weights) != n {
		return Metrics{}, fmt.Errorf("the targets are %d × %d; give %d rows of %d, and as many weights if any", rows, cols, n, want)
	}
	metrics, y := Metrics{}, make([]float64, cols)
	err := m.Blocks(ctx, env, data.X, 0, n, func(first int, values blas.Matrix[float64]) error {
		for i := range values.Rows {
			w := 1.0
			if data.Weights != nil {
				w = data.Weights[first+i]
			}
			if data.Y.ReadRow(y, first+i); w > 0 {
				tally.add(values.Row(i), y, w)
				metrics.Rows++
			}
		}
		return nil
	})
	if err == nil && metrics.Rows == 0 {
		err = fmt.Errorf("no row has a positive weight; give some")
	}
	tally.fill(&metrics)
	return metrics, err
}

type errorSums struct{ squares, absolutes, mean, scatter float64 }

type errorTally struct {
	sums  []errorSums
	total float64
}

func (t *errorTally) add(values, y []float64, w float64) {
	t.total += w
	for k, v := range values {
		s, miss := &t.sums[k], y[k]-v
		s.squares, s.absolutes = s.squares+w*miss*miss, s.absolutes+w*math.Abs(miss)
		away := y[k] - s.mean
		s.mean += away * (w / t.total)
		s.scatter += w * away * (y[k] - s.mean)
	}
}

func (t *errorTally) fill(m *Metrics) {
	var squares, absolutes, r2, varying float64
	for _, s := range t.sums {
		e := Errors{RMSE: math.Sqrt(s.squares / t.total), MAE: s.absolutes / t.total}
		if s.scatter > 0 {
			e.R2 = new(1 - s.squares/s.scatter)
			r2, varying = r2+*e.R2, varying+1
		}
		m.Targets, squares, absolutes = append(m.Targets, e), squares+s.squares, absolutes+s.absolutes
	}
	cells := t.total * float64(len(t.sums))
	if m.Errors = (&Errors{RMSE: math.Sqrt(squares / cells), MAE: absolutes / cells}); varying > 0 {
		m.R2 = new(r2 / varying)
	}
}

type verdictTally struct {
	Verdicts
	model                  *Model
	chances                []float64
	right, surprise, total float64
}

func newVerdictTally(m *Model) *verdictTally {
	t := &verdictTally{Verdicts: Verdicts{Classes: m.Classes}, model: m, chances: make([]float64, len(m.Classes))}
	for range m.Classes {
		t.Confusion = append(t.Confusion, make([]int, len(m.Classes)))
	}
	return t
}

func (t *verdictTally) add(values, y []float64, w float64) {
	actual, predicted, chance := int(y[0]), t.model.Classify(t.chances, values), 0.0
	if t.total += w; actual == predicted {
		t.Correct, t.right = t.Correct+1, t.right+w
	}
	if actual < 0 || actual >= len(t.Classes) {
		t.Unseen++
	} else if t.Confusion[actual][predicted]++; t.model.Calibrated() {
		chance = t.chances[actual]
	}
	t.surprise -= w * math.Log(max(chance, 1e-15))
}

func (t *verdictTally) fill(m *Metrics) {
	t.Accuracy, t.Error = t.right/t.total, 1-t.right/t.total
	if m.Verdicts = &t.Verdicts; t.model.Calibrated() {
		t.LogLoss = new(t.surprise / t.total)
	}
}
