package nextword

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
)

// ScoreOptions say what Score writes. By default that is a row for each document: its log10
// probability, tokens (with each </s>), unknown words and perplexity, with tabs between.
// For JSON Lines it is each record with those four added.
type ScoreOptions struct {
	Format text.Format
	OOV    OOV
	// Words writes a row for each token instead: the word, its log10 probability, the length of
	// the n-gram that gave it, and 1 if it is unknown. A blank line ends each document.
	Words bool
	// Filter, if it has any limit, writes the documents themselves, those that it keeps.
	Filter Filter
	// Prefix goes before the names of the fields that are added to JSON records.
	Prefix string
}

// Filter keeps the documents that lie within all of its limits. A limit that is nil is open.
type Filter struct {
	MinPerplexity, MaxPerplexity *float64
	MaxUnknown                   *float64 // as a share of the tokens
	// Invert keeps the others.
	Invert bool
}

func (f Filter) limits() bool {
	return f.MinPerplexity != nil || f.MaxPerplexity != nil || f.MaxUnknown != nil
}

func (f Filter) keeps(d sums) bool {
	outside := f.MinPerplexity != nil && d.perplexity() < *f.MinPerplexity || f.MaxPerplexity != nil && d.perplexity() > *f.MaxPerplexity ||
		f.MaxUnknown != nil && float64(d.Unknown) > *f.MaxUnknown*float64(d.Tokens)
	return outside == f.Invert
}

// Score scores the documents of the inputs, in parallel, and writes the results to out in their order. Out may be nil.
func Score(ctx context.Context, env job.Env, p Predictor, inputs []string, out *job.Output, options ScoreOptions) (Summary, error) {
	var totals totals
	if err := totals.score(ctx, env, p, inputs, out, options); err != nil {
		return Summary{}, err
	}
	return totals.summarise(env, inputs[0], options.Filter)
}

func (o ScoreOptions) check() error {
	if o.Words && o.Filter.limits() || o.Filter.Invert && !o.Filter.limits() {
		return job.UsageError("--drop needs a limit such as --max-perplexity, and no limit goes with --words")
	}
	return nil
}

func (t *totals) score(ctx context.Context, env job.Env, p Predictor, inputs []string, out *job.Output, options ScoreOptions) error {
	if err := options.check(); err != nil {
		return err
	}
	t.Settings, t.Perplexities = p.Lexicon().Settings, histogram{}
	r := &reporter{ScoreOptions: options, totals: t, out: out, words: p.Lexicon().Vocabulary.Len(), length: p.Context()}
	pages := make([]page, job.Slots(env.Workers()))
	return scoreText(ctx, env, p, inputs, options.Format, options.OOV, func(slot int, s *scored) error {
		if pages[slot].ready = s.settled && !s.Open; pages[slot].ready {
			return r.report(&pages[slot], s, &document{})
		}
		return nil
	}, func(slot int, s *scored) error {
		if !pages[slot].ready {
			if err := r.report(&pages[slot], s, &r.open); err != nil {
				return err
			}
		}
		return r.finish(&pages[slot], s.Dropped)
	})
}

// reporter turns scores into rows. Only the ordered stage changes it.
type reporter struct {
	ScoreOptions
	*totals
	out           *job.Output
	words, length int

	open document // which the last batch left unfinished
}

type document struct {
	sums
	raw []byte
}

// page is the report of one batch.
type page struct {
	ready               bool
	documents           []sums
	kept, skipped       int64
	text, sent, scratch []byte
}

// report fills a page. The batch's first document may have begun in d, and its last may be left there.
func (r *reporter) report(p *page, s *scored, d *document) (err error) {
	p.documents, p.text, p.kept, p.skipped = p.documents[:0], p.text[:0], 0, 0
	clean := r.length + 1 // tokens since the last unknown one, for Skip
	for _, w := range s.before {
		if clean++; w == text.Unknown {
			clean = 0
		}
	}
	from := 0
	for i, doc := range s.Docs {
		clean = r.tally(p, s, from, doc.End, clean, &d.sums)
		from = doc.End
		raw := doc.Raw
		if open := s.Open && i == len(s.Docs)-1; open || len(d.raw) > 0 {
			if r.Filter.limits() && r.out != nil {
				d.raw = append(d.raw, raw...)
			}
			if raw = d.raw; open {
				break
			}
		}
		if p.documents = append(p.documents, d.sums); r.Filter.keeps(d.sums) {
			p.kept++
			if p.text, err = r.appendDocument(p.text, d.sums, raw); err != nil {
				return s.ErrorAt(i, err.Error())
			}
		}
		*d = document{raw: d.raw[:0]}
	}
	if r.out != nil {
		p.sent, err = r.out.Encode(p.text, &p.scratch)
	}
	return err
}

// tally adds the tokens from..to-1 to d, and returns how many in a row have been known by then.
func (r *reporter) tally(p *page, s *scored, from, to, clean int, d *sums) int {
	total := *d
	for i := from; i < to; i++ {
		unknown := target(s.IDs[i], r.words) == text.Unknown
		if clean++; unknown {
			clean = 0
		}
		switch {
		case r.OOV == Skip && clean <= r.length:
			if unknown {
				p.skipped++
			}
		case unknown:
			total.UnknownLogProb, total.Unknown, total.Tokens = total.UnknownLogProb+float64(s.logProbs[i]), total.Unknown+1, total.Tokens+1
		default:
			total.LogProb, total.Tokens = total.LogProb+float64(s.logProbs[i]), total.Tokens+1
		}
		if r.Words && r.out != nil && (r.OOV != Skip || clean > r.length) {
			p.text = appendNumber(append(job.AppendCell(p.text, s.Word(i)), '\t'), float64(s.logProbs[i]), "-inf")
			p.text = append(strconv.AppendUint(append(p.text, '\t'), uint64(s.lengths[i]), 10), '\t', '1'-byte(min(clean, 1)), '\n')
		}
		if s.IDs[i] == text.End {
			clean = r.length + 1
		}
	}
	*d = total
	return clean
}

var fieldNames = [...]string{"log10_probability", "scored_tokens", "oov", "perplexity"}

func (r *reporter) appendDocument(dst []byte, d sums, raw []byte) ([]byte, error) {
	switch {
	case r.out == nil:
		return dst, nil
	case r.Words:
		return append(dst, '\n'), nil
	case r.Format.JSONL != "":
		return r.appendRecord(dst, d, raw)
	case r.Filter.limits():
		return append(append(dst, raw...), cmp.Or(r.Format.Separator, "\n")...), nil
	}
	dst = strconv.AppendInt(append(appendNumber(dst, d.total(), "-inf"), '\t'), d.Tokens, 10)
	dst = strconv.AppendInt(append(dst, '\t'), d.Unknown, 10)
	return append(appendNumber(append(dst, '\t'), d.perplexity(), "inf"), '\n'), nil
}

// appendRecord keeps every byte of the record, and adds the fields before its closing brace.
func (r *reporter) appendRecord(dst []byte, d sums, record []byte) ([]byte, error) {
	dst = append(dst, record[:bytes.LastIndexByte(record, '}')]...)
	for i, value := range [...]float64{d.total(), float64(d.Tokens), float64(d.Unknown), d.perplexity()} {
		start := len(dst) + 1
		dst = gjson.AppendJSONString(append(dst, ','), r.Prefix+fieldNames[i])
		if bytes.Contains(record, dst[start:]) && gjson.GetBytes(record, gjson.Escape(r.Prefix+fieldNames[i])).Exists() {
			return dst, fmt.Errorf("the record has a field %s already; give the new fields other names with --prefix", dst[start:])
		}
		dst = appendNumber(append(dst, ':'), value, "null")
	}
	return append(dst, "}\n"...), nil
}

// appendNumber writes at most six decimals, in a tenth of the time that strconv takes for a fixed precision.
func appendNumber(dst []byte, x float64, infinite string) []byte {
	switch size := math.Abs(x); {
	case !(size < math.Inf(1)):
		return append(dst, infinite...)
	case size >= 1e12:
		return strconv.AppendFloat(dst, x, 'g', -1, 64)
	}
	millionths := int64(math.Abs(x)*1e6 + 0.5)
	if x < 0 && millionths > 0 {
		dst = append(dst, '-')
	}
	if dst = strconv.AppendInt(dst, millionths/1e6, 10); millionths%1e6 == 0 {
		return dst
	}
	dst = strconv.AppendInt(dst, 1e6+millionths%1e6, 10)
	dst[len(dst)-7] = '.'
	return dst
}

func (r *reporter) finish(p *page, dropped int) error {
	for _, d := range p.documents {
		if r.All.add(d); d.Tokens > 0 {
			r.Perplexities.add(float32(d.perplexity()), 1)
		}
	}
	r.Documents, r.Kept, r.Left = r.Documents+int64(len(p.documents)), r.Kept+p.kept, r.Left+p.skipped+int64(dropped)
	if r.out == nil || len(p.sent) == 0 {
		return nil
	}
	return r.out.Append(p.sent)
}
