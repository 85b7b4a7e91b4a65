package markov

import "slices"

// A focus has up to one in focusShare of the edges, and sweeps them focusSweeps times for each sweep of the whole.
const focusShare, focusSweeps = 64, 24

// focus is the states that are slowest to forget the start. In a real chain those are a few small and
// nearly closed groups, such as the rows of a table in a text. They fit in the cache, so sweeping them often costs little.
type focus struct {
	states []State
	inflow *graph // their rows
}

// newFocus picks the states with the largest gaps between an iteration's two starts.
func newFocus(inflow *graph, gaps []float64) *focus {
	room := len(inflow.to) / focusShare
	f := &focus{inflow: newGraph(0, room)}
	for _, j := range Top(gaps, room) {
		if edges := inflow.degree(State(j)); edges <= room {
			f.states, room = append(f.states, State(j)), room-edges
		}
	}
	slices.Sort(f.states)
	for _, j := range f.states {
		sources, p := inflow.Row(j)
		f.inflow.to, f.inflow.p = append(f.inflow.to, sources...), append(f.inflow.p, p...)
		f.inflow.endRow()
	}
	return f
}

func (f *focus) sweep(x [][2]float64) {
	for range focusSweeps {
		for k, j := range f.states {
			var first, second float64
			sources, p := f.inflow.Row(State(k))
			for e, i := range sources {
				first, second = first+p[e]*x[i][0], second+p[e]*x[i][1]
			}
			x[j] = [2]float64{first, second}
		}
	}
}
