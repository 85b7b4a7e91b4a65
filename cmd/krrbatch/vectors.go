package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/embed"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/text"
)

type vectorsCmd struct {
	Train   vectorsTrainCmd `cmd:"" uses:"seed checkpoint" help:"Train word vectors, as word2vec does. Here --min-count defaults to 5." example:"vectors train corpus.txt --tokens words --lowercase --dim 50 -o vectors.bin"`
	Similar similarCmd      `cmd:"" help:"List the words nearest to each word." example:"vectors similar vectors.bin light rays --top 5"`
	Analogy analogyCmd      `cmd:"" help:"List the words that are to C as B is to A." example:"vectors analogy vectors.bin ray rays angle"`
	Eval    vectorsEvalCmd  `cmd:"" help:"Score vectors on similarity and analogy sets." example:"vectors eval vectors.bin similarities.tsv"`
}

type vectorsTrainCmd struct {
	Text     []string `arg:"" help:"Text or token streams; - is standard input."`
	Output   string   `short:"o" required:"" placeholder:"FILE" help:"The vectors: word2vec's binary format for a name in .bin, and otherwise its text format."`
	Method   string   `placeholder:"KIND" enum:"cbow,skipgram" default:"cbow" help:"cbow (the default) or skipgram."`
	Dim      int      `placeholder:"N" default:"100" positive:"" help:"Dimensions of a vector. The default is ${default}."`
	Window   int      `placeholder:"N" default:"5" positive:"" help:"The most context words on either side. The default is ${default}."`
	Epochs   int      `placeholder:"N" positive:"" help:"Passes over the text. The default is 5, and more for under 20 million tokens."`
	Negative int      `placeholder:"N" default:"5" positive:"" help:"Noise words for each position. The default is ${default}."`
	Sample   float64  `placeholder:"SHARE" default:"0.001" help:"Thin out the words more frequent than this share; 0 keeps all. The default is ${default}."`
	Rate     float64  `placeholder:"R" default:"0.025" positive:"" help:"The first step size. The default is ${default}."`
	cli.CorpusFlags
}

func (c *vectorsTrainCmd) Run(s *cli.Session) error {
	options := embed.Options{
		Method: embed.Method(c.Method), Dim: c.Dim, Window: c.Window, Negative: c.Negative, Epochs: c.Epochs,
		Sample: cmp.Or(c.Sample, 1), Rate: c.Rate, Seed: s.Seed,
	}
	if err := options.Check(); err != nil {
		return err
	}
	reading := c.Options()
	if c.Vocab == "" {
		reading.Limits.MinCount = cmp.Or(c.MinCount, embed.DefaultMinCount)
	}
	ws, err := job.Resume(s.Env, c.Output, fmt.Sprint(options, reading), reading.Files(c.Text...)...)
	if err != nil {
		return err
	}
	defer ws.Close()
	corpus, err := text.Read(s.Ctx, ws, c.Text, reading)
	if err != nil {
		return err
	}
	defer corpus.Close()
	vectors, report, err := embed.Train(s.Ctx, ws, corpus, options)
	if err != nil {
		return err
	}
	if err := vectors.Write(s.Ctx, s.Env, ws.Output, embed.FormatOf(c.Output)); err != nil {
		return err
	}
	s.Env.Note("wrote " + c.Output)
	return cli.Summarise(s, report)
}

// vectorsArgs name the vectors that a command reads.
type vectorsArgs struct {
	Vectors string `arg:"" help:"Word vectors: word2vec's text or binary format, GloVe's, or fastText's .vec."`
	Limit   uint32 `placeholder:"N" help:"Use only the first N words, which are the most frequent."`
}

func (a vectorsArgs) read(s *cli.Session) (*embed.Vectors, error) {
	vectors, _, err := embed.Read(s.Ctx, s.Env, a.Vectors, int(a.Limit))
	return vectors, err
}

type nearestArgs struct {
	vectorsArgs
	Top uint32 `default:"10" placeholder:"N" help:"How many words to list. The default is ${default}."`
}

func (a nearestArgs) nearest(s *cli.Session, queries ...embed.Query) ([][]embed.Neighbour, error) {
	vectors, err := a.read(s)
	if err != nil {
		return nil, err
	}
	answers, err := vectors.Nearest(s.Ctx, s.Env, queries, int(a.Top))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", a.Vectors, err)
	}
	return answers, nil
}

type similarCmd struct {
	nearestArgs
	Words []string `arg:"" sep:"none" help:"The words to look up."`
}

func (c *similarCmd) Run(s *cli.Session) error {
	queries := make([]embed.Query, len(c.Words))
	for i := range queries {
		queries[i].Plus = c.Words[i : i+1]
	}
	answers, err := c.nearest(s, queries...)
	if err != nil {
		return err
	}
	out, similar := bufio.NewWriter(os.Stdout), map[string][]embed.Neighbour{}
	for i, word := range c.Words {
		if similar[word] = answers[i]; !s.JSON {
			printNeighbours(out, word+"\t", answers[i])
		}
	}
	return cmp.Or(out.Flush(), cli.Summarise(s, map[string]map[string][]embed.Neighbour{"similar": similar}))
}

func printNeighbours(out *bufio.Writer, prefix string, neighbours []embed.Neighbour) {
	for _, n := range neighbours {
		fmt.Fprintf(out, "%s%s\t%.4f\n", prefix, n.Word, n.Cosine)
	}
}

type analogyCmd struct {
	nearestArgs
	A string `arg:"" help:"Such as man."`
	B string `arg:"" help:"Such as king."`
	C string `arg:"" help:"Such as woman."`
}

func (c *analogyCmd) Run(s *cli.Session) error {
	answers, err := c.nearest(s, embed.Query{Plus: []string{c.B, c.C}, Minus: []string{c.A}})
	if err != nil {
		return err
	}
	if s.JSON {
		return cli.Print(s, map[string][]embed.Neighbour{"analogy": answers[0]})
	}
	out := bufio.NewWriter(os.Stdout)
	printNeighbours(out, "", answers[0])
	return out.Flush()
}

type vectorsEvalCmd struct {
	vectorsArgs
	Sets []string `arg:"" help:"Files whose rows are two words and their similarity, or the four words of an analogy."`
}

func (c *vectorsEvalCmd) Run(s *cli.Session) error {
	sets, scores := make([]embed.TestSet, len(c.Sets)), make([]embed.Score, len(c.Sets))
	for i, path := range c.Sets {
		var err error
		if sets[i], err = embed.ReadTestSet(path); err != nil {
			return err
		}
	}
	vectors, err := c.read(s)
	for i := 0; err == nil && i < len(sets); i++ {
		scores[i], err = vectors.Evaluate(s.Ctx, s.Env, sets[i])
	}
	if err != nil {
		return err
	}
	if s.JSON {
		return cli.Print(s, map[string][]embed.Score{"sets": scores})
	}
	figure := func(x *float64) string { return cli.Optional("%.4f", x, "-") }
	table := cli.NewTable()
	fmt.Fprintln(table, "set\titems\tknown\taccuracy\tspearman\tpearson")
	for _, r := range scores {
		fmt.Fprintf(table, "%s\t%d\t%d\t%s\t%s\t%s\n", r.Set, r.Items, r.Known, figure(r.Accuracy), figure(r.Spearman), figure(r.Pearson))
	}
	return table.Flush()
}
