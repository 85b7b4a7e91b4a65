//go:build race

package embed

// Training races on the vectors by design, so under the race detector it takes one thread.
const hogwildThreads = 1
