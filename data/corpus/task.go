package corpus

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/internal/compute/parallel"
	"github.com/heed/heed/internal/ui"
)

// TaskOptions says where a row's task is, and whether it may be swapped.
type TaskOptions struct {
	Column      string
	ColumnNamed bool // by the user, so that the rows must have it
	Pattern     *regexp.Regexp
	System      bool // the task is the system prompt
	AllowGuess  bool // a task that is only taken from the user's turns may be swapped
	Stepwise    bool // the prompt has a place of its own for the task
}

func (r *Reader) finder() data.TaskFinder {
	return data.TaskFinder{Column: r.Task.Column, Pattern: r.Task.Pattern, System: r.Task.System, Single: r.Task.Stepwise || r.Format1}
}

// hasTask reports whether an episode's task is sure enough to swap or reword.
func (r *Reader) hasTask(e *data.Episode) bool {
	switch e.TaskSource {
	case data.NoTask, data.NotInPrompt:
		return false
	case data.Guessed:
		return r.Task.AllowGuess
	}
	return true
}

// learnedRows is how many rows are searched for what only shows over many: categories, greetings and contrasts.
const learnedRows = 2000

// spread is up to n of the items, evenly spaced.
func spread[T any](items []T, n int) (sample []T) {
	for i := 0; i < len(items); i += (len(items) + n - 1) / n {
		sample = append(sample, items[i])
	}
	return sample
}

// settleTasks finds the tasks again if the data set as a whole shows the first finding to be wrong.
func (r *Reader) settleTasks(ctx context.Context, set *dataset) (err error) {
	stated := func(e *data.Episode) bool {
		return e.TaskSource == data.FromPattern || e.TaskSource == data.FromColumn || e.TaskSource == data.NotInPrompt
	}
	if r.Task.Pattern != nil && !slices.ContainsFunc(set.Episodes, stated) {
		return fmt.Errorf("%s: task.pattern `%s` matches no prompt in any row", set.name, r.Task.Pattern)
	}
	if r.Format1 {
		return nil
	}
	finder, sample := r.finder(), spread(set.Episodes, learnedRows)
	findAgain := func() error {
		_, err := parallel.Map(ctx, set.Episodes, func(e *data.Episode) (any, error) { return nil, e.FindTask(finder) })
		return err
	}
	if r.holdsLabels(sample) {
		finder.Column = ""
		set.notices = append(set.notices, fmt.Sprintf("column %q is not taken for the task, "+
			"since it holds labels such as %q rather than the prompts' words",
			r.Task.Column, ui.Clip(sample[0].Task, 60)))
		if err := findAgain(); err != nil {
			return err
		}
	}
	if finder.SmallTalk = data.FindSmallTalk(sample); len(finder.SmallTalk) > 0 {
		return findAgain()
	}
	return nil
}

// holdsLabels reports whether a column that happens to be called task holds categories or ids: text that no
// prompt has, or single words that many rows share.
func (r *Reader) holdsLabels(sample []*data.Episode) bool {
	given, absent, words, distinct := 0, 0, 0, map[string]bool{}
	for _, e := range sample {
		if e.TaskSource == data.FromColumn || e.TaskSource == data.NotInPrompt {
			given, absent, distinct[e.Task] = given+1, absent+oneIf(e.TaskSource == data.NotInPrompt), true
			words += oneIf(!strings.Contains(perturb.Key(e.Task), " "))
		}
	}
	if r.Task.ColumnNamed || r.Task.Stepwise || given == 0 {
		return false
	}
	return absent == given || words == given && 2*len(distinct) <= given
}

// taskNotices says how the rows' tasks were found, and how many distinct ones there are.
func (r *Reader) taskNotices(rows []*row) (n notices) {
	for _, way := range []struct {
		source data.TaskSource
		how    string
	}{
		{data.FromColumn, fmt.Sprintf("the text of column %q", r.Task.Column)},
		{data.FromPattern, "what task.pattern matches"},
		{data.FromSystem, "the system prompt"},
		{data.FromWording, "the instruction, found by its usual wording"},
		{data.Guessed, "what the user asks for, greetings aside"},
	} {
		found, later, distinct := 0, 0, map[string]bool{}
		for _, row := range rows {
			if row.TaskSource == way.source {
				found, later, distinct[row.Task] = found+1, later+oneIf(row.Later != nil), true
				for _, task := range row.Later {
					distinct[task] = true
				}
			}
		}
		if found == 0 {
			continue
		}
		notice := fmt.Sprintf("the task of %s is %s: %s", ui.Plural(found, "row"), way.how, ui.Plural(len(distinct), "distinct task"))
		if later > 0 {
			notice += fmt.Sprintf(", with more than one in %s", ui.Plural(later, "row"))
		}
		n = append(n, notice)
	}
	source := func(s data.TaskSource) count {
		return tally(rows, func(r *row) int { return oneIf(r.TaskSource == s) })
	}
	n.add(source(data.NoTask), "found no task in {rows}")
	n.add(source(data.NotInPrompt), fmt.Sprintf("in {rows} the text of column %q does not occur in the prompt, "+
		"so no token is tagged as the task", r.Task.Column))
	if r.Task.Pattern != nil {
		n.add(source(data.FromColumn), fmt.Sprintf(`the task of {rows} comes from column %q, not task.pattern; task.column: "" ignores the column`, r.Task.Column))
	}
	return n
}

// Tasks lists the episodes' distinct tasks, sorted.
func Tasks(episodes []*data.Episode) []string {
	var tasks []string
	for _, e := range episodes {
		tasks = append(append(tasks, e.Task), e.Later...)
	}
	return slices.Compact(slices.Sorted(slices.Values(tasks)))
}

// Meanings groups the episodes' tasks by the column that marks those that mean the same.
func (r *Reader) Meanings(episodes []*data.Episode) perturb.Meanings {
	meanings := perturb.Meanings{}
	for _, e := range episodes {
		if r.SameColumn != "" {
			group, _ := e.ColumnText(r.SameColumn) // a list or an object names no group
			meanings.Add(e.Task, group)
		}
	}
	return meanings
}
