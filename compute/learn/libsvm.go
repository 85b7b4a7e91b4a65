package learn

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/table"
)

// A LIBSVM model is text: lines of a key and its values, the line "SV", and then a line for each support vector
// with its coefficients and its index:value pairs. Its functions are Σ coef·k − rho, in the layout of Model.Support.

var libsvmKernels = map[string]kernel.Kind{
	"linear": kernel.Linear, "polynomial": kernel.Polynomial, "rbf": kernel.Gaussian, "sigmoid": kernel.Sigmoid, "precomputed": kernel.Precomputed,
}

// WriteLIBSVM writes the model as svm-train would. Its columns are numbered from 1, or from 0 if fromZero.
func (m *Model) WriteLIBSVM(w io.Writer, fromZero bool) error {
	labels, err := m.libsvmLabels()
	if err != nil {
		return err
	}
	spec, name, coef, centres, rho := m.Kernel, "", m.coef, m.centres, slices.Clone(m.Intercept)
	if m.Primal { // the weights are one support vector
		spec.Kind, coef, centres = kernel.Linear, blas.View(1, 1, []float64{1}), inputs{x: m.coef, rows: []int{0}, cols: m.Columns}
	}
	shift := m.Scaling.Shift
	if !spec.Kind.Radial() && shift != nil {
		// A linear kernel's shift moves into the intercepts: they become the functions' values at the origin.
		rho, shift = m.predict(serial(), inputs{x: blas.New[float64](1, m.Columns), rows: []int{0}, cols: m.Columns}).Data, nil
	}
	if spec.Kind == kernel.Affine {
		spec = kernel.Spec{Kind: kernel.Polynomial, Gamma: 1, Coef: 1, Degree: 1}
	}
	for key, kind := range libsvmKernels {
		if kind == spec.Kind {
			name = key
		}
	}
	floats.Scale(-1, rho)
	out := bufio.NewWriter(w)
	m.writeLIBSVMHeader(out, name, spec, len(centres.rows), rho, labels)
	for i := range centres.rows {
		for k := range coef.Rows {
			fmt.Fprintf(out, "%v ", coef.At(k, i))
		}
		if spec.Kind == kernel.Precomputed {
			fmt.Fprintf(out, "0:%d \n", centres.rows[i]+1)
		} else {
			writePairs(out, centres.span(i, i+1), shift, fromZero)
		}
	}
	return out.Flush()
}

// libsvmLabels checks that the format can hold the model, and returns its classes as numbers.
func (m *Model) libsvmLabels() (labels []int, err error) {
	switch kind := m.Kernel.Kind; {
	case m.Scaling.Kind != None:
		return nil, fmt.Errorf("LIBSVM's format cannot hold the model's %s scaling; scale the files with svm-scale, and fit with --scale none", m.Scaling.Kind)
	case kind == kernel.Laplacian || kind == kernel.Fourier || kind == kernel.Finite:
		return nil, fmt.Errorf("LIBSVM has no %s kernel; fit with a linear, polynomial or gaussian one", kind)
	case m.Outputs() > 1 && m.Support == nil:
		return nil, errors.New("LIBSVM's format holds one regression, or an exact one-against-one SVM; fit one target, or with --loss hinge")
	}
	for _, class := range m.Classes {
		label, ok := table.Number(class)
		if !ok || label != float64(int32(label)) || slices.Contains(labels, int(label)) {
			return nil, fmt.Errorf("LIBSVM's labels are distinct whole numbers, and %q is not; number the classes, and fit again", class)
		}
		labels = append(labels, int(label))
	}
	return labels, nil
}

func (m *Model) writeLIBSVMHeader(out io.Writer, kernelName string, spec kernel.Spec, vectors int, rho []float64, labels []int) {
	writeLine(out, "svm_type", map[bool]string{true: "epsilon_svr", false: "c_svc"}[m.Classes == nil])
	writeLine(out, "kernel_type", kernelName)
	if spec.Kind == kernel.Polynomial {
		writeLine(out, "degree", spec.Degree)
	}
	if spec.Kind.UsesGamma() {
		writeLine(out, "gamma", spec.Gamma)
	}
	if spec.Kind.UsesGamma() && spec.Kind != kernel.Gaussian {
		writeLine(out, "coef0", spec.Coef)
	}
	writeLine(out, "nr_class", max(2, len(m.Classes)))
	writeLine(out, "total_sv", vectors)
	if writeLine(out, "rho", rho...); m.Classes != nil {
		writeLine(out, "label", labels...)
		sigmoids, support := m.Sigmoids, m.Support
		if sigmoids == nil && m.Calibrated() {
			sigmoids = [][2]float64{{map[Loss]float64{Logistic: -1, Exponential: -2}[m.Loss], 0}}
		}
		var a, b []float64
		for _, s := range sigmoids {
			a, b = append(a, s[0]), append(b, s[1])
		}
		if a != nil {
			writeLine(out, "probA", a...)
			writeLine(out, "probB", b...)
		}
		if support == nil { // with two classes it does not matter whose a vector is
			support = []int{vectors, 0}
		}
		writeLine(out, "nr_sv", support...)
	}
	fmt.Fprintln(out, "SV")
}

func writeLine[T string | int | float64](out io.Writer, key string, values ...T) {
	fmt.Fprintln(out, key, strings.Trim(fmt.Sprint(values), "[]"))
}

// writePairs writes one centre, with the shift added back. A value within rounding of zero was zero.
func writePairs(out *bufio.Writer, centre inputs, shift []float64, fromZero bool) {
	first := 1
	if fromZero {
		first = 0
	}
	if shift != nil {
		row := dense[float64](nil, centre, 0)
		for j, v := range row.Data {
			if row.Data[j] += shift[j]; math.Abs(row.Data[j]) < 2e-7*math.Abs(v) {
				row.Data[j] = 0
			}
		}
		centre = inputs{x: row, rows: []int{0}, cols: centre.cols}
	}
	index, values := sparse[float64](centre).Row(0)
	for k, j := range index {
		pair := strconv.AppendInt(out.AvailableBuffer(), int64(j)+int64(first), 10)
		_, _ = out.Write(append(strconv.AppendFloat(append(pair, ':'), values[k], 'g', -1, 64), ' ')) // Flush reports any error
	}
	fmt.Fprintln(out)
}

// libsvmHeader is the lines above "SV". The first fault sticks.
type libsvmHeader struct {
	fields map[string][]string
	err    error
}

func (h *libsvmHeader) word(key string) string { return strings.Join(h.fields[key], " ") }

// numbers returns the n values of a key.
func (h *libsvmHeader) numbers(key string, n int) []float64 {
	values := make([]float64, 0, len(h.fields[key]))
	for _, field := range h.fields[key] {
		if x, ok := table.Number(field); ok {
			values = append(values, x)
		}
	}
	if len(values) != n || len(h.fields[key]) != n {
		if h.err == nil {
			h.err = fmt.Errorf("its header needs %d numbers after %q; copy the model again", n, key)
		}
		return make([]float64, min(n, 1))
	}
	return values
}

func (h *libsvmHeader) count(key string, limit int) int {
	x := h.numbers(key, 1)[0]
	if h.err == nil && (x < 0 || x > float64(limit) || x != math.Trunc(x)) {
		h.err = fmt.Errorf("its %s is %v; copy the model again", key, x)
	}
	return int(min(max(x, 0), float64(limit)))
}

func (h *libsvmHeader) model() (m *Model, vectors int) {
	m = &Model{Kernel: kernel.Spec{Kind: libsvmKernels[h.word("kernel_type")]}, Loss: Insensitive, Scaling: Scaling{Kind: None}, Float64: true}
	if kind := m.Kernel.Kind; kind.UsesGamma() {
		if m.Kernel.Gamma = h.numbers("gamma", 1)[0]; kind != kernel.Gaussian {
			m.Kernel.Coef = h.numbers("coef0", 1)[0]
		}
		if kind == kernel.Polynomial {
			m.Kernel.Degree = h.count("degree", kernel.MaxDegree)
		}
	}
	classes, vectors := h.count("nr_class", table.MaxCategories), h.count("total_sv", math.MaxInt32)
	m.Intercept = h.numbers("rho", classes*(classes-1)/2)
	floats.Scale(-1, m.Intercept)
	switch kind := h.word("svm_type"); kind {
	case "c_svc", "nu_svc":
		m.Loss = Hinge
		for _, label := range h.numbers("label", classes) {
			m.Classes = append(m.Classes, strconv.FormatFloat(label, 'f', -1, 64))
		}
		for _, n := range h.numbers("nr_sv", classes) {
			m.Support = append(m.Support, int(min(n, math.MaxInt32)))
		}
		if h.fields["probA"] != nil {
			a, b := h.numbers("probA", m.Outputs()), h.numbers("probB", m.Outputs())
			for k := range min(len(a), len(b)) {
				m.Sigmoids = append(m.Sigmoids, [2]float64{a[k], b[k]})
			}
		}
	case "epsilon_svr", "nu_svr":
		if classes != 2 {
			h.err = errors.New("its nr_class is not 2; copy the model again")
		}
	default:
		h.err = fmt.Errorf("its svm_type is %.40q; give a model of classification or regression", kind)
	}
	return m, vectors
}

// ReadLIBSVM reads a model that svm-train wrote. It reports whether the model numbers its columns from 0.
func ReadLIBSVM(r io.Reader) (m *Model, fromZero bool, err error) {
	lines, number, h := bufio.NewScanner(r), 1, libsvmHeader{fields: map[string][]string{}}
	lines.Buffer(nil, 256<<20)
	for ; lines.Scan() && strings.TrimSpace(lines.Text()) != "SV" && number < 30; number++ {
		if fields := strings.Fields(lines.Text()); len(fields) > 0 {
			h.fields[fields[0]] = fields[1:]
		}
	}
	m, vectors := h.model()
	if err := errors.Join(lines.Err(), h.err); err != nil {
		return nil, false, err
	}
	var coef []float64
	x, width := blas.NewSparse[float64](1), max(1, len(m.Classes)-1)
	for lines.Scan() {
		number++
		rest := strings.TrimSpace(lines.Text())
		if rest == "" {
			continue
		}
		for range width {
			rest = strings.TrimLeft(rest, " \t")
			end := strings.IndexAny(rest, " \t")
			if end < 0 {
				end = len(rest)
			}
			value, ok := table.Number(rest[:end])
			if coef, rest = append(coef, value), rest[end:]; !ok {
				return nil, false, fmt.Errorf("line %d does not start with %d coefficients; copy the model again", number, width)
			}
		}
		if err := table.AppendPairs(x, rest); err != nil {
			return nil, false, fmt.Errorf("line %d: %w", number, err)
		}
	}
	if n, _ := x.Dims(); lines.Err() != nil || n != vectors {
		return nil, false, errors.Join(lines.Err(), fmt.Errorf("it has %d support vectors of %d, so it is cut short or damaged; copy it again", n, vectors))
	}
	m.coef = blas.View(vectors, width, coef).Transpose()
	if fromZero = m.takeVectors(x); !m.consistent(vectors) || m.Centres() != vectors {
		return nil, false, errors.New("its header does not match its support vectors, or names no kernel that we have; copy the model again")
	}
	return m, fromZero, nil
}

// takeVectors makes centres of LIBSVM's support vectors, and reports whether they use the index 0.
func (m *Model) takeVectors(x *blas.Sparse[float64]) (fromZero bool) {
	if m.Kernel.Kind == kernel.Precomputed { // each is 0:serial
		for _, serial := range x.Value {
			if serial >= 1 && serial < math.MaxInt32 {
				m.centres.rows, m.Columns = append(m.centres.rows, int(serial)-1), max(m.Columns, int(serial))
			}
		}
		return false
	}
	if fromZero = slices.Contains(x.Index, 0); !fromZero {
		for k := range x.Index {
			x.Index[k]--
		}
		x.Cols = max(1, x.Cols-1)
	}
	m.Columns = x.Cols
	if m.setCentres(x); !staysSparse(x) {
		m.setCentres(dense[float64](nil, m.centres, 0))
	}
	return fromZero
}
