package main

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/cluster"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/plot"
	"github.com/markern/markern/compute/table"
	"github.com/markern/markern/compute/tabular"
)

// formatFlags override what is worked out from a file's first rows.
type formatFlags struct {
	Format    string `group:"Reading" enum:",csv,libsvm" default:"" placeholder:"LAYOUT" help:"What the input holds: csv or libsvm. By default its first rows decide, as for the options below."`
	Delimiter string `group:"Reading" placeholder:"CHAR" help:"The character between cells, or \"tab\" or \"space\"."`
	Decimal   string `group:"Reading" enum:",point,comma" default:"" placeholder:"MARK" help:"The decimal mark: point or comma."`
	Header    string `group:"Reading" enum:",yes,no" default:"" placeholder:"ANSWER" help:"Whether the first row names the columns: yes or no."`
	Skip      uint16 `group:"Reading" placeholder:"N" help:"How many lines stand above the table."`
	Encoding  string `group:"Reading" placeholder:"NAME" help:"The text's encoding, such as latin1, if it is not UTF-8."`
}

func (f formatFlags) format() (table.Format, error) {
	format := table.Format{
		Kind: f.Format, Decimal: map[string]byte{"point": '.', "comma": ','}[f.Decimal], Skip: int(f.Skip), Encoding: f.Encoding,
		Header: map[string]*bool{"yes": new(true), "no": new(false)}[f.Header], Delimiter: map[string]rune{"tab": '\t', `\t`: '\t', "space": ' '}[f.Delimiter],
	}
	if format.Delimiter == 0 && f.Delimiter != "" {
		if format.Delimiter, _ = utf8.DecodeRuneInString(f.Delimiter); utf8.RuneCountInString(f.Delimiter) > 1 || strings.ContainsAny(f.Delimiter, "\"\r\n\uFFFD") {
			return format, job.UsageError("--delimiter takes one character, \"tab\" or \"space\"")
		}
	}
	return format, nil
}

// labelFlags say where the true values are.
type labelFlags struct {
	Target  []string `group:"Columns" placeholder:"COLUMN" help:"The columns to predict, by name or by number from 1."`
	Targets string   `group:"Columns" placeholder:"FILE" help:"A file of the targets, with a row for each row of the data."`
	Weights string   `group:"Columns" placeholder:"COLUMN|FILE" help:"The rows' weights."`
	formatFlags
}

func (f labelFlags) files(data string) (tabular.Files, error) {
	format, err := f.format()
	return tabular.Files{Data: data, Targets: f.Targets, Target: f.Target, Weights: f.Weights, Format: format}, err
}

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

type exportCmd struct {
	Model  string `arg:"" help:"A model from fit, or from LIBSVM's svm-train."`
	Output string `short:"o" required:"" placeholder:"FILE" help:"Where to write: our format if it ends in .krr, and otherwise LIBSVM's."`
}

func (c *exportCmd) Run(s *cli.Session) error {
	out, err := job.Create(s.Env, c.Output, c.Model)
	if err != nil {
		return err
	}
	defer out.Close()
	model, err := tabular.Open(s.Env, c.Model)
	if err != nil {
		return err
	}
	if strings.HasSuffix(strings.ToLower(c.Output), ".krr") {
		err = model.Write(s.Ctx, s.Env, out)
	} else if err = model.Export(out); err != nil {
		err = fmt.Errorf("%s: %w", c.Model, err)
	}
	if err != nil {
		return err
	}
	s.Env.Note("wrote " + c.Output)
	return cli.Summarise(s, model.Info())
}
