// Command krrbatch fits kernel models to tables and text, and trains word vectors.
package main

import (
	"os"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/learn"
	"github.com/markern/markern/compute/simd"
)

type grammar struct {
	cli.Common
	Fit     fitCmd     `cmd:"" help:"Fit a kernel model to a table."`
	Predict predictCmd `cmd:"" help:"Predict for each row of a table."`
	Eval    evalCmd    `cmd:"" help:"Judge a model's predictions on a table."`
	Export  exportCmd  `cmd:"" help:"Write a model in LIBSVM's format, or one of LIBSVM's in ours."`
	Info    infoCmd    `cmd:"" help:"Describe a model."`
	Verify  verifyCmd  `cmd:"" help:"Check a model's checksums."`

	Vectors vectorsCmd `cmd:"" help:"Train and query word vectors."`
	Text    textCmd    `cmd:"" help:"Fit and use kernel models of the next word."`
}

func main() {
	os.Exit(cli.Main(cli.Program{
		Name: "krrbatch", Description: "Fit kernel models to tables and text, and train word vectors.",
		Build: learn.Build, Check: simd.Err,
	}, &grammar{}))
}
