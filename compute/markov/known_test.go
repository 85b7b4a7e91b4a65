package markov

import (
	"errors"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/combin"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/internal/testkit"
)

func ruin(t *testing.T, goal int, p float64) *Chain {
	return chainOf(t, goal+1, func(i int, add func(int, float64)) {
		if i%goal != 0 {
			add(i+1, p)
			add(i-1, 1-p)
		}
	})
}

func TestGamblersRuin(t *testing.T) {
	const goal = 30
	for _, p := range []float64{0.5, 0.4, 0.9} {
		c := ruin(t, goal, p)
		wins, err := c.Hitting(ctx, env, []State{goal})
		testkit.Must(t, err)
		for i := 1.0; i < goal; i++ {
			win, duration := i/goal, i*(goal-i)
			if odds := (1 - p) / p; p != 0.5 {
				win = (1 - math.Pow(odds, i)) / (1 - math.Pow(odds, goal))
				duration = (i - goal*win) / (1 - 2*p)
			}
			game := passage(t, c, Solver{}, State(i), 0, goal)
			near(t, "the chance to win", game.Arrivals[goal], win)
			near(t, "the chance to hit the goal", wins[int(i)].Probability, win)
			near(t, "the duration", game.Time, duration)
		}
	}
}

// The ends of the larger urn lie far below the least float64.
func TestEhrenfestUrn(t *testing.T) {
	for _, balls := range []int{1, 10, 100, 5000} {
		c := chainOf(t, balls+1, func(i int, add func(int, float64)) {
			add(min(i+1, balls), float64(balls-i))
			add(max(i-1, 0), float64(i))
		})
		classes, invariants := analyse(t, c, Solver{})
		if !classes.Irreducible() || classes.List[0].Period != 2 || !invariants[0].Converged {
			t.Fatalf("%d balls: %+v", balls, invariants)
		}
		for i, p := range invariants[0].Probabilities {
			near(t, "π", p, math.Exp(combin.LogGeneralizedBinomial(float64(balls), float64(i))-float64(balls)*math.Ln2))
		}
		if balls <= 100 {
			near(t, "the time until the urn is empty again", passage(t, c, Solver{}, 0, 0).Time, math.Ldexp(1, balls))
		}
	}
}

func TestCycles(t *testing.T) {
	for _, n := range []int{3, 8, 101} {
		for _, back := range []float64{0, 1} {
			c := chainOf(t, n, func(i int, add func(int, float64)) { add((i+1)%n, 1); add((i+n-1)%n, back) })
			period, crossing := n, 2
			if back > 0 {
				period, crossing = 2-n%2, 2*(n-2)
			}
			for _, solver := range solvers {
				_, invariants := analyse(t, c, solver)
				v := invariants[0]
				near(t, "the period", float64(v.Period), float64(period))
				near(t, "the least π", slices.Min(v.Probabilities), 1/float64(n))
				near(t, "the entropy rate", v.EntropyRate, back*math.Ln2)
				near(t, "the time to go two steps round", passage(t, c, solver, 0, 2).Time, float64(crossing))
			}
		}
	}
}

func TestAPathOfAMillionStates(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	const n = 1_000_000
	oneWay := chainOf(t, n, func(i int, add func(int, float64)) { add(min(i+1, n-1), 1) })
	if classes, invariants := analyse(t, oneWay, Solver{}); len(classes.List) != n || len(invariants) != 1 || invariants[0].States[0] != n-1 {
		t.Fatalf("%d classes, and %+v", len(classes.List), invariants)
	}
	near(t, "the time to cross", passage(t, oneWay, Solver{}, 0, n-1).Time, n-1)
	// This one needs about 10¹² steps to mix.
	bothWays := chainOf(t, n, func(i int, add func(int, float64)) { add(min(i+1, n-1), 1+1e-6); add(max(i-1, 0), 1) })
	_, invariants := analyse(t, bothWays, Solver{})
	near(t, "the ratio of the ends", invariants[0].Probabilities[n-1]/invariants[0].Probabilities[0], math.Pow(1+1e-6, n-1))
}

// tangle is two random graphs, whose edges go both ways, joined by one edge of the given weight. So π is in proportion to each state's weight.
func tangle(t *testing.T, half int, bridge float64) (c *Chain, pi []float64) {
	random, edges, pi := rand.New(rand.NewPCG(1, 2)), []Edge{}, make([]float64, 2*half)
	join := func(i, j int, weight float64) {
		edges = append(edges, Edge{State(i), State(j), weight}, Edge{State(j), State(i), weight})
		pi[i] += weight
		pi[j] += weight
	}
	for i := range 2 * half {
		for range 4 {
			join(i, i/half*half+random.IntN(half), float64(1+9*(i/half)))
		}
		if bridge == 1 || i == 0 {
			join(i, (i+half)%(2*half), bridge)
		}
	}
	c, err := New(make([]string, 2*half), edges, Weights)
	testkit.Must(t, err)
	floats.Scale(1/floats.Sum(pi), pi)
	return c, pi
}

func TestASlowChainIsRightOrSaysThatItIsNot(t *testing.T) {
	c, pi := tangle(t, 500, 1e-13)
	if _, v := analyse(t, c, Solver{}); !v[0].Converged || floats.Distance(v[0].Probabilities, pi, 1) > 1e-12 {
		t.Errorf("%s is off by %v", v[0].Method, floats.Distance(v[0].Probabilities, pi, 1))
	}
	// The residual alone would pass this estimate, though it is far out.
	stalled := Solver{Only: Iteration, Sweeps: 600}
	if _, v := analyse(t, c, stalled); v[0].Converged || v[0].Residual > Tolerance || floats.Distance(v[0].Probabilities, pi, 1) < 0.1 {
		t.Errorf("converged is %v, with the residual %v", v[0].Converged, v[0].Residual)
	}
	if _, err := c.Passage(ctx, env, 1, []State{2}, stalled); !errors.Is(err, ErrNotConverged) {
		t.Errorf("the passage gave %v", err)
	}
}

func TestIterationDoesNotDependOnThreads(t *testing.T) {
	c, pi := tangle(t, 70_000, 1)
	classes, want := analyse(t, c, Solver{})
	got, err := c.Invariants(ctx, job.Env{Threads: 1}, classes, Solver{})
	testkit.Must(t, err)
	if got[0].Method != Iteration || !slices.Equal(got[0].Probabilities, want[0].Probabilities) || floats.Distance(got[0].Probabilities, pi, 1) > 1e-8 {
		t.Errorf("%s is off by %v, or depends on the threads", got[0].Method, floats.Distance(got[0].Probabilities, pi, 1))
	}
}

func TestALongPeriodDoesNotSlowIteration(t *testing.T) {
	const layers, width = 500, 8
	random := rand.New(rand.NewPCG(1, 2))
	c := chainOf(t, layers*width, func(i int, add func(int, float64)) {
		for k := range width {
			add((i+layers-1)%layers+k*layers, 1+random.Float64())
		}
	})
	if _, v := analyse(t, c, Solver{Only: Iteration, Sweeps: 200}); !v[0].Converged || v[0].Period != layers {
		t.Errorf("period %d, residual %v", v[0].Period, v[0].Residual)
	}
}
