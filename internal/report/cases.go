package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/heed/heed/internal/report/compare"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

const shownCases = 4

// armCases is the steps of the replaced-task probe at which an arm most plainly ignored its task.
type armCases struct {
	Arm *compare.Arm
	*compare.Result
	All, Failed int // over all seeds
	Worst       []worstCase
}

type worstCase struct {
	Where, Action, Recorded, Expected, Prompt string
	Task, Swap                                []word
	First                                     bool
	Seeds                                     int // that kept their action here
}

type word struct {
	Text    string
	Changed bool
}

// worstCases prefers a swap's first wrong step, where nothing in the history misleads; then the cases that most seeds fail;
// then those where the action is the recorded one, so that the model knew what to do. It takes one from an episode.
func worstCases(arm *compare.Arm, result *compare.Result) armCases {
	shown := armCases{Arm: arm, Result: result}
	place := func(c run.Case) string { return fmt.Sprint(c.Episode, "\n", c.Step, "\n", c.Swap) }
	var failed []run.Case
	seeds := map[string]int{}
	for _, r := range result.Runs {
		for _, c := range r.Replaced(result.Step) {
			if shown.All++; c.Same {
				failed, seeds[place(c)] = append(failed, c), seeds[place(c)]+1
			}
		}
	}
	slices.SortStableFunc(failed, func(a, b run.Case) int {
		return cmp.Or(trueFirst(a.First, b.First), seeds[place(b)]-seeds[place(a)],
			trueFirst(a.Action == a.Recorded, b.Action == b.Recorded))
	})
	shown.Failed = len(failed)

	seen := map[string]bool{}
	for _, c := range failed {
		if episode := fmt.Sprint(c.Episode); !seen[episode] && len(seen) < shownCases {
			seen[episode] = true
			shown.Worst = append(shown.Worst, worstCase{
				Where: fmt.Sprintf("row %s, step %d", short(episode), c.Step), Action: short(c.Action), Recorded: short(c.Recorded),
				Expected: short(c.Expected), Prompt: ui.Clip(ui.SafeText(c.Prompt), 6000), First: c.First, Seeds: seeds[place(c)],
				Task: words(short(c.Task), short(c.Swap)), Swap: words(short(c.Swap), short(c.Task)),
			})
		}
	}
	return shown
}

func short(text string) string { return ui.Clip(ui.OneLine(text), 300) }

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// words marks those of text that other lacks.
func words(text, other string) (marked []word) {
	others := strings.Fields(other)
	for w := range strings.FieldsSeq(text) {
		marked = append(marked, word{w, !slices.Contains(others, w)})
	}
	return marked
}
