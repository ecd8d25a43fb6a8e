package train

import (
	"fmt"

	"github.com/heed/heed/internal/play/rollout"
)

// How many groups in a row may go without something that the run needs before it is stopped. One round without is no fault: a reward
// function may apply to few prompts. What has worked once gets the longer limit, so that bad luck does not stop a long run.
const (
	idleAtStart = 64
	idleLater   = 256
)

// idleness counts the groups that were played since something last worked. It is not saved, so a resumed run gets a fresh start.
type idleness struct {
	groups int
	worked bool
}

// note counts a round, and reports whether the run should stop. wholeRun says that the rounds noted are all that the run has.
func (i *idleness) note(worked bool, groups int, wholeRun bool) (stop bool) {
	if worked {
		*i = idleness{worked: true}
		return false
	}
	i.groups += groups
	return i.groups >= idleLater || !i.worked && (wholeRun || i.groups >= idleAtStart)
}

// checkLearning stops a run that would go on to its end with no reward to learn from, or with a perturbation that swaps nothing.
func (m *grpo) checkLearning(played *rollout.Round, r *round, last bool) error {
	groups, wholeRun := len(r.Games), last && m.inputs.Past == nil
	if _, scored := r.Metrics["reward"]; m.unscored.note(scored, groups, wholeRun) {
		why := played.LeftOut()
		if why == "" {
			why = "a reward function answers null, None or NaN only where it does not apply; check what it is given, with heed inspect"
		}
		return fmt.Errorf("no episode of the last %d groups got a reward, so nothing is being learned: %s", m.unscored.groups, why)
	}
	// Only a round with a negative advantage has anything to swap.
	negative, unswappable := r.Metrics["task_perturbation/negative"], r.Metrics["task_perturbation/unswappable"]
	if m.inputs.Past == nil && !m.unswapped.worked && (negative > 0 || wholeRun && m.unswapped.groups > 0) &&
		m.unswapped.note(unswappable < negative, groups, wholeRun) {
		return fmt.Errorf("task_perturbation found nothing to swap in %d groups: their prompts show no task, or all show the same one. "+
			"Name the task with task.column, task.pattern or openenv.task_field, "+
			"or start again with task_perturbation=null", m.unswapped.groups)
	}
	return nil
}
