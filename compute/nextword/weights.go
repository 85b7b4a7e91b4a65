package nextword

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
)

// MixtureWeights returns the weights under which a linear mixture makes some tokens most likely, by
// expectation-maximisation. probs has, for each model, its probability of each token.
func MixtureWeights(probs [][]float32) []float64 {
	weights, next := slices.Repeat([]float64{1 / float64(len(probs))}, len(probs)), make([]float64, len(probs))
	for range 1000 {
		clear(next)
		var tokens, moved float64
		for i := range probs[0] {
			var mixed float64
			for m, weight := range weights {
				mixed += weight * float64(probs[m][i])
			}
			if mixed == 0 {
				continue
			}
			for m, weight := range weights {
				next[m] += weight * float64(probs[m][i]) / mixed
			}
			tokens++
		}
		for m := 0; m < len(weights) && tokens > 0; m++ {
			moved, weights[m] = max(moved, math.Abs(next[m]/tokens-weights[m])), next[m]/tokens
		}
		if moved < 1e-6 {
			break
		}
	}
	return weights
}

// FitWeights fits the weights of a mixture of models on held-out text, which must be files since
// each model reads it. Their vocabularies may differ: a model gives nothing to a word that only others know.
func FitWeights(ctx context.Context, env job.Env, models []Predictor, inputs []string, format text.Format) ([]float64, error) {
	probs, unknown := make([][]float32, len(models)), make([][]bool, len(models))
	for m, p := range models {
		err := scoreText(ctx, env, p, inputs, format, AsUnknown, func(int, *scored) error { return nil }, func(_ int, s *scored) error {
			for i, logProb := range s.logProbs {
				probs[m] = append(probs[m], float32(math.Pow(10, float64(logProb))))
				unknown[m] = append(unknown[m], target(s.IDs[i], p.Lexicon().Vocabulary.Len()) == text.Unknown)
			}
			_, err := env.Fit("fitting weights on this much text", 10*int64(len(models)*len(probs[m])), 0)
			return err
		})
		if err != nil {
			return nil, err
		}
		if len(probs[m]) == 0 || len(probs[m]) != len(probs[0]) {
			return nil, fmt.Errorf("%s: the held-out text is empty, or cannot be read twice; give a file with some text", inputs[0])
		}
	}
	for i := range probs[0] {
		someKnow := slices.ContainsFunc(unknown, func(u []bool) bool { return !u[i] })
		for m := range probs {
			if someKnow && unknown[m][i] {
				probs[m][i] = 0
			}
		}
	}
	return MixtureWeights(probs), nil
}
