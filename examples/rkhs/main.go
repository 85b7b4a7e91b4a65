// Command rkhs draws the examples of Weed's paper on reproducing kernels and regularisation, from data of its own:
// how degree 9, degree 2 and a penalty bear a small change of the data, an SVM's boundary, and Figure 7's lift.
//
//	go run ./examples/rkhs rkhs.png
package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/plot"
)

type matrix = blas.Matrix[float64]

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: rkhs PICTURE.png")
		os.Exit(2)
	}
	if err := draw(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "rkhs:", err)
		os.Exit(1)
	}
}

func draw(path string) error {
	picture, err := plot.Create(job.Env{}, path)
	if err != nil {
		return err
	}
	defer picture.Close()
	var figures []plot.Figure
	for _, c := range polynomials {
		figure, _, err := stability(c.degree, c.lambda)
		if err != nil {
			return err
		}
		figures = append(figures, figure)
	}
	more, err := machines()
	if err != nil {
		return err
	}
	return picture.Draw(append(figures, more...)...)
}

var polynomials = []struct {
	degree int
	lambda float64
}{{9, 0}, {2, 0}, {9, 0.02}}

func column(values []float64) matrix { return blas.View(len(values), 1, values) }

// fitted returns a model's first function at some rows.
func fitted(data learn.Data, options learn.Options, at blas.Rows) ([]float64, error) {
	options.Scale = learn.None
	model, _, err := learn.Fit(context.Background(), job.Env{}, data, options)
	if err != nil {
		return nil, err
	}
	values, err := model.Predict(context.Background(), job.Env{}, at)
	return values.Data, err
}

// stability fits ten points, and the same with each moved by 0.05. It also returns the most that the curve moves.
func stability(degree int, lambda float64) (figure plot.Figure, moved float64, err error) {
	x, grid := floats.Span(make([]float64, 10), -1, 1), floats.Span(make([]float64, 300), -1, 1)
	options := learn.Options{Kernel: kernel.Spec{Kind: kernel.Polynomial, Gamma: 1, Coef: 1, Degree: degree}, Lambda: []float64{lambda}}
	var curves [2][]float64
	for k, name := range []string{"data", "moved by 0.05"} {
		rng, y := rand.New(rand.NewPCG(3, 1)), make([]float64, len(x))
		for i := range y {
			y[i] = 1 - x[i]*x[i] + 0.4*x[i] + 0.04*rng.NormFloat64() + 0.05*float64(k*(i%2*2-1))
		}
		if curves[k], err = fitted(learn.Data{X: column(x), Y: column(y)}, options, column(grid)); err != nil {
			return figure, 0, err
		}
		figure.Series = append(figure.Series, plot.Series{Name: name, X: x, Y: y, Style: plot.Points},
			plot.Series{Name: "its fit", X: grid, Y: curves[k], Style: []plot.Style{plot.Line, plot.Dashed}[k]})
	}
	moved = floats.Distance(curves[0], curves[1], math.Inf(1))
	figure.Title, figure.X, figure.Y = fmt.Sprintf("Degree %d, λ = %g: the fit moves by %.2f", degree, lambda, moved), "x", "y"
	return figure, moved, nil
}

// lift is Figure 7's φ(x) = (x₁, x₁² + x₂², x₂).
var lift = kernel.FeatureMap{Size: 3, Fill: func(phi, x []float64) { phi[0], phi[1], phi[2] = x[0], x[0]*x[0]+x[1]*x[1], x[1] }}

// clouds draws two classes of points in the plane, each from its own rule.
func clouds(point func(rng *rand.Rand, class float64) (x1, x2 float64)) learn.Data {
	rng, x, y := rand.New(rand.NewPCG(5, 1)), blas.New[float64](120, 2), blas.New[float64](120, 1)
	for i := range y.Data {
		y.Data[i] = float64(i % 2)
		x.Data[2*i], x.Data[2*i+1] = point(rng, y.Data[i])
	}
	return learn.Data{X: x, Y: y, Classes: []string{"first class", "second class"}}
}

func machines() ([]plot.Figure, error) {
	blobs := clouds(func(rng *rand.Rand, class float64) (float64, float64) {
		return 0.5*rng.NormFloat64() + 1.2*class - 0.6, 0.5*rng.NormFloat64() + 2*class - 1
	})
	rings := clouds(func(rng *rand.Rand, class float64) (float64, float64) {
		sin, cos := math.Sincos(2 * math.Pi * rng.Float64())
		radius := 0.1 + 1.2*class + 0.8*rng.Float64()
		return radius * cos, radius * sin
	})
	lifted := rings
	lifted.X = lift.Lift(rings.X)
	plane := func(a, b float64) []float64 { return []float64{a, b} }
	linear, quadratic := kernel.Spec{Kind: kernel.Linear}, kernel.Spec{Kind: kernel.Polynomial, Gamma: 1, Coef: 1, Degree: 2}
	figures := []plot.Figure{
		{Title: "A soft-margin SVM", X: "x1", Y: "x2"},
		{Title: "The input space, with the kernel (1 + x·x′)²", X: "x1", Y: "x2"},
		{Title: "The feature space, with a plane (at x2 = 0)", X: "x1", Y: "x1² + x2²"},
	}
	for i, c := range []struct {
		data learn.Data
		spec kernel.Spec
		at   func(a, b float64) []float64
	}{{blobs, linear, plane}, {rings, quadratic, plane}, {lifted, linear, func(a, b float64) []float64 { return []float64{a, b, 0} }}} {
		figures[i].Series = scatter(c.data)
		levels, err := contours(c.data, c.spec, c.at)
		if err != nil {
			return nil, err
		}
		figures[i].Series = append(figures[i].Series, levels...)
	}
	return figures, nil
}

// scatter shows the first two columns, by class.
func scatter(data learn.Data) []plot.Series {
	rows, cols := data.X.Dims()
	series, row := []plot.Series{{Name: data.Classes[0], Style: plot.Points}, {Name: data.Classes[1], Style: plot.Points}}, make([]float64, cols)
	for i := range rows {
		data.X.ReadRow(row, i)
		s := &series[i%2]
		s.X, s.Y = append(s.X, row[0]), append(s.Y, row[1])
	}
	return series
}

// contours fits an SVM, and traces f = 0 and f = ±1 along rays from the middle of the first class.
func contours(data learn.Data, spec kernel.Spec, at func(a, b float64) []float64) ([]plot.Series, error) {
	const rays, steps, reach = 360, 600, 2.6
	first := scatter(data)[0]
	a, b := floats.Sum(first.X)/float64(len(first.X)), floats.Sum(first.Y)/float64(len(first.Y))
	var points []float64
	for ray := range rays + 1 {
		sin, cos := math.Sincos(2*math.Pi*float64(ray)/rays - math.Pi/2)
		for step := range steps {
			points = append(points, at(a+cos*reach*float64(step)/steps, b+sin*reach*float64(step)/steps)...)
		}
	}
	grid := blas.View((rays+1)*steps, len(at(0, 0)), points)
	values, err := fitted(data, learn.Options{Kernel: spec, Loss: learn.Hinge, C: []float64{1}}, grid)
	if err != nil {
		return nil, err
	}
	series := []plot.Series{{Name: "f = 1", Style: plot.Dashed}, {Name: "f = 0"}, {Name: "f = −1", Style: plot.Dashed}}
	for k := range series {
		for i, level := 1, float64(1-k); i < len(values); i++ {
			if i%steps != 0 && values[i-1] >= level && values[i] < level {
				series[k].X, series[k].Y = append(series[k].X, grid.At(i, 0)), append(series[k].Y, grid.At(i, 1))
			}
		}
	}
	return series, nil
}
