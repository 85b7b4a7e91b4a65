package job

import "github.com/markern/markern/internal/tiny"

// ForItems returns e with no more threads than so many items, of a few milliseconds each, keep busy.
// A worker takes several items' time to fault its buffers in, so more would cost memory and gain nothing.
func (e Env) ForItems(items int) Env {
	e.Threads = min(e.Workers(), max(2, items/tiny.Or(24, 1)))
	return e
}

// LightWorkers returns how many workers of perWorker bytes each leave three quarters of the budget to the data.
func (e Env) LightWorkers(perWorker int64) int {
	return int(min(int64(e.Workers()), max(1, e.Budget()/4/perWorker)))
}
