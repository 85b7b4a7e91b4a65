package main

import (
	"fmt"
	"strings"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/cluster"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/tabular"
)

type predictCmd struct {
	Model         string   `arg:"" help:"A model from fit, or from LIBSVM's svm-train."`
	Data          string   `arg:"" help:"A CSV, TSV, .npy or LIBSVM file; - is standard input."`
	Output        string   `short:"o" default:"-" placeholder:"FILE" help:"Where to write: CSV, or by its ending .tsv or .npy. The default is standard output."`
	Keep          []string `placeholder:"COLUMN" help:"Columns of the data to copy beside the predictions, such as ids."`
	Decisions     bool     `help:"Add a classifier's decision values."`
	Probabilities bool     `help:"Add the probability of each class."`
	formatFlags
	cli.ClusterFlags
}

func (c *predictCmd) Run(s *cli.Session) error {
	name := strings.ToLower(c.Output) + "."
	p := tabular.Prediction{Data: c.Data, Keep: c.Keep, Decisions: c.Decisions, Probabilities: c.Probabilities}
	if name = name[strings.LastIndexByte(name, '/')+1:]; strings.Contains(name, ".tsv.") {
		p.Delimiter = '\t'
	}
	p.Array = strings.Contains(name, ".npy.")
	var err error
	if p.Format, err = c.format(); err != nil {
		return err
	}
	if c.Clustered() {
		return c.RunPlan(s, false, func(tasks int) (cluster.Plan, error) { return tabular.PredictPlan(c.Model, p, c.Output, tasks) })
	}
	out, err := job.Create(s.Env, c.Output, c.Model, c.Data)
	if err != nil {
		return err
	}
	defer out.Close()
	model, err := tabular.Open(s.Env, c.Model)
	if err != nil {
		return err
	}
	rows, err := model.Predict(s.Ctx, s.Env, p, out)
	if err != nil {
		return err
	}
	s.Env.Note(fmt.Sprintf("predicted %d rows", rows))
	return cli.Summarise(s, map[string]int{"rows": rows})
}
