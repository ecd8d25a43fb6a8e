package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// Table writes a title and then a table as [Align] lays it out. It writes nothing when there are no rows.
func Table(w io.Writer, title string, header []string, rows [][]string, left ...int) {
	if len(rows) > 0 {
		fmt.Fprint(w, title, "\n", Align(append([][]string{header}, rows...), left...))
	}
}

// Align pads the cells of rows into columns: to the right, as numbers are, except for the columns listed in left.
// A row of one cell is a heading, and widens no column. Control characters in a cell are spelled out.
// text/tabwriter is not used, since it would miscount wide characters.
func Align(rows [][]string, left ...int) string {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			if len(row) > 1 {
				widths[i] = max(widths[i], cellWidth(ui.OneLine(cell)))
			}
		}
	}
	var text strings.Builder
	for _, row := range rows {
		var line string
		for i, cell := range row {
			cell = ui.OneLine(cell)
			switch padding := strings.Repeat(" ", max(widths[i]-cellWidth(cell), 0)); {
			case !slices.Contains(left, i):
				line += "  " + padding + cell
			case i > 0:
				line += "  " + cell + padding
			default:
				line += cell + padding
			}
		}
		fmt.Fprintln(&text, strings.TrimRight(line, " "))
	}
	return text.String()
}

func cellWidth(text string) (n int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		case !unicode.In(r, unicode.Mn, unicode.Cf):
			n++
		}
	}
	return n
}

// number is the cell for a line's metric, times scale.
func number(format string, line run.Line, key string, scale float64) string {
	if x, ok := line.Number(key); ok {
		return fmt.Sprintf(format, x*scale)
	}
	return "-"
}

// count is the cell for a metric that is a whole number.
func count(line run.Line, key string) string { return number("%.0f", line, key, 1) }

// share is the cell for a metric that is a share, in percent.
func share(line run.Line, key string) string { return number("%.1f", line, key, 100) }

// interval is the cell for the 95% interval that is logged beside a metric.
func interval(format string, line run.Line, key string, scale float64) string {
	if !line.Has(key + "_low") {
		return "-"
	}
	return number(format, line, key+"_low", scale) + " to " + number(format, line, key+"_high", scale)
}
