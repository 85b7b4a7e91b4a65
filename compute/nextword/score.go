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
		f.MaxUnknown != nil && float64(d.unknown) > *f.MaxUnknown*float64(d.tokens)
	return outside == f.Invert
}

// sums are the scores of a document, or of many.
type sums struct {
	logProb, unknownLogProb float64 // of the known words, and of the others
	tokens, unknown         int64
}

func (s *sums) add(o sums) {
	*s = sums{s.logProb + o.logProb, s.unknownLogProb + o.unknownLogProb, s.tokens + o.tokens, s.unknown + o.unknown}
}

func (s sums) total() float64 { return s.logProb + s.unknownLogProb }

func (s sums) perplexity() float64 {
	return math.Exp(-math.Ln10 * s.total() / float64(max(s.tokens, 1)))
}

// Summary sums up scored text. What is infinite is nil.
type Summary struct {
	Documents            int64    `json:"documents"`
	Kept                 *int64   `json:"kept,omitempty"`
	Tokens               int64    `json:"tokens"`
	OOV                  int64    `json:"oov"`
	LogProbability       *float64 `json:"log10_probability"`
	Perplexity           *float64 `json:"perplexity"`
	PerplexityWithoutOOV *float64 `json:"perplexity_without_oov"`
	// Quantiles are those of the documents' perplexities, within 0.05%, by percent.
	Quantiles map[string]*float64 `json:"quantiles"`
}

func finite(x float64) *float64 {
	if math.IsInf(x, 0) || math.IsNaN(x) {
		return nil
	}
	return &x
}

// suspectUnknown is a share of unknown words that text in the model's language and tokens seldom reaches.
const suspectUnknown = 0.25

// Score scores the documents of the inputs, in parallel, and writes the results to out in their order. Out may be nil.
func Score(ctx context.Context, env job.Env, p Predictor, inputs []string, out *job.Output, options ScoreOptions) (Summary, error) {
	if options.Words && options.Filter.limits() || options.Filter.Invert && !options.Filter.limits() {
		return Summary{}, job.UsageError("--drop needs a limit such as --max-perplexity, and no limit goes with --words")
	}
	r := &reporter{ScoreOptions: options, out: out, words: p.Lexicon().Vocabulary.Len(), length: p.Context(), histogram: make([]int64, 1<<(31-histogramShift))}
	pages := make([]page, job.Slots(env.Workers()))
	err := scoreText(ctx, env, p, inputs, options.Format, options.OOV, func(slot int, s *scored) error {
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
	if err != nil {
		return Summary{}, err
	}
	if r.documents == 0 {
		return Summary{}, fmt.Errorf("%s: no documents found; check the file, and the options that choose documents", inputs[0])
	}
	if unknown := r.all.unknown + r.left; float64(unknown) > suspectUnknown*float64(r.all.tokens+r.left) {
		env.Warn(fmt.Sprintf("%.0f%% of the tokens are unknown to the model; the text may be tokenised unlike its training text, which was read with %s",
			100*float64(unknown)/float64(r.all.tokens+r.left), p.Lexicon().Settings))
	}
	return r.summary(), nil
}

// reporter turns scores into rows. Only the ordered stage changes it.
type reporter struct {
	ScoreOptions
	out           *job.Output
	words, length int

	open            document // which the last batch left unfinished
	all             sums
	documents, kept int64
	left            int64   // unknown words that were dropped or skipped
	histogram       []int64 // of the documents' perplexities, by their leading bits as float32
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
			total.unknownLogProb, total.unknown, total.tokens = total.unknownLogProb+float64(s.logProbs[i]), total.unknown+1, total.tokens+1
		default:
			total.logProb, total.tokens = total.logProb+float64(s.logProbs[i]), total.tokens+1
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
	dst = strconv.AppendInt(append(appendNumber(dst, d.total(), "-inf"), '\t'), d.tokens, 10)
	dst = strconv.AppendInt(append(dst, '\t'), d.unknown, 10)
	return append(appendNumber(append(dst, '\t'), d.perplexity(), "inf"), '\n'), nil
}

// appendRecord keeps every byte of the record, and adds the fields before its closing brace.
func (r *reporter) appendRecord(dst []byte, d sums, record []byte) ([]byte, error) {
	dst = append(dst, record[:bytes.LastIndexByte(record, '}')]...)
	for i, value := range [...]float64{d.total(), float64(d.tokens), float64(d.unknown), d.perplexity()} {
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
		if r.all.add(d); d.tokens > 0 {
			r.histogram[math.Float32bits(float32(d.perplexity()))<<1>>1>>histogramShift]++
		}
	}
	r.documents, r.kept, r.left = r.documents+int64(len(p.documents)), r.kept+p.kept, r.left+p.skipped+int64(dropped)
	if r.out == nil || len(p.sent) == 0 {
		return nil
	}
	return r.out.Append(p.sent)
}

// histogramShift leaves ten bits of a float32's fraction.
const histogramShift = 13

func (r *reporter) summary() Summary {
	known := sums{logProb: r.all.logProb, tokens: r.all.tokens - r.all.unknown}
	s := Summary{
		Documents: r.documents, Tokens: r.all.tokens, OOV: r.all.unknown, LogProbability: finite(r.all.total()),
		Perplexity: finite(r.all.perplexity()), PerplexityWithoutOOV: finite(known.perplexity()), Quantiles: map[string]*float64{},
	}
	if r.Filter.limits() {
		s.Kept = &r.kept
	}
	var total, below int64
	for _, n := range r.histogram {
		total += n
	}
	percents := []int64{1, 5, 10, 25, 50, 75, 90, 95, 99}
	for bin, n := range r.histogram {
		middle := math.Float32frombits(uint32(bin)<<histogramShift | 1<<(histogramShift-1))
		for below += n; n > 0 && len(percents) > 0 && 100*below >= percents[0]*total; percents = percents[1:] {
			s.Quantiles[fmt.Sprintf("%02d", percents[0])] = finite(float64(middle))
		}
	}
	return s
}
