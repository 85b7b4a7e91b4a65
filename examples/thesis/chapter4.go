package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/markern/markern/compute/embed"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/kernel"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/compute/textkernel"
)

// ridge is the results of one kernel ridge regression.
type ridge struct {
	textkernel.Report
	training, validation, test nextword.Metrics
	sample                     string
}

var letters = text.Settings{Tokens: text.Letters, Lowercase: true, Stream: true}

func chapter4(ctx context.Context, files []string) (ridges [3]ridge, err error) {
	dir, err := os.MkdirTemp("", "thesis-")
	if err != nil {
		return ridges, err
	}
	defer os.RemoveAll(dir)
	vectors := filepath.Join(dir, "vectors.bin")
	err = trainVectors(ctx, files, vectors)
	for i := 0; i < len(orders) && err == nil; i++ {
		ridges[i], err = regress(ctx, files[:1], vectors, orders[i])
	}
	return ridges, err
}

// trainVectors uses every story but those of the test and validation sets, and one thread, so that runs repeat.
func trainVectors(ctx context.Context, files []string, path string) error {
	env := job.Env{Threads: 1}
	ws, err := job.Resume(env, path, "", files...)
	if err != nil {
		return err
	}
	defer ws.Close()
	others := text.Ranges{}.Without(test).Without(validation)
	corpus, err := text.Read(ctx, ws, files, text.Options{Settings: letters, Format: stories(others), Limits: text.Limits{MinCount: 3}})
	if err != nil {
		return err
	}
	defer corpus.Close()
	vectors, _, err := embed.Train(ctx, ws, corpus, embed.Options{Method: embed.CBOW, Dim: 100, Window: 5, Epochs: 10, Seed: 1})
	if err != nil {
		return err
	}
	return vectors.Write(ctx, env, ws.Output, embed.Binary)
}

// regress runs Algorithm 1 on the mean of k word vectors, and judges the result.
func regress(ctx context.Context, files []string, vectors string, k int) (r ridge, err error) {
	const samples = 20_000
	env := job.Env{}
	ws := job.Scratch(env)
	defer ws.Close()
	model, report, err := textkernel.Fit(ctx, ws, files, textkernel.Options{
		Text:    text.Options{Settings: letters, Format: stories(training), Limits: text.Limits{MinCount: 20}},
		Vectors: vectors, ValidationDocs: validation, OOV: nextword.Skip, MaxSamples: samples,
		Context: k, Aggregate: textkernel.Mean, Outputs: textkernel.Embedding, Temperature: 1,
		Learn: learn.Options{Kernel: kernel.Spec{Kind: kernel.Linear}, Lambda: []float64{0.05}, NoIntercept: true, Solver: learn.Descent, Seed: 1},
	})
	if err != nil {
		return r, err
	}
	defer model.Close()
	r.Report = report
	for metrics, docs := range map[*nextword.Metrics]text.Ranges{&r.training: training, &r.validation: validation, &r.test: test} {
		stream, err := text.ReadKnown(ctx, env, files, model.Lexicon(), stories(docs), false)
		if err != nil {
			return r, err
		}
		defer stream.Close()
		ids := stream.IDs
		if metrics == &r.training {
			ids = firstWindows(ids, k+1, samples)
		}
		if *metrics, err = nextword.Evaluate(ctx, env, model, text.StreamOf(stream.Lexicon, ids), nextword.EvalOptions{OOV: nextword.Skip}); err != nil {
			return r, err
		}
	}
	r.sample, err = generate(ctx, model, model.Decoding(), 20)
	return r, err
}

// firstWindows cuts ids after n windows of known words.
func firstWindows(ids []text.ID, width, n int) []text.ID {
	known := 0
	for i, id := range ids {
		if known++; id == text.Unknown {
			known = 0
		}
		if known >= width {
			if n--; n == 0 {
				return ids[:i+1]
			}
		}
	}
	return ids
}

func printChapter4(out io.Writer, ridges [3]ridge) {
	table(out, "Table 4.2: the data", ridges, []row[ridge]{
		{"vocabulary", "%.0f", func(r ridge) float64 { return float64(r.Vocabulary) }, "487 487 487"},
		{"dimensions", "%.0f", func(r ridge) float64 { return float64(r.Dim) }, "100 100 100"},
		{"training samples", "%.0f", func(r ridge) float64 { return float64(r.Samples) }, "20000 20000 20000"},
		{"distinct contexts among them", "%.0f", func(r ridge) float64 { return float64(r.training.States) }, "none none none"},
		{"validation samples", "%.0f", func(r ridge) float64 { return float64(r.ValidationSamples) }, "12322 10435 7560"},
		{"test samples", "%.0f", func(r ridge) float64 { return float64(r.test.Positions) }, "23642 20098 14733"},
	})
	table(out, "Table 4.3: convergence", ridges, []row[ridge]{
		{"epochs", "%.0f", func(r ridge) float64 { return float64(r.Iterations) }, "1960 1160 770"},
		{"training loss", "%.6f", func(r ridge) float64 { return r.TrainLoss }, "0.918615 0.943840 0.952423"},
		{"best validation loss", "%.6f", func(r ridge) float64 { return *r.ValidationLoss }, "0.921367 0.945558 0.954079"},
		{"last gradient norm", "%.6f", func(r ridge) float64 { return *r.GradientNorm }, "0.005947 0.004364 0.007168"},
	})
	table(out, "Table 4.4: accuracy on the test set", ridges, []row[ridge]{
		{"top-1, %", "%.2f", func(r ridge) float64 { return 100 * r.test.Top1 }, "18.67 12.81 7.93"},
		{"top-3, %", "%.2f", func(r ridge) float64 { return 100 * r.test.Top3 }, "29.25 21.35 15.76"},
		{"top-5, %", "%.2f", func(r ridge) float64 { return 100 * r.test.Top5 }, "34.57 26.38 19.75"},
		{"random guess, %", "%.2f", func(r ridge) float64 { return 100 * r.test.Random }, "0.21 0.21 0.21"},
		{"majority guess, %", "%.2f", func(r ridge) float64 { return 100 * r.test.Majority }, "7.11 7.11 7.11"},
	})
	table(out, "Table 4.5: accuracy on the training and validation sets", ridges, []row[ridge]{
		{"training top-1, %", "%.2f", func(r ridge) float64 { return 100 * r.training.Top1 }, "18.04 12.26 8.13"},
		{"training top-3, %", "%.2f", func(r ridge) float64 { return 100 * r.training.Top3 }, "28.17 20.68 15.54"},
		{"training top-5, %", "%.2f", func(r ridge) float64 { return 100 * r.training.Top5 }, "33.52 25.92 19.32"},
		{"validation top-1, %", "%.2f", func(r ridge) float64 { return 100 * r.validation.Top1 }, "17.59 12.03 7.86"},
		{"validation top-3, %", "%.2f", func(r ridge) float64 { return 100 * r.validation.Top3 }, "28.14 19.78 15.13"},
		{"validation top-5, %", "%.2f", func(r ridge) float64 { return 100 * r.validation.Top5 }, "33.33 24.90 18.86"},
	})
	fmt.Fprintln(out, "\nText sampled with τ = 0.8 and K = 50")
	for i, r := range ridges {
		fmt.Fprintf(out, "k = %d: %s\n", orders[i], r.sample)
	}
}
