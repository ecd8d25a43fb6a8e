package rollout

import (
	"errors"
	"fmt"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/internal/play"
)

// Pool is the training tasks that may be swapped in: those known beforehand, and those met in play.
type Pool struct {
	Met []string // in play, sorted; a checkpoint keeps them

	source  *Source
	known   []string
	swapper *perturb.Swapper // nil when a task has been added
}

// Pool returns a pool of the training games' tasks.
func (s *Source) Pool() *Pool { return &Pool{source: s, known: Tasks(s.Training)} }

// Add takes in a task, unless it is empty or there already.
func (p *Pool) Add(task string) {
	_, known := slices.BinarySearch(p.known, task)
	if i, met := slices.BinarySearch(p.Met, task); task != "" && !known && !met {
		p.Met, p.swapper = slices.Insert(p.Met, i, task), nil
	}
}

// Nearest lists the tasks that a swap for one is drawn from: the data's own if it gives any, and else the nearest.
func (p *Pool) Nearest(task string) []string {
	s := p.source
	if s.Options.SwapColumn != "" {
		return s.Meanings.Others(task, s.given[task])
	}
	if p.swapper == nil {
		options := perturb.Options{Neighbours: s.Options.Neighbours, Seed: s.Options.Seed, Meanings: s.Meanings}
		p.swapper = perturb.NewSwapper(slices.Concat(p.known, p.Met), options)
	}
	return p.swapper.Nearest(task)
}

// readSwapColumns reads the columns that say which tasks mean the same, and which to swap in.
func (s *Source) readSwapColumns(all *play.Set) error {
	s.Meanings, s.given = perturb.Meanings{}, map[string][]string{}
	err := eachValue(all, "task_perturbation.same_column", s.Options.SameColumn, func(task string, e *data.Episode) error {
		group, ok := e.ColumnText(s.Options.SameColumn)
		if s.Meanings.Add(task, group); !ok {
			return errors.New("must hold text, a number or a boolean")
		}
		return nil
	})
	if err != nil {
		return err
	}
	heldOut, trained := Tasks(s.HeldOut), Tasks(s.Training)
	return eachValue(s.Training, "task_perturbation.swap_column", s.Options.SwapColumn, func(task string, e *data.Episode) error {
		swaps, err := read.Texts(e.Column(s.Options.SwapColumn))
		for _, swap := range swaps {
			_, isHeld := slices.BinarySearch(heldOut, swap)
			if _, isTrained := slices.BinarySearch(trained, swap); isHeld && !isTrained {
				return fmt.Errorf("would show the model the held-out task %q; take that swap out", swap)
			}
			if !slices.Contains(s.given[task], swap) {
				s.given[task] = append(s.given[task], swap)
			}
		}
		return err
	})
}

// eachValue visits the games that have a task and a value in the column that a key names. It is an error if none has.
func eachValue(set *play.Set, key, column string, visit func(task string, row *data.Episode) error) error {
	found := column == ""
	for _, g := range set.Games {
		if row := (&data.Episode{Columns: g.Columns}); column != "" && g.Task != "" && row.Column(column) != nil {
			if err := visit(g.Task, row); err != nil {
				return fmt.Errorf("%s: column %q %w", g.Name, column, err)
			}
			found = true
		}
	}
	if !found {
		return fmt.Errorf("%s needs rows or a task list with a task and the column %q, and no game has both; remove the key", key, column)
	}
	return nil
}
