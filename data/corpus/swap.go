package corpus

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
)

// A swapper knows which tasks may stand in for a row's own.
type swapper struct {
	job      *configs.Job
	meanings map[string][]string // a task's stem -> its values in same_column
	given    map[*row][]string   // from swap_column
	tasks    []string            // the distinct training tasks, sorted
	index    *perturb.Index      // of those; nil with a swap_column
	nearest  sync.Map            // task -> []string, filled as rows come up
}

func newSwapper(job *configs.Job, rows []*row, held []*data.Episode) (*swapper, []string, error) {
	s := &swapper{job: job, meanings: map[string][]string{}}
	unswappable := func(source data.TaskSource) count {
		return tally(rows, func(r *row) int { return oneIf(r.TaskSource == source && !s.hasTask(r)) })
	}
	guessed, absent := unswappable(data.Guessed), unswappable(data.NotInPrompt)
	tasked := slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return !s.hasTask(r) || r.obscure })
	switch {
	case len(tasked) == 0 && guessed.rows > 0:
		return nil, nil, fmt.Errorf("%s: task_perturbation needs each episode's task, and heed could only guess that it is the first user turn; "+
			"add a `task` column, set task.pattern, or accept the guess with task.allow_guess: true", job.Dataset)
	case len(tasked) == 0 && absent.rows > 0:
		return nil, nil, fmt.Errorf("%s: task_perturbation has nothing to swap: in no row does the text of column %q occur in the prompt; "+
			"set task.column to a column that holds the task as the prompt words it, or to \"\" to search the prompts", job.Dataset, job.Task.Column)
	}
	if err := s.readMeanings(tasked); err != nil {
		return nil, nil, err
	}

	var n notices
	n.add(tally(rows, func(r *row) int { return oneIf(!s.hasTask(r)) }), "training plainly on {rows} with no task to swap")
	n.add(tally(rows, func(r *row) int { return oneIf(r.obscure && s.hasTask(r)) }), "training plainly on {rows} whose task the expert does not understand")
	n.add(guessed, "not swapping the guessed task of {rows}; task.allow_guess: true would")
	if column := job.Perturbation.SwapColumn; column != "" {
		if err := s.readGiven(tasked, column); err != nil {
			return nil, nil, err
		}
		n.add(tally(tasked, func(r *row) int { return oneIf(len(s.given[r]) == 0) }),
			"training plainly on {rows} whose swap_column is empty, or means the same as the task")
		n.add(s.leaks(tasked, held), "swap_column shows the model a held-out task in {rows}")
		return s, n, nil
	}
	if job.Perturbation.Swap == "removed" {
		return s, n, nil
	}
	tasks := map[string]bool{}
	for _, r := range tasked {
		tasks[r.Task] = true
	}
	s.tasks = slices.Sorted(maps.Keys(tasks))
	s.index = perturb.NewIndex(s.tasks)
	n.add(s.lonely(tasked), "training plainly on {rows} with no other task to swap in")
	return s, n, nil
}

// hasTask reports whether the row's task is sure enough to swap.
func (s *swapper) hasTask(r *row) bool { return r.hasTask(s.job) }

func (r *row) hasTask(job *configs.Job) bool {
	switch r.TaskSource {
	case data.NoTask, data.NotInPrompt:
		return false
	case data.Guessed:
		return job.Task.AllowGuess
	}
	return true
}

// stem is a task without its full stop, which does not make it another task.
func stem(task string) string { return strings.TrimSuffix(task, ".") }

func (s *swapper) same(a, b string) bool {
	a, b = stem(a), stem(b)
	return a == b || slices.ContainsFunc(s.meanings[a], func(meaning string) bool {
		_, shared := slices.BinarySearch(s.meanings[b], meaning)
		return shared
	})
}

func (s *swapper) readMeanings(rows []*row) error {
	for _, r := range rows {
		c, err := readCell(r.Episode, s.job.Perturbation.SameColumn)
		if err != nil {
			return err
		}
		task := stem(r.Task)
		if i, known := slices.BinarySearch(s.meanings[task], c.text); !known && c.text != "" {
			s.meanings[task] = slices.Insert(s.meanings[task], i, c.text)
		}
	}
	return nil
}

func (s *swapper) readGiven(rows []*row, column string) error {
	s.given = map[*row][]string{}
	for _, r := range rows {
		swaps, err := givenSwaps(r.Episode, column)
		if err != nil {
			return err
		}
		for _, swap := range swaps {
			if stem(swap) != "" && !s.same(r.Task, swap) {
				s.given[r] = append(s.given[r], swap)
			}
		}
	}
	return nil
}

// leaks counts the rows whose given swaps include a task that only held-out rows have.
func (s *swapper) leaks(rows []*row, held []*data.Episode) count {
	unseen := map[string]bool{}
	for _, e := range held {
		unseen[stem(e.Task)] = true
	}
	for _, r := range rows {
		delete(unseen, stem(r.Task))
	}
	return tally(rows, func(r *row) int {
		return oneIf(slices.ContainsFunc(s.given[r], func(swap string) bool { return unseen[stem(swap)] }))
	})
}

// lonely counts the rows for which every training task means the same as their own. It searches only where
// the sizes of a task's groups leave that open.
func (s *swapper) lonely(rows []*row) count {
	stems, sizes := map[string]bool{}, map[string]int{}
	for _, r := range rows {
		stems[stem(r.Task)] = true
	}
	for _, meanings := range s.meanings {
		for _, meaning := range meanings {
			sizes[meaning]++
		}
	}
	return tally(rows, func(r *row) int {
		alike := 1
		for _, meaning := range s.meanings[stem(r.Task)] {
			if sizes[meaning] == len(stems) {
				return 1
			}
			alike += sizes[meaning] - 1
		}
		return oneIf(alike >= len(stems) && len(s.choices(r)) == 0)
	})
}

// draw picks a row's swap by a random number. It is "" if the row has none.
func (s *swapper) draw(r *row, number uint64) string {
	switch how := s.job.Perturbation.Swap; {
	case how == "nearest" || !s.hasTask(r) || r.obscure:
		return pick(s.choices(r), number)
	case how == "removed":
		return data.Removal
	}
	for i := range s.tasks { // from the one drawn, to the first that is another task
		if other := s.tasks[(number%uint64(len(s.tasks))+uint64(i))%uint64(len(s.tasks))]; !s.same(r.Task, other) && perturb.Key(other) != perturb.Key(r.Task) {
			return other
		}
	}
	return ""
}

// pick is the item that a random number chooses, or the zero value if there is none.
func pick[T any](items []T, number uint64) (item T) {
	if len(items) > 0 {
		item = items[number%uint64(len(items))]
	}
	return item
}

// choices lists the nearest tasks, or those that the data gives for a row.
func (s *swapper) choices(r *row) []string {
	if s.index == nil || !s.hasTask(r) || r.obscure {
		return s.given[r]
	}
	if nearest, ok := s.nearest.Load(r.Task); ok {
		return nearest.([]string)
	}
	nearest := s.index.Nearest(r.Task, s.job.Perturbation.Neighbours, uint64(s.job.Seed), func(other string) bool { return s.same(r.Task, other) })
	s.nearest.Store(r.Task, nearest)
	return nearest
}
