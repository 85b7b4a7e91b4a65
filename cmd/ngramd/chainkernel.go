package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/markov"
	"github.com/markern/markern/compute/text"
)

type kernelFlags struct {
	Kernel        []string `group:"Transition kernel" placeholder:"STATE" sep:"none" help:"Given twice, compare the transitions of two states."`
	Similar       *string  `group:"Transition kernel" placeholder:"STATE" help:"List the states whose transitions are most like this one's."`
	KernelMatrix  string   `group:"Transition kernel" placeholder:"FILE" help:"Write the kernel's matrix, as CSV or .npy, for krrbatch --kernel precomputed."`
	KernelRows    string   `group:"Transition kernel" placeholder:"FILE" needs:"kernel-matrix" help:"The states of the matrix's rows, one on each line. The default is all."`
	KernelColumns string   `group:"Transition kernel" placeholder:"FILE" needs:"kernel-matrix" help:"The states of the matrix's columns. The default is those of the rows."`
	Normalize     bool     `group:"Transition kernel" aliases:"normalise" needs:"similar kernel-matrix" help:"Use the normalised kernel, which is 1 for equal rows, for --similar and --kernel-matrix."`
}

// maxKernelStates keeps the matrix of a whole chain within what a kernel solver takes.
const maxKernelStates = 50_000

// compare answers the questions about the transition kernel.
func (q *inquiry) compare(matrix *job.Output) error {
	kernel := markov.Kernel{Chain: q.chain, Normalised: q.Normalize}
	pair, err := q.findAll(q.Kernel)
	if err != nil {
		return err
	} else if len(pair) == 2 {
		q.result.Kernel = byState{
			{"raw", markov.Kernel{Chain: q.chain}.At(pair[0], pair[1])},
			{"normalized", markov.Kernel{Chain: q.chain, Normalised: true}.At(pair[0], pair[1])},
		}
	}
	if q.Similar != nil {
		i, err := q.find(*q.Similar)
		if err != nil {
			return err
		}
		values := kernel.Against(q.chain.States())(i)
		values[i] = 0
		q.result.Similar = q.largest(values, nil)
	}
	if matrix == nil {
		return nil
	}
	rows, err := q.listed(q.KernelRows, nil)
	if err != nil {
		return err
	}
	columns, err := q.listed(q.KernelColumns, rows)
	if err != nil {
		return err
	}
	if err := kernel.Write(q.Ctx, matrix, rows, columns, strings.Contains(strings.ToLower(q.KernelMatrix), ".npy")); err != nil {
		return err
	}
	return matrix.Commit()
}

// listed returns the states in a file. Without one it returns others or, if that is nil, all states, whose order it adds to the result.
func (q *inquiry) listed(path string, others []markov.State) ([]markov.State, error) {
	switch {
	case path != "":
		return q.readStates(path)
	case others != nil:
		return others, nil
	case q.chain.Len() > maxKernelStates:
		return nil, fmt.Errorf("a kernel matrix of all %d states passes the limit of %d; list those that you need in --kernel-rows", q.chain.Len(), maxKernelStates)
	}
	states := q.chain.States()
	for _, i := range states {
		q.result.KernelStates = append(q.result.KernelStates, q.chain.Name(i))
	}
	return states, nil
}

func (q *inquiry) readStates(path string) (states []markov.State, err error) {
	in, err := job.OpenSmall(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	decoded, err := text.Decoded(in, q.Encoding)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(decoded)
	if err != nil {
		return nil, err
	}
	for k, line := range strings.Split(string(content), "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		i, err := q.find(line)
		if err != nil {
			return nil, fmt.Errorf("%s: line %d: %w", in.Name, k+1, err)
		}
		states = append(states, i)
	}
	if states == nil {
		return nil, fmt.Errorf("%s lists no states; write one on each line", in.Name)
	}
	return states, nil
}
