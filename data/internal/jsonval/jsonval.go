// Package jsonval reads the values in a row, which are held as JSON text whatever format their file has.
// Text keeps the order of keys and the spelling of numbers, both of which a chat template prints.
package jsonval

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/heed/heed/internal/files"
)

// Unmarshal is json.Unmarshal within the limits, and also reads what Python prints. Its error for text
// that is neither is a [Fault].
func Unmarshal(text []byte, into any) error {
	if err := CheckLimits(text); err != nil {
		return err
	}
	err := json.Unmarshal(text, into)
	syntax, invalid := errors.AsType[*json.SyntaxError](err)
	if !invalid {
		return err
	}
	if converted := fromPython(text); converted != nil {
		return json.Unmarshal(converted, into)
	}
	near := text[max(0, min(int(syntax.Offset), len(text))-20):]
	return Faultf("invalid JSON", "invalid JSON at byte %d, near %q: %v", syntax.Offset, Excerpt(near), err)
}

// Excerpt is the start of a value, on one line, for a message.
func Excerpt(value []byte) string {
	const most = 60
	text := strings.Join(strings.Fields(strings.ToValidUTF8(string(value[:min(len(value), most)]), "")), " ")
	if len(value) > most {
		text += "..."
	}
	return text
}

// Marshal encodes strings, and JSON that has been parsed once already; neither can fail.
func Marshal(value any) Value { return files.JSON(value) }
