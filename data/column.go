package data

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// A File is where episodes were read from. They share it.
type File struct {
	Path    string
	Columns []string // every column that any of its rows has, even as null, sorted
}

// Has reports whether the file has the column that a name stands for, in any case, or leads into with dots.
func (f *File) Has(name string) bool {
	return slices.ContainsFunc(f.Columns, func(column string) bool {
		rest, ok := strings.CutPrefix(strings.ToLower(name), strings.ToLower(column))
		return ok && column != "" && (rest == "" || rest[0] == '.')
	})
}

// Column returns the row's value in a column that the reader kept, as JSON. The name may be in any case, and dots lead
// into objects, as in reward_model.ground_truth. It is nil where the row has none, or null.
func (e *Episode) Column(name string) json.RawMessage { return lookUp(e.Whole().Columns, name) }

func lookUp(fields map[string]json.RawMessage, path string) json.RawMessage {
	if value, ok := fields[path]; ok {
		if string(value) == "null" {
			return nil
		}
		return value
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if strings.EqualFold(name, path) && string(fields[name]) != "null" {
			return fields[name]
		}
	}
	name, rest, nested := strings.Cut(path, ".")
	var inner map[string]json.RawMessage
	if !nested || json.Unmarshal(lookUp(fields, name), &inner) != nil {
		return nil
	}
	return lookUp(inner, rest)
}

// ColumnText is [Episode.Column] for text, or for a number or boolean as it is written. ok is false for a list or an object.
func (e *Episode) ColumnText(name string) (text string, ok bool) {
	value := e.Column(name)
	if len(value) == 0 || value[0] == '[' || value[0] == '{' {
		return "", len(value) == 0
	}
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	return text, true
}

// GameColumn names the game that a row was played in.
const GameColumn = "game"

// AdmissibleColumn holds a list of actions for each response. A reader that is asked to keep it moves the lists to the turns.
const AdmissibleColumn = "admissible_actions"

// Admissible gives the admissible actions of each response, by [Step.Index], as far as the row has them.
func (e *Episode) Admissible() map[int][]string {
	e = e.Whole()
	lists, index := map[int][]string{}, 0
	for i := range e.Turns {
		if e.Turns[i].IsResponse() {
			if i > 0 {
				lists[index] = e.Turns[i-1].Admissible
			}
			index++
		}
	}
	return lists
}

// marshal encodes text, a number or a boolean as a data file has it, without escapes for HTML.
func marshal(value any) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // none of those can fail
	return bytes.TrimSpace(out.Bytes())
}
