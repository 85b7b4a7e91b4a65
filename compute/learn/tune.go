package learn

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/solve"
)

// Search records the choice of the settings.
type Search struct {
	// Method is how rows were held out, and Metric what Score measures; lower is better.
	Method string  `json:"method"`
	Metric string  `json:"metric"`
	Score  float64 `json:"score"`
	// Trials are in order of γ, and then of alpha.
	Trials []Trial `json:"trials"`
	// Gamma and Alphas are the choice.
	Gamma  float64   `json:"-"`
	Alphas []float64 `json:"-"`
}

// Trial is the validation score of one setting.
type Trial struct {
	Gamma float64 `json:"gamma,omitempty"`
	Alpha float64 `json:"alpha"`
	Score float64 `json:"score"`
	// Targets parts the score by target.
	Targets []float64 `json:"-"`
}

// tuner searches for the settings.
type tuner struct {
	*problem
	// all is the rows that the search uses. Without splits it is scored by leave-one-out.
	all    *problem
	splits []split
	given  []float64
	trials map[float64][]Trial // by γ
	phase  *job.Phase
}

// settle fixes the kernel's γ and returns the penalty, by validation if either is left open.
// The search for γ starts from gamma.
func (p *problem) settle(groups []int, gamma float64) ([]float64, *Search) {
	t := &tuner{problem: p, given: p.alphas(p.total()), trials: map[float64][]Trial{}}
	open := p.Kernel.Kind.UsesGamma() && p.Kernel.Gamma == 0
	if p.Settled() && p.Folds == 0 && (p.Validation == nil || p.Solver == Descent) { // a descent scores itself
		return t.given, nil
	}
	s, err := new(Search), error(nil)
	if p.Workspace != nil {
		s, err = job.Track[Search](p.Workspace, "search")
		p.run.Fail(err)
	}
	if p.run.Err() == nil && s.Alphas == nil {
		*s = t.search(groups, gamma, open)
	}
	if p.run.Err() != nil {
		return nil, nil
	}
	p.Kernel.Gamma = s.Gamma
	p.run.Notef("the best of %d settings has the %s %.6g", len(s.Trials), s.Metric, s.Score)
	return s.Alphas, s
}

func (t *tuner) search(groups []int, gamma float64, open bool) Search {
	s := Search{Method: t.plan(groups, open), Metric: t.metric()}
	t.run.Notef("choosing the settings by %s", s.Method)
	var end func()
	t.phase, end = t.run.Begin("validation", 0, "settings")
	defer end()
	switch {
	case !open:
		t.try(t.Kernel.Gamma)
	case len(t.Gammas) > 0:
		t.try(t.Gammas...)
	default:
		t.climb(gamma)
	}
	if t.run.Err() != nil {
		return s
	}
	s.Gamma = t.bestGamma()
	s.Alphas, s.Score = t.best(t.trials[s.Gamma])
	for _, gamma := range slices.Sorted(maps.Keys(t.trials)) {
		s.Trials = append(s.Trials, t.trials[gamma]...)
	}
	return s
}

// climb walks γ by factors of 4 while the score improves, then tries the factors of 2 beside the best.
func (t *tuner) climb(start float64) {
	if t.splits == nil { // cheap, and a wide look guards against a second valley
		t.try(start/64, start/16, start/4, start, start*4, start*16)
	} else {
		t.try(start)
		t.try(start * 4)
	}
	for _, factor := range []float64{4, 0.25, 2} {
		for t.run.Err() == nil {
			from := t.bestGamma()
			_, before := t.best(t.trials[from])
			if factor == 2 {
				t.try(from*2, from/2)
				break
			}
			t.try(from * factor)
			if _, now := t.best(t.trials[t.bestGamma()]); now >= before*(1-worthwhile) || math.Abs(math.Log2(from/start)) > 16 {
				break
			}
		}
	}
}

// worthwhile is the least gain in the score that is worth another step.
const worthwhile = 1e-3

// try scores a path of penalties at each new γ.
func (t *tuner) try(gammas ...float64) {
	gammas = slices.DeleteFunc(slices.Clone(gammas), func(g float64) bool { return t.trials[g] != nil })
	centre, atOnce, paths := 0.0, 1, make([][]Trial, len(gammas))
	if len(t.trials) > 0 {
		alphas, _ := t.best(t.trials[t.bestGamma()])
		centre = alphas[0]
	}
	if n := int64(len(t.all.w)); t.splits == nil { // an eigendecomposition uses one thread
		atOnce = int(t.run.Spare() / (50*n*n + 64<<20))
	}
	t.run.Fork(len(gammas), atOnce, func(sub *solve.Run, i int) { paths[i] = t.path(sub, gammas[i], centre) })
	for i, path := range paths {
		if t.run.Err() == nil {
			t.trials[gammas[i]] = path
		}
	}
}

// path scores the user's penalties or, without those, a window of half-decades that moves until the best is inside.
func (t *tuner) path(r *solve.Run, gamma, centre float64) (trials []Trial) {
	all := t.all.with(r, gamma)
	score := func(alphas []float64) {
		for i, scores := range t.scores(all, alphas) {
			trials = append(trials, Trial{gamma, alphas[i], floats.Sum(scores), scores})
		}
		slices.SortFunc(trials, func(a, b Trial) int { return cmp.Compare(a.Alpha, b.Alpha) })
		t.phase.Add(int64(len(alphas)))
	}
	if len(t.given) > 0 {
		score(t.given)
		return trials
	}
	unit := cmp.Or(all.survey().typical, 1) * floats.Sum(all.sample.weights) / float64(len(all.group))
	window := func(from, to, step float64) (alphas []float64) {
		for e := from; e <= to; e += step {
			alphas = append(alphas, unit*math.Pow(10, e/2))
		}
		return alphas
	}
	low, high, reach := -20.0, 10.0, 2.0
	if t.splits == nil || all.isPrimal() && t.Loss == Square && t.Solver != Descent {
		score(window(low, high, 0.5))
		return trials
	} else if t.Loss != Square {
		low, reach = -9, 1
	}
	middle := min(high, max(low, math.Round(2*math.Log10(cmp.Or(centre/unit, 0.3)))))
	from, to := middle-1, middle+reach // small penalties take the most steps
	for score(window(from, to, 1)); r.Err() == nil; {
		switch last := len(trials) - 1; {
		case from > low && t.leads(trials, 0, 1):
			from -= reach
			score(window(from, from+reach-1, 1))
		case to < high && t.leads(trials, last, last-1):
			to += reach
			score(window(to-reach+1, to, 1))
		default:
			return trials
		}
	}
	return trials
}

// leads tells whether the trial at an edge is the best, by a worthwhile margin over its neighbour.
func (t *tuner) leads(trials []Trial, edge, neighbour int) bool {
	alphas, _ := t.best(trials)
	for k, alpha := range alphas {
		if alpha == trials[edge].Alpha && t.of(trials[edge], k) < t.of(trials[neighbour], k)*(1-worthwhile) {
			return true
		}
	}
	return false
}

// of returns the score that decides the kth penalty.
func (t *tuner) of(trial Trial, k int) float64 {
	if t.PerTarget {
		return trial.Targets[k]
	}
	return trial.Score
}

// best returns the best penalty of a path, or one for each target, and the score. A tie goes to the larger.
func (t *tuner) best(trials []Trial) (alphas []float64, score float64) {
	for k := 0; k == 0 || t.PerTarget && k < t.y.Rows; k++ {
		best := slices.MinFunc(trials, func(a, b Trial) int {
			return cmp.Or(cmp.Compare(t.of(a, k), t.of(b, k)), cmp.Compare(b.Alpha, a.Alpha))
		})
		alphas, score = append(alphas, best.Alpha), score+t.of(best, k)
	}
	return alphas, score
}

func (t *tuner) bestGamma() float64 {
	return slices.MinFunc(slices.Sorted(maps.Keys(t.trials)), func(a, b float64) int {
		_, first := t.best(t.trials[a])
		_, second := t.best(t.trials[b])
		return cmp.Compare(first, second)
	})
}

func (p *problem) metric() string {
	switch p.Loss {
	case Square:
		return "mean square error"
	case Absolute, Insensitive:
		return "mean absolute error"
	case Logistic:
		return "log loss"
	}
	return "error rate"
}

// plan decides how rows are held out, and names that.
func (t *tuner) plan(groups []int, searchesGamma bool) string {
	t.all = t.problem
	n, limit := len(t.w), 10_000
	if t.Loss == Square {
		if limit = 25_000; t.isPrimal() || !searchesGamma && len(t.given) > 0 {
			limit = math.MaxInt
		}
	}
	if t.Validation != nil {
		limit = max(limit, 100_000)
	} else if t.Folds > 0 && !searchesGamma && len(t.given) > 0 {
		limit = math.MaxInt
	}
	on := ""
	if n > limit {
		on = fmt.Sprintf(", within a sample of %d rows", limit)
		t.all = newProblem(t.run, t.sample.pick(choose(t.random(streamFolds), len(t.group), limit)), t.Options, t.reach)
		if t.all.Solver == Nystrom && t.Centres == 0 {
			t.all.Solver = Auto
		}
	}
	cheap := n <= spectralRows || t.isPrimal() && t.x.cols <= spectralRows && n*max(t.x.cols, 60*t.y.Rows) <= 20<<20
	switch folds := t.Folds; {
	case t.Validation != nil:
		t.splits = []split{{t.all, t.validationSample()}}
		return "the validation data" + on
	case folds == 0 && groups == nil && cheap && t.Loss == Square && t.Coupling.Rows == 0 && t.Solver != Nystrom:
		return "exact leave-one-out"
	case folds == 0 && n > 2500: // as many fifths as hold out some 2,000 rows
		t.splits = t.all.folds(5, (10_000+n-1)/n, groups)
		return fmt.Sprintf("%d of 5 folds%s", len(t.splits), on)
	default:
		t.splits = t.all.folds(cmp.Or(folds, 5), math.MaxInt, groups)
		return fmt.Sprintf("%d-fold cross-validation%s", len(t.splits), on)
	}
}
