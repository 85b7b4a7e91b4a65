package simd

import "unsafe"

var (
	extremes32 = variants[func(_, _, _, _, _, _, _ []float32, _, _ float32)]{Generic: extremesGo[float32]}
	extremes64 = variants[func(_, _, _, _, _, _, _ []float64, _, _ float64)]{Generic: extremesGo[float64]}
	partner32  = variants[func(_, _, _, _, _, _ []float32, _, _ float32)]{Generic: partnerGo[float32]}
	partner64  = variants[func(_, _, _, _, _, _ []float64, _, _ float64)]{Generic: partnerGo[float64]}
)

const (
	// MaxPairs is the most rows of a Pairs. A row's number travels in the last bits of its score, so scores that
	// differ only there, by 10⁻⁴ of their size in float32, count as equal.
	MaxPairs = 1 << 10
	// Barred is minus the offset of a row that may not move. An infinity has no last bits to spare.
	Barred = 1e30
	// Flat stands in for a curvature that is not positive.
	Flat = 1e-12
)

// Pairs holds the two loops of sequential minimal optimisation. A row's score for rising is G + Up, and for
// falling Down − G. The slices, and the kernel's rows that the methods take, have a Padded length.
type Pairs[T Float] struct {
	G, Up, Down, Diagonal []T

	rows, width int // width counts the lanes of a vector
	tags        []T
	lanes       [32]T
	extremes    func(lanes, tags, g, down, a, b, up []T, step, shift T)
	partner     func(lanes, tags, g, down, row, diagonal []T, high, own T)
}

// NewPairs returns so many rows, all barred.
func NewPairs[T Float](rows int) *Pairs[T] {
	if rows > MaxPairs {
		panic("simd: too many rows to pair")
	}
	n := Padded(rows)
	all := make([]T, 5*n)
	p := &Pairs[T]{G: all[:n], Up: all[n : 2*n], Down: all[2*n : 3*n], Diagonal: all[3*n : 4*n], tags: all[4*n:], rows: rows}
	for t := range n {
		p.Up[t], p.Down[t], *lastBits(&p.tags[t]) = -Barred, -Barred, uint16(t)
	}
	p.width = max(1, active.bytes()/int(unsafe.Sizeof(T(0))))
	p.extremes = pick[func(_, _, _, _, _, _, _ []T, _, _ T)](&extremes32, &extremes64)
	p.partner = pick[func(_, _, _, _, _, _ []T, _, _ T)](&partner32, &partner64)
	return p
}

func lastBits[T Float](x *T) *uint16 { return (*uint16)(unsafe.Pointer(x)) }

// Step adds step·(b − a) + shift to G, and returns the rows with the best scores for rising and for falling.
func (p *Pairs[T]) Step(a, b []T, step, shift T) (rising, falling int) {
	p.extremes(p.lanes[:], p.tags, p.G, p.Down, a[:len(p.G)], b[:len(p.G)], p.Up, step, shift)
	return p.winner(p.lanes[:p.width]), p.winner(p.lanes[p.width : 2*p.width])
}

// Partner returns the row that gains most, slope²/curvature, by falling while row i rises.
func (p *Pairs[T]) Partner(i int, row []T) int {
	p.partner(p.lanes[:], p.tags, p.G, p.Down, row[:len(p.G)], p.Diagonal, p.G[i]+p.Up[i], p.Diagonal[i])
	return p.winner(p.lanes[:p.width])
}

func (p *Pairs[T]) winner(lanes []T) int {
	best := lanes[0]
	for _, v := range lanes[1:] {
		best = max(best, v)
	}
	return min(int(*lastBits(&best))%MaxPairs, p.rows-1)
}

// tagged returns a value that holds nothing but a row's number.
func tagged[T Float](row int) (x T) {
	*lastBits(&x) = uint16(row)
	return x
}

func extremesGo[T Float](lanes, _, g, down, a, b, up []T, step, shift T) {
	high, low, rising, falling := T(-Barred), T(-Barred), 0, 0
	for t := range g {
		g[t] += step*(b[t]-a[t]) + shift
		if v := g[t] + up[t]; v > high {
			high, rising = v, t
		}
		if v := down[t] - g[t]; v > low {
			low, falling = v, t
		}
	}
	lanes[0], lanes[1] = tagged[T](rising), tagged[T](falling)
}

func partnerGo[T Float](lanes, _, g, down, row, diagonal []T, high, own T) {
	best, partner := T(0), 0
	for t := range g {
		if slope := down[t] - g[t] + high; slope > 0 {
			if gain := slope * slope / max(diagonal[t]+own-2*row[t], Flat); gain > best {
				best, partner = gain, t
			}
		}
	}
	lanes[0] = tagged[T](partner)
}
