package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/markern/markern/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m, "krrbatch", main) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true})
}
