package markov

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/mmap"
)

const (
	stages    = 32   // in a sweep; each sees the results of those before it, as in Gauss-Seidel
	pieceSize = 4096 // states that a worker takes at a time
	damping   = 0.05 // the share of its old value that a state keeps, without which a sweep can cycle
	round     = 5    // sweeps between two checks
	warmUp    = 20   // sweeps before the focus is chosen
)

// iteration seeks the invariant distribution of an irreducible graph from two very different starts at once.
// A slow chain has a tiny residual long before it is right, but the two meet only once it has forgotten both.
// They share their cache lines, so the second costs little.
type iteration struct {
	graph, inflow *graph
	owner         []State // the row of each of inflow's entries, so that the hot loop has no branch
	cuts          []int   // between stages
	x, next       [][2]float64
	focus         *focus
	damping       float64
	workers       int
	sweeps        int
}

// newIteration starts an iteration, whose stages end at least at each of cuts. The last is the number of states.
func newIteration(g *graph, cuts []int, workers int) *iteration {
	n, inflow := g.Len(), g.inflow()
	it := &iteration{graph: g, inflow: inflow, owner: mmap.Huge[State](len(inflow.to)), cuts: []int{0}, x: mmap.Huge[[2]float64](n), workers: workers}
	it.next = make([][2]float64, n/stages+1)
	if len(cuts) == 1 { // the phases of a periodic graph need none, and it would set them ringing
		it.damping = damping
	}
	for _, cut := range cuts {
		for at := it.cuts[len(it.cuts)-1]; at < cut; {
			at = min(cut, at+len(it.next))
			it.cuts = append(it.cuts, at)
		}
	}
	random := rand.NewPCG(1, 1)
	for j := range it.x {
		u := float64(random.Uint64()>>11 + 1)
		it.x[j] = [2]float64{1, 0x1p106 / (u * u)} // so heavy a tail puts nearly all on a few states
		for e := inflow.start[j]; e < inflow.start[j+1]; e++ {
			it.owner[e] = State(j)
		}
	}
	return it
}

// run sweeps until the two starts agree and the residual is small, or until so many sweeps are done in all.
func (it *iteration) run(ctx context.Context, phase *job.Phase, sweeps int, relative bool) (agreed bool, err error) {
	for !agreed && it.sweeps < sweeps {
		for k, end := range it.cuts[1:] {
			if err := it.update(ctx, it.cuts[k], end); err != nil {
				return false, err
			}
		}
		if phase.Add(1); it.focus != nil {
			it.focus.sweep(it.x)
		}
		it.sweeps++
		agreed = it.sweeps%round == 0 && it.agree(relative) && it.graph.residual(it.distribution()) < Tolerance/10
		if it.sweeps == warmUp && !agreed {
			it.focus = newFocus(it.inflow, it.gaps())
		}
	}
	return agreed, nil
}

// inPieces calls f in parallel, on ranges that together reach from first to end.
func inPieces(ctx context.Context, workers, first, end int, f func(lo, hi int)) error {
	return job.ForEach(ctx, workers, (end-first+pieceSize-1)/pieceSize, func(_, k int) error {
		f(first+k*pieceSize, min(end, first+(k+1)*pieceSize))
		return nil
	})
}

// update renews the states of one stage.
func (it *iteration) update(ctx context.Context, first, end int) error {
	err := inPieces(ctx, it.workers, first, end, func(lo, hi int) {
		clear(it.next[lo-first : hi-first])
		from, to := it.inflow.start[lo], it.inflow.start[hi]
		pull(it.next, it.x, it.owner[from:to], it.inflow.to[from:to], it.inflow.p[from:to], State(first))
	})
	if err != nil {
		return err
	}
	return inPieces(ctx, it.workers, first, end, func(lo, hi int) {
		keep := it.damping
		for k, next := range it.next[lo-first : hi-first] {
			x := &it.x[lo+k]
			x[0], x[1] = keep*x[0]+(1-keep)*next[0], keep*x[1]+(1-keep)*next[1]
		}
	})
}

// pull adds p[e]·x[source[e]] to next[owner[e]−first] for each e.
func pull(next, x [][2]float64, owner, source []State, p []float64, first State) {
	owner, p = owner[:len(source)], p[:len(source)]
	for e, i := range source {
		from, sum := &x[i], &next[owner[e]-first]
		sum[0] += p[e] * from[0]
		sum[1] += p[e] * from[1]
	}
}

// scales returns what makes each of the two sum to 1.
func (it *iteration) scales() (a, b float64) {
	for _, x := range it.x {
		a, b = a+x[0], b+x[1]
	}
	return 1 / a, 1 / b
}

// agree tells whether the two distributions lie within Tolerance: in L1 or, if relative, at each state for its size.
func (it *iteration) agree(relative bool) bool {
	a, b := it.scales()
	distance := 0.0
	for _, x := range it.x {
		gap := math.Abs(a*x[0] - b*x[1])
		if distance += gap; !(distance <= Tolerance) || relative && gap > Tolerance*a*x[0]+0x1p-1000 {
			return false
		}
	}
	return true
}

// gaps returns how far apart the two distributions are at each state, for its size.
func (it *iteration) gaps() []float64 {
	gaps := make([]float64, len(it.x))
	a, b := it.scales()
	for i, x := range it.x {
		gaps[i] = math.Abs(a*x[0]-b*x[1]) / (a*x[0] + b*x[1])
	}
	return gaps
}

func (it *iteration) distribution() []float64 {
	pi := mmap.Huge[float64](len(it.x))
	scale, _ := it.scales()
	for i, x := range it.x {
		pi[i] = scale * x[0]
	}
	return pi
}
