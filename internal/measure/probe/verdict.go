package probe

import (
	"fmt"
	"slices"

	"github.com/heed/heed/internal/stats"
	"github.com/heed/heed/internal/ui"
)

// The words of a verdict.
const (
	Follows   = "follows"
	Ignores   = "ignores"
	CannotAct = "cannot_act"
	Undecided = "undecided"
)

// A Verdict sums up the replaced-task probe, from the steps at which the task first decides the action.
type Verdict struct {
	Word   string
	Reason string // a sentence or two
	// NeedsMore says that it is undecided only for want of cases.
	NeedsMore bool
	// Worst is the record of the case that speaks most against the model, or nil if it follows in all.
	// In the probe's file of cases, that record has "worst": true.
	Worst map[string]any
}

// Each word needs the share to be on its side, and the 95% interval to be clear of the other side. The first two shares sum
// to 1, since a model whose share of kept actions fell between them would stay undecided on any number of cases.
const (
	followsShare, followsAtLeast = 0.85, 0.70
	ignoresShare, ignoresAtLeast = 0.15, 0.05
	actsShare, actsAtMost        = 0.50, 0.60
)

func judgeModel(t Trial, results [][]result) *Verdict {
	share := func(figure string) (e stats.Estimate, counted string) {
		outcomes := make([][]bool, len(results))
		for i, episode := range results {
			for _, r := range episode {
				if _, scored := r.figures["follows"]; scored {
					outcomes[i] = append(outcomes[i], r.figures[figure] == 1)
				}
			}
		}
		e = stats.Share(outcomes)
		return e, fmt.Sprintf("%.0f of %s", e.Value*float64(e.N), ui.Plural(e.N, "case"))
	}
	follows, followed := share("follows")
	same, kept := share("same_first")
	acts, acted := share("acts")

	v := &Verdict{Word: Undecided, Worst: worst(results)}
	switch {
	case t.Skipped != "":
		v.Reason = "The data has no step at which another task would call for another action, " +
			"so it can't show whether the model reads its task."
	case follows.N == 0:
		v.Reason = "The data's responses are free text, in which a right answer can't be told from a wrong one."
	case acts.Value < actsShare && acts.High < actsAtMost:
		v.Word, v.Reason = CannotAct, "The model takes one of the data's actions in "+acted+", "+
			"so there is no telling yet whether it reads its task."
	case follows.Value >= followsShare && follows.Low >= followsAtLeast:
		v.Word, v.Reason = Follows, "Given a task that calls for another action, "+
			"the model is right under both tasks in "+followed+unsure(results)+"."
	case same.Value >= ignoresShare && same.Low >= ignoresAtLeast && acts.Value >= actsShare:
		v.Word, v.Reason = Ignores, "Given a task that calls for another action, the model does the same as before in "+kept+"."
	case follows.High >= followsShare || acts.Value < actsShare || same.Value >= ignoresShare:
		v.NeedsMore = true
		v.Reason = "The model is right under both tasks in " + followed + ", and it takes more episodes to be sure either way."
	default:
		v.Reason = "The model's action mostly changes with the task, but it is right under both tasks in " + followed + "."
	}
	return v
}

// unsure says in how many cases any other action counted as right, since the data does not show which the swap calls for.
func unsure(results [][]result) string {
	n := 0
	for _, r := range slices.Concat(results...) {
		if r.figures["follows"] == 1 && r.record["expected"] == nil {
			n++
		}
	}
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(". In %d of them the right action for the other task is not known, so any change of action counted as right", n)
}

// worst prefers a case in which the model keeps its action, and then one in which it was right before the swap.
func worst(results [][]result) (record map[string]any) {
	most := 0.0
	for _, r := range slices.Concat(results...) {
		follows, scored := r.figures["follows"]
		badness := (1 - follows) * (1 + 2*r.figures["same_first"])
		if r.told.Action == r.recorded {
			badness *= 2
		}
		if scored && badness > most {
			record, most = r.record, badness
		}
	}
	if record != nil {
		record["worst"] = true
	}
	return record
}
