package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/markern/markern/internal/faulttest"
)

// The cases follow docs/limits.md.
func TestInputPastALimitIsRefused(t *testing.T) {
	var names strings.Builder
	names.WriteString("name,x\n")
	for i := range 2 * 2001 {
		fmt.Fprintf(&names, "n%d,%d.5\n", i/2, i)
	}
	const model = "svm_type c_svc\nkernel_type linear\nnr_class %d\ntotal_sv %d\nrho 0\nlabel 1 -1\nnr_sv %d 1\nSV\n1 1:1\n-1 2:1\n"
	faulttest.Limits{
		Program: program.Name,
		Files: map[string]string{
			"a.txt": "a b\n", "a.csv": "x,y\n1,2\n2,3\n3,5\n", "names.csv": names.String(),
			"row.csv.gz": faulttest.Gzip(t, "x,y\n1,2\n3,\"", 1) + faulttest.Gzip(t, "a", 257<<20),
			"rows.npy":   faulttest.NumPy("<f4", "(2000000000, 4)", []float32{1}), "shape.npy": faulttest.NumPy("<f4", "(99999999999, 99999999999)", []float32{1}),
			"tall.npy": faulttest.NumPy[byte]("|u1", "(2147483648, 1)", nil), "wide.npy": faulttest.NumPy[byte]("|u1", "(1, 100000000)", nil),
			"long.npy": faulttest.NumPy[byte]("|u1", "(100000000, 2)", nil), "pairs.tsv": "w w 1\n", "vectors.txt": "w 1.0 2.0\n",
			"header.npy": "\x93NUMPY\x02\x00\xff\xff\xff\xff{'descr'",
			"index.svm":  "1 1:1\n-1 2147483647:1\n", "wide.svm": "1 1:1\n-1 16777217:1\n",
			"vectors.model": fmt.Sprintf(model, 2, 2_000_000_000, 1_999_999_999), "classes.model": fmt.Sprintf(model, 2001, 2, 1),
			"words.bin": "99999999999999 300\nw \x01\x01\x01\x01", "dim.bin": "1 65537\nw \x01\x01\x01\x01",
			"words.txt": "99999999999999 2\nw 1.0 2.0\n", "dim.txt": "w" + strings.Repeat(" 1.0", 65537) + "\n",
		},
		Sizes: map[string]int64{"tall.npy": 128 + 1<<31, "wide.npy": 128 + 1e8, "long.npy": 128 + 2e8, "pairs.tsv": 257 << 20},
		Refused: map[string]string{
			"fit <long.npy --target 1 -o >a.krr":                          "long.npy, with 100000000 rows, needs 1.5 GiB",
			"vectors eval <vectors.txt <pairs.tsv":                        "pairs.tsv holds more than 256 MiB",
			"fit <tall.npy --target 1 -o >a.krr":                          "tall.npy has 2147483648 rows .* the limit of each is 2147483647",
			"fit <wide.npy --target 1 -o >a.krr":                          "wide.npy, with 100000000 columns, needs 12 GiB",
			"fit <rows.npy --target 1 -o >a.krr":                          "rows.npy is cut short",
			"fit <shape.npy --target 1 -o >a.krr":                         "shape.npy claims an impossible shape",
			"fit <header.npy --target 1 -o >a.krr":                        "header.npy is cut short in its header",
			"fit <index.svm -o >a.krr":                                    "index.svm: line 2: .*2147483647",
			"fit <wide.svm --scale standard -o >a.krr":                    "wide.svm: 16777217 columns are too many",
			"fit <names.csv --target x -o >a.krr":                         "names.csv: .* more than 2000 categories",
			"fit <names.csv --target name -o >a.krr":                      "names.csv: .* from 2 to 2000 classes",
			"fit <a.csv --target y --kernel poly --degree 1001 -o >a.krr": "degree.* 1000",
			"predict <vectors.model <a.csv":                               "vectors.model: it has 2 support vectors of 2000000000",
			"predict <classes.model <a.csv":                               "classes.model: its nr_class is 2001",
			"vectors similar <words.bin w":                                "words.bin: too short for 99999999999999 vectors",
			"vectors similar <words.txt w":                                "words.txt: the first line announces 99999999999999 vectors",
			"vectors similar <dim.bin w":                                  "dim.bin: .* from 1 to 65536",
			"vectors similar <dim.txt w":                                  "dim.txt: .* from 1 to 65536",
			"vectors train <a.txt --dim 65537 -o >a.bin":                  "--dim must lie between 1 and 65536",
			"vectors train <a.txt --window 1001 -o >a.bin":                "between 1 and 1000",
			"text fit <a.txt --context 32 -o >a.krr":                      "--context must lie between 1 and 31",
		},
		Large: map[string]string{"fit <row.csv.gz --target y -o >a.krr": "row.csv.gz: line 3 starts a row of more than 256 MiB"},
	}.Run(t)
}
