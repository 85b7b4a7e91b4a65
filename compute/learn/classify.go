package learn

import "errors"

func (s sample) weighClasses(Options) (sample, error) { return s, nil }

func (p *problem) calibrate(*Model, []int, []float64) {}

func (p *problem) minimise(float64) fitted {
	p.run.Fail(errors.New("only the square loss is available"))
	return fitted{wide: p.Float64}
}

func (m *Model) validationLoss([]float64, int) float64 { return 0 }
