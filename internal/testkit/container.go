package testkit

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"strings"

	"pgregory.net/rapid"

	"github.com/markern/markern/compute/container"
	"github.com/markern/markern/compute/job"
)

// Unpack takes a container apart by its documented layout, whatever its kind.
func Unpack(t rapid.TB, file []byte) (kind container.Kind, sections map[string]string) {
	t.Helper()
	var directory struct {
		Name     string
		Sections map[string]struct{ Offset, Size int }
	}
	trailer := len(file) - 20
	Must(t, json.Unmarshal(file[trailer-int(binary.LittleEndian.Uint64(file[trailer+8:])):trailer], &directory))
	sections = map[string]string{}
	for name, at := range directory.Sections {
		sections[name] = string(file[at.Offset:][:at.Size])
	}
	return container.Kind{Tag: strings.TrimRight(string(file[12:24]), "\x00"), Name: directory.Name, Version: binary.LittleEndian.Uint32(file[24:])}, sections
}

// Pack writes a container with valid checksums, whatever its sections hold.
func Pack(t rapid.TB, path string, kind container.Kind, sections map[string]string) {
	t.Helper()
	out, err := job.Create(job.Env{}, path)
	Must(t, err)
	defer out.Close()
	w, err := container.NewWriter(out, kind)
	Must(t, err)
	for name, content := range sections {
		w.Add(name, []byte(content))
	}
	Must(t, w.Commit(context.Background(), job.Env{}))
}
