// Command krrbatch fits kernel models to tables and text, and trains word vectors.
//
// The type grammar lists the commands. Each is a struct of flags whose method Run calls the library and prints the result:
// those for tables call package tabular, those under vectors call embed, and those under text call textkernel.
// docs/commands.md is written from the flags by make docs.
package main

import (
	"os"

	"github.com/markern/markern/cmd/internal/cli"
	"github.com/markern/markern/compute/learn"
)

type grammar struct {
	Fit     fitCmd     `cmd:"" uses:"seed checkpoint" help:"Fit a kernel model to a table." example:"fit houses.csv --target price -o houses.krr" example:"fit houses.csv --target sold --ignore price,town --loss hinge --gamma 0.5 -C 10 --scale none -o sold.krr"`
	Predict predictCmd `cmd:"" help:"Predict for each row of a table." example:"predict houses.krr new.csv --keep id -o prices.csv"`
	Eval    evalCmd    `cmd:"" help:"Judge a model's predictions on a table." example:"eval houses.krr test.csv --plot test.png"`
	Export  exportCmd  `cmd:"" help:"Convert a model to or from LIBSVM's format." example:"export sold.krr -o sold.model"`
	Vectors vectorsCmd `cmd:"" help:"Train and query word vectors."`
	Text    textCmd    `cmd:"" help:"Fit and use kernel models of the next word."`
	Info    infoCmd    `cmd:"" help:"Describe a model." example:"info houses.krr"`
	Verify  verifyCmd  `cmd:"" help:"Check every byte of some models." example:"verify houses.krr model.krr"`
	cli.Common
}

var program = cli.Program{Name: "krrbatch", Description: "Fit kernel models to tables and text, and train word vectors.", Build: learn.Build}

func main() { os.Exit(cli.Main(program, &grammar{})) }
