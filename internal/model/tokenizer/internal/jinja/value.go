package jinja

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Besides those that Render takes, a template can make these kinds of value.
type (
	undefined string // the name that was not found
	markup    string // a string marked safe, which escapes what is added to it
	tuple     []any
	view      []any                 // a range, or a dict's keys, values or items
	generator struct{ items []any } // always true, has no length, and is used up by one pass
	namespace struct{ Dict }
	function  func(call) any
)

// A Dict maps strings to values, in the order in which they were first set. It
// searches linearly, since a chat's objects are small.
type Dict struct {
	keys   []string
	values []any
}

// Get returns the value of key, and whether it has one.
func (d *Dict) Get(key string) (any, bool) {
	if i := slices.Index(d.keys, key); i >= 0 {
		return d.values[i], true
	}
	return nil, false
}

// Set gives key a value.
func (d *Dict) Set(key string, value any) {
	if i := slices.Index(d.keys, key); i >= 0 {
		d.values[i] = value
		return
	}
	if d.keys == nil { // room for a message or a loop's variables, without growing
		d.keys, d.values = make([]string, 0, 4), make([]any, 0, 4)
	}
	d.keys, d.values = append(d.keys, key), append(d.values, value)
}

// All yields the keys and values in order.
func (d *Dict) All() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for i, key := range d.keys {
			if !yield(key, d.values[i]) {
				return
			}
		}
	}
}

func (m *meter) pairs(d *Dict) []any {
	m.spend(3 * step * len(d.keys))
	items := make([]any, len(d.keys))
	for i, key := range d.keys {
		items[i] = tuple{key, d.values[i]}
	}
	return items
}

// as returns v, which must be a T.
func as[T any](v any) T {
	t, ok := v.(T)
	if !ok {
		if v == undefined("strftime_now") {
			panic(fail("this use of strftime_now is not supported, because a resumed run must see the same text; " +
				"write a date into the template"))
		}
		panic(fail("expected %s, found %s", describe(t), describe(v)))
	}
	return t
}

func describe(v any) string {
	switch v := v.(type) {
	case nil:
		return "None"
	case undefined:
		return fmt.Sprintf("the undefined %q", string(v))
	case bool:
		return "a boolean"
	case int:
		return "an integer"
	case float64:
		return "a float"
	case string:
		return "a string"
	case markup:
		return "a string marked safe"
	case []any:
		return "a list"
	case tuple:
		return "a tuple"
	case *Dict:
		return "a dict"
	case *namespace:
		return "a namespace"
	case function:
		return "a function"
	}
	return "an iterator"
}

func is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

// unmarked turns a string marked safe into a plain one.
func unmarked(v any) any {
	if m, ok := v.(markup); ok {
		return string(m)
	}
	return v
}

func truth(v any) bool {
	switch v := unmarked(v).(type) {
	case nil:
		return false
	case bool:
		return v
	case string:
		return v != ""
	}
	if x, ok := number(v); ok {
		return x != 0
	}
	n, sized := length(v)
	return !sized || n > 0
}

func length(v any) (n int, sized bool) {
	switch v := unmarked(v).(type) {
	case string:
		return utf8.RuneCountInString(v), true
	case *Dict:
		return len(v.keys), true
	case []any, tuple, view, undefined:
		items, _ := elements(v)
		return len(items), true
	}
	return 0, false
}

// elements returns the items of a value that holds a list of them. The caller must not change it.
func elements(v any) (items []any, ok bool) {
	switch v := v.(type) {
	case undefined:
		return nil, true
	case []any:
		return v, true
	case tuple:
		return v, true
	case view:
		return v, true
	}
	return nil, false
}

// iterate returns what a loop over v sees, and pays for going over it once. The caller must not change it.
func (m *meter) iterate(v any) []any {
	items, listed := elements(v)
	switch v := unmarked(v).(type) {
	case *generator:
		items, v.items = v.items, nil
	case string:
		m.spend(step * len(v))
		items = list(strings.Split(v, ""))
	case *Dict:
		items = list(v.keys)
	default:
		if !listed {
			panic(fail("can't loop over %s", describe(v)))
		}
	}
	m.spend(step * len(items))
	return items
}

func list(texts []string) []any {
	items := make([]any, len(texts))
	for i, text := range texts {
		items[i] = text
	}
	return items
}

// str is Python's function of that name.
func (m *meter) str(v any) string {
	switch v := unmarked(v).(type) {
	case string:
		return v
	case undefined:
		return ""
	}
	return m.repr(v)
}

func (m *meter) repr(v any) string {
	defer nest(&m.depth)()
	m.spend(step + 8*textSize(v))
	switch v := v.(type) {
	case nil:
		return "None"
	case bool:
		if v {
			return "True"
		}
		return "False"
	case int:
		return strconv.Itoa(v)
	case float64:
		return formatFloat(v)
	case string:
		return quote(v)
	case []any:
		return "[" + m.join(v, ", ", m.repr) + "]"
	case tuple:
		if len(v) == 1 {
			return "(" + m.repr(v[0]) + ",)"
		}
		return "(" + m.join(v, ", ", m.repr) + ")"
	case *Dict:
		return "{" + m.join(m.pairs(v), ", ", func(pair any) string { return m.join(pair.(tuple), ": ", m.repr) }) + "}"
	}
	panic(fail("printing %s is not supported", describe(v)))
}

func (m *meter) join(items []any, separator string, format func(any) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = format(item)
		m.spend(step + len(texts[i]) + len(separator))
	}
	return strings.Join(texts, separator)
}

func formatFloat(x float64) string {
	size := math.Abs(x)
	switch {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return strings.ToLower(strings.TrimPrefix(fmt.Sprint(x), "+"))
	case size >= 1e16 || 0 < size && size < 1e-4:
		return strconv.FormatFloat(x, 'e', -1, 64)
	case x == math.Trunc(x):
		return strconv.FormatFloat(x, 'f', 1, 64)
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}

func quote(s string) string {
	mark := '\''
	if strings.Contains(s, "'") && !strings.Contains(s, `"`) {
		mark = '"'
	}
	var b strings.Builder
	for _, r := range s {
		switch {
		case r == mark || r == '\\':
			b.WriteString(`\` + string(r))
		case unicode.IsPrint(r):
			b.WriteRune(r)
		case r <= 0xFF && r != '\t' && r != '\n' && r != '\r':
			fmt.Fprintf(&b, `\x%02x`, r)
		default: // Go escapes the rest as Python does
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return string(mark) + b.String() + string(mark)
}
