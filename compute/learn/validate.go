package learn

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/solve"
)

// split is rows to fit, and rows to score the fit on.
type split struct {
	train *problem
	held  sample
}

// validationSample returns the user's validation data, scaled as the training rows are.
func (p *problem) validationSample() sample {
	data := *p.Validation
	data.Classes = p.sample.classes
	s, err := newSample(p.run, data)
	if err == nil && s.targets() != p.sample.targets() {
		err = fmt.Errorf("it has %d targets, and the training data %d", s.targets(), p.sample.targets())
	}
	if s.cols, s.scaling, s.sparse = p.x.cols, p.x.scaling, p.x.sparse; err == nil {
		err = checkInputs(p.run, p.Kernel, s.inputs)
	}
	if err != nil {
		p.run.Fail(fmt.Errorf("validation data: %w", err))
		return p.sample
	}
	return s
}

// folds deals the rows into k folds, whole groups at a time and each class evenly, and returns up to the given
// number of splits that hold one out.
func (p *problem) folds(k, most int, groups []int) (splits []split) {
	s, rng := p.sample, p.random(streamFolds)
	var units [][]int
	place := map[int]int{}
	for _, i := range rng.Perm(len(s.rows)) {
		if groups == nil {
			units = append(units, []int{i})
			continue
		}
		group := groups[s.rows[i]]
		if _, seen := place[group]; !seen {
			place[group], units = len(units), append(units, nil)
		}
		units[place[group]] = append(units[place[group]], i)
	}
	if len(units) < max(2, p.Folds) {
		p.run.Fail(fmt.Errorf("validation needs at least %d rows or groups, and there are %d; give --gamma and --alpha or -C, or fewer --folds", max(2, p.Folds), len(units)))
		return []split{}
	}
	if groups != nil {
		slices.SortStableFunc(units, func(a, b []int) int { return cmp.Compare(len(b), len(a)) })
	} else if s.classes != nil {
		slices.SortStableFunc(units, func(a, b []int) int { return cmp.Compare(s.class(a[0]), s.class(b[0])) })
	}
	fold, sizes := make([]int, len(s.rows)), make([]float64, min(k, len(units)))
	for _, unit := range units {
		smallest := floats.MinIdx(sizes)
		for _, i := range unit {
			fold[i] = smallest
			sizes[smallest]++
		}
	}
	for f := len(sizes) - 1; f >= 0 && len(splits) < most; f-- {
		var train, held []int
		for i := range fold {
			if fold[i] == f {
				held = append(held, i)
			} else {
				train = append(train, i)
			}
		}
		splits = append(splits, split{newProblem(p.run, s.pick(train), p.Options, p.reach), s.pick(held)})
	}
	return splits
}

// score adds to sums the weighted loss of each fit on the held rows, by target.
func (p *problem) score(fits []fitted, held sample, sums [][]float64) {
	if p.run.Err() != nil {
		return
	}
	width := len(fits[0].Intercept)
	if p.Loss == Square { // the fits share their centres, and so one pass over the kernel
		joint := fits[0]
		joint.Coef, joint.Intercept = blas.New[float64](len(fits)*width, joint.Coef.Cols), nil
		for i, f := range fits {
			blas.Copy(joint.Coef.RowRange(i*width, (i+1)*width), f.Coef)
			joint.Intercept = append(joint.Intercept, f.Intercept...)
		}
		fits = []fitted{joint}
	}
	y := make([]float64, held.targets())
	for i, f := range fits {
		model := p.model(f)
		values := model.predict(p.run, held.inputs)
		for row, w := range held.weights {
			if p.Loss.Classifies() {
				sums[i][0] += w * model.validationLoss(values.Row(row), held.class(row))
				continue
			}
			held.target(y, row)
			for k, v := range values.Row(row) {
				miss := math.Abs(v - y[k%width])
				if p.Loss == Square {
					miss *= miss
				}
				sums[i+k/width][k%width] += w * miss
			}
		}
	}
}

// race follows the validation scores of a path of penalties while conjugate gradients solve it, and ends each
// penalty once its score has settled, or trails the best by more than it could still gain. Far from the solution
// a score may rise or stand still, so what it could gain is judged by how far the predictions move.
func race(p *problem, heldRows sample, penalties int) func(coef solve.Vectors, intercepts []float64, active []int) []int {
	var product solve.Product
	held, t := newProblem(p.run, heldRows, p.Options, p.reach), p.y.Rows
	runners := t // the systems that run as one
	if p.PerTarget {
		runners = 1
	}
	misses, moves, before := make([]float64, penalties*t), make([]float64, penalties*t), blas.New[float64](penalties*t, len(held.w))
	history, strides := make([][]float64, penalties*t/runners), make([][]float64, penalties*t/runners)
	return func(coef solve.Vectors, intercepts []float64, active []int) (ended []int) {
		if len(active) == 0 {
			return nil
		}
		if product == nil {
			product = p.heldProduct(held.x, floats.Norm(coef.Data, math.Inf(1)))
		}
		values := blas.New[float64](len(active), len(held.w))
		product(values, coef.PickRows(active))
		clear(moves)
		for k, system := range active {
			last := before.Row(system)
			for i, value := range values.Row(k) {
				value += intercepts[system]
				moves[system], last[i] = moves[system]+held.w[i]*(value-last[i])*(value-last[i]), value
			}
		}
		for k, miss := range held.misses(values, intercepts, active) {
			misses[active[k]] = miss
		}
		best := slices.Repeat([]float64{math.Inf(1)}, t/runners)
		for i := range history {
			score := floats.Sum(misses[i*runners : (i+1)*runners])
			history[i], best[i%len(best)] = append(history[i], score), min(best[i%len(best)], score)
			strides[i] = append(strides[i], math.Sqrt(floats.Sum(moves[i*runners:(i+1)*runners])))
		}
		for _, system := range active {
			i := system / runners
			if recent := history[i][max(0, len(history[i])-3):]; len(recent) == 3 {
				now, motion := recent[2], floats.Max(recent)-floats.Min(recent)
				reach := 4*floats.Max(strides[i][len(strides[i])-2:]) + 10*worthwhile*math.Sqrt(now)
				if motion < worthwhile/2*now || math.Sqrt(now)-reach > math.Sqrt(best[i%len(best)]) {
					ended = append(ended, system)
				}
			}
		}
		return ended
	}
}

// heldProduct returns the product with the kernel between some rows and the problem's, in a precision that suits
// coefficients of the given size.
func (p *problem) heldProduct(held inputs, size float64) solve.Product {
	if s := p.survey(); s.wide || size*s.largest > 1e3*floats.Max(spreads(solve.Ridge{Y: p.y, Weights: p.w})) {
		k := against[float64](p.Kernel, p.x)(p.run, held)
		return func(dst, v solve.Vectors) { solve.Mul(p.run, dst, k, v) }
	}
	k := against[float32](p.Kernel, p.x)(p.run, held)
	return func(dst, v solve.Vectors) { solve.Mul(p.run, dst, k, v) }
}

// with returns the same rows for a rough fit at another γ.
func (p *problem) with(r *solve.Run, gamma float64) *problem {
	q := *p
	q.run, q.Kernel.Gamma, q.rough = r, gamma, true
	return &q
}

// scores returns the validation score of each target at each alpha.
func (t *tuner) scores(all *problem, alphas []float64) [][]float64 {
	defer all.run.Scope()()
	sums, total := t.noScores(len(alphas)), 0.0
	if t.splits == nil {
		total = all.total()
		all.leaveOneOut(alphas, sums)
	}
	parts, atOnce := make([][][]float64, len(t.splits)), 1
	if len(all.w) <= 5000 { // small fits use threads badly
		atOnce = int(all.run.Spare() >> 29)
	}
	all.run.Fork(len(t.splits), atOnce, func(sub *solve.Run, i int) { parts[i] = t.scoreSplit(sub, t.splits[i], all.Kernel.Gamma, alphas) })
	for i, part := range parts {
		for k, scores := range part {
			floats.Add(sums[k], scores)
		}
		total += floats.Sum(t.splits[i].held.weights)
	}
	for _, scores := range sums {
		for k, sum := range scores {
			if scores[k] = sum / total; notFinite(scores[k]) {
				scores[k] = largestValue
			}
		}
	}
	return sums
}

func (t *tuner) noScores(alphas int) [][]float64 {
	sums := make([][]float64, alphas)
	for i := range sums {
		sums[i] = make([]float64, max(1, t.y.Rows))
	}
	return sums
}

// scoreSplit returns the total loss on one split's held rows.
func (t *tuner) scoreSplit(r *solve.Run, s split, gamma float64, alphas []float64) [][]float64 {
	train, share, sums := s.train.with(r, gamma), 1.0, t.noScores(len(alphas))
	if len(t.Lambda) > 0 { // λ, and not Nλ, is to stay the same
		share = train.total() / t.total()
	}
	penalties := make([][]float64, len(alphas))
	for i, alpha := range alphas {
		penalties[i] = []float64{alpha * share}
	}
	if len(t.splits) == 1 && len(alphas) > 1 && t.Loss == Square && t.Coupling.Rows == 0 {
		train.watch = race(train, s.held, len(alphas))
	}
	train.score(train.solve(penalties), s.held, sums)
	return sums
}

// leaveOneOut adds to sums the exact square loss of leaving out each of the original rows.
func (p *problem) leaveOneOut(alphas []float64, sums [][]float64) {
	task, t := solve.Ridge{Y: p.y, Weights: p.w, Intercept: !p.NoIntercept}, p.y.Rows
	var spectrum solve.Spectrum
	if p.isPrimal() {
		spectrum = task.FeatureSpectrum(p.run, dense[float64](p.run, p.x, p.constant()).Transpose())
	} else if p.survey(); p.run.Err() == nil {
		spectrum = task.KernelSpectrum(p.run, gram[float64](p.run, p.Kernel, p.x))
	}
	y := make([]float64, t)
	for from, size := 0, max(1, (4<<20)/len(p.y.Data)); from < len(alphas) && p.run.Err() == nil; from += size {
		part := alphas[from:min(len(alphas), from+size)]
		task.Y, task.Alphas = blas.View(t*len(part), p.y.Cols, slices.Repeat(p.y.Data, len(part))), nil
		for _, alpha := range part {
			task.Alphas = append(task.Alphas, slices.Repeat([]float64{alpha}, t)...)
		}
		fitted, leverage := spectrum.LeaveOneOut(task)
		for i, g := range p.group {
			p.sample.target(y, i)
			for system := range task.Alphas {
				w := p.sample.weights[i]
				// Where the leverage is 1 to rounding, the quotient would be noise.
				miss := math.Inf(1)
				if free := 1 - w*leverage.At(system, int(g)); free > 1e-9 {
					miss = (y[system%t] - fitted.At(system, int(g))) / free
				}
				sums[from+system/t][system%t] += w * miss * miss
			}
		}
	}
}
