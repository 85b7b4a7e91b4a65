package learn

import (
	"cmp"
	"context"
	"slices"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/solve"
)

// Staged is a Nyström fit of the square loss, cut into stages that may run in different processes:
// Search, Choose, Sum and Solve. Each needs the same data and options.
type Staged struct {
	Env     job.Env
	Data    Data
	Options Options
}

// Choice is the settings and the centres of a staged fit.
type Choice struct {
	Search  Search
	Centres []int
	// Factor is the Cholesky factor of the centres' kernel matrix.
	Factor            blas.Matrix[float64]
	Float64, Complete bool
}

// CheckStaged tells whether a fit with these options can be staged. The centres must be asked for, since
// without them one machine may solve exactly, and the models would differ.
func (o Options) CheckStaged() error {
	if d := o.withDefaults(false); d.Loss != Square || d.Solver != Nystrom || o.Centres == 0 {
		return usagef("a cluster fit needs the square loss and a number of Nyström centres, as in --loss square --centers 4000")
	}
	return o.Check()
}

// Searches returns how many searches may run side by side: one for each γ of a grid.
func (o Options) Searches() int { return max(1, len(o.Gammas)) }

func (s Staged) pose(ctx context.Context, work func(p *problem, gamma float64)) error {
	if err := s.Options.withDefaults(s.Data.Classes != nil).CheckStaged(); err != nil {
		return err
	}
	return pose(ctx, s.Env, s.Data, s.Options, work)
}

// Search runs the ith search. If the options leave nothing open, it has no trials and holds their values.
func (s Staged) Search(ctx context.Context, i int) (found Search, err error) {
	err = s.pose(ctx, func(p *problem, gamma float64) {
		if len(p.Gammas) > 1 {
			p.Gammas = p.Gammas[i : i+1]
		}
		alphas, search := p.settle(s.Data.Groups, gamma)
		found = *cmp.Or(search, &Search{Gamma: p.Kernel.Gamma, Alphas: alphas})
	})
	return found, err
}

// Choose takes the best of the searches, and picks the centres for it.
func (s Staged) Choose(ctx context.Context, searches []Search) (c Choice, err error) {
	searches = slices.SortedFunc(slices.Values(searches), func(a, b Search) int { return cmp.Compare(a.Gamma, b.Gamma) })
	searches = slices.CompactFunc(searches, func(a, b Search) bool { return a.Gamma == b.Gamma })
	c.Search = slices.MinFunc(searches, func(a, b Search) int { return cmp.Compare(a.Score, b.Score) })
	c.Search.Trials = nil
	for _, search := range searches {
		c.Search.Trials = append(c.Search.Trials, search.Trials...)
	}
	err = s.withTask(ctx, c, func(p *problem, task solve.Ridge) {
		p.run.Notef("kernel %s; %s", p.Kernel, p.describe(c.Search.Alphas))
		survey := p.survey()
		if c.Float64 = p.centresNeedFloat64(task, survey); c.Float64 {
			pickCentres[float64](&c, p, task, survey)
		} else {
			pickCentres[float32](&c, p, task, survey)
		}
	})
	return c, err
}

func pickCentres[T blas.Float](c *Choice, p *problem, task solve.Ridge, s survey) {
	b, _ := ridgeBasis[T](p, task, s)
	c.Centres, c.Factor, c.Complete = b.centres, blas.Clone[float64](b.L), b.complete
}

func (s Staged) withTask(ctx context.Context, c Choice, work func(*problem, solve.Ridge)) error {
	return s.pose(ctx, func(p *problem, _ float64) {
		p.Kernel.Gamma = c.Search.Gamma
		if task, _ := p.ridgeTask([][]float64{c.Search.Alphas}); p.run.Err() == nil {
			work(p, task)
		}
	})
}

// onePass is solve.Features of either precision.
type onePass interface {
	Sum(r *solve.Run, p solve.Ridge, from, to int) solve.Normal
	Solve(r *solve.Run, p solve.Ridge, e solve.Normal) (solve.Solution, float64)
}

func (c Choice) features(p *problem) onePass {
	if c.Float64 {
		return features(p, c.Centres, c.Factor)
	}
	return features(p, c.Centres, blas.Clone[float32](c.Factor))
}

// Sum returns the normal equations of one of so many equal parts of the distinct rows.
func (s Staged) Sum(ctx context.Context, c Choice, part, parts int) (e solve.Normal, err error) {
	err = s.withTask(ctx, c, func(p *problem, task solve.Ridge) {
		if from, to := len(p.w)*part/parts, len(p.w)*(part+1)/parts; from < to {
			e = c.features(p).Sum(p.run, task, from, to)
		}
	})
	return e, err
}

// Solve makes the model from the sum of all the parts.
func (s Staged) Solve(ctx context.Context, c Choice, e solve.Normal) (model *Model, report Report, err error) {
	err = s.pose(ctx, func(p *problem, _ float64) {
		p.Kernel.Gamma = c.Search.Gamma
		fits := p.ridge([][]float64{c.Search.Alphas}, func(task solve.Ridge) fitted {
			f := fitted{Report: Report{Solver: Nystrom, Exact: c.Complete, Residual: new(float64)}, centres: c.Centres, wide: c.Float64}
			f.Solution, *f.Residual = c.features(p).Solve(p.run, task, e)
			return f
		})
		var search *Search
		if len(c.Search.Trials) > 0 {
			search = &c.Search
		}
		model, report = p.finish(fits[0], s.Data.Groups, c.Search.Alphas, search)
	})
	return model, report, err
}
