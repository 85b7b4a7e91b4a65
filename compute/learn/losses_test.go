package learn

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
)

// classified turns the first target into classes of about equal size.
func classified(x, y matrix, classes int) Data {
	values := y.ColRange(0, 1).Transpose().Data
	order, data := slices.Sorted(slices.Values(values)), Data{X: x}
	indices := blas.New[float64](y.Rows, 1)
	for i, v := range values {
		rank, _ := slices.BinarySearch(order, v)
		indices.Data[i] = float64(rank * classes / y.Rows)
	}
	for class := range classes {
		data.Classes = append(data.Classes, fmt.Sprint(class))
	}
	data.Y = indices
	return data
}

// lossOf is each loss as the papers define it, for the values at one row. Y is the target or the class.
func lossOf(loss Loss, epsilon float64, f []float64, y float64) float64 {
	margin := f[0] * sign(y == 0)
	switch {
	case loss == Square:
		return (y - f[0]) * (y - f[0])
	case loss.Regresses():
		return max(0, math.Abs(y-f[0])-epsilon)
	case loss == Hinge:
		return max(0, 1-margin)
	case loss == Exponential:
		return math.Exp(-margin)
	case len(f) == 1:
		return math.Log1p(math.Exp(-margin))
	}
	return floats.LogSumExp(f) - f[int(y)]
}

// proximal moves f to the minimiser of weight·loss + ½‖f − v‖², one coordinate at a time by ternary search.
func proximal(f, v []float64, loss func(f []float64) float64) {
	for range min(len(f), 2) {
		for k := range f {
			at := func(x float64) float64 { f[k] = x; return loss(f) + (x-v[k])*(x-v[k])/2 }
			low, high := f[k]-8, f[k]+8
			for high-low > 1e-8 {
				if a, b := low+0.49*(high-low), low+0.51*(high-low); at(a) < at(b) {
					high = b
				} else {
					low = a
				}
			}
		}
	}
}

// slowObjective minimises the mean loss + λ‖f‖² in float64 by ADMM, which needs only the loss's values.
func slowObjective(spec kernel.Spec, x, y matrix, weights []float64, o Options, functions int) float64 {
	n, alpha := x.Rows, o.Alpha[0]
	k, h := kernelMatrix(spec, x, x), mat.NewDense(n+1, n+1, nil)
	h.Copy(k)
	for i := range n {
		if h.Set(i, i, h.At(i, i)+2*alpha); !o.NoIntercept {
			h.Set(i, n, 1)
			h.Set(n, i, 1)
		}
	}
	if o.NoIntercept {
		h.Set(n, n, 1)
	}
	var inverse, a, f mat.Dense
	_ = inverse.Inverse(h) // it is well conditioned
	z, u, best := mat.NewDense(n+1, functions, nil), mat.NewDense(n+1, functions, nil), math.Inf(1)
	for range 2000 / functions / functions {
		a.Sub(z, u)
		a.Mul(&inverse, mat.DenseCopyOf(&a))
		f.Mul(k, a.Slice(0, n, 0, functions))
		objective := 0.0
		for i := range n {
			objective += alpha * floats.Dot(a.RawRowView(i), f.RawRowView(i))
			floats.Add(f.RawRowView(i), a.RawRowView(n))
			loss := func(f []float64) float64 { return weights[i] * lossOf(o.Loss, o.Epsilon, f, y.At(i, 0)) }
			objective += loss(f.RawRowView(i))
			floats.Add(u.RawRowView(i), f.RawRowView(i))
			proximal(z.RawRowView(i), u.RawRowView(i), loss)
			floats.Sub(u.RawRowView(i), z.RawRowView(i))
		}
		best = min(best, objective/floats.Sum(weights))
	}
	return best
}

// objectiveOf computes a model's objective from its predictions and its coefficients, and not from its report.
func objectiveOf(t *testing.T, m *Model, x, y matrix, weights []float64) float64 {
	values, sum := mustPredict(t, m, x), 0.0
	for i, w := range weights {
		sum += w * lossOf(m.Loss, m.Epsilon, values.Row(i), y.At(i, 0))
	}
	norm := floats.Dot(m.coef.Data, m.coef.Data)
	if !m.Primal {
		centres := dense[float64](nil, m.centres, 0)
		var product mat.Dense
		product.Mul(toDense(m.coef), kernelMatrix(m.Kernel, centres, centres))
		norm = floats.Dot(product.RawMatrix().Data, m.coef.Data)
	}
	near(t, "the RKHS norm", []float64{m.Norm}, []float64{math.Sqrt(norm)}, 1e-3)
	return (sum + m.Alpha[0]*norm) / floats.Sum(weights)
}

func TestEachLossReachesASlowOptimisersObjective(t *testing.T) {
	x, y := synthetic(4, 25, 2, 3, 1)
	weights := randomWeights(x.Rows)
	for _, c := range []struct {
		loss    Loss
		classes int
	}{{Square, 0}, {Absolute, 0}, {Insensitive, 0}, {Hinge, 2}, {Exponential, 2}, {Logistic, 2}, {Logistic, 3}} {
		for i, spec := range []kernel.Spec{specs[3], specs[0], specs[2]} {
			t.Run(fmt.Sprint(c, spec.Kind), func(t *testing.T) {
				t.Parallel()
				data, o := Data{X: x, Y: y}, Options{Kernel: spec, Loss: c.loss, Alpha: []float64{0.4}, Scale: None, NoIntercept: i == 2}
				if c.classes > 0 {
					data = classified(x, y, c.classes)
				} else if c.loss == Insensitive {
					o.Epsilon = 0.1
				}
				data.Weights = weights
				model, report := mustFit(t, data, o)
				targets, _ := data.Y.(matrix)
				want := slowObjective(spec, x, targets, weights, o, model.Outputs())
				near(t, "the objective", []float64{objectiveOf(t, model, x, targets, weights), report.Objective}, []float64{want, want}, 1e-4*want)
				if !report.Converged || !report.Exact || c.loss != Square && report.Gap == nil && report.GradientNorm == nil {
					t.Errorf("%+v", report)
				}
			})
		}
	}
}

// The large paths, in float32, against the small ones' float64.
func TestLargeFitsAgreeWithFloat64(t *testing.T) {
	if !blas.Fast {
		t.Skip("too slow without cgo")
	}
	x, y := synthetic(5, 2600, 1, 3, 1)
	for _, loss := range []Loss{Hinge, Insensitive, Logistic, Exponential} {
		data, o := classified(x, y, 2), Options{Kernel: specs[3], Loss: loss, C: []float64{2}, Epsilon: 0.1}
		if loss.Regresses() {
			data = Data{X: x, Y: y}
		}
		model, narrow := mustFit(t, data, o)
		o.Float64 = true
		_, wide := mustFit(t, data, o)
		o.Float64, o.Centres = false, 300
		_, rough := mustFit(t, data, o)
		near(t, "the objective", []float64{narrow.Objective}, []float64{wide.Objective}, 1e-4*wide.Objective)
		near(t, "the objective among centres", []float64{rough.Objective}, []float64{wide.Objective}, 3e-3*wide.Objective)
		// A smooth loss may find that rounding hid part of its norm, and turn to float64.
		if model.Float64 && narrow.Solver == Decomposition || !narrow.Converged || loss == Hinge && model.Centres() > x.Rows/2 {
			t.Errorf("%s: float64 %v, %d centres, %+v", loss, model.Float64, model.Centres(), narrow)
		}
	}
}

func TestOneAgainstOneIsItsPairs(t *testing.T) {
	x, y := synthetic(6, 90, 1, 3, 1)
	data := classified(x, y, 4)
	classes, _ := data.Y.(matrix)
	for _, loss := range []Loss{Hinge, Exponential} {
		o := Options{Kernel: specs[3], Loss: loss, C: []float64{1}, Scale: None}
		model, _ := mustFit(t, data, o)
		values := mustPredict(t, reloaded(t, model), x).Transpose()
		eachPair(4, func(pair, first, second int) {
			two, weights := blas.New[float64](x.Rows, 1), make([]float64, x.Rows)
			for i, class := range classes.Data {
				if int(class) == first || int(class) == second {
					two.Data[i], weights[i] = (1-sign(int(class) == first))/2, 1
				}
			}
			alone, _ := mustFit(t, Data{X: x, Y: two, Classes: []string{"a", "b"}, Weights: weights}, o)
			near(t, fmt.Sprint(loss, " pair ", pair), values.Row(pair), mustPredict(t, alone, x).Data, 0.03)
		})
	}
}

func TestClassWeightsAreRowWeights(t *testing.T) {
	x, y := synthetic(7, 60, 1, 3, 1)
	for _, loss := range []Loss{Square, Hinge, Logistic, Exponential} {
		data, o := classified(x, y, 2), Options{Kernel: specs[3], Loss: loss, C: []float64{1}, Scale: None, ClassWeights: map[string]float64{"+1": 5}}
		byClass, _ := mustFit(t, data, o)
		classes, _ := data.Y.(matrix)
		for _, class := range classes.Data {
			data.Weights = append(data.Weights, 1+4*class)
		}
		o.ClassWeights = nil
		byRow, _ := mustFit(t, data, o)
		near(t, string(loss), mustPredict(t, byClass, x).Data, mustPredict(t, byRow, x).Data, 0.01)
	}
}

func TestProbabilitiesAreCalibrated(t *testing.T) {
	x, y := synthetic(8, 1600, 1, 2, 1)
	for _, classes := range []int{2, 3} {
		all := classified(x, y, classes)
		labels, _ := all.Y.(matrix)
		train, test := Data{X: x.RowRange(0, 400), Y: labels.RowRange(0, 400), Classes: all.Classes}, Data{X: x.RowRange(400, 1600), Y: labels.RowRange(400, 1600)}
		for _, loss := range []Loss{Square, Hinge, Logistic, Exponential} {
			model, _ := mustFit(t, train, Options{Kernel: specs[3], Loss: loss, C: []float64{10}, Probability: true})
			values, p, confidence := mustPredict(t, reloaded(t, model), test.X), make([]float64, classes), 0.0
			for i := range values.Rows {
				class := model.Classify(p, values.Row(i))
				if confidence += floats.Max(p) / float64(values.Rows); math.Abs(floats.Sum(p)-1) > 1e-12 || floats.MaxIdx(p) != class {
					t.Fatalf("%s: probabilities %v, class %d", loss, p, class)
				}
			}
			metrics, err := model.Evaluate(t.Context(), job.Env{}, test)
			if err != nil || metrics.Accuracy < 0.8 || math.Abs(confidence-metrics.Accuracy) > 0.06 || *metrics.LogLoss > 0.45 {
				t.Errorf("%s, %d classes: confidence %.3f, log loss %.3f, %+v, %v", loss, classes, confidence, *metrics.LogLoss, metrics.Verdicts, err)
			}
		}
	}
}

func TestSparseRowsGiveTheDenseModel(t *testing.T) {
	x, y := synthetic(9, 80, 1, 4, 1)
	sparse, wide := blas.NewSparse[float64](300), blas.New[float64](x.Rows, 300)
	for i := range x.Rows {
		for j, v := range x.Row(i) {
			sparse.Put(int32(70*j+i%3), v)
			wide.Set(i, 70*j+i%3, v)
		}
		sparse.EndRow()
	}
	for _, spec := range specs[:6] {
		for _, loss := range []Loss{Square, Hinge, Logistic} {
			for _, scale := range []Scale{None, Standard} {
				data, o := classified(wide, y, 3), Options{Kernel: spec, Loss: loss, C: []float64{1}, Scale: scale}
				want, _ := mustFit(t, data, o)
				data.X = sparse
				got, _ := mustFit(t, data, o)
				a, b := mustPredict(t, reloaded(t, got), sparse), mustPredict(t, want, wide)
				for i := 0; i < a.Rows && loss == Logistic; i++ { // a constant for all classes changes nothing
					floats.AddConst((floats.Sum(b.Row(i))-floats.Sum(a.Row(i)))/3, a.Row(i))
				}
				near(t, fmt.Sprint(spec, loss, scale), a.Data, b.Data, 0.03)
				near(t, "dense rows into a sparse model", mustPredict(t, got, wide).Data, mustPredict(t, got, sparse).Data, 1e-9)
			}
		}
	}
}
