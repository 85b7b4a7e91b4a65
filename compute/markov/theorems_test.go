package markov

import (
	"math"
	"math/big"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/markern/markern/internal/testkit"
)

var solvers = []Solver{{}, {Only: Iteration, Sweeps: 1_000_000}}

// Lemma 1.4, and the renewal equation of Theorem 1.12.
func TestStepsAreMatrixPowersAndRenew(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, n := anyChain(t), rapid.IntRange(1, 12).Draw(t, "steps")
		i, j := anyState(t, c), anyState(t, c)
		near(t, "Pⁿ[i, j]", law(t, c, i, n)[j], power(c, n).At(int(i), int(j)))
		f, err := c.FirstPassage(ctx, i, []State{j}, n)
		testkit.Must(t, err)
		renewed := 0.0
		for k := 1; k <= n; k++ {
			renewed += f[k-1] * law(t, c, j, n-k)[j]
		}
		near(t, "the renewal sum", renewed, law(t, c, i, n)[j])
	})
}

// Definitions 1.6 to 1.10, and Corollary 1.14.
func TestClassesFollowTheirDefinitions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := anyChain(t)
		n, p := c.Len(), dense(c)
		classes, _ := analyse(t, c, Solver{})
		accessible, step, periods := power(c, 0), power(c, 0), make([]big.Int, n)
		for m := range 3 * n {
			step.Mul(step, p)
			accessible.Add(accessible, step)
			for i := range n {
				if step.At(i, i) > 0 {
					periods[i].GCD(nil, nil, &periods[i], big.NewInt(int64(m+1)))
				}
			}
		}
		for i := range n {
			class, returns := classes.List[classes.Of[i]], passage(t, c, Solver{}, State(i), State(i)).Probability
			if class.Period != int(periods[i].Int64()) || class.Closed != (returns == 1) || class.Absorbing() != (p.At(i, i) == 1) {
				t.Fatalf("state %d has period %v and returns with %v, but its class is %+v", i, &periods[i], returns, class)
			}
			for j := range n {
				if slices.Contains(class.States, State(j)) != (accessible.At(i, j) > 0 && accessible.At(j, i) > 0) {
					t.Fatalf("states %d and %d are classed wrongly", i, j)
				}
			}
		}
	})
}

// Proposition 1.16 and Theorems 1.17, 1.18 and 1.20, by each method, and beside a dense solve.
func TestInvariantDistributions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, solver := anyChain(t), rapid.SampledFrom(solvers).Draw(t, "solver")
		_, invariants := analyse(t, c, solver)
		if len(invariants) == 0 {
			t.Fatal("no invariant distribution")
		}
		p, limit := dense(c), power(c, 1<<20)
		for _, v := range invariants {
			// (I − P + 1)ᵀπ = 1
			n := len(v.States)
			system, want := mat.NewDense(n, n, nil), &mat.VecDense{}
			system.Apply(func(a, b int, _ float64) float64 {
				return float64(2-min(1, (a-b)*(a-b))) - p.At(int(v.States[b]), int(v.States[a]))
			}, system)
			testkit.Must(t, want.SolveVec(system, mat.NewVecDense(n, slices.Repeat([]float64{1}, n))))
			if !v.Converged || floats.Distance(v.Probabilities, want.RawVector().Data, 1) > 1e-7 {
				t.Fatalf("got %+v, want %v", v, want.RawVector().Data)
			}
			for a, j := range v.States {
				moved := 0.0
				for b, i := range v.States {
					moved += v.Probabilities[b] * p.At(int(i), int(j))
				}
				near(t, "1 + πP − π", 1+moved-v.Probabilities[a], 1)
				near(t, "the return time", passage(t, c, solver, j, j).Time, 1/want.AtVec(a))
				if v.Period == 1 {
					near(t, "the limit of Pⁿ", limit.At(int(v.States[0]), int(j)), want.AtVec(a))
				}
			}
		}
	})
}

// Theorem 1.13, and the fundamental matrix (I − Q)⁻¹.
func TestPassagesAgreeWithDenseSolves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, solver := anyChain(t), rapid.SampledFrom(solvers).Draw(t, "solver")
		classes, _ := analyse(t, c, Solver{})
		n, p, from, target := c.Len(), dense(c), anyState(t, c), anyState(t, c)
		fundamental := func(stop func(State) bool) *mat.Dense {
			m := power(c, 0)
			m.Apply(func(i, j int, v float64) float64 {
				if stop(State(j)) {
					return v
				}
				return v - p.At(i, j)
			}, m)
			testkit.Must(t, m.Inverse(m))
			return m
		}
		// A closed class without the target never leads to it.
		visits := fundamental(func(j State) bool { return j == target || classes.Recurrent(j) && classes.Of[j] != classes.Of[target] })
		want := Hitting{mat.Dot(visits.RowView(int(from)), p.ColView(int(target))), mat.Sum(visits.RowView(int(from)))}
		if want.Probability < 1-1e-11 {
			want.Time = math.Inf(1)
		}
		all, err := c.Hitting(ctx, env, []State{target})
		testkit.Must(t, err)
		for _, got := range []Hitting{all[from], passage(t, c, solver, from, target).Hitting} {
			near(t, "the hitting probability", got.Probability, want.Probability)
			near(t, "the hitting time", got.Time, want.Time)
		}
		if classes.Recurrent(from) {
			return
		}
		absorbed := passage(t, c, solver, from, slices.DeleteFunc(c.States(), func(i State) bool { return !classes.Recurrent(i) })...)
		visits = fundamental(classes.Recurrent)
		for j := range n {
			near(t, "the expected visits", absorbed.Visits[j], visits.At(int(from), j))
		}
		near(t, "the absorption probabilities' sum", floats.Sum(absorbed.Arrivals), 1)
		near(t, "Σ Pⁿ[i, i]", absorbed.Visits[from], 1/(1-passage(t, c, solver, from, from).Probability))
	})
}

// Theorem 1.23; Proposition 1.5; and Theorem 1.22, for the times at which the chain enters state 0 from state 1.
func TestALongWalkHasTheChainsLaws(t *testing.T) {
	weights := [][]float64{{1, 2, 1}, {3, 0, 1}, {1, 1, 6}}
	c := chainOf(t, 3, func(i int, add func(int, float64)) {
		for j, w := range weights[i] {
			add(j, w)
		}
	})
	const n = 400_000
	_, invariants := analyse(t, c, Solver{})
	pi, p := invariants[0].Probabilities, dense(c)
	shares, err := c.Simulate(ctx, 0, n, 7)
	testkit.Must(t, err)
	var path []State
	for i := range c.Walk(0, 7) {
		if path = append(path, i); len(path) == n+3 {
			break
		}
	}
	var pairs, spaced, restarted [3][3]float64
	surprise := 0.0
	for k, i := range path[:n] {
		pairs[i][path[k+1]]++
		surprise -= math.Log(p.At(int(i), int(path[k+1])))
		if path[k+1] == 2 {
			spaced[i][path[k+3]]++
		} else if i == 1 {
			restarted[path[k+2]][path[k+3]]++
		}
	}
	about := func(what string, got, want float64) {
		if math.Abs(got-want) > 0.005 {
			t.Errorf("%s is %v, want %v", what, got, want)
		}
	}
	about("the entropy rate", invariants[0].EntropyRate, surprise/n)
	for i := range 3 {
		about("N(i)/n", shares[i], pi[i])
		for j := range 3 {
			about("N(i, j)/n", pairs[i][j]/n, pi[i]*p.At(i, j))
			about("N(i, j)/N(i)", pairs[i][j]/floats.Sum(pairs[i][:]), p.At(i, j))
			about("P(X₀ = i, X₁ = 2, X₃ = j)", spaced[i][j]/n, pi[i]*p.At(i, 2)*law(t, c, 2, 2)[j])
			about("the law after a stopping time", restarted[i][j]/pairs[1][0], p.At(0, i)*p.At(i, j))
		}
	}
}
