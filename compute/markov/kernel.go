package markov

import (
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"math"
	"strconv"

	"github.com/markern/markern/compute/npy"
)

// Kernel is the transition kernel (3.18), K(i, j) = Σₛ P[i, s]·P[j, s], where s is the next word of a lifted chain,
// and otherwise the next state. The restart of a stream is no word, so it is left out.
type Kernel struct {
	Chain *Chain
	// Normalised divides by √(K(i, i)·K(j, j)), so that equal rows give 1.
	Normalised bool
}

// scale returns the factor of state i's row.
func (k Kernel) scale(i State) float64 {
	c, sum, squares := k.Chain, 0.0, 0.0
	for e := c.start[i]; e < c.start[i+1]; e++ {
		if c.symbols[e] != c.silent {
			sum, squares = sum+c.p[e], squares+c.p[e]*c.p[e]
		}
	}
	if sum == 0 {
		return 0
	} else if k.Normalised {
		return 1 / math.Sqrt(squares)
	}
	return 1 / sum
}

// Against returns a function that gives K(i, j) for each j of columns. Its result is valid until its next call.
func (k Kernel) Against(columns []State) func(i State) []float64 {
	c := k.Chain
	dense, scales, values := make([]float64, c.alphabet), make([]float64, len(columns)), make([]float64, len(columns))
	for at, j := range columns {
		scales[at] = k.scale(j)
	}
	return func(i State) []float64 {
		for e := c.start[i]; e < c.start[i+1]; e++ {
			if c.symbols[e] != c.silent {
				dense[c.symbols[e]] = c.p[e]
			}
		}
		scale := k.scale(i)
		for at, j := range columns {
			sum := 0.0
			for e := c.start[j]; e < c.start[j+1]; e++ {
				sum += c.p[e] * dense[c.symbols[e]]
			}
			values[at] = min(1, sum*(scale*scales[at]))
		}
		for _, symbol := range c.symbols[c.start[i]:c.start[i+1]] {
			dense[symbol] = 0
		}
		return values
	}
}

// At returns K(i, j).
func (k Kernel) At(i, j State) float64 { return k.Against([]State{j})(i)[0] }

// Write writes the kernel's matrix a row at a time: as a NumPy array, or as CSV without a header.
func (k Kernel) Write(ctx context.Context, w io.Writer, rows, columns []State, array bool) error {
	var line []byte
	if array {
		line = npy.AppendHeader(nil, len(rows), len(columns))
	}
	against := k.Against(columns)
	for _, i := range rows {
		for _, value := range against(i) {
			if array {
				line = binary.LittleEndian.AppendUint64(line, math.Float64bits(value))
			} else {
				line = append(strconv.AppendFloat(line, value, 'g', -1, 64), ',')
			}
		}
		if !array {
			line[len(line)-1] = '\n'
		}
		if _, err := w.Write(line); err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		line = line[:0]
	}
	return nil
}

// States returns all the states, in order.
func (c *Chain) States() []State {
	states := make([]State, c.Len())
	for i := range states {
		states[i] = State(i)
	}
	return states
}
