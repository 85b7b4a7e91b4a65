package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/markov"
	"github.com/markern/markern/compute/ngram"
)

type chainCmd struct {
	Inputs []string `arg:"" name:"input" help:"A count file, an unsmoothed model, a matrix, a list of edges, or sequences."`
	Top    *uint32  `placeholder:"N" help:"How many entries each list has; 0 is all. The default is 20, and all under --json."`

	Layout       string `group:"Chain" name:"format" enum:",matrix,edges,sequences" default:"" placeholder:"LAYOUT" help:"What the input holds: matrix, edges or sequences. By default a .csv or .tsv file is one of the first two."`
	Order        int    `group:"Chain" placeholder:"N" positive:"" help:"States have N-1 symbols. The default is that of the count file, or else 2."`
	Weights      bool   `group:"Chain" xor:"entries" help:"The entries are weights: divide each row by its sum."`
	EqualWeights bool   `group:"Chain" xor:"entries" help:"Give all the transitions of a state the same probability."`
	Ends         string `group:"Chain" placeholder:"HOW" enum:"restart,absorb" default:"restart" help:"What the end of a sequence does: restart (the default) or absorb."`
	MaxSweeps    uint32 `group:"Chain" placeholder:"N" positive:"" help:"Give up an iteration after this many sweeps. The default is 10000."`

	From     *string  `group:"Questions" placeholder:"STATE" help:"Where the chain starts. From a transient state, also list absorption and expected visits."`
	To       []string `group:"Questions" placeholder:"STATE" sep:"none" help:"Give the probability and expected time of hitting this state, or any of several: from --from, or else from every state."`
	Steps    uint32   `group:"Questions" placeholder:"M" help:"Give the distribution after M steps and, with --to, that of the first passage up to M."`
	Simulate uint64   `group:"Questions" placeholder:"N" help:"Walk N steps, and give the time averages beside the invariant distribution."`
	DOT      string   `group:"Questions" name:"dot" placeholder:"FILE" help:"Draw the chain for Graphviz."`
	kernelFlags
	cli.CorpusFlags
}

const maxPassageSteps = 10_000_000

// inquiry is a chain command at work.
type inquiry struct {
	*chainCmd
	*cli.Session
	chain      *markov.Chain
	classes    markov.Classes
	invariants []markov.Invariant
	solver     markov.Solver
	top        int
	result     chainResult
}

func (c *chainCmd) options() markov.Options {
	options := markov.Options{Layout: markov.Layout(c.Layout), Absorb: c.Ends == "absorb", Counting: ngram.Options{Order: c.Order, Text: c.Options()}}
	if c.EqualWeights {
		options.Entries = markov.Equal
	} else if c.Weights {
		options.Entries = markov.Weights
	}
	return options
}

func (c *chainCmd) Run(s *cli.Session) error {
	q := &inquiry{chainCmd: c, Session: s, solver: markov.Solver{Sweeps: int(c.MaxSweeps)}, top: 20}
	if c.Top != nil {
		q.top = cmp.Or(int(*c.Top), math.MaxInt)
	} else if s.JSON {
		q.top = math.MaxInt
	}
	if c.Kernel != nil && len(c.Kernel) != 2 {
		return job.UsageError("give --kernel twice, once for each state")
	} else if c.To != nil && c.Steps > maxPassageSteps {
		return job.UsageError(fmt.Sprintf("with --to there is a row for each step, so --steps may be at most %d", maxPassageSteps))
	}
	drawing, err := c.create(s, c.DOT)
	if err != nil {
		return err
	} else if drawing != nil {
		defer drawing.Close()
	}
	matrix, err := c.create(s, c.KernelMatrix)
	if err != nil {
		return err
	} else if matrix != nil {
		defer matrix.Close()
	}
	if q.chain, err = markov.Open(s.Ctx, s.Env, c.Inputs, c.options()); err != nil {
		return err
	}
	defer q.chain.Close()
	return q.answer(drawing, matrix)
}

// create opens an output that may not have been asked for, and is then nil.
func (c *chainCmd) create(s *cli.Session, path string) (*job.Output, error) {
	switch path {
	case "":
		return nil, nil
	case job.Stdio:
		return nil, job.UsageError("the analysis goes to standard output, so give --dot and --kernel-matrix a file")
	}
	return job.Create(s.Env, path, append(c.Options().Files(c.Inputs...), c.KernelRows, c.KernelColumns)...)
}

func (q *inquiry) answer(drawing, matrix *job.Output) error {
	from, err := q.chain.Start, error(nil)
	if q.From != nil {
		if from, err = q.find(*q.From); err != nil {
			return err
		}
	}
	targets, err := q.findAll(q.To)
	if err != nil {
		return err
	}
	slices.Sort(targets)
	targets = slices.Compact(targets)
	for _, step := range []func() error{
		func() error { return q.compare(matrix) },
		q.classify,
		func() error { return q.draw(drawing) },
		q.balance,
		func() error { return q.hit(from, targets) },
		func() error { return q.absorb(from) },
		func() error { return q.evolve(from, targets) },
		func() error { return q.simulate(from) },
		func() error { return q.result.print(q.Session) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	if !q.result.Converged {
		return fmt.Errorf("%s: the invariant distribution %w, since the chain mixes too slowly; raise --max-sweeps", q.Inputs[0], markov.ErrNotConverged)
	}
	return nil
}

func (q *inquiry) find(name string) (markov.State, error) {
	i, found := q.chain.Find(name)
	if !found {
		return 0, fmt.Errorf("%s has no state %q; spell it as the lists do, such as %q", q.Inputs[0], name, q.chain.Name(markov.State(q.chain.Len()-1)))
	}
	return i, nil
}

func (q *inquiry) findAll(names []string) (states []markov.State, err error) {
	states = make([]markov.State, len(names))
	for k := 0; k < len(names) && err == nil; k++ {
		states[k], err = q.find(names[k])
	}
	return states, err
}

// largest lists the states with the largest values. Values has one for each of states or, if that is nil, for every state.
func (q *inquiry) largest(values []float64, states []markov.State) byState {
	list := byState{}
	for _, k := range markov.Top(values, q.top) {
		i := markov.State(k)
		if states != nil {
			i = states[k]
		}
		list = append(list, entry{q.chain.Name(i), values[k]})
	}
	return list
}

func (q *inquiry) classify() (err error) {
	if q.classes, err = q.chain.Classify(q.Ctx, q.Env); err != nil {
		return err
	}
	r := &q.result
	r.chainSummary = chainSummary{States: q.chain.Len(), Transitions: q.chain.Transitions(), Irreducible: q.classes.Irreducible(), ClassCount: len(q.classes.List)}
	var periods []int
	for _, closed := range []bool{true, false} {
		for _, class := range q.classes.List {
			if class.Closed != closed {
				continue
			} else if closed {
				r.Recurrent, periods = r.Recurrent+len(class.States), append(periods, class.Period)
			}
			if class.Absorbing() {
				r.Absorbing++
			}
			if len(r.Classes) < q.top {
				r.Classes = append(r.Classes, q.describe(class))
			}
		}
	}
	if r.Transient = r.States - r.Recurrent; len(slices.Compact(periods)) == 1 {
		r.Period = &periods[0]
	}
	return nil
}

func (q *inquiry) describe(class markov.Class) classResult {
	c := classResult{Kind: "transient", Size: len(class.States), Period: class.Period}
	if class.Absorbing() {
		c.Kind = "absorbing"
	} else if class.Closed {
		c.Kind = "recurrent"
	}
	for _, i := range class.States[:min(q.top, c.Size)] {
		c.States = append(c.States, q.chain.Name(i))
	}
	return c
}

func (q *inquiry) draw(out *job.Output) error {
	if out == nil {
		return nil
	} else if err := q.chain.WriteDOT(out, q.classes); err != nil {
		return err
	}
	return out.Commit()
}

func (q *inquiry) balance() (err error) {
	q.invariants, err = q.chain.Invariants(q.Ctx, q.Env, q.classes, q.solver)
	r := &q.result
	r.Converged = true
	for k, v := range q.invariants {
		if r.Converged, r.Residual = r.Converged && v.Converged, max(r.Residual, v.Residual); k >= q.top {
			continue
		}
		pi, solution := byState{}, &solution{Converged: v.Converged, Residual: v.Residual, Method: v.Method, Sweeps: v.Sweeps}
		if v.Converged {
			pi, solution.EntropyRate = q.largest(v.Probabilities, v.States), &v.EntropyRate
		}
		r.Classes[k].solution, r.Stationary = solution, append(r.Stationary, pi)
	}
	if len(q.invariants) == 1 {
		r.EntropyRate = r.Classes[0].EntropyRate
	}
	return err
}

func (q *inquiry) hit(from markov.State, targets []markov.State) error {
	if len(targets) == 0 {
		return nil
	} else if q.From != nil || q.Steps > 0 {
		passage, err := q.chain.Passage(q.Ctx, q.Env, from, targets, q.solver)
		q.result.addHitting(q.chain.Name(from), passage.Hitting)
		q.result.Arrivals, q.result.Visits = q.largest(passage.Arrivals, nil), q.largest(passage.Visits, nil)
		return err
	}
	all, err := q.chain.Hitting(q.Ctx, q.Env, targets)
	for i, h := range all[:min(q.top, len(all))] {
		q.result.addHitting(q.chain.Name(markov.State(i)), h)
	}
	return err
}

// absorb tells where and when the chain leaves the transient states. A class goes by the name of its first state.
func (q *inquiry) absorb(from markov.State) error {
	if q.From == nil || q.To != nil || q.classes.Recurrent(from) {
		return nil
	}
	recurrent := slices.DeleteFunc(q.chain.States(), func(i markov.State) bool { return !q.classes.Recurrent(i) })
	passage, err := q.chain.Passage(q.Ctx, q.Env, from, recurrent, q.solver)
	byClass := make([]float64, q.chain.Len())
	for i, p := range passage.Arrivals {
		byClass[q.classes.List[q.classes.Of[i]].States[0]] += p
	}
	q.result.Absorption, q.result.AbsorptionTime, q.result.Visits = q.largest(byClass, nil), &passage.Time, q.largest(passage.Visits, nil)
	return err
}

func (q *inquiry) evolve(from markov.State, targets []markov.State) error {
	if q.Steps == 0 {
		return nil
	}
	law, err := q.chain.Distribution(q.Ctx, from, int(q.Steps))
	if q.result.Distribution = q.largest(law, nil); err == nil && len(targets) > 0 {
		q.result.FirstPassage, err = q.chain.FirstPassage(q.Ctx, from, targets, int(q.Steps))
	}
	return err
}

func (q *inquiry) simulate(from markov.State) error {
	if q.Simulate == 0 {
		return nil
	}
	shares, err := q.chain.Simulate(q.Ctx, from, int(min(q.Simulate, math.MaxInt)), q.Seed)
	pi := make([]float64, q.chain.Len()) // the walk enters at most one closed class
	for _, v := range q.invariants {
		for k := 0; k < len(v.States) && v.Converged; k++ {
			pi[v.States[k]] = v.Probabilities[k]
		}
	}
	for _, i := range markov.Top(shares, q.top) {
		q.result.Simulation = append(q.result.Simulation, average{q.chain.Name(markov.State(i)), shares[i], pi[i]})
	}
	return err
}
