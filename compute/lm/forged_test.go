package lm

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm/internal/trie"
	"github.com/markern/markern/compute/text"
	"github.com/markern/markern/internal/testkit"
)

func TestAWalkEndsAtMoreRowsThanTheHeaderSays(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "model.lm")
	_, err := Train(t.Context(), job.Env{}, []string{testkit.File(t, dir, "text", testkit.Zipf(1, 300, 20))}, path, Options{})
	testkit.Must(t, err)
	kind, sections := testkit.Unpack(t, testkit.Content(t, path))
	sections["model"] = regexp.MustCompile(`},{"rows":\d+`).ReplaceAllString(sections["model"], `},{"rows":1`)
	testkit.Pack(t, path, kind, sections)
	m, err := Open(t.Context(), job.Env{}, path, text.Settings{})
	testkit.Must(t, err)
	defer m.Close()
	testkit.WantError(t, m.(*Backoff).trie.Walk(t.Context(), job.Env{}, 2, nil, func(int, *trie.Grams) error {
		t.Error("the rows were handed on")
		return nil
	}), "more rows than its header says")
}
