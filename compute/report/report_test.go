package report

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/plot"
	"github.com/markern/markern/internal/testkit"
	"github.com/markern/markern/mmap"
)

func TestUsersTextAddsNoMarkup(t *testing.T) {
	write := func(word string) string {
		r := Record(nil)
		defer r.Close()
		env := job.Env{Observer: r}
		env.Begin(word, 0, word).End()
		env.Note(word)
		env.Warn(word)
		var html strings.Builder
		testkit.Must(t, r.Page(word, []string{word}, []string{word}, Content{
			Figures: []plot.Figure{{Title: word, X: word, Y: word, Series: []plot.Series{{Name: word, Y: []float64{1, 2}}}}},
			Tables:  []Table{{Title: word, Head: []string{word}, Rows: [][]string{{word}}}},
		}).Write(&html))
		return html.String()
	}
	plain, marked := write("word"), write("</text></svg><b id=\"x\">हिन्दी&amp;\xff")
	for _, mark := range []string{"<", `"`} {
		if strings.Count(marked, mark) != strings.Count(plain, mark) {
			t.Errorf("the word added a %s:\n%s", mark, marked)
		}
	}
	if got := strings.Count(marked, "&gt;हिन्दी&amp;amp;\uFFFD"); got != 16 || !utf8.ValidString(marked) {
		t.Errorf("the word is shown %d times", got)
	}
}

func TestEachPhaseHasItsOwnPeak(t *testing.T) {
	if now, _ := memory(); now == 0 {
		t.Skip("only Linux's /proc tells the memory in use")
	}
	r := Record(nil)
	defer r.Close()
	env := job.Env{Observer: r}
	large := env.Begin("large", 0, "bytes")
	block, err := mmap.Make[byte](64 << 20)
	testkit.Must(t, err)
	for k := range block.Data {
		block.Data[k] = 1
	}
	large.End()
	block.Free()
	for range 2 {
		small := env.Begin("small", 0, "rows")
		small.Add(600)
		small.End()
	}
	rows := r.Page("", nil, nil, Content{}).Run[0].Rows
	high, _ := humanize.ParseBytes(rows[0][3])
	if low, _ := humanize.ParseBytes(rows[1][3]); len(rows) != 2 || rows[1][1] != "1,200 rows" || low == 0 || high < low+50<<20 {
		t.Errorf("got %q", rows)
	}
}

func TestTheCommandCanBePasted(t *testing.T) {
	words := []string{"a b", "it's", "$HOME", "<|end|>", "", "*", "naïve.txt"}
	out, err := exec.Command("sh", "-c", shellLine(append([]string{"printf", `%s\n`}, words...))).Output()
	testkit.Must(t, err)
	if got := strings.Split(strings.TrimSuffix(string(out), "\n"), "\n"); !slices.Equal(got, words) {
		t.Errorf("got %q", got)
	}
}
