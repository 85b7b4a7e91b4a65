package learn

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/solve"
)

// Scaling maps a column's x to (x − Shift)·Factor, in float64. Either list may be empty.
type Scaling struct {
	Kind   Scale     `json:"kind"`
	Shift  []float64 `json:"shift,omitempty"`
	Factor []float64 `json:"factor,omitempty"`
}

// at scales a value of column j.
func (s *Scaling) at(j int32, x float64) float64 {
	if s.Shift != nil {
		x -= s.Shift[j]
	}
	if s.Factor != nil {
		x *= s.Factor[j]
	}
	return x
}

// shifted lists the columns in which a zero does not stay zero.
func (s *Scaling) shifted() (columns []int32) {
	for j, shift := range s.Shift {
		if shift != 0 {
			columns = append(columns, int32(j))
		}
	}
	return columns
}

// inputs is some rows of the data as a kernel sees them: scaled, and as wide as the model.
type inputs struct {
	x       blas.Rows
	rows    []int
	cols    int
	scaling Scaling
	sparse  bool
}

// chunk is how many rows a worker reads at a time.
const chunk = 1024

func (in inputs) span(from, to int) inputs {
	in.rows = in.rows[from:to]
	return in
}

func (in inputs) pick(rows []int) inputs {
	in.rows = solve.Gather(in.rows, rows)
	return in
}

// stored returns a sparse source's row, parted into the model's columns and those beyond.
func (in inputs) stored(s *blas.Sparse[float64], i int) (index []int32, values, beyond []float64) {
	index, values = s.Row(in.rows[i])
	n, _ := slices.BinarySearch(index, int32(min(in.cols, math.MaxInt32)))
	return index[:n], values[:n], values[n:]
}

// read fills dst with row i.
func (in inputs) read(dst []float64, i int) {
	if s, ok := in.x.(*blas.Sparse[float64]); ok {
		clear(dst)
		index, values, _ := in.stored(s, i)
		for k, j := range index {
			dst[j] = values[k]
		}
	} else {
		in.x.ReadRow(dst, in.rows[i])
	}
	for j, shift := range in.scaling.Shift {
		dst[j] -= shift
	}
	for j, factor := range in.scaling.Factor {
		dst[j] *= factor
	}
}

// dense returns the rows as a matrix, with extra columns of ones. With a Run it reads in parallel.
func dense[T blas.Float](r *solve.Run, in inputs, extra int) blas.Matrix[T] {
	x := blas.New[T](len(in.rows), in.cols+extra)
	read := func(_, from, to int) {
		row := slices.Repeat([]float64{1}, x.Cols)
		for i := from; i < to; i++ {
			in.read(row[:in.cols], i)
			blas.Convert(x.Row(i), row)
		}
	}
	if r == nil {
		read(0, 0, x.Rows)
	} else {
		r.Spans(x.Rows, chunk, read)
	}
	return x
}

// sparse returns the rows without their zeros.
func sparse[T blas.Float](in inputs) *blas.Sparse[T] {
	if source, ok := in.x.(*blas.Sparse[float64]); ok {
		return fromSparse[T](in, source)
	}
	x, row := blas.NewSparse[T](in.cols), make([]float64, in.cols)
	for i := range in.rows {
		in.read(row, i)
		for j, v := range row {
			x.Put(int32(j), T(v))
		}
		x.EndRow()
	}
	return x
}

func fromSparse[T blas.Float](in inputs, source *blas.Sparse[float64]) *blas.Sparse[T] {
	x, shifted, size := blas.NewSparse[T](in.cols), in.scaling.shifted(), 0
	for _, i := range in.rows {
		size += source.Start[i+1] - source.Start[i]
	}
	x.Grow(len(in.rows), size)
	for i := range in.rows {
		index, values, _ := in.stored(source, i)
		rest := shifted
		for k, j := range index {
			for ; len(rest) > 0 && rest[0] <= j; rest = rest[1:] {
				if rest[0] < j {
					x.Put(rest[0], T(in.scaling.at(rest[0], 0)))
				}
			}
			x.Put(j, T(in.scaling.at(j, values[k])))
		}
		for _, j := range rest {
			x.Put(j, T(in.scaling.at(j, 0)))
		}
		x.EndRow()
	}
	return x
}

func points[T blas.Float](r *solve.Run, spec kernel.Spec, in inputs) kernel.Points[T] {
	if in.sparse {
		return kernel.Sparse(spec, sparse[T](in))
	}
	return kernel.Dense(spec, dense[T](r, in, 0))
}

// against returns the function that makes the kernel matrix between any rows and the given centres.
func against[T blas.Float](spec kernel.Spec, centres inputs) func(r *solve.Run, in inputs) solve.Operator[T] {
	if spec.Kind == kernel.Precomputed {
		return func(_ *solve.Run, in inputs) solve.Operator[T] {
			cells, _ := in.x.(blas.Cells) // as checkInputs has seen
			return kernel.Given[T]{Values: cells, Rows: in.rows, Cols: centres.rows}
		}
	}
	columns := points[T](nil, spec, centres)
	return func(r *solve.Run, in inputs) solve.Operator[T] { return points[T](r, spec, in).Against(columns) }
}

// gram returns the kernel matrix of some rows with themselves.
func gram[T blas.Float](r *solve.Run, spec kernel.Spec, in inputs) solve.Operator[T] {
	if spec.Kind == kernel.Precomputed {
		return against[T](spec, in)(r, in)
	}
	own := points[T](r, spec, in)
	return own.Against(own)
}

// checkInputs reports rows that the kernel cannot take. Errors count rows and columns from 1.
func checkInputs(r *solve.Run, spec kernel.Spec, in inputs) error {
	source, isSparse := in.x.(*blas.Sparse[float64])
	if _, cols := in.x.Dims(); cols != in.cols && !isSparse {
		return fmt.Errorf("the data has %d columns, and the model takes %d; give it the columns that it was fitted on", cols, in.cols)
	}
	if _, ok := in.x.(blas.Cells); !ok && spec.Kind == kernel.Precomputed {
		return fmt.Errorf("a precomputed kernel must be a blas.Cells")
	}
	if spec.Kind == kernel.Finite && in.cols != 1 {
		return fmt.Errorf("a finite kernel takes one column of point numbers, and the data has %d; leave the others out with --ignore", in.cols)
	}
	in.scaling = Scaling{}
	faults := make([]error, (len(in.rows)+chunk-1)/chunk)
	r.Spans(len(in.rows), chunk, func(_, from, to int) {
		var row []float64
		for i := from; i < to && faults[from/chunk] == nil; i++ {
			if isSparse && spec.Kind != kernel.Finite {
				_, row = source.Row(in.rows[i])
			} else {
				row = slices.Grow(row[:0], in.cols)[:in.cols]
				in.read(row, i)
			}
			faults[from/chunk] = checkRow(spec, row, in.rows[i])
		}
	})
	for _, err := range faults {
		r.Fail(err)
	}
	return r.Err()
}

func checkRow(spec kernel.Spec, row []float64, i int) error {
	for j, v := range row {
		if !(math.Abs(v) <= largestValue) {
			return fmt.Errorf("row %d, column %d holds %v; give a finite number below %g", i+1, j+1, v, largestValue)
		}
	}
	if spec.Kind == kernel.Finite && (row[0] != math.Trunc(row[0]) || row[0] < 1 || row[0] > float64(len(spec.Table))) {
		return fmt.Errorf("row %d holds %v; this kernel takes the whole numbers from 1 to %d", i+1, row[0], len(spec.Table))
	}
	return nil
}

// largestValue keeps sums of squares finite.
const largestValue = 1e140

// moments sums a set of columns. Sums are of x − origin, which keeps their digits when x is far from zero.
type moments struct {
	low, high, sum, squares []float64
	weight                  []float64
}

func newMoments(cols int) *moments {
	return &moments{
		slices.Repeat([]float64{math.Inf(1)}, cols), slices.Repeat([]float64{math.Inf(-1)}, cols),
		make([]float64, cols), make([]float64, cols), make([]float64, cols),
	}
}

func (m *moments) add(j int, x, origin, w float64) {
	if x < m.low[j] {
		m.low[j] = x
	}
	if x > m.high[j] {
		m.high[j] = x
	}
	x -= origin
	m.sum[j], m.squares[j], m.weight[j] = m.sum[j]+w*x, m.squares[j]+w*x*x, m.weight[j]+w
}

// measure returns the moments of the unscaled columns, about the returned origin.
func measure(r *solve.Run, in inputs, weights []float64) (m *moments, origin []float64) {
	m, origin = newMoments(in.cols), make([]float64, in.cols)
	in.read(origin, 0)
	if source, ok := in.x.(*blas.Sparse[float64]); ok && in.sparse {
		total := 0.0
		for i, w := range weights {
			index, values, _ := in.stored(source, i)
			for k, j := range index {
				m.add(int(j), values[k], origin[j], w)
			}
			total += w
		}
		for j, w := range m.weight {
			if w < total {
				m.add(j, 0, origin[j], total-w)
			}
		}
		return m, origin
	}
	size := max(chunk, len(weights)/64+1)
	parts := make([]*moments, (len(weights)+size-1)/size)
	r.Spans(len(weights), size, func(_, from, to int) {
		part, row := newMoments(in.cols), make([]float64, in.cols)
		for i := from; i < to; i++ {
			in.read(row, i)
			for j, x := range row {
				part.add(j, x, origin[j], weights[i])
			}
		}
		parts[from/size] = part
	})
	for _, part := range parts { // in order, so that the sums do not depend on the threads
		for j := 0; j < in.cols && part != nil; j++ {
			m.low[j], m.high[j] = min(m.low[j], part.low[j]), max(m.high[j], part.high[j])
			m.sum[j], m.squares[j], m.weight[j] = m.sum[j]+part.sum[j], m.squares[j]+part.squares[j], m.weight[j]+part.weight[j]
		}
	}
	return m, origin
}

// maxScaledColumns bounds the sparse columns for which an array of one number each is kept.
const maxScaledColumns = 1 << 24

// checkWidth refuses sparse rows whose zeros the options would have to store, if those are too many.
func checkWidth(r *solve.Run, in inputs, o Options) error {
	if _, ok := in.x.(*blas.Sparse[float64]); !ok || o.Kernel.Kind == kernel.Precomputed || o.Scale == None && o.keepsZeros() {
		return nil
	}
	perColumn := 80 // its moments and its scaling
	if !o.keepsZeros() {
		perColumn += 20 * min(len(in.rows), chunk)
	}
	if most := min(maxScaledColumns, r.Spare()/int64(perColumn)); int64(in.cols) > most {
		return fmt.Errorf("%d columns are too many to scale or to store with their zeros, and the limit here is %d; give --scale none, --solver auto and a gaussian or linear kernel", in.cols, max(0, most))
	}
	return nil
}

// ignoresShift tells whether moving all the rows alike leaves the predictions as they are.
func (o Options) ignoresShift() bool {
	kind := o.Kernel.Kind
	return kind.Radial() || (kind == kernel.Linear || kind == kernel.Affine) && !o.NoIntercept
}

// keepsZeros tells whether sparse rows may stay so.
func (o Options) keepsZeros() bool {
	return o.Kernel.Kind.Geometric() && o.Solver != Primal && (o.Scale == None || o.ignoresShift())
}

func staysSparse(s *blas.Sparse[float64]) bool {
	return blas.StaysSparse(len(s.Start), s.Cols, len(s.Value))
}

// scaled decides whether the rows stay sparse, and fits their scaling. A kernel that ignores a shift gets centred
// columns even unasked, since float32 keeps more of their differences.
func scaled(r *solve.Run, in inputs, weights []float64, o Options, indicators []int) inputs {
	shiftFree := o.ignoresShift()
	if s, ok := in.x.(*blas.Sparse[float64]); ok && o.keepsZeros() {
		in.sparse = staysSparse(s)
	}
	in.scaling.Kind = o.Scale
	shifts := !in.sparse || shiftFree && indicators != nil // the columns beside indicators are not sparse
	if o.Scale == None && (!shifts || !shiftFree) {
		return in
	}
	m, origin := measure(r, in, weights)
	shift, factor := make([]float64, in.cols), slices.Repeat([]float64{1}, in.cols)
	for j := range shift {
		mean := m.sum[j] / m.weight[j]
		shift[j] = origin[j] + mean
		switch {
		case m.low[j] == m.high[j]:
			factor[j] = 0
		case o.Scale == Standard:
			factor[j] = 1 / math.Sqrt(max(m.squares[j]/m.weight[j]-mean*mean, 1e-300))
		case o.Scale == MinMax:
			shift[j], factor[j] = (m.low[j]+m.high[j])/2, 2/max(m.high[j]-m.low[j], 1e-150)
		}
	}
	for _, j := range indicators {
		if factor[j] = 1; !shiftFree || in.sparse {
			shift[j] = 0
		}
	}
	if shifts {
		in.scaling.Shift = shift
	}
	if o.Scale == Standard || o.Scale == MinMax {
		in.scaling.Factor = factor
	}
	return in
}

// extents returns the mean and the largest distance of the rows from the origin, as the kernel measures it.
func extents(r *solve.Run, kind kernel.Kind, in inputs) (mean, most float64) {
	sums := make([]float64, (len(in.rows)+chunk-1)/chunk)
	var lock sync.Mutex
	r.Spans(len(in.rows), chunk, func(_, from, to int) {
		var row func(i int) []float64
		if in.sparse {
			s := sparse[float64](in.span(from, to))
			row = func(i int) []float64 { _, values := s.Row(i - from); return values }
		} else {
			buffer := make([]float64, in.cols)
			row = func(i int) []float64 { in.read(buffer, i); return buffer }
		}
		sum, largest := 0.0, 0.0
		for i := from; i < to; i++ {
			extent := kernel.Extent(kind, row(i))
			sum, largest = sum+extent, max(largest, extent)
		}
		lock.Lock()
		defer lock.Unlock()
		sums[from/chunk], most = sum, max(most, largest)
	})
	for _, sum := range sums {
		mean += sum / float64(len(in.rows))
	}
	return mean, most
}
