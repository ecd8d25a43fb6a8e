package corpus

import (
	"fmt"
	"strings"

	"github.com/heed/heed/internal/ui"
)

// A count is how often something happened, in how many rows, and where first.
type count struct {
	total, rows int
	first       string
}

func tally(rows []*row, times func(*row) int) (c count) {
	for _, r := range rows {
		if n := times(r); n > 0 {
			if c.rows == 0 {
				c.first = r.Where
			}
			c.total, c.rows = c.total+n, c.rows+1
		}
	}
	return c
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

type notices []string

// add notes a count unless it is 0. In the sentence, {rows} stands for the number of rows.
func (n *notices) add(c count, sentence string) {
	if c.rows > 0 {
		*n = append(*n, strings.Replace(sentence, "{rows}", ui.Plural(c.rows, "row"), 1)+" (first at "+c.first+")")
	}
}

// notices says what planning did to the rows.
func (r *Reader) notices(all []*row) []string {
	n := notices(badAmong(all).notices())
	rows, limit := usable(all), fmt.Sprintf("max_length %d", r.MaxLength)

	n.add(tally(all, func(r *row) int { return oneIf(r.plan.Windows == 0 && r.plan.Dropped == 0 && r.bad == nil) }),
		"skipped {rows} with no assistant turn to train on")
	n.add(tally(all, func(r *row) int { return oneIf(r.plan.Windows == 0 && r.plan.Dropped > 0) }),
		"dropped {rows} in which no step fits in "+limit)
	c := tally(rows, func(r *row) int { return r.plan.Dropped })
	n.add(c, "dropped "+ui.Plural(c.total, "step")+" of {rows}, too long for "+limit)
	c = tally(rows, func(r *row) int { return r.plan.Windows * oneIf(r.plan.Windows > 1) })
	n.add(c, "split {rows} longer than "+limit+" into "+ui.Plural(c.total, "window")+" that each keep the task")
	c = tally(rows, func(r *row) int { return r.plan.Abridged })
	n.add(c, "showing less than prompt.history at "+ui.Plural(c.total, "step")+" of {rows}, to fit in "+limit)
	c = tally(rows, func(r *row) int { return r.plan.Shortened })
	n.add(c, "shortened "+ui.Plural(c.total, "observation")+" in {rows}")
	c = tally(rows, func(r *row) int { return r.plan.Untrained })
	n.add(c, "not training on "+ui.Plural(c.total, "assistant turn")+" in {rows}: a loss flag is off, "+
		"or the turn is in the prompt or opens the conversation")
	c = tally(rows, func(r *row) int { return r.plan.Specials })
	n.add(c, "kept as plain text "+ui.Plural(c.total, "special token")+" spelled in the text of {rows}")
	n.add(tally(rows, func(r *row) int { return oneIf(r.plan.LostResponse) }),
		"the model's chat template leaves out reasoning or other text of a response in {rows}, so that text is not trained")
	n.add(tally(rows, func(r *row) int { return oneIf(r.plan.LostTools) }),
		"the model's chat template does not write the `tools` of {rows} as JSON: they are left out, or not tagged as actions")
	return n
}
