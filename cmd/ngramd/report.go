package main

import (
	"os"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/report"
)

// reportedCountCmd is count itself. Train shares the rest of its options.
type reportedCountCmd struct {
	countCmd
	cli.ReportFlag
}

func (c *reportedCountCmd) Run(s *cli.Session) error {
	if c.Report == "" {
		return c.countCmd.Run(s)
	}
	if info, err := os.Stat(c.Output); c.Clustered() || c.Output == job.Stdio || err == nil && !info.Mode().IsRegular() {
		return job.UsageError("--report reads the counts back on this machine; give -o a file, and no cluster options")
	}
	page, err := c.OpenReport(s, "ngramd count", c.textOptions().Files(c.Inputs...), c.Output)
	if err != nil {
		return err
	}
	defer page.Close()
	if err := c.countCmd.Run(s); err != nil {
		return err
	}
	counts, err := ngram.Open(s.Env, c.Output)
	if err != nil {
		return err
	}
	defer counts.Close()
	summary, content, err := report.Counts(s.Ctx, s.Env, counts)
	if err != nil {
		return err
	}
	return cli.WriteReport(page, summary, content)
}
