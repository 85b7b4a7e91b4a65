package simd

var (
	dots32     = variants[func(table []float32, ids []uint32, x, dst []float32)]{Generic: dotsGo}
	gather32   = variants[func(table []float32, ids []uint32, weights, sum []float32)]{Generic: gatherGo}
	scatter32  = variants[func(table []float32, ids []uint32, weights, x []float32)]{Generic: scatterGo}
	exchange32 = variants[func(table []float32, ids []uint32, weights, x, sum []float32)]{Generic: exchangeGo}
	prefetch32 = variants[func(table []float32, ids []uint32, width int)]{Generic: func([]float32, []uint32, int) {}}
)

// Padded rounds a length up to whole vectors, and so to whole cache lines.
func Padded(n int) int { return whole(n + 15) }

// Table is a matrix whose rows are picked by id, as word vectors are. Its width is a Padded length.
//
// A row that ids names twice counts twice.
type Table struct {
	Width int
	Data  []float32
}

// Row returns one row, without copying.
func (t *Table) Row(id uint32) []float32 { return t.Data[int(id)*t.Width:][:t.Width] }

func (t *Table) check(ids []uint32) {
	var highest uint32
	for _, id := range ids {
		highest = max(highest, id)
	}
	if t.Width != whole(t.Width) || (int(highest)+1)*t.Width > len(t.Data) {
		panic("simd: the table lacks a row, or is not padded")
	}
}

// Dots sets dst[i] = x·row(ids[i]).
func (t *Table) Dots(dst []float32, ids []uint32, x []float32) {
	t.check(ids)
	dots32[active](t.Data, ids, x[:t.Width], dst[:len(ids)])
}

// Gather sets sum += Σ weights[i]·row(ids[i]).
func (t *Table) Gather(sum []float32, ids []uint32, weights []float32) {
	t.check(ids)
	gather32[active](t.Data, ids, weights[:len(ids)], sum[:t.Width])
}

// Scatter sets row(ids[i]) += weights[i]·x.
func (t *Table) Scatter(ids []uint32, weights, x []float32) {
	t.check(ids)
	scatter32[active](t.Data, ids, weights[:len(ids)], x[:t.Width])
}

// Exchange is Gather and then Scatter for each row in turn, in one pass. If sum is x, the rows get x as it was.
func (t *Table) Exchange(sum []float32, ids []uint32, weights, x []float32) {
	t.check(ids)
	exchange32[active](t.Data, ids, weights[:len(ids)], x[:t.Width], sum[:t.Width])
}

// Prefetch starts loading rows into the cache. It never faults, so it needs no check.
func (t *Table) Prefetch(ids []uint32) { prefetch32[active](t.Data, ids, t.Width) }

func dotsGo(table []float32, ids []uint32, x, dst []float32) {
	for i, id := range ids {
		var dot float32
		for j, v := range table[int(id)*len(x):][:len(x)] {
			dot += v * x[j]
		}
		dst[i] = dot
	}
}

func gatherGo(table []float32, ids []uint32, weights, sum []float32) {
	for i, id := range ids {
		for j, v := range table[int(id)*len(sum):][:len(sum)] {
			sum[j] += weights[i] * v
		}
	}
}

func scatterGo(table []float32, ids []uint32, weights, x []float32) {
	for i, id := range ids {
		row := table[int(id)*len(x):][:len(x)]
		for j, v := range x {
			row[j] += weights[i] * v
		}
	}
}

func exchangeGo(table []float32, ids []uint32, weights, x, sum []float32) {
	for from := 0; from < len(x); from += 16 {
		held, total := [16]float32(x[from:]), (*[16]float32)(sum[from:])
		for i, id := range ids {
			row := (*[16]float32)(table[int(id)*len(x)+from:])
			for j, v := range row {
				total[j] += weights[i] * v
				row[j] = v + weights[i]*held[j]
			}
		}
	}
}
