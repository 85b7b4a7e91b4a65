package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/report"
	"github.com/markern/markern/compute/text"
)

// ReportFlag asks for a page about the run.
type ReportFlag struct {
	Report string `placeholder:"FILE" help:"Write an HTML page about the run, with its results, pictures, times and memory."`
}

// Reporting is a page in the making. A nil one writes nothing.
type Reporting struct {
	command  string
	inputs   []string
	out      *job.Output
	recorder *report.Recorder
}

// OpenReport starts recording the session, before the work of a command that reads inputs.
// It returns nil if no report is wanted.
func (f ReportFlag) OpenReport(s *Session, inputs []string) (*Reporting, error) {
	if f.Report == "" {
		return nil, nil
	}
	if f.Report == job.Stdio {
		return nil, job.UsageError("--report needs a file of its own, such as report.html")
	}
	out, err := job.Create(s.Env, f.Report, inputs...)
	if err != nil {
		return nil, err
	}
	r := &Reporting{s.command, slices.DeleteFunc(slices.Clone(inputs), func(path string) bool { return path == "" }), out, report.Record(s.Env.Observer)}
	s.Env.Observer = r.recorder
	return r, nil
}

// Close discards the page unless it was written.
func (r *Reporting) Close() {
	if r != nil {
		r.recorder.Close()
		r.out.Close()
	}
}

// WriteReport writes the page, with the content and a table of result, which is as for Print.
func WriteReport[T any](r *Reporting, result T, content report.Content) error {
	if r == nil {
		return nil
	}
	encoded, err := json.Marshal(result)
	if err != nil {
		return err
	}
	decoder, summary := json.NewDecoder(bytes.NewReader(encoded)), report.Table{Title: "Summary"}
	decoder.UseNumber()
	for _, err = decoder.Token(); err == nil && decoder.More(); {
		var key, value string
		if key, err = readable(decoder, "", ""); err == nil {
			value, err = readable(decoder, " ", ", ")
		}
		summary.Add(strings.ReplaceAll(key, "_", " "), value)
	}
	if err != nil {
		return err
	}
	content.Tables = append(content.Tables, summary)
	if err := r.recorder.Page(r.command, os.Args, r.inputs, content).Write(r.out); err != nil {
		return err
	}
	return r.out.Commit()
}

// Files lists what an evaluation of these models reads.
func (a EvalArgs) Files(models ...string) []string {
	return slices.Concat(models, text.Options{Format: a.Format()}.Files(a.Texts...))
}

// WriteAccuracy writes the page of an evaluation of next-word models.
func (r *Reporting) WriteAccuracy(models ...report.Judged) error {
	return WriteReport(r, models[0].Metrics, report.Accuracy(models...))
}
