package learn

import "errors"

func (p *problem) minimise(float64) fitted {
	p.run.Fail(errors.New("only the square loss is available"))
	return fitted{wide: p.Float64}
}
