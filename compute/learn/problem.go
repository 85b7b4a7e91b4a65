package learn

import (
	"fmt"
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/solve"
	"github.com/markern/markern/mmap"
)

// sample is rows of the data with their targets, before merging.
type sample struct {
	inputs
	y       blas.Rows
	classes []string
	weights []float64 // for each of rows, and positive
}

func (s sample) pick(rows []int) sample {
	s.inputs, s.weights = s.inputs.pick(rows), solve.Gather(s.weights, rows)
	return s
}

// class returns the class of row i.
func (s sample) class(i int) int {
	var index [1]float64
	s.y.ReadRow(index[:], s.rows[i])
	return int(index[0])
}

// targets returns how many functions a square loss fits: for classes, ±1 for each, or for the first of two.
func (s sample) targets() int {
	if _, cols := s.y.Dims(); s.classes == nil {
		return cols
	} else if len(s.classes) == 2 {
		return 1
	}
	return len(s.classes)
}

// target fills dst with the targets of row i.
func (s sample) target(dst []float64, i int) {
	if s.classes == nil {
		s.y.ReadRow(dst, s.rows[i])
		return
	}
	class := s.class(i)
	for k := range dst {
		dst[k] = sign(k == class)
	}
}

func sign(positive bool) float64 {
	if positive {
		return 1
	}
	return -1
}

// newSample checks the targets and weights, and keeps the rows that weigh something.
func newSample(r *solve.Run, d Data) (s sample, err error) {
	n, cols := d.X.Dims()
	rows, targets := d.Y.Dims()
	switch {
	case n == 0 || cols == 0 || targets == 0:
		return s, fmt.Errorf("the data has %d rows, %d input columns and %d targets; a fit needs at least one of each", n, cols, targets)
	case rows != n || d.Weights != nil && len(d.Weights) != n || d.Groups != nil && len(d.Groups) != n:
		return s, fmt.Errorf("the inputs have %d rows, and the targets, weights or groups another number; give one of each for every row", n)
	case d.Classes != nil && (targets != 1 || len(d.Classes) < 2):
		return s, fmt.Errorf("classification needs one target with at least two classes, and there are %d targets and %d classes", targets, len(d.Classes))
	}
	s = sample{inputs: inputs{x: d.X, cols: cols, rows: solve.Sequence(0, n)}, y: d.Y, classes: d.Classes, weights: slices.Clone(d.Weights)}
	if err := checkInputs(r, kernel.Spec{}, inputs{x: d.Y, rows: s.rows, cols: targets}); err != nil {
		return s, fmt.Errorf("targets: %w", err)
	}
	for i := 0; i < n && d.Classes != nil; i++ {
		if class := s.class(i); class < 0 || class >= len(d.Classes) {
			return s, fmt.Errorf("row %d has class number %d, and there are %d classes", i+1, class, len(d.Classes))
		}
	}
	if d.Weights == nil {
		s.weights = slices.Repeat([]float64{1}, n)
	}
	if i := slices.IndexFunc(s.weights, func(w float64) bool { return !(w >= 0 && w < largestValue) }); i >= 0 {
		return s, fmt.Errorf("row %d has the weight %v; give a finite weight of zero or more", i+1, s.weights[i])
	}
	return s.weighing()
}

// weighing returns the rows whose weight is not zero.
func (s sample) weighing() (sample, error) {
	if slices.Contains(s.weights, 0) {
		s = s.pick(slices.DeleteFunc(solve.Sequence(0, len(s.rows)), func(i int) bool { return s.weights[i] == 0 }))
	}
	if len(s.rows) == 0 {
		return s, fmt.Errorf("every row has the weight zero; give some a positive weight")
	}
	return s, nil
}

// problem is one fit: the distinct rows of a sample, each with its total weight and mean targets.
type problem struct {
	Options
	run    *solve.Run
	sample sample
	group  []int32 // the distinct row of each of the sample's

	x       inputs
	w       []float64
	y       solve.Vectors // unless the loss classifies
	class   []int         // if it does
	scatter float64       // the square loss within merged rows
	reach   float64       // the largest extent of a row
	// rough loosens the tolerances, for a fit that only scores its settings.
	rough bool
	// watch, if set, may end the systems of a rough iterative solve early.
	watch func(coef solve.Vectors, intercepts []float64, active []int) []int
}

// newProblem merges the rows of s. The square loss merges equal inputs, and the others need equal targets too.
func newProblem(r *solve.Run, s sample, o Options, reach float64) *problem {
	p := &problem{Options: o, run: r, sample: s, reach: reach}
	var first []int
	p.group, first = distinct(r, s, o.Loss != Square, o.Kernel.Kind == kernel.Precomputed)
	if p.x, p.w = s.inputs, s.weights; len(first) < len(s.rows) {
		p.x, p.w = s.inputs.pick(first), make([]float64, len(first))
		for i, g := range p.group {
			p.w[g] += s.weights[i]
		}
	}
	if o.Loss.Classifies() {
		p.class = make([]int, len(first))
		for g, i := range first {
			p.class[g] = s.class(i)
		}
		return p
	}
	// Welford's running mean, which also gives the scatter.
	p.y = blas.New[float64](s.targets(), len(first))
	p.y.Clear() // a fresh page that is read before it is written faults twice
	seen, row := make([]float64, len(first)), make([]float64, p.y.Rows)
	for i, g := range p.group {
		s.target(row, i)
		w := s.weights[i]
		seen[g] += w
		share := w / seen[g]
		for k, v := range row {
			mean := &p.y.Data[k*p.y.Stride+int(g)]
			miss := v - *mean
			*mean += miss * share
			p.scatter += w * miss * miss * (1 - share)
		}
	}
	return p
}

// distinct numbers the distinct rows in order of appearance, and lists the first of each. Rows are compared by
// 128 bits of hash.
func distinct(r *solve.Run, s sample, byTarget, never bool) (group []int32, first []int) {
	n, seeds := len(s.rows), [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}
	hashes, source := make([][2]uint64, n), s.inputs
	source.scaling = Scaling{}
	r.Spans(n, chunk, func(_, from, to int) {
		_, targets := s.y.Dims()
		var row []float64
		for i := from; i < to; i++ {
			if never {
				hashes[i][0] = uint64(i)
				continue
			}
			if row = source.key(row[:0], i); byTarget {
				row = slices.Grow(row, targets)[:len(row)+targets]
				s.y.ReadRow(row[len(row)-targets:], s.rows[i])
			}
			hashes[i] = [2]uint64{maphash.Bytes(seeds[0], mmap.Bytes(row)), maphash.Bytes(seeds[1], mmap.Bytes(row))}
		}
	})
	table := make([]int32, 1<<bits.Len(uint(n+n/2))) // open addressing; a slot holds a row's number plus one
	group, first = make([]int32, n), make([]int, 0, n)
	for i, hash := range hashes {
		slot := hash[0] & uint64(len(table)-1)
		for table[slot] != 0 && hashes[table[slot]-1] != hash {
			slot = (slot + 1) & uint64(len(table)-1)
		}
		if table[slot] != 0 {
			group[i] = group[table[slot]-1]
			continue
		}
		table[slot], group[i], first = int32(i+1), int32(len(first)), append(first, i)
	}
	return group, first
}

// key appends numbers that tell row i from any other row.
func (in inputs) key(key []float64, i int) []float64 {
	if s, ok := in.x.(*blas.Sparse[float64]); ok {
		index, values, _ := in.stored(s, i)
		for k, j := range index {
			key = append(key, float64(j), values[k])
		}
		return key
	}
	key = slices.Grow(key, in.cols)[:in.cols]
	in.read(key, i)
	return key
}

// The uses of randomness, each with a stream of its own.
const (
	streamSurvey = iota
	streamPivots
	streamStart
	streamFolds
)

func (o Options) random(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(o.Seed, stream)) }

// choose returns k of the numbers below n, in order.
func choose(rng *rand.Rand, n, k int) []int {
	chosen := make([]int, 0, min(n, k))
	for i := 0; i < n && len(chosen) < k; i++ {
		if rng.IntN(n-i) < k-len(chosen) {
			chosen = append(chosen, i)
		}
	}
	return chosen
}

// survey is what a small sample of the kernel matrix tells about the whole.
type survey struct {
	// norm estimates the Frobenius norm of W^½·K·W^½, which bounds its largest eigenvalue.
	norm float64
	// typical and largest are values of k(x, x).
	typical, largest float64
	cost             float64
	// wide tells that float32 cannot even hold the inputs or the kernel's values.
	wide bool
	// blur is the relative error in the kernel's values that comes of rounding the inputs to float32.
	blur float64
}

func (p *problem) survey() (s survey) {
	n, kind := len(p.w), p.Kernel.Kind
	rows := choose(p.random(streamSurvey), n, 128)
	k, w, m := gram[float64](nil, p.Kernel, p.x.pick(rows)), solve.Gather(p.w, rows), float64(len(rows))
	block := k.Tile(blas.New[float64](len(rows), len(rows)), 0, 0)
	var on, off float64
	for i := range rows {
		for j, v := range block.Row(i)[:i] {
			off += 2 * w[i] * w[j] * v * v
		}
		v := math.Abs(block.At(i, i))
		on, s.typical, s.largest = on+w[i]*w[i]*v*v, s.typical+v/m, max(s.largest, v)
	}
	share := float64(n) / m
	s.norm, s.cost = math.Sqrt(share*(on+off*float64(n-1)/max(1, m-1))), k.Cost()
	far := p.Kernel.Gamma * p.reach
	switch {
	case kind == kernel.Gaussian && !p.x.sparse:
		s.blur = blas.Epsilon[float32]() * math.Sqrt(far)
		s.wide = far > 1e4 && !p.byDecomposition() || far > 1e7 // a dual weighs the blur against its tolerance
	case kind.Radial():
		s.wide = far > 100
	case kind.Geometric():
		s.largest = max(math.Abs(p.Kernel.OfDot(p.reach)), math.Abs(p.Kernel.OfDot(-p.reach)))
	}
	if !(s.largest < largestValue) {
		p.run.Fail(solve.ErrOverflow)
	}
	s.wide = s.wide || p.Float64 || !moderate(s.largest) || kind.Geometric() && !moderate(p.reach)
	return s
}

// moderate tells whether products of such numbers stay within the range of float32.
func moderate(x float64) bool { return x > 1e-12 && x < 1e12 }

// total returns N, the weight of all the rows.
func (p *problem) total() float64 { return floats.Sum(p.w) }

// spreads returns each target's standard deviation or, for a constant one that no intercept takes, its size.
func spreads(task solve.Ridge) []float64 {
	spread, total := make([]float64, task.Y.Rows), floats.Sum(task.Weights)
	for k := range spread {
		mean, sum := floats.Dot(task.Y.Row(k), task.Weights)/total, 0.0
		for i, y := range task.Y.Row(k) {
			sum += task.Weights[i] * (y - mean) * (y - mean)
		}
		if spread[k] = math.Sqrt(sum / total); spread[k] <= 1e-12*math.Abs(mean) {
			spread[k] = math.Abs(mean)
		}
	}
	return spread
}

// productCost is what multiplying an entry of the kernel by so many vectors costs, in the units of survey.cost.
func productCost(vectors float64) float64 { return min(20*vectors, 40+4*vectors) }
