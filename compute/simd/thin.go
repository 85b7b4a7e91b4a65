package simd

// A product whose A has few rows uses each element of B only a few times, so that the packing that a BLAS begins
// with takes a quarter of its time. These kernels read B where it lies, and fetch its next part as they go.
var (
	thinNN32 variants[func(c, a, b, next []float32, depth, aStride, bStride, cStride int)]
	thinNT32 variants[func(c, a, b, next []float32, depth, aStride, bStride int)]
)

// Strided is a row-major matrix.
type Strided struct {
	Data   []float32
	Stride int
}

const thinRows = 4

// check panics unless the matrix holds the given shape.
func (m Strided) check(rows, cols int) { _ = m.Data[(rows-1)*m.Stride+cols-1] }

// thinBlock returns the lanes of a vector, and the vectors or rows of B in a block.
func thinBlock() (lanes, width int) {
	if active == AVX512 {
		return 16, 6
	}
	return 8, 3
}

// ThinNN adds A·B to C, where A is m × k and B is k × n, as far as whole blocks reach. It returns how many rows
// and columns of C it has done: none at a level without this kernel.
func ThinNN(m, n, k int, a, b, c Strided) (rows, cols int) {
	lanes, width := thinBlock()
	kernel, step := thinNN32[active], lanes*width
	if rows, cols = m-m%thinRows, n-n%step; kernel == nil || min(rows, cols, k) == 0 {
		return 0, 0
	}
	a.check(rows, k)
	b.check(k, cols)
	c.check(rows, cols)
	const depth = 256 // so that the part of B stays in the level-2 cache, whatever its stride
	for from := 0; from < k; from += depth {
		for j := 0; j < cols; j += step {
			part, next := b.Data[from*b.Stride+j:], from*b.Stride+j+step
			if j+step == cols {
				next = (from + depth) * b.Stride
			}
			for i := 0; i < rows; i += thinRows {
				ahead := part // the first passes each fetch one vector of every row
				if i < thinRows*width {
					ahead = b.Data[min(len(b.Data)-1, next+i/thinRows*lanes):]
				}
				kernel(c.Data[i*c.Stride+j:], a.Data[i*a.Stride+from:], part, ahead, min(depth, k-from), a.Stride, b.Stride, c.Stride)
			}
		}
	}
	return rows, cols
}

// ThinNT is ThinNN for A·Bᵀ, where B is n × k. It does nothing unless k fills whole vectors.
func ThinNT(m, n, k int, a, b, c Strided) (rows, cols int) {
	lanes, width := thinBlock()
	kernel := thinNT32[active]
	if rows, cols = m-m%thinRows, n-n%width; kernel == nil || min(rows, cols, k) == 0 || k%lanes != 0 {
		return 0, 0
	}
	a.check(rows, k)
	b.check(cols, k)
	c.check(rows, cols)
	totals := make([]float32, thinRows*width)
	for j := 0; j < cols; j += width {
		for i := 0; i < rows; i += thinRows {
			ahead := b.Data[min(len(b.Data)-1, (j+width+min(i/thinRows, width-1))*b.Stride):]
			kernel(totals, a.Data[i*a.Stride:], b.Data[j*b.Stride:], ahead, k, a.Stride, b.Stride)
			for r := range thinRows {
				sums := c.Data[(i+r)*c.Stride+j:][:width]
				for at := range sums {
					sums[at] += totals[at*thinRows+r]
				}
			}
		}
	}
	return rows, cols
}
