package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/heed/heed/internal/report/compare"
	"github.com/heed/heed/internal/ui"
)

// Intervals writes the verdicts, and a table of where each arm ended: its mean and interval over seeds, and its
// difference from the first arm.
func Intervals(w io.Writer, c *compare.Comparison) error {
	rows := [][]string{{"", "seeds", "mean", "95% interval", "at step"}}
	if len(c.Arms) > 1 {
		rows[0] = append(rows[0], "against "+ui.Clip(c.Arms[0].Name, nameCells))
	}
	for _, m := range c.Listed() {
		rows = append(rows, []string{m.Label()})
		for i, r := range m.Results {
			if r == nil {
				continue
			}
			row := []string{"  " + ui.Clip(c.Arms[i].Name, nameCells), fmt.Sprint(len(r.Runs)), m.Format(r.Mean), m.Interval(r),
				fmt.Sprint(r.Step)}
			if d := r.Against; d != nil {
				row = append(row, d.Amount()+m.Elsewhere(r), d.Judgement())
			}
			rows = append(rows, row)
		}
	}
	writeVerdicts(w, c)
	text := Align(rows, 0, 3, 6)
	for _, arm := range c.Arms[1:] {
		text += fmt.Sprintf("\n%s: %s.", arm.Name, strings.Join(c.SettingsOf(arm), "; "))
	}
	text = strings.TrimSuffix(text, "\n") + "\n"
	if notes := append(c.Gamed(), c.Caveats()...); len(notes) > 0 {
		text += "\n" + strings.Join(notes, "\n") + "\n"
	}
	_, err := io.WriteString(w, text)
	return err
}
