package markov

import (
	"context"
	"math"
	"slices"

	"github.com/markern/markern/compute/job"
)

type link struct {
	state State
	p     wide
}

// reduction takes states out of a chain one by one, rerouting the paths through each (Grassmann, Taksar and Heyman).
// It never subtracts, so every result is accurate to its own size however slowly the chain mixes.
type reduction struct {
	order []State // as they were taken out
	// For a state k that is out, as they were then: rows[k] is where it leads, columns[k] is its visits
	// for each visit to a predecessor, and stay[k] is the expected steps until it reaches one of rows[k].
	rows, columns [][]link
	stay          []wide

	sources [][]State // of each state's edges; some may be out
	in      []int32   // how many of those are not
	place   []int32   // scratch: 1 more than a state's index in the row of the state that is being taken out
	// The next state is among the cheapest. Queue has each under its cost, and under those that it had before.
	queue    [][]State
	cost     []int32
	cheapest int32

	work, links int
}

// Costs that no queue has.
const kept, out = -1, -2

const bytesPerLink = 96 // in a row and a column, with the slack of append

// reduce takes out every state that is not in keep, from each of which keep must be accessible.
// The edges that leave kept states count only if leaveKept. It returns nil if that takes more than so much work, or too much memory.
func (g *graph) reduce(ctx context.Context, env job.Env, keep set, leaveKept bool, work int) *reduction {
	n := g.Len()
	links := min(8*len(g.to)+1<<24, int(env.Budget()/2/bytesPerLink)-2*n)
	if len(g.to) > links {
		return nil
	}
	r := &reduction{
		rows: make([][]link, n), columns: make([][]link, n), stay: make([]wide, n), sources: make([][]State, n),
		in: make([]int32, n), place: make([]int32, n), cost: make([]int32, n), queue: make([][]State, n+1),
	}
	for i := range State(n) {
		if r.stay[i], r.cost[i] = widen(1), math.MaxInt32; keep.has(i) {
			r.cost[i] = kept
		}
		if leaveKept || !keep.has(i) {
			r.copyRow(g, i)
		}
	}
	for i := range State(n) {
		r.enqueue(i)
	}
	for int(r.cheapest) < len(r.queue) {
		queue := r.queue[r.cheapest]
		if len(queue) == 0 {
			r.cheapest++
			continue
		}
		k := queue[len(queue)-1]
		if r.queue[r.cheapest] = queue[:len(queue)-1]; r.cost[k] == r.cheapest {
			r.takeOut(k)
		}
		if r.work > work || r.links > links || ctx.Err() != nil {
			return nil
		}
	}
	return r
}

// copyRow starts row i, without its loop and with parallel edges merged.
func (r *reduction) copyRow(g *graph, i State) {
	to, p := g.Row(i)
	r.rows[i] = make([]link, 0, len(to))
	for k, j := range to {
		if at := r.place[j]; at > 0 {
			r.rows[i][at-1].p = r.rows[i][at-1].p.plus(widen(p[k]))
		} else if j != i {
			r.connect(i, j, widen(p[k]))
			r.place[j] = int32(len(r.rows[i]))
		}
	}
	for _, j := range to {
		r.place[j] = 0
	}
}

func (r *reduction) connect(i, j State, p wide) {
	r.rows[i], r.sources[j] = append(r.rows[i], link{j, p}), append(r.sources[j], i)
	r.in[j]++
	r.links++
}

// enqueue files a state under the root of the edges that taking it out may create.
func (r *reduction) enqueue(i State) {
	if cost := int32(math.Sqrt(float64(r.in[i]) * float64(len(r.rows[i])))); r.cost[i] >= 0 && cost != r.cost[i] {
		r.cost[i], r.cheapest, r.queue[cost] = cost, min(r.cheapest, cost), append(r.queue[cost], i)
	}
}

func (r *reduction) takeOut(k State) {
	r.order, r.cost[k] = append(r.order, k), out
	row, leaving := r.rows[k], wide{}
	for _, l := range row {
		leaving = leaving.plus(l.p)
	}
	r.stay[k] = r.stay[k].over(leaving)
	for at, l := range row {
		row[at].p, r.place[l.state] = l.p.over(leaving), int32(at+1)
	}
	merged := make([]State, len(row)) // 1 more than the last source that already had each edge
	for _, i := range r.sources[k] {
		if r.cost[i] != out {
			r.columns[k] = append(r.columns[k], link{i, r.reroute(i, k, merged).over(leaving)})
			r.enqueue(i)
		}
	}
	for _, l := range row {
		r.place[l.state] = 0
		r.in[l.state]--
		r.enqueue(l.state)
	}
	r.sources[k] = nil
}

// reroute replaces the edge from i to k by edges to where k leads, and returns its probability.
func (r *reduction) reroute(i, k State, merged []State) wide {
	own, onward, at := r.rows[i], r.rows[k], 0
	for own[at].state != k {
		at++
	}
	p := own[at].p
	own[at], own = own[len(own)-1], own[:len(own)-1]
	for at, l := range own {
		if place := r.place[l.state]; place > 0 {
			own[at].p, merged[place-1] = l.p.plus(p.times(onward[place-1].p)), i+1
		}
	}
	r.rows[i], r.stay[i] = own, r.stay[i].plus(p.times(r.stay[k]))
	for at, l := range onward {
		if merged[at] != i+1 && l.state != i {
			r.connect(i, l.state, p.times(l.p))
		}
	}
	r.work += len(own) + len(onward)
	return p
}

// eliminate returns the invariant distribution of an irreducible graph, or nil if reduce gives up.
func (g *graph) eliminate(ctx context.Context, env job.Env, work int) []float64 {
	r := g.reduce(ctx, env, newSet(g.Len(), 0), true, work)
	if r == nil {
		return nil
	}
	visits, total := make([]wide, g.Len()), widen(1)
	visits[0] = total
	for _, k := range slices.Backward(r.order) {
		visits[k] = dot(r.columns[k], visits)
		total = total.plus(visits[k])
	}
	pi := make([]float64, len(visits))
	for i, v := range visits {
		pi[i] = v.over(total).float()
	}
	return pi
}

func dot(links []link, x []wide) (sum wide) {
	for _, l := range links {
		sum = sum.plus(l.p.times(x[l.state]))
	}
	return sum
}
