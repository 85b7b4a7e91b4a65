package main

import (
	"testing"

	"github.com/markern/markern/cmd/internal/doctest"
)

func TestStoredFilesKeepTheirAnswers(t *testing.T) { doctest.Fixtures(t, "testdata/fixtures", 1e-3) }
