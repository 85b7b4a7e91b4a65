package faulttest

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/internal/testkit"
)

// forgery is a section with other content.
type forgery struct{ section, content, what string }

var (
	integerField = regexp.MustCompile(`("\w+":\[?)-?\d+([,\]}])`)
	absurdities  = []string{"-1", "0", "2147483647", "1099511627776", "9223372036854775807"}
)

// forgeries puts absurd numbers in each field of the headers, and nonsense in each array.
func forgeries(sections map[string]string) (all []forgery) {
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		content := sections[name]
		if !json.Valid([]byte(content)) {
			all = append(all, forgery{name, "", "emptied"}, forgery{name, content[:len(content)/2], "halved"}, forgery{name, content + content, "doubled"})
			for _, filler := range []string{"\x00", "\x7f", "\xff"} {
				all = append(all, forgery{name, strings.Repeat(filler, len(content)), fmt.Sprintf("filled with %q", filler)})
			}
			continue
		}
		for _, at := range integerField.FindAllStringSubmatchIndex(content, -1) {
			for _, number := range absurdities {
				all = append(all, forgery{name, content[:at[3]] + number + content[at[4]:], "with " + content[at[2]:at[3]] + number})
			}
		}
	}
	return all
}

// forgeInputs gives our files valid checksums over impossible content. Where that passes for a file, any result will do.
func forgeInputs(s scene, inputs []string) {
	for _, name := range inputs {
		if !container.Is([]byte(s.files[name])) {
			continue
		}
		kind, sections := testkit.Unpack(s, []byte(s.files[name]))
		control := s.trial("%s packed again as it was", name) // or every forgery might be refused for its envelope
		control.altered = name
		testkit.Pack(s, control.path(inFolder, name), kind, sections)
		if end := control.runCapped(); end.code != 0 {
			control.fail(end, "it is refused")
		}
		all := forgeries(sections)
		chosen := s.random.Perm(len(all))
		if !*thorough {
			chosen = chosen[:min(len(chosen), 8)]
		}
		for _, i := range chosen {
			t, forged := s.trial("%s, its section %s %s", name, all[i].section, all[i].what), maps.Clone(sections)
			forged[all[i].section], t.altered = all[i].content, name
			testkit.Pack(s, t.path(inFolder, name), kind, forged)
			if end := t.runCapped(); end.code != 0 {
				t.refused(end, exitFailed)
			}
		}
	}
}
