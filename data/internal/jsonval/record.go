package jsonval

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// A Value is any JSON value, or nil for one that is absent.
type Value = json.RawMessage

// A Record is a row, or an object within one, whatever file it came from.
type Record map[string]Value

// Get treats null as absent, since a table has no other way to leave a field out.
func (r Record) Get(name string) Value {
	if value := r[name]; string(value) != "null" {
		return value
	}
	return nil
}

// At is Get, with names in any case and dots that lead into objects.
func (r Record) At(path string) Value {
	if _, ok := r[path]; ok {
		return r.Get(path)
	}
	if name := r.First(path); name != "" {
		return r[name]
	}
	name, rest, nested := strings.Cut(path, ".")
	var inner Record
	if !nested || Decode(r.At(name), &inner) != nil {
		return nil
	}
	return inner.At(rest)
}

// Find lists the fields with a value that have one of the names, in any case, in the order of the names.
func (r Record) Find(names ...string) (found []string) {
	for _, name := range names {
		if r.Get(name) != nil {
			found = append(found, name)
			continue
		}
		n := len(found)
		for field := range r {
			if len(field) == len(name) && strings.EqualFold(field, name) && r.Get(field) != nil {
				found = append(found, field)
			}
		}
		slices.Sort(found[n:])
	}
	return found
}

// First is the first field that [Record.Find] finds, or "".
func (r Record) First(names ...string) string {
	if found := r.Find(names...); found != nil {
		return found[0]
	}
	return ""
}

// Take returns the value of the first field that [Record.Find] finds, and removes it.
func (r Record) Take(names ...string) Value {
	name := r.First(names...)
	if name == "" {
		return nil
	}
	defer delete(r, name)
	return r[name]
}

// Decode reads a nested value, which tables often hold as a string of JSON. An absent one leaves into alone.
func Decode(value Value, into any) error {
	var text string
	if len(value) == 0 {
		return nil
	}
	if value[0] != '"' || json.Unmarshal(value, &text) != nil {
		return json.Unmarshal(value, into)
	}
	if value = bytes.TrimSpace([]byte(text)); len(value) == 0 {
		return nil
	}
	return Unmarshal(value, into)
}

var nestedText = regexp.MustCompile(`^"(?:\s|\\[nrt])*[\[{]`)

// LooksNested reports whether a value is a list or an object, or text that starts as one.
func LooksNested(value Value) bool {
	return len(value) > 0 && (value[0] == '[' || value[0] == '{' || nestedText.Match(value[:min(len(value), 64)]))
}

// AsText reads text, or a number or boolean as it is written. ok is false for a list or an object.
func AsText(value Value) (text string, ok bool) {
	if len(value) == 0 || value[0] == '[' || value[0] == '{' {
		return "", len(value) == 0
	}
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	return text, true
}
