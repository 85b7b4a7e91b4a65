package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/markern/markern/internal/faulttest"
)

// arpa has a header that promises so many rows of each order, and then three unigrams and a bigram.
func arpa(rows ...int64) string {
	text := "\\data\\\n"
	for k, n := range rows {
		text += fmt.Sprintf("ngram %d=%d\n", k+1, n)
	}
	return text + "\\1-grams:\n-1 <unk>\n-1 <s> 0\n-1 </s>\n\\2-grams:\n-1 <s> </s>\n\\end\\\n"
}

func ring(states int) string {
	var edges strings.Builder
	for i := range states {
		fmt.Fprintf(&edges, "s%d,s%d,1\n", i, (i+1)%states)
	}
	return edges.String()
}

// The cases follow docs/limits.md.
func TestInputPastALimitIsRefused(t *testing.T) {
	faulttest.Limits{
		Program: program.Name,
		Files: map[string]string{
			"a.txt": "a b\n", "word.gz": faulttest.Gzip(t, "a", 257<<20), "list.txt": "a\n",
			"repeat.txt": "281474976710656 a\n", "total.txt": strings.Repeat("281474976710655 a b c\n", 1<<14),
			"ids.npy": faulttest.NumPy("<u2", "(4000000000000,)", []uint16{1}), "ids.json": `{"a": 16777216}`,
			"rows.arpa": arpa(3, 2e9), "order.arpa": arpa(make([]int64, 33)...),
			"rows.arpa.gz": faulttest.Gzip(t, arpa(3, 1e17), 1), "memory.arpa.gz": faulttest.Gzip(t, arpa(3, 2e9), 1), "short.arpa.gz": faulttest.Gzip(t, arpa(3, 1e6), 1),
			"ring.csv": ring(50_001),
		},
		Sizes: map[string]int64{"list.txt": 257 << 20},
		Refused: map[string]string{
			"tokenize <a.txt --vocab <list.txt -o >a.tok":                    "list.txt holds more than 256 MiB",
			"chain <a.txt --kernel-matrix >a.npy --kernel-rows <list.txt":    "list.txt holds more than 256 MiB",
			"count <a.txt --order 33 -o >a.counts":                           "--order must lie between 1 and 32",
			"count <a.txt --threads 4097 -o >a.counts":                       "--threads must lie between 1 and 4096",
			"count <a.txt --tasks 1001 --print-scripts -o >a.counts":         "--tasks must lie between 1 and 1000",
			"count <repeat.txt --repeats -o >a.counts":                       "repeat.txt.* from 1 to 2\\^48-1",
			"count <total.txt --repeats -o >a.counts":                        "more than 2\\^63",
			"tokenize <ids.npy --ids npy -o >a.tok":                          "ids.npy: cut short",
			"tokenize <ids.npy --ids uint16 --spellings <ids.json -o >a.tok": "ids.json.* past the limit of 16777216",
			"info <rows.arpa":                                    "rows.arpa: line 3: 2000000000 rows cannot fit",
			"info <order.arpa":                                   "order.arpa: line 34: orders above 32",
			"info <rows.arpa.gz":                                 "rows.arpa.gz: .* more than the 3000000000",
			"info <memory.arpa.gz":                               "memory.arpa.gz: .* needs 13 GiB",
			"info <short.arpa.gz":                                "short.arpa.gz: .* fewer than the header promises",
			"chain <ring.csv --dot >a.dot":                       "a drawing can have 1000",
			"chain <ring.csv --kernel-matrix >a.npy":             "limit of 50000",
			"chain <ring.csv --from s0 --to s1 --steps 10000001": "at most 10000000",
		},
		Large: map[string]string{
			"tokenize <word.gz -o >a.tok": "word.gz: .* more than 256 MiB without a break",
		},
	}.Run(t)
}
