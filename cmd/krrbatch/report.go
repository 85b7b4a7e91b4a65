package main

import (
	"fmt"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/plot"
	"github.com/markern/markern/compute/report"
	"github.com/markern/markern/compute/tabular"
	"github.com/markern/markern/compute/textkernel"
)

// mostClasses is the largest confusion matrix that a page shows.
const mostClasses = 100

func reportFit(page *cli.Reporting, o tabular.Outcome) error {
	if page == nil {
		return nil
	}
	return cli.WriteReport(page, struct {
		learn.Report
		tabular.Info
	}{o.Report, o.Info()}, report.Content{Figures: append(o.Figures(), o.Residuals(o.Sample)...), Tables: searchTables(o.Report.Search)})
}

// searchTables has the best penalty at each γ.
func searchTables(search *learn.Search) []report.Table {
	if search == nil {
		return nil
	}
	var best []learn.Trial
	for _, trial := range search.Trials {
		if last := len(best) - 1; last < 0 || best[last].Gamma != trial.Gamma {
			best = append(best, trial)
		} else if trial.Score < best[last].Score {
			best[last] = trial
		}
	}
	table := report.Table{Title: "Validation: " + search.Method, Head: []string{"γ", "best alpha", search.Metric}}
	for _, trial := range best {
		table.Add(report.Number(trial.Gamma), report.Number(trial.Alpha), report.Number(trial.Score))
	}
	return []report.Table{table}
}

func reportEvaluation(page *cli.Reporting, model tabular.Model, e tabular.Evaluation) error {
	if page == nil {
		return nil
	}
	table := report.Table{Title: "Targets", Head: []string{"target", "rmse", "mae", "r2"}}
	for _, target := range e.ByTarget {
		table.Add(target.Name, report.Number(target.RMSE), report.Number(target.MAE), report.Optional(target.R2, "none"))
	}
	if e.Verdicts != nil {
		table = confusion(*e.Verdicts)
	}
	figures := append([]plot.Figure{model.Figure(e.Sample)}, model.Residuals(e.Sample)...)
	return cli.WriteReport(page, withoutConfusion(e), report.Content{Figures: figures, Tables: []report.Table{table}})
}

func confusion(v learn.Verdicts) report.Table {
	if len(v.Classes) > mostClasses {
		return report.Table{}
	}
	table, majority, rows := report.Table{Head: append([]string{`actual \ predicted`}, v.Classes...)}, 0, v.Unseen
	for class, counts := range v.Confusion {
		cells, total := []string{v.Classes[class]}, 0
		for _, n := range counts {
			cells, total = append(cells, report.Count(n)), total+n
		}
		table.Add(cells...)
		majority, rows = max(majority, total), rows+total
	}
	table.Title = fmt.Sprintf("%s of the rows right, against %s in the largest class",
		report.Percent(float64(v.Correct)/float64(rows)), report.Percent(float64(majority)/float64(rows)))
	return table
}

func reportTextFit(page *cli.Reporting, r textkernel.Report) error {
	content := report.Content{Tables: searchTables(r.Search)}
	if r.Search != nil {
		content.Figures = append(content.Figures, tabular.ValidationCurve(r.Search))
	}
	if r.Curves != nil {
		content.Figures = append(content.Figures, r.Figure("Loss"))
	}
	return cli.WriteReport(page, r, content)
}

func reportAccuracy(page *cli.Reporting, rows []judged) error {
	models := make([]report.Judged, len(rows))
	for k, r := range rows {
		models[k] = report.Judged{Name: r.Model, Metrics: r.Metrics}
	}
	return page.WriteAccuracy(models...)
}
