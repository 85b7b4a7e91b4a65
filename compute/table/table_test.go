package table

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/markern/markern/blas"
	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/npy"
	"github.com/markern/markern/internal/testkit"
	"github.com/markern/markern/mmap"
)

func parse(t rapid.TB, env job.Env, dir, content string, format Format) (*Table, error) {
	return Read(context.Background(), env, testkit.File(t, dir, "data", content), format)
}

func rowsOf(x blas.Rows) (rows [][]float64) {
	n, cols := x.Dims()
	for i := range n {
		rows = append(rows, make([]float64, cols))
		x.ReadRow(rows[i], i)
	}
	return rows
}

// examples returns each row that counts as its inputs followed by its targets.
func examples(t rapid.TB, env job.Env, dir, content string, roles Roles) (rows [][]float64, s *Schema, err error) {
	data, err := parse(t, env, dir, content, Format{Label: "price"})
	if err != nil {
		return nil, nil, err
	}
	defer data.Close()
	if s, err = Infer(context.Background(), env, data, nil, roles); err != nil {
		return nil, nil, err
	}
	e, err := s.Examples(context.Background(), env, data, nil, roles)
	if err != nil || s.Inputs > 1<<16 {
		return nil, s, err
	}
	y := rowsOf(e.Y)
	for i, x := range rowsOf(e.X) {
		if e.Weights == nil || e.Weights[i] > 0 {
			rows = append(rows, slices.Concat(x, y[i]))
		}
	}
	return rows, s, nil
}

const clean = "size,kind,price\n1.5,a,1200.5\n2,b,-3\n,a,5\n4,,7\n2.5,b,8\n"

var price = Roles{Targets: []string{"price"}}

var spellings = map[string]string{
	"clean":          clean,
	"semicolons":     "size;kind;price\r\n1,5;a;1.200,5\r\n2;b;-3\r\n;a;5\r\n4;;7\r\n2,5;b;8",
	"tabs":           "\ufeffSIZE\tKind\tPrice\n1.5\ta\t1,200.5\n2\tb\t−3\nNA\ta\t5\n4\t\t7\n25e-1\tb\t8\n\t\t\n",
	"quotes":         "\"size\", \"kind\", \"price\"\n\"1,5\",a,\"1200,5\"\n2, b ,-3\n?,a,5\n4,,7\n\"2,5\",\"b\",8\n",
	"title":          "Prices, by size\nExported today,,\n\n" + strings.ReplaceAll(clean, "\n", "\n\n"),
	"old line ends":  strings.ReplaceAll(clean, "\n", "\r"),
	"trailing comma": strings.ReplaceAll(clean, "\n", ",\n"),
	"no target":      clean + "99,c,\n",
	"ids":            ",size,name,kind,price\n0,1.5,u,a,1200.5\n1,2,v,b,-3\n2,,w,a,5\n3,4,\"x\ny\",,7\n4,2.5,z,b,8\n",
	"utf-16":         "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
}

func TestSpellingsOfOneTable(t *testing.T) {
	want := [][]float64{{1.5, 1, 0, 1200.5}, {2, 0, 1, -3}, {2.5, 1, 0, 5}, {4, 0.5, 0.5, 7}, {2.5, 0, 1, 8}}
	for name, content := range spellings {
		got, _, err := examples(t, job.Env{}, t.TempDir(), content, price)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestFormatsWithoutAHeader(t *testing.T) {
	want := [][]float64{{1, 0, 7}, {0, 2.5, 8}, {3, 4, 9}}
	for content, targets := range map[string][]string{
		"1,0,7\n0,2.5,8\n3,4,9\n":                                                          {"3"},
		"# x z y\n 1  0 7\n0 2.5 8\n3 4 9\n":                                               {"y"},
		"+7 1:1 # one\n\n8 qid:3 2:2.5\r\n9\t2:4 1:3":                                      nil,
		"7 0:1\n8 1:2.5\n9 0:3 1:4\n":                                                      nil,
		string(append(npy.AppendHeader(nil, 3, 3), mmap.Bytes(slices.Concat(want...))...)): {"3"},
	} {
		got, _, err := examples(t, job.Env{}, t.TempDir(), content, Roles{Targets: targets})
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%q: %v\n%s", content, err, diff)
		}
	}
}

var faults = map[string]string{
	"x,price\n1,2\n\ninf,3\n4,5\n":          `row 2 (line 4), column "x" holds "inf"`,
	"x,price\n1,2\n3,n/k\n4,5\n":            `row 2 (line 3), column "price" holds "n/k"`,
	"x,price\n$1,2\n$3,4\n$5,6\n":           "plain numbers",
	"x,price\n2020-01-01,2\n2020-01-02,4\n": "plain numbers",
	"x,price\n1,2 kg\n3,4 kg\n5,6kg\n":      `row 1 (line 2), column "price" holds "2 kg"`,
	"x,price\n1,$2\n3,$4\n":                 "--task classification",
	"x,price\n1,EUR 2\n3,EUR 4\n":           "--task classification",
	"x;price\n1,234;2\n3;4\n":               "--decimal",
	"x,price\n1,2\n3\n4,5\n":                "line 3 has 1 cells",
	"x,price\n1,2\n3,4,5\n6,7\n":            "line 3 has 3 cells",
	"x,price\n1,2\n\"3,4\n5,6\n":            "line 3",
	"x,cost\n1,2\n":                         `no column "price"; its columns are "x", "cost"`,
	"price,price\n1,2\n":                    "2 columns called",
	"n,x,price\na,1,2\nb,3,4\nTotal,4,6\n":  "sum of the others",
	"x,price\n":                             "no rows",
	"":                                      "no rows",
	"PK\x03\x04":                            "zip archive",
	"\x00\x01\x02":                          "not UTF-8 text",
	"1 1:2\n2 1:3 2:x\n":                    `line 2: "2:x" is not index:value`,
	"1 1:2\n2 1:3 1:4\n":                    "line 2: the index 1 comes twice",
}

func TestFaultsNameTheirPlace(t *testing.T) {
	for content, want := range faults {
		_, _, err := examples(t, job.Env{}, t.TempDir(), content, price)
		testkit.WantError(t, err, want)
		testkit.WantError(t, err, "data")
	}
}

func TestTasks(t *testing.T) {
	for _, c := range []struct {
		targets string
		task    Task
		want    []string
	}{
		{"007 012 007", "", []string{"007", "012"}}, {"+1 -1 1 +1", "", []string{"-1", "+1"}},
		{"7 007 1.10 1.1", Classification, []string{"1.1", "1.10", "007", "7"}}, {"1st 2nd 3rd", "", []string{"1st", "2nd", "3rd"}},
		{"90071992547409921 90071992547409922", "", []string{"90071992547409921", "90071992547409922"}},
		{"2kg 3kg", Classification, []string{"2kg", "3kg"}},
		{"1 0 1.0", "", []string{"0", "1"}}, {"1 0 1", Regression, nil}, {"10 9 2", "", nil},
		{"10 9 2", Classification, []string{"2", "9", "10"}}, {"yes no maybe No no YES. yes", "", []string{"maybe", "no", "yes"}},
	} {
		content := "x,price\n5," + strings.ReplaceAll(c.targets, " ", "\n7,")
		_, s, err := examples(t, job.Env{}, t.TempDir(), content, Roles{Targets: price.Targets, Task: c.task})
		if testkit.Must(t, err); !slices.Equal(s.Classes, c.want) {
			t.Errorf("%v: classes %q", c, s.Classes)
		}
	}
}

func TestLaterTablesAreMatchedToTheSchema(t *testing.T) {
	dir := t.TempDir()
	_, s, err := examples(t, job.Env{}, dir, clean, price)
	testkit.Must(t, err)
	read := func(content string) (blas.Rows, error) {
		data, err := parse(t, job.Env{}, dir, content, Format{})
		testkit.Must(t, err)
		t.Cleanup(data.Close)
		return s.Read(t.Context(), job.Env{}, data)
	}
	for _, content := range []string{"other,KIND,size\n0,B,9\n0,new,\n", "9,b\n,\"new\"\n", "9,b,1\n,new,1\n"} {
		x, err := read(content)
		testkit.Must(t, err)
		if diff := cmp.Diff([][]float64{{9, 0, 1}, {2.5, 0.5, 0.5}}, rowsOf(x)); diff != "" {
			t.Errorf("%q:\n%s", content, diff)
		}
	}
	_, err = read("size,colour\n1,a\n")
	testkit.WantError(t, err, `no column "kind"`)
}

func TestLeadingNumberAgreesWithStrconv(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			text := rapid.StringMatching(`-?\d{0,12}\.?\d{0,12}([eE][-+]?\d{0,3})?`).Draw(t, "text")
			want, err := strconv.ParseFloat(text, 64)
			got, length := leadingNumber(text+",5", '.')
			if whole := length == len(text) && length > 0; whole != (err == nil) || whole && math.Float64bits(got) != math.Float64bits(want) {
				t.Fatalf("%q: %v from %d bytes, want %v, %v", text, got, length, want, err)
			}
		}
	})
}

// Pieces of any size, on any threads, in memory or spilled, give the cells that were written.
func TestPiecesJoinUp(t *testing.T) {
	defer func(size int) { chunkSize = size }(chunkSize)
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		chunkSize = rapid.IntRange(1, 300).Draw(t, "chunk")
		env := job.Env{Threads: rapid.IntRange(1, 4).Draw(t, "threads"), Memory: rapid.SampledFrom([]int64{0, 30_000}).Draw(t, "memory"), Temp: dir}
		words := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b,c", "d\ne", `"f"`}), 1, 40).Draw(t, "words")
		content, n := []byte("number,word\n"), 7000 // past the head that the layout comes from
		for i := range n {
			content = fmt.Appendf(content, "%d.5,\"%s\"\n", i, strings.ReplaceAll(words[i%len(words)], `"`, `""`))
		}
		data, err := parse(t, env, dir, string(content), Format{})
		testkit.Must(t, err)
		defer data.Close()
		for i := range max(n, data.Rows()) {
			if data.cell(i, 0) != float64(i)+0.5 || data.Text(i, 1) != words[i%len(words)] {
				t.Fatalf("row %d is %v, %q", i, data.cell(i, 0), data.Text(i, 1))
			}
		}
	})
}

// fuzz demands an error that names the file, or finite numbers.
func fuzz(f *testing.F, roles Roles, seeds []string) {
	for _, content := range seeds {
		f.Add(content)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content string) {
		rows, _, err := examples(t, job.Env{Threads: 1}, dir, content, roles)
		if err != nil && (!strings.Contains(err.Error(), "data") || strings.Contains(err.Error(), "internal error")) {
			t.Fatal(err)
		}
		for _, row := range rows {
			if slices.ContainsFunc(row, func(x float64) bool { return !finite(x) }) {
				t.Fatalf("row %v", row)
			}
		}
	})
}

func FuzzCSV(f *testing.F) {
	var seeds []string
	for content := range faults {
		seeds = append(seeds, content)
	}
	for _, content := range spellings {
		seeds = append(seeds, content)
	}
	fuzz(f, Roles{Targets: []string{"1"}}, seeds)
}

func FuzzLIBSVM(f *testing.F) {
	fuzz(f, Roles{}, []string{"+1 1:0.5 3:-2\n-1 2:1e3 # c\n", "1 qid:1 0:1 9:2\n2:3 1:4\n", "a 2:1 1:1\nb 1:2 2:2"})
}
