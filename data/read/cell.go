package read

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/heed/heed/data/internal/jsonval"
)

// Decode reads a list or an object from a column, which a table may hold as text: JSON, or what Python prints.
func Decode(value json.RawMessage, into any) error { return jsonval.Decode(value, into) }

// Texts reads a column's value that is text, a list of texts or nothing. It trims them, and leaves out blank ones.
// Its error is the rest of a sentence that starts with the column.
func Texts(value json.RawMessage) ([]string, error) {
	var texts []string
	if jsonval.Decode(value, &texts) != nil {
		if texts = []string{""}; json.Unmarshal(value, &texts[0]) != nil {
			return nil, fmt.Errorf("must hold text or a list of texts, not %s", jsonval.Excerpt(value))
		}
	}
	for i, text := range texts {
		texts[i] = strings.TrimSpace(text)
	}
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" }), nil
}
