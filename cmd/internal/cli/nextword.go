package cli

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/text"
)

// NextArgs is the command next of either program, after its model.
type NextArgs struct {
	Prompt string `arg:"" optional:"" help:"The words so far, in quotes."`
	Top    uint32 `default:"10" placeholder:"N" help:"How many words to list. The default is ${default}."`
}

// Suggest prints the most probable words after the prompt.
func (a NextArgs) Suggest(s *Session, p nextword.Predictor) error {
	next, err := nextword.Next(p, a.Prompt, int(a.Top))
	if err != nil {
		return err
	}
	if len(next) == 0 && a.Top > 0 {
		s.Env.Warn("no word follows this context in the training text; a smoothed model predicts after any context")
	}
	if s.JSON {
		return Print(s, map[string][]nextword.Suggestion{"next": next})
	}
	out := bufio.NewWriter(os.Stdout)
	for _, c := range next {
		fmt.Fprintf(out, "%s\t%.6g", c.Word, c.Probability)
		if c.Count > 0 {
			fmt.Fprintf(out, "\t%d", c.Count)
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}

// GenerateArgs is the command generate of either program, after its model.
type GenerateArgs struct {
	Prompt      string   `arg:"" optional:"" help:"The words to start from, in quotes."`
	Length      uint32   `default:"100" placeholder:"N" help:"The most words to add to each sample. The default is ${default}."`
	Samples     uint32   `default:"1" placeholder:"N" help:"How many samples to write, one on each line. The default is ${default}."`
	Greedy      bool     `xor:"temperature,top-k,top-p" help:"Always take the most probable word, with ties broken at random."`
	Temperature *float64 `xor:"temperature" placeholder:"T" help:"Below 1 sharpens the distribution, and above 1 flattens it."`
	TopK        *int     `xor:"top-k" placeholder:"K" help:"Sample among the K most probable words; 0 keeps all."`
	TopP        float64  `xor:"top-p" placeholder:"P" positive:"" help:"Sample among the fewest words that hold this share of the probability."`
}

type sample struct {
	Text  string        `json:"text"`
	Words int           `json:"words"`
	Stop  nextword.Stop `json:"stop"`
}

// Generate prints samples that continue the prompt. Flags that are left out are taken from decoding.
func (a GenerateArgs) Generate(s *Session, p nextword.Predictor, decoding nextword.Decoding) error {
	decoding.TopP = a.TopP
	if a.Greedy {
		decoding.Temperature = 0
	}
	if a.Temperature != nil {
		decoding.Temperature = *a.Temperature
	}
	if a.TopK != nil {
		decoding.TopK = *a.TopK
	}
	generator, err := nextword.NewGenerator(p, decoding, s.Seed)
	if err != nil {
		return err
	}
	history, err := nextword.History(p, a.Prompt)
	if err != nil {
		return err
	}
	out, samples, deadEnds := bufio.NewWriter(os.Stdout), []sample{}, 0
	for range a.Samples {
		words, stop, err := generator.Continue(s.Ctx, history, int(a.Length))
		if err != nil {
			return err
		}
		line := a.Prompt + p.Lexicon().Join(words)
		if p.Lexicon().Settings.Tokens != text.Chars {
			line = strings.TrimSpace(strings.TrimSpace(a.Prompt) + " " + p.Lexicon().Join(words))
		}
		if stop == nextword.StopUnseen {
			deadEnds++
		}
		if s.JSON {
			samples = append(samples, sample{line, len(words), stop})
		} else if _, err := fmt.Fprintln(out, line); err != nil {
			return err
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if deadEnds > 0 {
		s.Env.Warn(fmt.Sprintf("%d of %d samples stopped at a context that no word follows in the training text; train with --unseen uniform, or with smoothing", deadEnds, a.Samples))
	}
	return Summarise(s, map[string][]sample{"samples": samples})
}

// OOVFlag says what becomes of unknown words.
type OOVFlag struct {
	OOV string `name:"oov" placeholder:"HOW" enum:"unk,drop,skip" default:"unk" help:"Unknown words count as <unk> (unk, the default), or are deleted (drop), or skipped with every window that holds one (skip)."`
}

// EvalArgs is the command eval of either program, after its model.
type EvalArgs struct {
	Texts []string `arg:"" name:"text" help:"Test text or token streams; - is standard input."`
	FormatFlags
	OOVFlag
	Context uint8 `placeholder:"K" positive:"" help:"Choose the positions as if the context had K words, to compare models on the same ones."`
}

// Metrics judges p on the texts.
func (a EvalArgs) Metrics(s *Session, p nextword.Predictor) (nextword.Metrics, error) {
	return nextword.EvaluateFiles(s.Ctx, s.Env, p, a.Texts, a.Format(), nextword.EvalOptions{OOV: nextword.OOV(a.OOV), Window: int(a.Context)})
}
