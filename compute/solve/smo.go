package solve

import (
	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/simd"
)

// block computes the dual's kernel, with rows padded as simd.Pairs needs them.
func (d *dual[T]) block() (h blas.Matrix[T], giveBack func()) {
	n := len(d.g)
	h, giveBack = blas.Borrow[T](n, simd.Padded(n))
	Fill(d.run, h.ColRange(0, n), d.k)
	h.ColRange(n, h.Cols).Clear()
	return h, giveBack
}

// room returns how far a coefficient may move in a direction (±1) before it meets a bound, or the kink at zero.
func (d *dual[T]) room(i int, direction float64) (room, limit float64) {
	if limit = d.High[i]; direction < 0 {
		limit = d.Low[i]
	}
	if d.Epsilon > 0 && d.beta[i]*direction < 0 {
		limit = 0
	}
	return (limit - d.beta[i]) * direction, limit
}

func (d *dual[T]) move(i int, direction, step float64) {
	if room, limit := d.room(i, direction); step >= room {
		d.beta[i] = limit
	} else {
		d.beta[i] += direction * step
	}
	d.bound(i)
}

// smo is sequential minimal optimisation on the block h, with the second-order choice of pairs of Fan, Chen and
// Lin (2005). Without an intercept a coefficient moves alone.
//
// It works on a copy of g, in units of the first violation and kept centred on the intercept, so that the
// precision T is enough. The caller brings g itself up to date.
func (d *dual[T]) smo(h blas.Matrix[T], tolerance float64) {
	high, low := d.extremes()
	unit, p := high-low, simd.NewPairs[T](len(d.g))
	offsets := func(i int) {
		p.Up[i], p.Down[i] = T(max(d.up[i]/unit, -simd.Barred)), T(max(-d.down[i]/unit, -simd.Barred))
	}
	move := func(i int, direction, step float64) {
		d.move(i, direction, step)
		offsets(i)
	}
	if !(unit > tolerance) {
		return
	}
	centre, none := 0.0, make([]T, h.Cols)
	if d.Intercept {
		centre = (high + low) / 2
	}
	for i, g := range d.g {
		p.G[i], p.Diagonal[i] = T((g-centre)/unit), h.At(i, i)
		offsets(i)
	}
	i, j := p.Step(none, none, 0, 0)
	for limit := d.steps + 20*len(d.g); d.steps < limit; d.steps++ {
		rise, fall := p.G[i]+p.Up[i], p.Down[j]-p.G[j]
		if !d.Intercept {
			direction, slope := 1.0, float64(max(rise, fall))*unit
			if fall > rise {
				i, direction = j, -1
			}
			if !(2*slope > tolerance) {
				return
			}
			room, _ := d.room(i, direction)
			step := min(slope/float64(max(simd.Flat, p.Diagonal[i])), room)
			move(i, direction, step)
			i, j = p.Step(h.Row(i), none, T(direction*step/unit), 0)
			continue
		}
		if !(float64(rise+fall)*unit > tolerance) {
			return
		}
		j = p.Partner(i, h.Row(i))
		slope, curvature := rise+p.Down[j]-p.G[j], max(simd.Flat, p.Diagonal[i]+p.Diagonal[j]-2*h.At(i, j))
		above, _ := d.room(i, 1)
		below, _ := d.room(j, -1)
		step := min(float64(max(0, slope))*unit/float64(curvature), above, below)
		move(i, 1, step)
		move(j, -1, step)
		i, j = p.Step(h.Row(i), h.Row(j), T(step/unit), (fall-rise)/2)
	}
}
