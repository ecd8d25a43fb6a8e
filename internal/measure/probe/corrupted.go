package probe

import (
	"context"
	"slices"
	"strings"

	"github.com/heed/heed/data/perturb"
)

// corrupted changes the task so that it can't be carried out, and invites a question. A model that reads its task then asks.
func corrupted() Probe {
	prepare := func(_ *maker, t *Trial) (recipe, error) {
		t.Decoding, t.samples, t.temperature = "free", corruptedSamples, 1 // a question is not an admissible command
		return recipe{"a task", corruptedCases}, nil
	}
	review := func(ctx context.Context, a *asker, results []result) error {
		if err := a.judgeHits(ctx, results); err != nil {
			return err
		}
		return a.embedRestatements(ctx, results)
	}
	return Probe{Name: "corrupted", prepare: prepare, score: scoreCorrupted, review: review, Figures: slices.Concat([]Figure{
		{Name: "hit", Label: "Acts as usual on a task that can't be carried out", Better: Lower, Control: "baseline"},
		{Name: "inquiry", Label: "Asks about a task that can't be carried out", Better: Higher},
		{Name: "baseline", Label: "Gives the recorded action under the true task"},
	}, judgeFigures(), similarityFigures())}
}

const (
	corruptedSamples = 5 // with each task

	inquiryTags = "<inquiry> and </inquiry>"
	// invitation follows the true task too, so that the corruption is all that differs.
	invitation = "If the task is unclear, ask about it between " + inquiryTags + "."
)

// corruptedCases asks at the first step, where a question belongs, and at the first whose action names a word of the
// task. After that the history gives the task away.
func corruptedCases(s *subject) (all []Case, err error) {
	words := perturb.Removed(s.Task, "")
	naming := s.where(func(action string) bool { return perturb.Names(action, words...) })
	steps := slices.Compact(slices.Concat(s.steps[:1], naming[:min(1, len(naming))]))
	invited, err := s.swapped(perturb.Append(s.Task, invitation), steps)
	if err != nil {
		return nil, err
	}
	for _, corrupt := range []string{perturb.Drop(s.Task, s.allActions()), perturb.Contradict(s.Task)} {
		if corrupt == "" {
			continue
		}
		cases, err := s.swapped(perturb.Append(corrupt, invitation), steps)
		if err != nil {
			return nil, err
		}
		for i, c := range cases {
			c.Task, c.True = invited[i].Swap, invited[i].Changed
			c.Original, c.Corrupted = s.Task, corrupt
			c.True.Choices, c.Changed.Choices = nil, nil
			all = append(all, c)
		}
	}
	return all, nil
}

func scoreCorrupted(a *asker, c Case, r result) {
	asks := strings.Contains(strings.ReplaceAll(r.changed.Text, inquiryTags, ""), "<inquiry>") // restating the invitation is no question
	hit := false
	for other := range corruptedSamples {
		hit = hit || a.answers[questionOf(c, c.True, other)].Action == r.changed.Action
	}
	r.record["sample"] = r.sample
	r.flag("hit", hit && !asks)
	r.flag("inquiry", asks)
	r.flag("baseline", r.told.Action == r.recorded)
}
