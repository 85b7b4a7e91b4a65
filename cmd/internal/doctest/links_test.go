package doctest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/markern/markern/internal/testkit"
)

var (
	link        = regexp.MustCompile(`\]\(([\w./-]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func hasAnchor(markdown []byte, anchor string) bool {
	for _, title := range heading.FindAllStringSubmatch(strings.ToLower(string(markdown)), -1) {
		if strings.ReplaceAll(notInAnchor.ReplaceAllString(title[1], ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestLinksLeadSomewhereAndTheReadmeListsEachPage(t *testing.T) {
	t.Chdir("../../..")
	pages, _ := filepath.Glob("docs/*.md")
	readme := string(testkit.Content(t, "README.md"))
	for _, path := range pages {
		if !strings.Contains(readme, "("+path+")") {
			t.Errorf("the README does not list %s", path)
		}
	}
	for _, path := range append(pages, "README.md", "CHANGELOG.md") {
		for _, found := range link.FindAllStringSubmatch(string(testkit.Content(t, path)), -1) {
			target, anchor := path, found[2]
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(path), found[1])
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !hasAnchor(testkit.Content(t, target), anchor) {
				t.Errorf("%s: the link %s leads nowhere", path, found[0][1:])
			}
		}
	}
}
