package probe

import (
	"github.com/heed/heed/data/perturb"
)

// placebo adds an irrelevant sentence to the task. It is the control for the other probes: a model that changes
// its action here too is brittle, not attentive.
func placebo() Probe {
	prepare := func(*maker, *Trial) (recipe, error) {
		return recipe{"a task", func(s *subject) ([]Case, error) { return s.swapped(perturb.Placebo(s.Task), s.sample(s.steps)) }}, nil
	}
	return Probe{Name: "placebo", prepare: prepare, score: scoreSame, Figures: []Figure{
		{Name: "same", Label: "Same action with an irrelevant sentence added", Better: Higher},
	}}
}

func scoreSame(_ *asker, _ Case, r result) { r.flag("same", r.told.Action == r.changed.Action) }
