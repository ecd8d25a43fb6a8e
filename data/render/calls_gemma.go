package render

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/heed/heed/data/internal/jsonval"
)

// FunctionGemma writes a call as
//
//	<start_function_call>call:book{guest:<escape>Ann<escape>,nights:2}<end_function_call>
//
// The arguments are JSON, except that keys are bare, and that a string stands between two <escape> and has no escapes of its own.
const gemmaOpening, gemmaClosing, gemmaQuote = "<start_function_call>", "<end_function_call>", "<escape>"

var gemmaName = regexp.MustCompile(`^\s*call:\s*(` + toolName + `)\s*\{`)

// readGemmaCalls is FunctionGemma's [callReader].
var readGemmaCalls = taggedReader(gemmaOpening, gemmaClosing, func(text string) (call Call, rest string, ok bool) {
	m := gemmaName.FindStringSubmatch(text)
	if m == nil {
		return call, "", false
	}
	arguments, rest, ok := gemmaObject(text[len(m[0])-1:])
	return Call{m[1], arguments}, rest, ok
})

// pythonWords are how the template prints what JSON has other words for.
var pythonWords = map[string]string{"None": "null", "True": "true", "False": "false"}

// gemmaObject rewrites the object that text starts with as JSON, a mark or a word at a time, and leaves the grammar to JSON's parser.
func gemmaObject(text string) (object json.RawMessage, rest string, ok bool) {
	var open []byte // the brackets that are not closed yet
	for len(object) == 0 || len(open) > 0 {
		if text = strings.TrimLeft(text, blanks); text == "" {
			return nil, "", false
		}
		if quoted, isString := strings.CutPrefix(text, gemmaQuote); isString {
			var value string
			if value, text, ok = strings.Cut(quoted, gemmaQuote); !ok {
				return nil, "", false
			}
			object = append(object, jsonval.Marshal(value)...)
			continue
		}
		isKey := len(open) > 0 && open[len(open)-1] == '{' && strings.IndexByte("{,", object[len(object)-1]) >= 0 && text[0] != '}'
		n := strings.IndexAny(text, "{}[],:")
		if isKey { // which may have any other mark in it
			n = strings.IndexByte(text, ':')
		}
		if n < 0 {
			return nil, "", false
		}
		switch word := strings.TrimSpace(text[:n]); {
		case isKey && n > 0:
			object = append(object, jsonval.Marshal(word)...)
		case pythonWords[word] != "":
			object = append(object, pythonWords[word]...)
		case n > 0:
			object = append(object, word...)
		default:
			if object, n = append(object, text[0]), 1; text[0] == '{' || text[0] == '[' {
				open = append(open, text[0])
			} else if text[0] == '}' || text[0] == ']' {
				open = open[:len(open)-1]
			}
		}
		text = text[n:]
	}
	return object, text, json.Valid(object)
}
