package textkernel

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/text"
)

// Parts returns the kernel model alone, and the n-gram model that it is mixed with, if any.
func (m *Model) Parts() (kernel, ngram nextword.Predictor) { return kernelPart{m}, m.ngram }

// kernelPart is a model without its n-gram model.
type kernelPart struct{ *Model }

func (k kernelPart) Context() int { return len(k.Encoder.Weights) }

// whole returns the predictor that the model stands for.
func (m *Model) whole() nextword.Predictor {
	if m.ngram == nil {
		return kernelPart{m}
	}
	return nextword.Mixture{Main: kernelPart{m}, Other: m.ngram, Weight: m.NGramWeight}
}

// takeNGram makes the model in f, which it takes over, the one to mix with.
func (m *Model) takeNGram(f *container.File) error {
	model, err := lm.Load(f)
	if err != nil {
		return err
	}
	m.ngram, m.ngramFile, m.closers = model, f, append(m.closers, model.Close)
	if _, smoothed := model.(*lm.Backoff); !smoothed {
		return fmt.Errorf("%s is %s, which does not back off; --mix takes a Kneser-Ney model from `ngramd train`", f.Name, f.Kind.Name)
	}
	return nil
}

// openNGram opens the model that o names, and returns its text settings.
func (m *Model) openNGram(ctx context.Context, env job.Env, o Options) (text.Settings, error) {
	f, err := container.Open(env, o.Mix, lm.Kinds...)
	if err == nil {
		err = m.takeNGram(f)
	}
	if err == nil {
		err = f.Verify(ctx, env) // now, since all of it is copied at the end
	}
	if err != nil {
		return text.Settings{}, err
	}
	settings := m.ngram.Lexicon().Settings
	return settings, settings.Allow(o.Mix, o.Text.Settings)
}

// weigh fits the n-gram model's share on validation text. It returns the mixture's mean loss there.
func (m *Model) weigh(ctx context.Context, env job.Env, s samples) (loss float64, err error) {
	s = s.thinned(mostValidated)
	kernel, errKernel := probabilities(ctx, env, kernelPart{m}, s)
	s.passage = slices.Clone(s.passage).rename(m.known.Vocabulary.Translate(m.predicted.Vocabulary))
	ngram, errNGram := probabilities(ctx, env, m.ngram, s)
	if err := cmp.Or(errKernel, errNGram); err != nil {
		return 0, err
	}
	m.NGramWeight = nextword.MixtureWeights([][]float32{kernel, ngram})[1]
	mean := func(weight float64) (loss float64) {
		for i, p := range kernel {
			loss -= math.Log((1-weight)*float64(p)+weight*float64(ngram[i])) / float64(len(kernel))
		}
		return loss
	}
	env.Note(fmt.Sprintf("validation perplexity: kernel %.2f, n-gram %.2f, and %.2f with a weight of %.3f on the n-gram model",
		math.Exp(mean(0)), math.Exp(mean(1)), math.Exp(mean(m.NGramWeight)), m.NGramWeight))
	if mean(1) < 0.6*mean(0) {
		env.Warn("the n-gram model does so well on the validation text that it has probably seen it; train it without that text")
	}
	return mean(m.NGramWeight), nil
}

// probabilities returns what p gives the target of each sample.
func probabilities(ctx context.Context, env job.Env, p nextword.Predictor, s samples) ([]float32, error) {
	s.length = p.Context()
	result, sessions := make([]float32, s.len()), make([]nextword.Session, env.Workers())
	return result, job.ForEach(ctx, len(sessions), s.len()/validationRows+1, func(worker, block int) error {
		if sessions[worker] == nil {
			sessions[worker] = p.NewSession()
		}
		from := block * validationRows
		contexts := s.span(from, min(s.len(), from+validationRows)).contexts()
		for i, context := range contexts {
			if p.Lexicon().Settings.Stream && len(context) > 0 && context[0] == text.Begin {
				contexts[i] = context[1:]
			}
		}
		return sessions[worker].Predict(contexts, func(i int, d nextword.Distribution) { result[from+i] = float32(d.Prob(s.target(from + i))) })
	})
}

func (m *Model) addNGram(w *container.Writer) error {
	size := m.ngramFile.Size()
	_, err := io.Copy(io.NewOffsetWriter(w.File(), w.Reserve("ngram", size)), m.ngramFile.Reader())
	return err
}
