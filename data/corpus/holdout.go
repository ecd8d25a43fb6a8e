package corpus

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/data"
)

// holdOut parts the episodes whose column has one of the values from the rest.
func holdOut(episodes []*data.Episode, column string, values []string) (kept, held []*data.Episode, err error) {
	if column == "" {
		return episodes, nil, nil
	}
	matched, seen := map[string]bool{}, map[string]bool{}
	for _, e := range episodes {
		c, err := readCell(e, column)
		if err != nil {
			return nil, nil, err
		}
		out := false
		for _, value := range values {
			if c.equals(value) {
				out, matched[value] = true, true
			}
		}
		if seen[c.text] = true; out {
			held = append(held, e)
		} else {
			kept = append(kept, e)
		}
	}
	for _, value := range values {
		if !matched[value] {
			return nil, nil, fmt.Errorf("holdout.values: no row has %q in column %q, whose values are %s",
				value, column, firstFew(slices.Sorted(maps.Keys(seen))))
		}
	}
	if len(kept) == 0 {
		return nil, nil, fmt.Errorf("no row is left: holdout.values holds out all %d", len(held))
	}
	return kept, held, nil
}

// A cell is a single value of a column, as text. A missing one is empty.
type cell struct {
	text   string
	quoted bool // it is a string, not a number or a boolean
}

func readCell(e *data.Episode, column string) (cell, error) {
	value := e.Column(column)
	c := cell{text: string(value)}
	switch {
	case value == nil:
	case value[0] == '"':
		c.quoted = true
		return c, json.Unmarshal(value, &c.text)
	case value[0] == '[' || value[0] == '{':
		return c, badCell(e, column, "text, a number or a boolean, not a list or an object")
	}
	return c, nil
}

// equals compares as text, except that space around it plays no part, true equals True,
// and 2.0, which pandas makes of a 2 beside a gap, equals 2.
func (c cell) equals(value string) bool {
	if c.quoted {
		return strings.TrimSpace(c.text) == strings.TrimSpace(value)
	}
	if strings.Contains(c.text+value, ".") {
		a, errA := strconv.ParseFloat(c.text, 64)
		b, errB := strconv.ParseFloat(value, 64)
		return errA == nil && errB == nil && a == b
	}
	return strings.EqualFold(c.text, value)
}
