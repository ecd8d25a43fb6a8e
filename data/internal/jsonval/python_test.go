package jsonval

import (
	"bytes"
	"encoding/json"
	"testing"
)

func TestPythonsLiteralsAreRead(t *testing.T) {
	for literal, want := range map[string]string{
		`[{'a': "it's", 'b': None, 'c': [None, True, -1.5e3],}]`:      `[{"a":"it's","c":[null,true,-1.5e3]}]`,
		"[{'a': array(['x' 'y'],\n dtype=object)}\n {'b': None}]":     `[{"a":["x","y"]},{}]`,
		`{"a": NaN, "b": null, "c": "\ud83e\udd5a\/", 'd': '\xe9\t'}`: `{"a":null,"b":null,"c":"🥚/","d":"é\t"}`,

		`[1 ... 9]`: "", `{"a": "say "hi" now"}`: "", `['a`: "", `[1)`: "", `[1] [2]`: "", `[f(1)]`: "",
	} {
		if got := string(fromPython([]byte(literal))); got != want {
			t.Errorf("%s: got %s, want %s", literal, got, want)
		}
	}
}

// JSON is among what Python's literals are read as, and must come out the same.
func FuzzPython(f *testing.F) {
	f.Add(`{"a":["\ud83e\udd5a\n",1e3,null]}`)
	f.Add("[{'a': array([1 2], dtype=object), 'b': None}]")
	f.Fuzz(func(t *testing.T, text string) {
		var got, want any
		converted := fromPython([]byte(text))
		if converted == nil || json.Unmarshal([]byte(text), &want) != nil {
			return
		}
		if json.Unmarshal(converted, &got) != nil || !bytes.Equal(Marshal(got), Marshal(want)) {
			t.Errorf("%s became %s", text, converted)
		}
	})
}
