package rollout

import (
	"slices"
	"strings"

	"github.com/heed/heed/data/perturb"
)

// Pool is the training tasks that may be swapped in: those known beforehand, and those met in play.
type Pool struct {
	Met []string // in play, sorted; a checkpoint keeps them

	options Options
	known   []string
	index   *perturb.Index
	near    map[string][]string
}

// Pool returns a pool of the training games' tasks.
func (s *Source) Pool() *Pool { return &Pool{options: s.Options, known: Tasks(s.Training)} }

// Add takes in a task, unless it is empty or there already.
func (p *Pool) Add(task string) {
	_, known := slices.BinarySearch(p.known, task)
	if i, met := slices.BinarySearch(p.Met, task); task != "" && !known && !met {
		p.Met, p.index = slices.Insert(p.Met, i, task), nil
	}
}

// Nearest lists the tasks that a swap for one is drawn from.
func (p *Pool) Nearest(task string) []string {
	if p.index == nil {
		p.index, p.near = perturb.NewIndex(slices.Concat(p.known, p.Met)), map[string][]string{}
	}
	if _, ok := p.near[task]; !ok {
		p.near[task] = p.index.Nearest(task, p.options.Neighbours, p.options.Seed, func(other string) bool {
			return strings.TrimSuffix(other, ".") == strings.TrimSuffix(task, ".")
		})
	}
	return p.near[task]
}
