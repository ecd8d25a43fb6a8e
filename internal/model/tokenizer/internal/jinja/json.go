package jinja

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
)

// FromJSON reads a value as Python's json.loads does: objects keep their order,
// and 1.0 stays a float.
func FromJSON(data []byte) (any, error) {
	if !json.Valid(data) {
		return nil, errors.New("not valid JSON")
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return decode(d)
}

// FromGo converts what a YAML or JSON decoder makes. Maps come out sorted.
func FromGo(v any) (any, error) {
	switch v.(type) {
	case nil, bool, int, float64, string:
		return v, nil
	}
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return FromJSON(data)
}

func decode(d *json.Decoder) (any, error) {
	token, err := d.Token()
	if n, ok := token.(json.Number); ok {
		return parseNumber(string(n))
	}
	if !is[json.Delim](token) {
		return token, err
	}
	var items []any
	for d.More() {
		item, err := decode(d)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err = d.Token()
	if token == json.Delim('[') {
		return items, err
	}
	object := &Dict{}
	for i := 0; i < len(items); i += 2 {
		object.Set(items[i].(string), items[i+1])
	}
	return object, err
}

func parseNumber(text string) (any, error) {
	if strings.ContainsAny(text, ".eE") {
		x, _ := strconv.ParseFloat(text, 64) // out of range gives infinity, as in Python
		return x, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil {
		return nil, fmt.Errorf("the integer %s doesn't fit in 64 bits; write it as a string", text)
	}
	return n, nil
}

// A jsonWriter is Python's json.dumps, which transformers puts in the place of
// Jinja's tojson.
type jsonWriter struct {
	*meter
	strings.Builder
	ascii, sortKeys bool
	newline, indent string // both empty without an indent
	comma, colon    string
}

func (m *meter) toJSON(v any, c call) string {
	a := c.bind("ensure_ascii indent separators sort_keys", false, nil, nil, false)
	w := &jsonWriter{meter: m, ascii: truth(a[0]), sortKeys: truth(a[3]), comma: ", ", colon: ": "}
	if indent := a[1]; indent != nil {
		if !is[string](indent) {
			indent = m.operate("*", " ", indent)
		}
		w.newline, w.indent, w.comma = "\n", m.str(indent), ","
	}
	if a[2] != nil {
		pair := call{args: m.iterate(a[2])}.bind("item_separator key_separator")
		w.comma, w.colon = as[string](pair[0]), as[string](pair[1])
	}
	w.value(v)
	return w.String()
}

func (w *jsonWriter) value(v any) {
	defer nest(&w.depth)()
	w.spend(step + 8*textSize(v) + 2*(len(w.comma)+len(w.colon)+2*len(w.newline)+len(w.indent)))
	switch v := unmarked(v).(type) {
	case nil:
		w.WriteString("null")
	case bool, int:
		fmt.Fprint(w, v)
	case float64:
		w.WriteString(strings.NewReplacer("inf", "Infinity", "nan", "NaN").Replace(formatFloat(v)))
	case string:
		w.quote(v)
	case []any, tuple:
		w.container("[", "]", w.iterate(v), w.value)
	case *Dict:
		pairs := w.pairs(v)
		if w.sortKeys {
			pairs = w.sorted(pairs, 0, true, false)
		}
		w.container("{", "}", pairs, func(pair any) {
			w.value(pair.(tuple)[0])
			w.WriteString(w.colon)
			w.value(pair.(tuple)[1])
		})
	default:
		panic(fail("can't write %s as JSON", describe(v)))
	}
}

func (w *jsonWriter) container(open, end string, items []any, write func(any)) {
	outer := w.newline
	w.newline += w.indent
	w.WriteString(open)
	for i, item := range items {
		if i > 0 {
			w.WriteString(w.comma)
		}
		w.WriteString(w.newline)
		write(item)
	}
	if w.newline = outer; len(items) > 0 {
		w.WriteString(outer)
	}
	w.WriteString(end)
}

func (w *jsonWriter) quote(s string) {
	const escaped, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	w.WriteByte('"')
	for _, r := range s {
		switch i := strings.IndexRune(escaped, r); {
		case i >= 0:
			w.WriteByte('\\')
			w.WriteByte(letters[i])
		case r < ' ' || w.ascii && r > '~':
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(w, `\u%04x`, unit)
			}
		default:
			w.WriteRune(r)
		}
	}
	w.WriteByte('"')
}
