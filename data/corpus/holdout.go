package corpus

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/ui"
)

// Holdout names the rows that are measured but never trained on: those with one of the values in the column.
type Holdout struct {
	Column string
	Values []string
	// Inherited says that it comes from an earlier run on other data, so that these rows may lack some of its values.
	Inherited bool
}

// TypeOf is a row's value in the holdout column, spelled as in the holdout's values if it is one of them.
func (r *Reader) TypeOf(e *data.Episode) string {
	c, _ := readCell(e, r.Holdout.Column) // reading has reported a cell that is wrong
	if value, held := r.heldAs(c); held {
		return value
	}
	return c.text
}

func (r *Reader) heldAs(c cell) (value string, held bool) {
	for _, value := range r.Holdout.Values {
		if c.equals(value) && (!r.Format1 || !c.quoted || strings.TrimSpace(c.text) == strings.TrimSpace(value)) {
			return value, true
		}
	}
	return "", false
}

// holdOut parts the rows to hold out from the rest.
func (r *Reader) holdOut(set *dataset) (kept, held []*data.Episode, err error) {
	h := r.Holdout
	if h.Column == "" {
		return set.Episodes, nil, nil
	}
	seen := map[string]cell{}
	var blank []*data.Episode
	for _, e := range set.Episodes {
		if e.File != nil && !e.File.Has(h.Column) && !r.Format1 {
			return nil, nil, fmt.Errorf("%s has no column %q, so heed can't tell which of its rows to hold out; its columns are %q. "+
				"Add the column to that file, or rename it there", e.File.Path, h.Column, e.File.Columns)
		}
		c, _ := readCell(e, h.Column)
		seen[c.text] = c
		if _, out := r.heldAs(c); out {
			held = append(held, e)
		} else if kept = append(kept, e); strings.TrimSpace(c.text) == "" {
			blank = append(blank, e)
		}
	}
	for _, value := range h.Values {
		if !h.Inherited && !slices.ContainsFunc(slices.Collect(maps.Values(seen)), func(c cell) bool { return c.equals(value) }) {
			return nil, nil, fmt.Errorf("%s: holdout.values: no row has %q in column %q, whose values are %s",
				set.name, value, h.Column, ui.FirstFew(slices.Sorted(maps.Keys(seen))))
		}
	}
	if len(kept) == 0 {
		return nil, nil, fmt.Errorf("%s: no row is left: holdout.values holds out all %d", set.name, len(held))
	}
	// Where only the held-out rows have a value, a blank means "train". Beside other values it means that nobody knows.
	if len(blank) < len(kept) && !r.Format1 {
		kept, err = r.leaveOut(set, kept, blank, fmt.Sprintf("no value in column %q", h.Column),
			"so heed can't tell whether to hold it out; fill the value in")
	}
	return kept, held, err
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

// equals compares as text, except that case and the space around it play no part,
// and 2.0, which pandas makes of a 2 beside a gap, equals 2.
func (c cell) equals(value string) bool {
	if c.quoted {
		return strings.EqualFold(strings.TrimSpace(c.text), strings.TrimSpace(value))
	}
	if strings.Contains(c.text+value, ".") {
		a, errA := strconv.ParseFloat(c.text, 64)
		b, errB := strconv.ParseFloat(value, 64)
		return errA == nil && errB == nil && a == b
	}
	return strings.EqualFold(c.text, value)
}
