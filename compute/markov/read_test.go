package markov

import (
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/internal/testkit"
)

func read(content string, entries Entries) (*Chain, error) {
	return Read(ctx, env, "in.csv", strings.NewReader(content), "", entries)
}

// spellings are of one chain, by what its two states are called.
var spellings = map[[2]string][]string{
	{"0", "1"}: {"0.75,0.25\n1,0\n", "3/4 1/4\n 1   0 \n", "75%,25%,\n100%,,\n", ",0,1\n0,.75,.25\n1,1,0", "0,1\n.75,.25\n1,0", "0,0,.75\n0,1,.25\n1,0,1\n"},
	{"a", "b"}: {
		",a,b\na,.75,.25\nb,1,0\n", ",A,B\na,.75,.25\nb,1,0\n", "state,a,b\nb,1,0\na,.75,.25\n", "a,b\n.75,.25\n1,0\n", "a,.75,.25\nb,1,0\n", "\"a\" \"b\"\n\"a\" .75 .25\n\"b\" 1 0\n",
		"Weather, by day;;\r\n\r\n;a;b\r\na;0,75;0,25\r\n;;\r\nb;1;0\r\n", "\ta\tb\na\t.75\t.25\nb\t1\t\n",
		"# edges\na,a,.5\na,b,.25\nb,a,1\na,a,.25\n", "To,P,From\na,.75,a\nb,.25,a\na,1,b\n", "u,v,w\na,a,.75\na,b,.25\nb,a,1\n", "source,target\na,a\na,a\na,a\na,b\nb,a\n",
	},
}

func TestSheetsAsPeopleSaveThem(t *testing.T) {
	for names, files := range spellings {
		a, b := names[0], names[1]
		for _, content := range files {
			c, err := read(content, Probabilities)
			if err != nil {
				t.Fatalf("%q: %v", content, err)
			}
			sameRows(t, c, rows{a: {a: 0.75, b: 0.25}, b: {a: 1}})
		}
	}
}

func TestWeights(t *testing.T) {
	for entries, share := range map[Entries]float64{Weights: 0.75, Equal: 0.5} {
		c, err := read("a,b,6\na,c,2\nb,a,5\n", entries)
		testkit.Must(t, err)
		sameRows(t, c, rows{"a": {"b": share, "c": 1 - share}, "b": {"a": 1}, "c": {"c": 1}})
	}
}

func TestBadSheets(t *testing.T) {
	for content, want := range map[string]string{
		",a,b\na,.5,.5\nb,.5,.4\n":          `in.csv: line 3: the row of state "b" sums to 0.9, not 1`,
		"a,b,1\n":                           `the row of state "b" sums to 0,`,
		"a,b,1\nb,a,-1\n":                   `line 2 has "-1" in column 3`,
		"a,b,1\nb,a,inf\n":                  `line 2 has "inf"`,
		"a;b;1,000\nb;a;1\n":                "without thousands marks",
		"a,b,1\nb,a\n":                      "line 2 has 2 cells",
		"1,0,0,0\n1,0,0,0\n":                "line 1 has 4 entries, and the matrix has 2 rows",
		",a,b\na,1,0\nc,0,1\n":              `line 3 is the row of "c"`,
		"a,a\n1,0\n0,1\n1,1\n0,0\n1,\"0\n1": "line 6",
		"0,1,2\n1,2,1\n2,0,1\n":             "--format edges or --format matrix",
		"\xe9,b,1\n":                        "--encoding",
		"to,weight\na,1\na,2\n":             "only one end",
		"\n":                                "has no rows",
	} {
		_, err := read(content, Probabilities)
		testkit.WantError(t, err, want)
	}
}

func FuzzRead(f *testing.F) {
	for _, files := range spellings {
		for _, content := range files {
			f.Add(content, uint8(len(content)))
		}
	}
	f.Fuzz(func(t *testing.T, content string, choice uint8) {
		c, err := Read(ctx, env, "in.csv", strings.NewReader(content), []Layout{"", Matrix, Edges}[choice%3], Entries(choice/3%3))
		if err != nil {
			return
		}
		_, invariants := analyse(t, c, Solver{})
		near(t, "the sum of π", floats.Sum(invariants[0].Probabilities), 1)
	})
}

func TestASheetBeyondTheMemoryCapIsRefusedOnTheWay(t *testing.T) {
	for layout, content := range map[Layout]string{
		Edges:  strings.Repeat("a,b\n", 100_000),
		Matrix: strings.Repeat(strings.Repeat("1,", 399)+"1\n", 400),
	} {
		_, err := Read(ctx, job.Env{Memory: job.ProcessOverhead + 1<<20}, "in.csv", strings.NewReader(content), layout, Weights)
		testkit.WantError(t, err, "takes the chain past the 17 MiB of memory")
		_, err = Read(ctx, env, "in.csv", strings.NewReader(content), layout, Weights)
		testkit.Must(t, err)
	}
}

func TestARowWithoutEndIsRefused(t *testing.T) {
	_, err := read("a,b\n\"b,"+strings.Repeat("x", 2*maxRow), Weights)
	testkit.WantError(t, err, "in.csv: a row is longer than 16 MiB")
}
