package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
)

// Print writes a result, a struct with JSON tags, to standard output: as one JSON
// object under --json, and otherwise as a row for each key.
func Print[T any](s *Session, result T) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(result); err != nil {
		return err
	}
	if s.JSON {
		_, err := encoded.WriteTo(os.Stdout)
		return err
	}
	decoder := json.NewDecoder(&encoded)
	decoder.UseNumber()
	rows, err := readable(decoder, "\t", "\n")
	if err != nil {
		return err
	}
	table := NewTable()
	fmt.Fprintln(table, rows)
	return table.Flush()
}

// Summarise prints the summary of a command whose real result is a file, under --json only.
func Summarise[T any](s *Session, summary T) error {
	if !s.JSON {
		return nil
	}
	return Print(s, summary)
}

// readable spells the next JSON value for people. If it is an object, colon follows
// each of its keys and comma parts its entries.
func readable(decoder *json.Decoder, colon, comma string) (string, error) {
	token, err := decoder.Token()
	if err != nil {
		return "", err
	}
	switch token := token.(type) {
	case nil:
		return "none", nil
	case json.Number:
		if value, err := token.Float64(); err == nil && strings.ContainsAny(token.String(), ".e") {
			return fmt.Sprintf("%.7g", value), nil
		}
	case json.Delim:
		var entries []string
		for decoder.More() {
			entry, err := readable(decoder, " ", ", ")
			if token == '{' && err == nil {
				key := entry
				entry, err = readable(decoder, " ", ", ")
				entry = key + colon + entry
			}
			if err != nil {
				return "", err
			}
			entries = append(entries, entry)
		}
		_, err = decoder.Token()
		return strings.Join(entries, comma), err
	}
	return fmt.Sprint(token), nil
}
