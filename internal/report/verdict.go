package report

import (
	"fmt"
	"io"

	"github.com/heed/heed/internal/report/compare"
	"github.com/heed/heed/internal/ui"
)

// A verdict is an arm's, with its worst case ready to show.
type verdict struct {
	compare.Verdict
	Example *example
}

type example struct {
	Where                                 string
	Task, Swap                            []word
	Action, SwappedAction, Right, Instead string // the model's under each task, and the right ones; Instead may be unknown
}

func verdicts(c *compare.Comparison) (all []verdict) {
	for i, v := range c.Verdicts() {
		all = append(all, verdict{Verdict: v})
		if i >= detailedArms {
			continue
		}
		if w := v.Worst(); w != nil {
			all[i].Example = &example{
				Where: fmt.Sprintf("row %s, step %d", short(fmt.Sprint(w.Episode)), w.Step),
				Task:  words(short(w.Task), short(w.Swap)), Swap: words(short(w.Swap), short(w.Task)),
				Action: short(w.Action), SwappedAction: short(w.SwappedAction), Right: short(w.Recorded), Instead: short(w.Expected),
			}
		}
	}
	return all
}

// writeVerdicts gives a line for each arm that has a verdict, and then an empty one.
func writeVerdicts(w io.Writer, c *compare.Comparison) {
	all := c.Verdicts()
	for _, v := range all {
		seeds, from := "", ""
		if v.Seeds != "" {
			seeds, from = " ("+v.Seeds+")", " (run "+ui.Clip(ui.OneLine(v.Run()), 60)+")"
		}
		fmt.Fprintf(w, "%s: %s%s. %s%s\n", ui.Clip(v.Arm.Name, 60), v.Word, seeds, v.Reason, from)
	}
	if all != nil {
		fmt.Fprintln(w)
	}
}
