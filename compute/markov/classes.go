package markov

import (
	"context"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/mmap"
)

// Class is a communicating class (Definition 1.7). A state that never returns is one of its own.
type Class struct {
	States []State // ascending
	// Closed tells that nothing leaves the class. Its states are then recurrent, and otherwise transient.
	Closed bool
	// Period is 0 for a state that never returns.
	Period int
}

// Absorbing tells whether the class is one state that is never left.
func (c Class) Absorbing() bool { return c.Closed && len(c.States) == 1 }

// Classes divides the states of a chain.
type Classes struct {
	List []Class  // in the order of their first states
	Of   []uint32 // each state's place in List
}

// Irreducible tells whether all states communicate.
func (c Classes) Irreducible() bool { return len(c.List) == 1 }

// Recurrent tells whether a state is recurrent.
func (c Classes) Recurrent(i State) bool { return c.List[c.Of[i]].Closed }

// Classify finds the classes, in time linear in the transitions.
func (c *Chain) Classify(ctx context.Context, env job.Env) (Classes, error) {
	n := c.Len()
	phase := env.Begin("find the classes", int64(n), "states")
	defer phase.End()
	// The class of the start is usually nearly all. Two searches find it, whose cache misses overlap as Tarjan's cannot.
	reached := [2]set{newSet(n), newSet(n)}
	err := job.ForEach(ctx, env.Workers(), 2, func(_, backward int) error {
		g := c.graph
		if backward == 1 {
			g = g.inflow()
		}
		g.reach(reached[backward], c.Start)
		return nil
	})
	if err != nil {
		return Classes{}, err
	}
	root := mmap.Huge[uint32](n)
	for i := range State(n) {
		if reached[0].has(i) && reached[1].has(i) {
			root[i] = c.Start | finished
		}
	}
	c.tarjan(root)
	classes := gather(root)
	for i := State(0); int(i) < n && !classes.Irreducible(); i++ {
		for e := c.start[i]; e < c.start[i+1]; e++ {
			if classes.Of[c.to[e]] != classes.Of[i] {
				classes.List[classes.Of[i]].Closed = false
			}
		}
	}
	depth := make([]int32, n)
	for k, class := range classes.List {
		classes.List[k].Period = c.period(class.States[0], depth, func(j State) bool { return classes.Of[j] == uint32(k) })
	}
	phase.Add(int64(n))
	return classes, ctx.Err()
}

// finished marks a state whose class is known.
const finished = 1 << 31

// tarjan sets each low[i] that is 0 to finished and one state of i's class. On the way, low[i] is the
// earliest time of visit that i is known to lead back to. The stack is a slice, so a long path overflows nothing.
func (g *graph) tarjan(low []uint32) {
	type frame struct{ state, edge, time uint32 }
	var path []frame
	var open []State
	var time uint32
	enter := func(i State) {
		time++
		low[i], path, open = time, append(path, frame{i, g.start[i], time}), append(open, i)
	}
	for first := range State(len(low)) {
		if low[first] == 0 {
			enter(first)
		}
		for len(path) > 0 {
			top := &path[len(path)-1]
			i := top.state
			switch {
			case top.edge == g.start[i+1]:
				for low[i] == top.time {
					low[open[len(open)-1]], open = i|finished, open[:len(open)-1]
				}
				path = path[:len(path)-1]
			case low[g.to[top.edge]] == 0:
				enter(g.to[top.edge])
			default:
				low[i] = min(low[i], low[g.to[top.edge]])
				top.edge++
			}
		}
	}
}

// gather lists the classes from tarjan's result, which it takes over.
func gather(root []uint32) Classes {
	number, sizes := make([]uint32, len(root)), []int{}
	for i, r := range root {
		if r &^= finished; number[r] == 0 {
			sizes = append(sizes, 0)
			number[r] = uint32(len(sizes))
		}
		root[i] = number[r] - 1
		sizes[root[i]]++
	}
	list, members := make([]Class, len(sizes)), mmap.Huge[State](len(root))
	for k, size := range sizes {
		list[k], members = Class{States: members[:0:size], Closed: true}, members[size:]
	}
	for i, k := range root {
		list[k].States = append(list[k].States, State(i))
	}
	return Classes{list, root}
}

// period returns the period of first's class: the greatest common divisor of depth(i) + 1 − depth(j) over its edges.
// Depth starts at 0. Unless the period is 1, it ends as 1 more than the distance from first, for the whole class.
func (g *graph) period(first State, depth []int32, inClass func(State) bool) int {
	var divisor int32
	depth[first] = 1
	for queue := []State{first}; len(queue) > 0 && divisor != 1; queue = queue[1:] {
		to, _ := g.Row(queue[0])
		next := depth[queue[0]] + 1
		for _, j := range to {
			if !inClass(j) {
				continue
			} else if depth[j] == 0 {
				depth[j], queue = next, append(queue, j)
			}
			for rest := next - depth[j]; rest != 0; {
				divisor, rest = rest, divisor%rest
			}
		}
	}
	return int(divisor)
}
