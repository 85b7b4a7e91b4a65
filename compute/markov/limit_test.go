package markov

import (
	"testing"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/internal/testkit"
)

func TestTooManyTransitionsAreRefusedUnread(t *testing.T) {
	counts := &ngram.Counts{Table: &ngram.Table{Order: 2, Totals: ngram.Totals{Records: MaxTransitions}}}
	_, err := Lift(t.Context(), job.Env{}, counts, LiftOptions{})
	testkit.WantError(t, err, "pass the limit")
}
