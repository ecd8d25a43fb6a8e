package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/heed/heed/internal/report/compare"
	"github.com/heed/heed/internal/ui"
)

const (
	sparkCells = 20
	nameCells  = 32
)

// Terminal writes the comparison's findings, and a table with a sparkline for each arm and main figure.
func Terminal(w io.Writer, c *compare.Comparison) error {
	var text strings.Builder
	writeVerdicts(&text, c)
	if summary := c.Summary(); summary != "" {
		fmt.Fprintf(&text, "%s\n\n", summary)
	}
	for _, warning := range c.Gamed() {
		fmt.Fprintf(&text, "%s\n\n", warning)
	}
	writeStories(&text, c)

	measures := c.Headlines()
	for _, m := range c.Training() {
		if !slices.Contains(measures, m) {
			measures = append(measures, m)
		}
	}
	rows := [][]string{{"", "seeds", "first", fmt.Sprint("steps 0 to ", c.Last), "last", "at step"}}
	if len(c.Arms) > 1 {
		rows[0] = append(rows[0], "against "+ui.Clip(c.Arms[0].Name, nameCells))
	}
	for _, m := range measures {
		rows = append(append(rows, []string{m.Label()}), tableRows(c, m)...)
	}
	switch {
	case slices.ContainsFunc(measures, (*compare.Measure).HasCurve):
		fmt.Fprintln(&text, Align(rows, 0, 3, 6))
	case len(measures) > 0 && len(c.Arms) > 1: // one arm's values are all in its story
		rows[0][4] = "value"
		for i, row := range rows {
			if len(row) > 1 {
				rows[i] = slices.Delete(row, 2, 4)
			}
		}
		fmt.Fprintln(&text, Align(rows, 0, 4))
	}
	if rows := rowsAgainstKL(c); rows != nil {
		fmt.Fprintln(&text, Align(rows, 0, 3))
	}
	fmt.Fprint(&text, strings.Join(c.Caveats(), "\n"))
	_, err := fmt.Fprintln(w, strings.TrimRight(text.String(), "\n"))
	return err
}

// writeStories gives every arm's settings, and the findings of the first few.
func writeStories(w io.Writer, c *compare.Comparison) {
	stories := c.Contrasts()
	if len(stories) == 0 {
		stories = c.Drifts()
	}
	for i, s := range stories {
		fmt.Fprintf(w, "%s (%s)", s.Arm.Name, s.Arm.Seeds())
		if s.Base != nil {
			fmt.Fprintf(w, " against %s (%s): %s.", s.Base.Name, s.Base.Seeds(), strings.Join(s.Settings, "; "))
		}
		fmt.Fprintln(w)
		if i >= openStories {
			s.Findings = nil // the table has them
		}
		for _, f := range s.Findings {
			fmt.Fprintf(w, "  %s %s", f.Label, f.Text)
			if f.Difference != nil {
				fmt.Fprintf(w, " [%s]", f.Judgement())
			}
			fmt.Fprintln(w)
		}
		fmt.Fprintln(w)
	}
}

func tableRows(c *compare.Comparison, m *compare.Measure) (rows [][]string) {
	panel := c.Panel(m, 10*sparkCells)
	points := make([][]compare.Point, len(c.Arms))
	for _, curve := range panel.Curves {
		if !curve.Reference {
			points[curve.Arm.Index] = append(points[curve.Arm.Index], curve.Points...)
		}
	}
	scale := barScale(panel)
	for i, r := range m.Results {
		if r == nil {
			continue
		}
		slices.SortStableFunc(points[i], func(a, b compare.Point) int { return int(a.X - b.X) })
		row := []string{"  " + ui.Clip(c.Arms[i].Name, nameCells), fmt.Sprint(len(r.Runs)), "", "", m.Format(r.Mean), fmt.Sprint(r.Step)}
		if m.HasCurve() {
			row[2], row[3] = m.Format(r.First), sparkline(points[i], panel.X, scale)
		}
		if d := r.Against; d != nil {
			row = append(row, strings.TrimSpace(d.Amount()+m.Elsewhere(r)+"  "+d.Judgement()))
		}
		rows = append(rows, row)
	}
	return rows
}

// rowsAgainstKL has the page's panels against KL, with a row for each run.
func rowsAgainstKL(c *compare.Comparison) (rows [][]string) {
	for _, panel := range c.AgainstKL() {
		if rows == nil {
			rows = [][]string{{"", "at KL", "value", fmt.Sprintf("KL %.6g to %.6g", panel.X.Min, panel.X.Max), "value", "at KL"}}
		}
		rows = append(rows, []string{panel.Title})
		for _, curve := range panel.Curves {
			least, most := curve.Points[0], curve.Points[len(curve.Points)-1]
			rows = append(rows, []string{"  " + ui.Clip(curve.Run.Name, nameCells), fmt.Sprintf("%.3g", least.X), panel.Format(least.Value),
				sparkline(curve.Points, panel.X, barScale(panel)), panel.Format(most.Value), fmt.Sprintf("%.3g", most.X)})
		}
	}
	return rows
}

// barScale spans only the panel's values, or eight heights would show little.
func barScale(panel compare.Panel) compare.Axis {
	low, high := math.Inf(1), math.Inf(-1)
	for _, curve := range panel.Curves {
		for _, p := range curve.Points {
			if !curve.Reference {
				low, high = min(low, p.Peak), max(high, p.Peak)
			}
		}
	}
	scale := panel.Y
	if low < high {
		scale.Min, scale.Max = low, high
	}
	return scale
}

// sparkline shows, for each stretch of steps, the value farthest from the stretch's mean, so that a spike stays in sight.
// It is blank beyond the curve's ends.
func sparkline(points []compare.Point, x, y compare.Axis) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	cells := slices.Repeat([]rune{' '}, sparkCells)
	cellOf := func(p compare.Point) int { return min(int(x.Place(p.X)*sparkCells), sparkCells-1) }
	var before float64
	for start, end, filled := 0, 0, -1; start < len(points); start = end {
		at := cellOf(points[start])
		for end < len(points) && cellOf(points[end]) == at {
			end++
		}
		height := y.Place(compare.Mean(points[start:end]).Peak)
		if filled < 0 {
			filled, before = at-1, height
		}
		for i := filled + 1; i <= at; i++ {
			between := before + (height-before)*float64(i-filled)/float64(at-filled)
			cells[i] = bars[min(max(int(math.Round(between*7)), 0), 7)]
		}
		filled, before = at, y.Place(points[end-1].Value)
	}
	return string(cells)
}
