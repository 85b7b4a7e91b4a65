//go:build !race

package embed

const hogwildThreads = 2
