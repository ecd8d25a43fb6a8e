package corpus

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/data/read"
)

const (
	replacementsKept  = 2  // for each episode
	replacementsTried = 10 // the nearest, from each pool of tasks
)

// A judge says which steps a swap makes wrong, and where to look for swaps, best first.
type judge struct {
	wrong func(s *subject, swap string) ([]int, error)
	pools func(*subject) []*perturb.Index
}

// replaced picks one judge for all episodes, so that a figure means one thing.
func (m *caseMaker) replaced(p *Probe) recipe {
	var j judge
	var needs string
	switch {
	case m.job.Probe.WrongColumn != "":
		p.Judge, needs, j.wrong = "pairs", "a swap in probe.swap_column and a trained step in probe.wrong_column", m.wrongByPairs
	case slices.ContainsFunc(m.subjects, func(s *subject) bool { return s.replay != nil }):
		p.Judge, needs, j = "expert", "a game, a task and a swap that the expert understands, and a step that the swap makes wrong", judge{wrongByExpert, m.poolsInRoom}
	default:
		pools := []*perturb.Index{perturb.NewIndex(m.heldOut), perturb.NewIndex(m.tasks)}
		p.Judge, needs, j = "rule", "another task to swap in that lacks a word which one of its actions names", judge{wrongByRule, func(*subject) []*perturb.Index { return pools }}
	}
	return recipe{needs, func(s *subject) ([]Case, error) { return m.replace(s, j) }}
}

func (m *caseMaker) replace(s *subject, j judge) ([]Case, error) {
	if column := m.job.Probe.SwapColumn; column != "" {
		swaps, err := givenSwaps(s.episode, column)
		if err != nil {
			return nil, err
		}
		swaps = slices.DeleteFunc(swaps, func(swap string) bool { return perturb.Key(swap) == perturb.Key(s.Task) })
		return j.cases(s, swaps, len(swaps))
	}
	for _, pool := range j.pools(s) {
		if cases, err := j.cases(s, pool.Nearest(s.Task, replacementsTried, 0, nil), replacementsKept); cases != nil || err != nil {
			return cases, err
		}
	}
	return nil, nil
}

// cases takes the wrong steps of the first n swaps that have any.
func (j judge) cases(s *subject, swaps []string, n int) (all []Case, err error) {
	for _, swap := range swaps {
		steps, err := j.wrong(s, swap)
		if err != nil {
			return nil, err
		}
		if len(steps) == 0 {
			continue
		}
		cases, err := s.swapped(swap, steps)
		if err != nil {
			return nil, err
		}
		if all, n = append(all, cases...), n-1; n == 0 {
			break
		}
	}
	return all, nil
}

func givenSwaps(e *data.Episode, column string) ([]string, error) {
	swaps, err := read.Texts(e.Column(column))
	if err != nil {
		return nil, badCell(e, column, "a task to swap in, or a list of them, as text")
	}
	return swaps, nil
}

func (m *caseMaker) wrongByPairs(s *subject, _ string) ([]int, error) {
	column := m.job.Probe.WrongColumn
	var every bool
	var listed []float64 // pandas writes 2 as 2.0
	value := s.episode.Column(column)
	if value != nil && json.Unmarshal(value, &every) != nil && json.Unmarshal(value, &listed) != nil {
		return nil, fmt.Errorf("%s: column %q must hold a list of assistant turns, counted from 0, or true for all, not %.60s", s.Where, column, value)
	}
	for _, step := range listed {
		if n := s.episode.Responses(); step < 0 || step >= float64(n) || step != float64(int(step)) {
			return nil, fmt.Errorf("%s: column %q names step %v, but the row's assistant turns count from 0 to %d", s.Where, column, step, n-1)
		}
	}
	return slices.DeleteFunc(slices.Clone(s.steps), func(step int) bool { return !every && !slices.Contains(listed, float64(step)) }), nil
}

func wrongByRule(s *subject, swap string) ([]int, error) {
	return s.where(func(action string) bool { return perturb.Invalidates(s.Task, swap, action) }), nil
}
