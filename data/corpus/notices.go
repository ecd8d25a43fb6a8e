package corpus

import (
	"fmt"
	"strings"

	"github.com/heed/heed/data"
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
		*n = append(*n, strings.Replace(sentence, "{rows}", plural(c.rows, "row"), 1)+" (first at "+c.first+")")
	}
}

// notices says what planning did to the rows.
func (l *loader) notices(all []*row) []string {
	n := notices(badAmong(all).notices())
	rows, limit := usable(all), fmt.Sprintf("max_length %d", l.maxLength)
	source := func(s data.TaskSource) count {
		return tally(rows, func(r *row) int { return oneIf(r.TaskSource == s) })
	}

	n.add(tally(all, func(r *row) int { return oneIf(r.plan.Windows == 0 && r.plan.Dropped == 0 && r.bad == nil) }),
		"skipped {rows} with no assistant turn to train on")
	n.add(tally(all, func(r *row) int { return oneIf(r.plan.Windows == 0 && r.plan.Dropped > 0) }),
		"dropped {rows} in which no step fits in "+limit)
	c := tally(rows, func(r *row) int { return r.plan.Dropped })
	n.add(c, "dropped "+plural(c.total, "step")+" of {rows}, too long for "+limit)
	c = tally(rows, func(r *row) int { return r.plan.Windows * oneIf(r.plan.Windows > 1) })
	n.add(c, "split {rows} longer than "+limit+" into "+plural(c.total, "window")+" that each keep the task")
	c = tally(rows, func(r *row) int { return r.plan.Abridged })
	n.add(c, "showing less than prompt.history at "+plural(c.total, "step")+" of {rows}, to fit in "+limit)
	c = tally(rows, func(r *row) int { return r.plan.Shortened })
	n.add(c, "shortened "+plural(c.total, "observation")+" in {rows}")
	c = tally(rows, func(r *row) int { return r.plan.Untrained })
	n.add(c, "not training on "+plural(c.total, "assistant turn")+" in {rows}: a loss flag is off, or the turn is in the prompt or opens the conversation")
	c = tally(rows, func(r *row) int { return r.plan.Specials })
	n.add(c, "kept as plain text "+plural(c.total, "special token")+" spelled in the text of {rows}")
	n.add(tally(rows, func(r *row) int { return oneIf(r.plan.LostResponse) }),
		"the model's chat template leaves out reasoning or other text of a response in {rows}, so that text is not trained")
	n.add(tally(rows, func(r *row) int { return oneIf(r.plan.LostTools) }),
		"the model's chat template does not write the `tools` of {rows} as JSON: they are left out, or not tagged as actions")

	n.add(source(data.Guessed), "guessed that the task of {rows} is the first user turn; add a `task` column or set task.pattern")
	n.add(source(data.NoTask), "found no task in {rows}")
	n.add(source(data.NotInPrompt), fmt.Sprintf("in {rows} the text of column %q does not occur in the prompt, so no token is tagged as the task", l.job.Task.Column))
	if l.pattern != nil {
		n.add(source(data.FromColumn), fmt.Sprintf("the task of {rows} comes from column %q, not task.pattern; task.column: \"\" ignores the column", l.job.Task.Column))
		n.add(source(data.FromWording), "task.pattern does not match {rows}, whose task was found by a built-in pattern")
	}
	return n
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func firstFew(items []string) string {
	const few = 12
	if len(items) > few {
		return fmt.Sprintf("%q and %d more", items[:few], len(items)-few)
	}
	return fmt.Sprintf("%q", items)
}
