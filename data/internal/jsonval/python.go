package jsonval

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// fromPython turns a list or dict as Python prints it into JSON, or returns nil. That is how pandas and
// datasets put nested values in CSV, with NumPy's arrays among them. Python's JSON, which has NaN, passes too.
// A field that is None is left out, as in Parquet, since Arrow may have added it.
func fromPython(literal []byte) []byte {
	text := strings.TrimSpace(string(literal))
	if text == "" || text[0] != '[' && text[0] != '{' {
		return nil
	}
	var out, open []byte
	// Commas are written anew: Python allows one too many, and NumPy leaves them out.
	separate := false
	var before struct { // the state before the last token, which a None after a key goes back to
		length   int
		separate bool
	}
	value := func(token string) {
		before.length, before.separate = len(out), separate
		if separate {
			out = append(out, ',')
		}
		out, separate = append(out, token...), true
	}
	for text != "" && len(open) <= MaxDepth {
		n := 1
		switch c := text[0]; c {
		case ' ', '\t', '\r', '\n', ',':
		case '[', '{':
			value(text[:1])
			open, separate = append(open, c), false
		case ']', '}', ')':
			if len(open) == 0 || (c == ')') != (open[len(open)-1] == '(') {
				return nil
			}
			if open = open[:len(open)-1]; c != ')' {
				out, separate = append(out, c), true
			}
		case ':':
			out, separate = append(out, c), false
		case '\'', '"':
			var s string
			if s, n = pythonString(text); n == 0 {
				return nil
			}
			// Two strings that touch are one with a quote that was not escaped.
			if rest := text[n:]; rest != "" && !strings.ContainsAny(rest[:1], " \t\r\n,:]}") {
				return nil
			}
			value(string(Marshal(s)))
		default:
			if n = strings.IndexAny(text, " \t\r\n,:]})("); n < 0 {
				return nil
			}
			switch word := text[:n]; {
			case word == "array" && text[n] == '(':
				open, n = append(open, '('), n+1
			case strings.HasPrefix(word, "dtype=") && text[n] == ')':
			case word == "None" && bytes.HasSuffix(out, []byte(`":`)):
				out, separate = out[:before.length], before.separate
			case word == "":
				return nil
			default:
				value(pythonWord(word))
			}
		}
		text = text[n:]
	}
	if len(open) > 0 || !json.Valid(out) {
		return nil
	}
	return out
}

func pythonWord(word string) string {
	switch word {
	case "True", "False":
		return strings.ToLower(word)
	case "None", "nan", "NaN", "Infinity", "-Infinity":
		return "null"
	}
	return word
}

// pythonString reads the quoted string that text starts with. n is its length there, or 0 if it is not valid.
func pythonString(text string) (value string, n int) {
	var runes []rune
	for rest := text[1:]; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case r == rune(text[0]):
			return string(runes), len(text) - len(rest) + 1
		case r != '\\':
		case len(rest) > 1 && strings.ContainsAny(rest[1:2], `'"/`):
			r, size = rune(rest[1]), 2
		case len(rest) >= 6 && rest[1] == 'u': // strconv refuses the halves of JSON's surrogate pairs
			unit, err := strconv.ParseUint(rest[2:6], 16, 16)
			if err != nil {
				return "", 0
			}
			if r, size = rune(unit), 6; len(runes) > 0 && utf16.DecodeRune(runes[len(runes)-1], r) != utf8.RuneError {
				r, runes = utf16.DecodeRune(runes[len(runes)-1], r), runes[:len(runes)-1]
			}
		default:
			unescaped, _, tail, err := strconv.UnquoteChar(rest, 0)
			if err != nil {
				return "", 0
			}
			r, size = unescaped, len(rest)-len(tail)
		}
		runes, rest = append(runes, r), rest[size:]
	}
	return "", 0
}
