package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/plot"
	"github.com/markern/markern/compute/text"
)

// listed is how many words, and how many n-grams, a page lists.
const listed = 15

type counted struct {
	words []text.ID
	count uint64
}

// commonest keeps the most frequent of what it is offered. Ties go to the earlier.
type commonest []counted

func (c *commonest) offer(context []text.ID, next text.ID, count uint64) {
	if count == 0 || len(*c) == listed && count <= (*c)[listed-1].count || next == text.End || slices.Contains(context, text.Begin) {
		return
	}
	*c = append(*c, counted{append(slices.Clone(context), next), count})
	slices.SortStableFunc(*c, func(a, b counted) int { return cmp.Compare(b.count, a.count) })
	*c = (*c)[:min(listed, len(*c))]
}

func (c commonest) table(name string, counts *ngram.Counts) Table {
	table := Table{Title: "Commonest " + name + "s", Head: []string{name, "count", "of the tokens"}}
	for _, entry := range c {
		spelling := counts.Join(entry.words)
		if counts.Settings.Tokens == text.Chars {
			spelling = strings.ReplaceAll(spelling, " ", "␣")
		}
		table.Add(spelling, Count(entry.count), Percent(float64(entry.count)/float64(counts.Tokens)))
	}
	return table
}

// Counts describes a corpus by its counts, which it reads twice.
func Counts(ctx context.Context, env job.Env, counts *ngram.Counts) (ngram.Summary, Content, error) {
	summary, err := counts.Summarise(ctx, env)
	if err != nil {
		return summary, Content{}, err
	}
	var words, ngrams commonest
	frequencies := make([]uint64, counts.Vocabulary.Len())
	err = counts.Each(ctx, env, "rank", nil, func(_ int, r *ngram.Records) error {
		for state := range r.States() {
			for k, w := range state.Next {
				if frequencies[w] += state.Count[k]; counts.Order > 1 {
					ngrams.offer(state.Context, w, state.Count[k])
				}
			}
		}
		return nil
	})
	frequencies[text.End] = 0
	for w, count := range frequencies {
		words.offer(nil, text.ID(w), count)
	}
	orders, growth := Table{Title: "Distinct n-grams", Head: []string{"order", "observed", "of those possible"}}, plot.Series{}
	for k, n := range summary.NGrams {
		orders.Add(fmt.Sprint(k+1), Count(n), Percent(float64(n)/math.Pow(float64(summary.NGrams[0]), float64(k+1))))
		growth.Y = append(growth.Y, float64(n)/1000)
	}
	return summary, Content{
		Figures: []plot.Figure{zipf(frequencies), {
			Title: "Growth of the states with order", X: "words in a state", Y: "observed states, thousands", Series: []plot.Series{growth},
		}},
		Tables: []Table{words.table("word", counts), ngrams.table(fmt.Sprintf("%d-gram", counts.Order), counts), orders},
	}, err
}

// zipf draws frequency against rank, at some hundreds of ranks. It sorts frequencies.
func zipf(frequencies []uint64) plot.Figure {
	slices.Sort(frequencies)
	slices.Reverse(frequencies)
	seen, observed := slices.Index(frequencies, 0), plot.Series{Name: "words"}
	for rank := 1; rank <= seen; rank = max(rank+1, min(seen, rank+rank/40)) {
		observed.X, observed.Y = append(observed.X, float64(rank)), append(observed.Y, float64(frequencies[rank-1]))
	}
	first := float64(frequencies[0])
	last := min(first, float64(seen))
	return plot.Figure{Title: "Rank against frequency", X: "rank", Y: "count", LogX: true, LogY: true, Series: []plot.Series{
		observed, {Name: "1 / rank", X: []float64{1, last}, Y: []float64{first, first / last}, Style: plot.Dashed},
	}}
}

// Judged is a model with its figures on some text.
type Judged struct {
	Name string
	nextword.Metrics
}

// Accuracy sets one or more models beside the baselines, which are those of the first.
func Accuracy(models ...Judged) Content {
	guesses, first := []float64{1, 3, 5}, models[0]
	figure := plot.Figure{Title: "Accuracy against the baselines", X: "guesses", Y: "right, %"}
	table := Table{Title: "Models and baselines", Head: []string{"model", "perplexity", "top 1", "top 3", "top 5"}}
	add := func(name, perplexity string, style plot.Style, top1, top3, top5 float64) {
		table.Add(name, perplexity, Percent(top1), Percent(top3), Percent(top5))
		figure.Series = append(figure.Series, plot.Series{Name: filepath.Base(name), X: guesses, Y: []float64{100 * top1, 100 * top3, 100 * top5}, Style: style})
	}
	for _, m := range models {
		add(m.Name, Optional(m.Perplexity, "infinite"), plot.Line, m.Top1, m.Top3, m.Top5)
	}
	add("random", Number(1/first.Random), plot.Dashed, first.Random, min(1, 3*first.Random), min(1, 5*first.Random))
	table.Add("always “"+first.MajorityWord+"”", "", Percent(first.Majority), "", "")
	figure.Series = append(figure.Series, plot.Series{Name: "majority word", X: guesses, Y: slices.Repeat([]float64{100 * first.Majority}, 3), Style: plot.Dashed})
	return Content{Figures: []plot.Figure{figure}, Tables: []Table{table}}
}
