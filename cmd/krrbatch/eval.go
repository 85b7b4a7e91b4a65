package main

import (
	"fmt"
	"strings"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/plot"
	"github.com/markern/markern/compute/tabular"
)

type evalCmd struct {
	Model string `arg:"" help:"A model from fit, or from LIBSVM's svm-train."`
	Data  string `arg:"" help:"A CSV, TSV, .npy or LIBSVM file; - is standard input."`
	Plot  string `placeholder:"FILE" help:"Draw predicted against actual: .png, .svg or .pdf."`
	cli.ReportFlag
	labelFlags
}

func (c *evalCmd) Run(s *cli.Session) error {
	files, err := c.files(c.Data)
	if err != nil {
		return err
	}
	page, err := c.OpenReport(s, append(files.Paths(), c.Model))
	if err != nil {
		return err
	}
	defer page.Close()
	picture, err := plot.Create(s.Env, c.Plot, append(files.Paths(), c.Model)...)
	if err != nil {
		return err
	}
	defer picture.Close()
	model, err := tabular.Open(s.Env, c.Model)
	if err != nil {
		return err
	}
	e, err := model.Evaluate(s.Ctx, s.Env, files, picture != nil || page != nil)
	if err == nil && picture != nil {
		err = picture.Draw(model.Figure(e.Sample))
	}
	if err == nil {
		err = reportEvaluation(page, model, e)
	}
	if err != nil {
		return err
	} else if s.JSON {
		return cli.Print(s, e)
	}
	return printEvaluation(s, e)
}

// printEvaluation prints the overall figures, and then a table by target or by class.
func printEvaluation(s *cli.Session, e tabular.Evaluation) error {
	overall, verdicts := withoutConfusion(e), e.Verdicts
	if err := cli.Print(s, overall); err != nil {
		return err
	}
	w := cli.NewTable()
	for k, target := range e.ByTarget {
		if k == 0 {
			fmt.Fprintln(w, "\ntarget\trmse\tmae\tr2")
		}
		fmt.Fprintf(w, "%s\t%.7g\t%.7g\t%s\n", target.Name, target.RMSE, target.MAE, cli.Optional("%.7g", target.R2, "none"))
	}
	if verdicts != nil {
		fmt.Fprintf(w, "\nactual \\ predicted\t%s\n", strings.Join(verdicts.Classes, "\t"))
		for class, counts := range verdicts.Confusion {
			fmt.Fprintf(w, "%s\t%s\n", verdicts.Classes[class], strings.ReplaceAll(strings.Trim(fmt.Sprint(counts), "[]"), " ", "\t"))
		}
	}
	return w.Flush()
}

// withoutConfusion returns the figures that fit on a line each.
func withoutConfusion(e tabular.Evaluation) learn.Metrics {
	if e.Verdicts != nil {
		verdicts := *e.Verdicts
		verdicts.Classes, verdicts.Confusion = nil, nil
		e.Verdicts = &verdicts
	}
	return e.Metrics
}
