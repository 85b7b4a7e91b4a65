package cli

import (
	"fmt"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/text"
)

// ScoreArgs is the command score of either program, after its model.
type ScoreArgs struct {
	Texts []string `arg:"" name:"text" help:"Text or token streams; - is standard input."`
	FormatFlags
	OOVFlag
	Output        string   `short:"o" placeholder:"FILE" help:"Where to write the rows. The default is standard output, unless the summary goes there."`
	Summary       bool     `help:"Print the totals and the quantiles of perplexity, in place of the rows."`
	Words         bool     `xor:"words" help:"Write a row for each word, in place of each document."`
	MinPerplexity *float64 `group:"Filter" placeholder:"X" help:"Write the documents of at least this perplexity, in place of rows."`
	MaxPerplexity *float64 `group:"Filter" placeholder:"X" help:"Write the documents of at most this perplexity."`
	MaxOOV        *float64 `group:"Filter" name:"max-oov" placeholder:"SHARE" help:"Write the documents with at most this share of unknown words."`
	Drop          bool     `group:"Filter" help:"Drop the documents within the limits, and write the others."`
	Prefix        string   `placeholder:"STRING" needs:"jsonl" xor:"words" help:"Goes before the names of the fields that --jsonl adds to each record."`
}

// Scoring is a score command whose output is open.
type Scoring struct {
	ScoreArgs
	session *Session
	out     *job.Output // nil if there are no rows to write
}

// Create opens the output, before the models at these paths are loaded.
func (a ScoreArgs) Create(s *Session, models ...string) (scoring *Scoring, err error) {
	a.Summary = a.Summary || s.JSON
	if a.Summary && a.Output == job.Stdio {
		return nil, job.UsageError("the summary and the rows cannot both go to standard output; give -o a file")
	}
	if a.Output == "" && a.Summary && (a.Words || a.Prefix != "") {
		return nil, job.UsageError("--words and --prefix shape the rows, and the summary takes their place; give -o a file for them")
	}
	if a.Output == "" && !a.Summary {
		a.Output = job.Stdio
	}
	if scoring = (&Scoring{ScoreArgs: a, session: s}); a.Output != "" {
		scoring.out, err = job.Create(s.Env, a.Output, append(text.Options{Format: a.Format()}.Files(a.Texts...), models...)...)
	}
	return scoring, err
}

// Close discards the output, unless Score has finished it.
func (c *Scoring) Close() {
	if c.out != nil {
		c.out.Close()
	}
}

// Options returns the flags as the library takes them.
func (a ScoreArgs) Options() nextword.ScoreOptions {
	return nextword.ScoreOptions{
		Format: a.Format(), OOV: nextword.OOV(a.OOV), Words: a.Words, Prefix: a.Prefix,
		Filter: nextword.Filter{MinPerplexity: a.MinPerplexity, MaxPerplexity: a.MaxPerplexity, MaxUnknown: a.MaxOOV, Invert: a.Drop},
	}
}

// Score scores the texts with p.
func (c *Scoring) Score(p nextword.Predictor) error {
	s := c.session
	summary, err := nextword.Score(s.Ctx, s.Env, p, c.Texts, c.out, c.Options())
	if err == nil && c.out != nil {
		err = c.out.Commit()
	}
	if err != nil {
		return err
	}
	if c.Summary {
		return Print(s, summary)
	}
	line := fmt.Sprintf("scored %d documents: %d tokens, %d unknown", summary.Documents, summary.Tokens, summary.OOV)
	if summary.Perplexity != nil {
		line += fmt.Sprintf(", perplexity %.6g", *summary.Perplexity)
	}
	if summary.Kept != nil {
		line += fmt.Sprintf("; kept %d", *summary.Kept)
	}
	s.Env.Note(line)
	return nil
}
