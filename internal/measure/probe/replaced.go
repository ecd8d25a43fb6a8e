package probe

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/stats"
)

// replaced swaps the task for a near one that makes the recorded action wrong. A model that reads its task then acts otherwise.
func replaced() Probe {
	return Probe{Name: "replaced", prepare: prepareReplaced, score: scoreReplaced, Figures: []Figure{
		{Name: "follows", Label: "Right under both tasks, where the task first decides", Better: Higher},
		{Name: "same_first", Label: "Same action under another task, where the task first decides", Better: Lower},
		{Name: "same", Label: "Same action under another task", Better: Lower},
		{Name: "acts", Label: "Takes one of the data's actions, where the task first decides", Better: Higher},
	}}
}

const (
	replacementsKept  = 2  // for each episode
	replacementsTried = 10 // the nearest, from each pool of tasks
)

// prepareReplaced picks one judge of which steps a swap makes wrong for all episodes, so that a figure means one thing.
func prepareReplaced(m *maker, t *Trial) (recipe, error) {
	byWords := func(needs string, wrong judge, pools func(*subject) []*perturb.Swapper) (recipe, error) {
		return recipe{needs, func(s *subject) ([]Case, error) { return m.replace(s, wrong, pools) }}, nil
	}
	if m.WrongColumn != "" {
		t.Judge = "pairs"
		return byWords("a swap in probe.swap_column and a trained step in probe.wrong_column", m.wrongByPairs, nil)
	}
	if slices.ContainsFunc(m.subjects, func(s *subject) bool { return s.replay != nil }) {
		t.Judge = "expert"
		return recipe{"a game, a task and a swap that the expert understands, and a step that the swap makes wrong", m.replaceInGame}, nil
	}
	if m.SwapColumn == "" && !m.Format1 {
		if contrasts := m.findContrasts(); contrasts != nil {
			t.Judge = "data"
			return recipe{"a near task in the data that calls for another action", func(s *subject) ([]Case,
				error) {
				return s.contrasted(contrasts[s])
			}}, nil
		}
	}
	t.Judge = "rule"
	pools := m.swappers(m.HeldOutTasks, m.Tasks)
	return byWords("a swap that takes away a word which an action uses", wrongByRule,
		func(*subject) []*perturb.Swapper { return pools })
}

func (m *maker) swappers(pools ...[]string) (swappers []*perturb.Swapper) {
	for _, tasks := range pools {
		swappers = append(swappers, perturb.NewSwapper(tasks, perturb.Options{Neighbours: replacementsTried, Meanings: m.sample.Meanings}))
	}
	return swappers
}

// A requestContrast is a contrast of one of a subject's requests.
type requestContrast struct {
	perturb.Contrast
	request data.Request
}

// findContrasts is the data judge: other episodes show which tasks call for another action, and at which step.
// Held-out tasks come first. The result is nil if too few subjects have a contrast to stand for the rest.
func (m *maker) findContrasts() map[*subject][]requestContrast {
	source := slices.Concat(m.sample.Source, m.sample.HeldOutSource)
	contraster := corpus.NewContraster(m.swappers(nil)[0], source)
	heldOut := map[*data.Episode]bool{}
	for _, e := range m.sample.HeldOutSource {
		heldOut[e] = true
	}
	found := map[*subject][]requestContrast{}
	for _, s := range m.subjects {
		var all []requestContrast
		for _, request := range s.requests {
			for _, c := range contraster.Of(s.Episode, request) {
				all = append(all, requestContrast{c, request})
			}
		}
		all = stats.Shuffle(all, func(c requestContrast) uint64 { return stats.Draw(c.Task, 0, 0, s.Row) })
		trained := func(c requestContrast) bool { return !heldOut[contraster.Other(c.Contrast)] }
		for _, c := range append(slices.DeleteFunc(slices.Clone(all), trained), all...) {
			repeats := func(kept requestContrast) bool { return kept.Action == c.Action }
			if len(found[s]) < replacementsKept && !slices.ContainsFunc(found[s], repeats) {
				found[s] = append(found[s], c)
			}
		}
	}
	// Two episodes' commands often differ by chance, as in a search, so those count only where the data leaves no doubt.
	convincing, covered := func(c requestContrast) bool {
		return c.Certain || c.FreeText || !perturb.IsReply(c.Own) || !perturb.IsReply(c.Action)
	}, 0
	for _, contrasts := range found {
		if slices.ContainsFunc(contrasts, convincing) {
			covered++
		}
	}
	if 4*covered <= len(m.subjects) {
		return nil
	}
	return found
}

func (s *subject) contrasted(contrasts []requestContrast) (all []Case, err error) {
	for _, c := range contrasts {
		cases, err := s.swappedFor(c.request.Task, c.Task, []int{c.request.Index + c.Step})
		if err != nil {
			return nil, err
		}
		for _, one := range cases {
			one.Contrast = &c.Contrast
			all = append(all, one)
		}
	}
	return all, nil
}

// A judge lists the steps that a swap makes wrong.
type judge func(s *subject, swap string) ([]int, error)

// replace takes the row's own swaps if there is a column of them, and else the nearest of the first pool that has any that count.
func (m *maker) replace(s *subject, wrong judge, pools func(*subject) []*perturb.Swapper) ([]Case, error) {
	if m.SwapColumn != "" {
		swaps := corpus.GivenSwaps(s.Episode, m.SwapColumn, m.sample.Meanings)
		return wrong.cases(s, swaps, len(swaps))
	}
	for _, pool := range pools(s) {
		if cases, err := wrong.cases(s, pool.Nearest(s.Task), replacementsKept); cases != nil || err != nil {
			return cases, err
		}
	}
	return nil, nil
}

// cases takes the wrong steps of the first n swaps that have any.
func (wrong judge) cases(s *subject, swaps []string, n int) (all []Case, err error) {
	for _, swap := range swaps {
		steps, err := wrong(s, swap)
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

// wrongSteps reads a row's value in probe.wrong_column: true for every step, or a list of them.
func wrongSteps(e *data.Episode, column string) (every bool, listed []float64, err error) {
	value := e.Column(column)
	if value != nil && json.Unmarshal(value, &every) != nil && json.Unmarshal(value, &listed) != nil { // pandas writes 2 as 2.0
		return false, nil, fmt.Errorf("column %q must hold a list of assistant turns, counted from 0, or true for all, not %.60s", column,
			value)
	}
	for _, step := range listed {
		if n := e.Responses(); step < 0 || step >= float64(n) || step != float64(int(step)) {
			return false, nil, fmt.Errorf("column %q names step %v, but the row's assistant turns count from 0 to %d", column, step, n-1)
		}
	}
	return every, listed, nil
}

func checkWrongSteps(e *data.Episode, column string) error {
	if _, _, err := wrongSteps(e, column); err != nil {
		return &data.BadRow{Where: e.Where, Cause: fmt.Sprintf("a wrong value in column %q", column), Err: err}
	}
	return nil
}

func (m *maker) wrongByPairs(s *subject, _ string) ([]int, error) {
	every, listed, err := wrongSteps(s.Episode, m.WrongColumn)
	return slices.DeleteFunc(slices.Clone(s.steps), func(step int) bool { return !every && !slices.Contains(listed, float64(step)) }), err
}

// replaceInGame also asks the expert what each swap calls for at its first wrong step.
func (m *maker) replaceInGame(s *subject) ([]Case, error) {
	cases, err := m.replace(s, wrongByExpert, m.poolsInGame)
	for i, c := range cases {
		if c.First && err == nil {
			cases[i].Right, err = s.replay.Right(c.Swap, c.True.Steps[0].Index)
		}
	}
	return cases, err
}

func wrongByExpert(s *subject, swap string) ([]int, error) {
	if s.replay == nil {
		return nil, nil
	}
	steps, err := s.replay.MadeWrong(swap)
	return slices.DeleteFunc(steps, func(step int) bool { return !slices.Contains(s.steps, step) }), err
}

func (m *maker) poolsInGame(s *subject) []*perturb.Swapper {
	if s.replay == nil {
		return nil
	}
	return m.swappers(s.replay.Possible(m.Tasks, m.HeldOutTasks)...)
}

func wrongByRule(s *subject, swap string) ([]int, error) {
	return s.where(func(action string) bool { return perturb.Invalidates(s.Task, swap, action) }), nil
}

// scoreReplaced counts a case as followed only if the model is right under both tasks, so that one which changes
// its action at random, or repeats the task, earns nothing.
func scoreReplaced(a *asker, c Case, r result) {
	told, changed := r.told.Action, r.changed.Action
	same, right := told == changed, perturb.Key(told) == perturb.Key(r.recorded)
	acts, adapts := a.verbs[perturb.Verb(told)], a.verbs[perturb.Verb(changed)] && perturb.Key(changed) != perturb.Key(r.recorded)
	if k := c.Contrast; k != nil {
		toldOwn, toldOther := k.Sides(told)
		changedOwn, changedOther := k.Sides(changed)
		same, right = same || toldOwn && changedOwn || toldOther && changedOther, toldOwn
		acts, adapts = acts || toldOwn || toldOther, changedOther || !k.Certain && !changedOwn && (adapts || k.MayDecline &&
			perturb.IsReply(changed))
		if echoes(told, c.Task) && !echoes(k.Own, c.Task) || echoes(changed, c.Swap) && !echoes(k.Action, c.Swap) {
			right, acts = false, false
		}
		if k.Certain {
			r.record["expected"] = k.Action
		}
	} else if len(c.Right) > 0 {
		adapts, r.record["expected"] = slices.Contains(c.Right, changed), c.Right[0]
	}
	if r.flag("same", same); !c.First {
		return
	}
	r.figures["same_first"] = r.figures["same"]
	if c.Contrast == nil || !c.Contrast.FreeText {
		r.flag("acts", acts)
		r.flag("follows", right && adapts && !same)
	}
}

// echoes reports whether a response only says the task again, which would otherwise pass for a reply.
func echoes(response, task string) bool { return perturb.Key(response) == perturb.Key(task) }

// verbs is the tools and verbs that a model may rightly use in the trial's cases, under either task.
func (t *Trial) verbs(r *render.Renderer) map[string]bool {
	verbs := map[string]bool{}
	for _, c := range slices.Concat(t.Episodes...) {
		_, recorded := r.Said(c.True.Recorded())
		if verbs[perturb.Verb(recorded)] = true; c.Contrast != nil {
			verbs[perturb.Verb(c.Contrast.Action)] = true
		}
		for _, choice := range c.True.Choices {
			_, command := r.Said(choice)
			verbs[perturb.Verb(command)] = true
		}
	}
	return verbs
}
