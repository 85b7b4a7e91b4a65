package learn

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/solve"
	"github.com/markern/markern/compute/table"
)

// weighClasses applies the class weights.
func (s sample) weighClasses(o Options) (sample, error) {
	if s.classes == nil {
		return s, nil
	}
	totals, factors := make([]float64, len(s.classes)), slices.Repeat([]float64{1}, len(s.classes))
	for i, w := range s.weights {
		totals[s.class(i)] += w
	}
	if o.Balanced {
		for class, total := range totals {
			factors[class] = floats.Sum(totals) / (float64(len(totals)) * total)
		}
	}
	for _, label := range slices.Sorted(maps.Keys(o.ClassWeights)) {
		class, w := slices.Index(s.classes, label), o.ClassWeights[label]
		if x, ok := table.Number(label); class < 0 && ok { // "+1" is the class 1
			class = slices.IndexFunc(s.classes, func(class string) bool { y, ok := table.Number(class); return ok && y == x })
		}
		if class < 0 || !(w > 0 && w < largestValue) {
			return s, fmt.Errorf("--class-weights gives %q the weight %v; give positive weights to some of the classes %q", label, w, s.classes)
		}
		factors[class] *= w
	}
	for i := range s.weights {
		s.weights[i] *= factors[s.class(i)]
	}
	return s, nil
}

// eachPair visits the pairs of classes in the order of a model's functions.
func eachPair(classes int, visit func(pair, first, second int)) {
	pair := 0
	for first := range classes {
		for second := first + 1; second < classes; second++ {
			visit(pair, first, second)
			pair++
		}
	}
}

// ErrUncalibrated reports a classifier that has no probabilities.
var ErrUncalibrated = errors.New("the model gives no probabilities; fit it with --probability, or with --loss logistic")

// Calibrated tells whether the model gives probabilities.
func (m *Model) Calibrated() bool {
	return m.Sigmoids != nil || m.Loss == Logistic || m.Loss == Exponential
}

// Classify returns the class for a row of decision values: the most probable one if the model is calibrated,
// and otherwise the one with the most votes or the highest value. Scores, which has a place for each class, is left
// with a calibrated model's probabilities.
func (m *Model) Classify(scores, values []float64) int {
	clear(scores)
	switch {
	case m.Calibrated():
		m.probabilities(scores, values)
	case m.Pairwise() || len(scores) == 2:
		eachPair(len(scores), func(pair, first, second int) {
			if values[pair] > 0 {
				scores[first]++
			} else {
				scores[second]++
			}
		})
	default:
		scores = values
	}
	return floats.MaxIdx(scores)
}

// probabilities fills dst with the probability of each class, from a row of decision values. The model must be calibrated.
func (m *Model) probabilities(dst, values []float64) {
	chance := func(k int) float64 {
		switch {
		case m.Sigmoids != nil:
			return sigmoid(-m.Sigmoids[k][0]*values[k] - m.Sigmoids[k][1])
		case m.Loss == Exponential: // its minimiser is half the log odds
			return sigmoid(2 * values[k])
		}
		return sigmoid(values[k])
	}
	switch {
	case len(dst) == 2:
		dst[0] = chance(0)
		dst[1] = 1 - dst[0]
	case m.Pairwise():
		couple(dst, chance)
	case m.Sigmoids != nil:
		for k := range dst {
			dst[k] = max(chance(k), 1e-300)
		}
	default:
		for k, top := 0, floats.Max(values); k < len(dst); k++ {
			dst[k] = math.Exp(values[k] - top)
		}
	}
	floats.Scale(1/floats.Sum(dst), dst)
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// softplus is log(1 + eˣ).
func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }

// couple finds, up to a factor, the p that minimises Σ (r_ji·p_i − r_ij·p_j)² over pairs with the chances r:
// the second method of Wu, Lin and Weng (2004), which LIBSVM uses too.
func couple(p []float64, chance func(pair int) float64) {
	k := len(p)
	q := blas.View(k, k, slices.Repeat([]float64{1}, k*k)) // adding 1·1ᵀ keeps the minimiser, and makes Q definite
	eachPair(k, func(pair, i, j int) {
		r := min(max(chance(pair), 1e-7), 1-1e-7)
		q.Row(i)[i] += (1 - r) * (1 - r)
		q.Row(j)[j] += r * r
		q.Row(j)[i] -= r * (1 - r)
	})
	for i := range p {
		p[i] = 1
	}
	if blas.Potrf(q) {
		blas.Trsm(blas.RightTransposed, q, blas.View(1, k, p))
		blas.Trsm(blas.Right, q, blas.View(1, k, p))
	}
	for i := range p {
		p[i] = max(p[i], 1e-15)
	}
}

// validationLoss is the log loss for the logistic loss. Otherwise it is the error, with a trace of the hinge loss to break ties.
func (m *Model) validationLoss(values []float64, class int) float64 {
	classes := len(m.Classes)
	scores := make([]float64, classes)
	predicted := m.Classify(scores, values)
	if m.Loss == Logistic {
		return -math.Log(max(scores[class], 1e-15))
	}
	loss := 0.0
	for other := range classes {
		if other != class {
			loss += 1e-3 * min(2, max(0, 1-sign(class < other)*values[pairIndex(class, other, classes)])) / float64(classes)
		}
	}
	if predicted != class {
		loss++
	}
	return loss
}

// calibrate fits Platt's sigmoids to decision values from five-fold cross-validation.
func (p *problem) calibrate(m *Model, groups []int, alphas []float64) {
	if !p.Probability || m.Calibrated() {
		return
	}
	var values, weights []float64
	var classes []int
	splits := p.folds(5, 5, groups)
	phase, end := p.run.Begin("calibration", len(splits), "folds")
	defer end()
	for _, s := range splits {
		p.run.Fork(1, 1, func(sub *solve.Run, _ int) {
			train := s.train.with(sub, p.Kernel.Gamma)
			if f := train.solve([][]float64{alphas})[0]; sub.Err() == nil {
				values = append(values, train.model(f).predict(sub, s.held.inputs).Data...)
			}
		})
		for i, w := range s.held.weights {
			classes, weights = append(classes, s.held.class(i)), append(weights, w)
		}
		phase.Add(1)
	}
	if p.run.Err() != nil {
		return
	}
	byFunction := blas.View(len(classes), m.Outputs(), values).Transpose()
	fit := func(k, first, second int) { // second is −1 for all the other classes
		var f, y, w []float64
		for i, class := range classes {
			if class == first || class == second || second < 0 {
				f, y, w = append(f, byFunction.At(k, i)), append(y, sign(class == first)), append(w, weights[i])
			}
		}
		m.Sigmoids = append(m.Sigmoids, platt(f, y, w))
	}
	if m.Pairwise() {
		eachPair(len(m.Classes), fit)
		return
	}
	for k := range m.Outputs() {
		fit(k, k, -1)
	}
}

// platt fits P(y = 1) = 1/(1 + exp(A·f + B)) by damped Newton steps, to targets that the classes' counts pull in from 0 and 1.
func platt(f, y, w []float64) (ab [2]float64) {
	positives, mean := (float64(len(y))+floats.Sum(y))/2, floats.Sum(w)/float64(len(w))
	targets := map[float64]float64{1: (positives + 1) / (positives + 2), -1: 1 / (float64(len(y)) - positives + 2)}
	evaluate := func(ab [2]float64) (loss float64, step [2]float64) {
		ga, gb, haa, hab, hbb := 0.0, 0.0, 1e-12, 0.0, 1e-12
		for i, v := range f {
			z, t, weight := ab[0]*v+ab[1], targets[y[i]], w[i]/mean
			chance := sigmoid(-z)
			slope, bend := weight*(t-chance), weight*chance*(1-chance)
			loss += weight * (softplus(z) - (1-t)*z)
			ga, gb, haa, hab, hbb = ga+slope*v, gb+slope, haa+bend*v*v, hab+bend*v, hbb+bend
		}
		determinant := haa*hbb - hab*hab
		return loss, [2]float64{(hab*gb - hbb*ga) / determinant, (hab*ga - haa*gb) / determinant}
	}
	loss, step := evaluate(ab)
	for tries, length := 0, 1.0; tries < 100 && length > 1e-6; tries++ {
		next := [2]float64{ab[0] + length*step[0], ab[1] + length*step[1]}
		if nextLoss, nextStep := evaluate(next); nextLoss < loss {
			ab, loss, step, length = next, nextLoss, nextStep, 1
		} else {
			length /= 4
		}
	}
	return ab
}
