package files

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
)

// NewEncoder returns an encoder that writes a line for each value and leaves <, > and & as they are,
// so that a chat template's markers stay readable.
func NewEncoder(w io.Writer) *json.Encoder {
	e := json.NewEncoder(w)
	e.SetEscapeHTML(false)
	return e
}

// JSONLines returns a line of JSON for each row.
func JSONLines[T any](rows ...T) ([]byte, error) {
	var text bytes.Buffer
	e := NewEncoder(&text)
	for _, row := range rows {
		if err := e.Encode(row); err != nil {
			return nil, err
		}
	}
	return text.Bytes(), nil
}

// JSON encodes a value that cannot fail to encode, such as a string or what was itself parsed from JSON, with no newline.
func JSON(value any) json.RawMessage {
	line, _ := JSONLines(value)
	return bytes.TrimSuffix(line, []byte("\n"))
}

// WriteIndented writes value as a JSON file that people will read.
func WriteIndented(w io.Writer, value any) error {
	e := NewEncoder(w)
	e.SetIndent("", "  ")
	return e.Encode(value)
}

// ReadJSON decodes the [Text] of a file. Its errors name the file.
func ReadJSON(path string, into any) error {
	text, err := ReadText(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// A Float is a number that may be missing. JSON has no NaN or infinity, so those are written as null, and null is read as NaN.
type Float float64

// MarshalJSON implements [json.Marshaler].
func (x Float) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) {
		return []byte("null"), nil
	}
	return json.Marshal(float64(x))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (x *Float) UnmarshalJSON(text []byte) error {
	*x = Float(math.NaN()) // which decoding null leaves alone
	return json.Unmarshal(text, (*float64)(x))
}

// Floats readies named numbers for an encoder.
func Floats(numbers map[string]float64) map[string]Float {
	floats := make(map[string]Float, len(numbers))
	for name, x := range numbers {
		floats[name] = Float(x)
	}
	return floats
}
