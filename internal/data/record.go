package data

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/internal/data/internal/table"
)

type rawValue = json.RawMessage

// A record is a row, or an object within one, whatever file it came from.
type record map[string]rawValue

// get treats null as absent, since a table has no other way to leave a field out.
func (r record) get(name string) rawValue {
	if value := r[name]; string(value) != "null" {
		return value
	}
	return nil
}

// at is get, with names in any case and dots that lead into objects.
func (r record) at(path string) rawValue {
	if _, ok := r[path]; ok {
		return r.get(path)
	}
	if name := r.first(path); name != "" {
		return r[name]
	}
	name, rest, nested := strings.Cut(path, ".")
	var inner record
	if !nested || decode(r.at(name), &inner) != nil {
		return nil
	}
	return inner.at(rest)
}

// find lists the fields with a value that have one of the names, in any case, in the order of the names.
func (r record) find(names ...string) (found []string) {
	for _, name := range names {
		if r.get(name) != nil {
			found = append(found, name)
			continue
		}
		n := len(found)
		for field := range r {
			if len(field) == len(name) && strings.EqualFold(field, name) && r.get(field) != nil {
				found = append(found, field)
			}
		}
		slices.Sort(found[n:])
	}
	return found
}

// first is the first field that find finds, or "".
func (r record) first(names ...string) string {
	if found := r.find(names...); found != nil {
		return found[0]
	}
	return ""
}

// take returns the value of the first field that find finds, and removes it.
func (r record) take(names ...string) rawValue {
	name := r.first(names...)
	if name == "" {
		return nil
	}
	defer delete(r, name)
	return r[name]
}

// decode reads a nested value, which tables often hold as a string of JSON. An absent one leaves into alone.
func decode(value rawValue, into any) error {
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
	return table.Unmarshal(value, into)
}

var nestedText = regexp.MustCompile(`^"(?:\s|\\[nrt])*[\[{]`)

// looksNested reports whether a value is a list or an object, or text that starts as one.
func looksNested(value rawValue) bool {
	return len(value) > 0 && (value[0] == '[' || value[0] == '{' || nestedText.Match(value[:min(len(value), 64)]))
}

// asText reads text, or a number or boolean as it is written. ok is false for a list or an object.
func asText(value rawValue) (text string, ok bool) {
	if len(value) == 0 || value[0] == '[' || value[0] == '{' {
		return "", len(value) == 0
	}
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	return text, true
}

func marshal(value any) rawValue { return table.Marshal(value) }

func excerpt(value []byte) string { return table.Excerpt(value) }

// Texts reads a column's value that is text, a list of texts or nothing. It trims them, and leaves out blank ones.
// Its error is the rest of a sentence that starts with the column.
func Texts(value json.RawMessage) ([]string, error) {
	var texts []string
	if decode(value, &texts) != nil {
		if texts = []string{""}; json.Unmarshal(value, &texts[0]) != nil {
			return nil, fmt.Errorf("must hold text or a list of texts, not %s", excerpt(value))
		}
	}
	for i, text := range texts {
		texts[i] = strings.TrimSpace(text)
	}
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" }), nil
}
