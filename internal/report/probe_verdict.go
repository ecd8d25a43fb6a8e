package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// Verdict writes the newest verdict in a run's lines, if there is one. worst is its example, and next the command to run; both may be empty.
func Verdict(w io.Writer, lines []run.Line, worst map[string]any, next string) {
	for _, line := range slices.Backward(lines) {
		if word, judged := line.Texts["verdict"]; judged {
			fmt.Fprintf(w, "%s: %s\n", word, ui.SafeText(line.Texts["verdict_reason"]))
			if len(lines) > 1 {
				fmt.Fprintf(w, "That is at step %d, the newest that was probed.\n", line.Step)
			}
			writeWorst(w, worst)
			if next != "" {
				fmt.Fprintf(w, "\n%s\n", ui.SafeText(next))
			}
			fmt.Fprintln(w)
			return
		}
	}
}

func writeWorst(w io.Writer, record map[string]any) {
	if record == nil {
		return
	}
	text := func(key string) string { return ui.Clip(ui.OneLine(fmt.Sprint(record[key])), 200) }
	instead := "anything but " + text("recorded")
	if record["expected"] != nil {
		instead = text("expected")
	}
	fmt.Fprintf(w, "\nThe worst example is row %v, step %v:\n", record["episode"], record["step"])
	for _, side := range [][3]string{{text("task"), text("recorded"), text("action")}, {text("swap"), instead, text("swapped_action")}} {
		fmt.Fprintf(w, "  asked:  %s\n    right:  %s\n    did:    %s\n", side[0], side[1], side[2])
	}
}
