// Package simd holds the vector kernels of the hot loops, and chooses among them by cpuid.
//
// Every kernel has a portable twin in Go. The assembly is written by the generator in ./gen.
// The package uses no cgo.
package simd

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/klauspost/cpuid/v2"
)

// Level is a set of vector instructions.
type Level uint8

// The levels. AVX2 includes FMA, and AVX512 means its F, DQ, BW and VL parts.
const (
	Generic Level = iota
	NEON
	AVX2
	AVX512
)

var levelNames = []string{"generic", "neon", "avx2", "avx512"}

// String returns the name that MARKERN_CPU takes.
func (l Level) String() string { return levelNames[l] }

// bytes returns the size of a vector, which is 0 at the generic level.
func (l Level) bytes() int { return [...]int{NEON: 16, AVX2: 32, AVX512: 64}[l] }

// Levels lists the levels that this machine can run, from Generic up.
func Levels() []Level {
	levels := []Level{Generic}
	switch {
	case runtime.GOARCH == "arm64":
		levels = append(levels, NEON)
	case runtime.GOARCH == "amd64" && cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3):
		levels = append(levels, AVX2)
		if cpuid.CPU.Supports(cpuid.AVX512F, cpuid.AVX512DQ, cpuid.AVX512BW, cpuid.AVX512VL) {
			levels = append(levels, AVX512)
		}
	}
	return levels
}

// Choose returns the best level of this machine that does not pass the one named. An empty name sets no cap.
func Choose(name string) (Level, error) {
	levels := Levels()
	if name == "" {
		return levels[len(levels)-1], nil
	}
	limit := slices.Index(levelNames, strings.ToLower(name))
	if limit < 0 {
		return Generic, fmt.Errorf("MARKERN_CPU is %q: use one of %s", name, strings.Join(levelNames, ", "))
	}
	best := Generic
	for _, l := range levels {
		if int(l) <= limit {
			best = l
		}
	}
	return best, nil
}

var active, errActive = Choose(os.Getenv("MARKERN_CPU"))

// Active returns the level in use: the machine's best, capped by the environment variable MARKERN_CPU.
func Active() Level { return active }

// Err reports a MARKERN_CPU that names no level, in which case Active is Generic.
func Err() error { return errActive }
