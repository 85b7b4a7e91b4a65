package text

import (
	"testing"

	"github.com/markern/markern/internal/testkit"
)

func TestAVocabularyDoesNotGrowPastItsLimit(t *testing.T) {
	v, err := NewVocabulary()
	testkit.Must(t, err)
	defer v.Close()
	testkit.WantError(t, v.reserve(MaxWords+1, 0), "more than 2147483648 distinct words")
}
