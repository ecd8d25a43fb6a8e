// Package report shows results. [Page] and [Terminal] show a comparison of runs, which package compare works out.
// [Checkpoints] and [Evaluation] print lines of metrics, and every table that heed prints is laid out by [Align].
//
// The page is HTML, CSS and inline SVG with no script, so it works offline and in a mail client's preview, and its
// content security policy can forbid everything else. It holds no date and no path of its own, so equal runs give equal bytes.
package report

import (
	"context"
	"embed"
	"fmt"
	"html/template"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/report/compare"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// Limits that keep the page under 10 MB, and readable.
const (
	pagePoints   = 150_000 // in all curves together
	curvePoints  = 300
	detailedArms = 8 // with heat maps, prompts and cases
	openStories  = 4 // the rest are folded away
	openCaveats  = 6
)

// armStyle colours an arm, hides it when it is unticked, and singles it out under the pointer.
const armStyle = `.a%d { --arm: #%02x%02x%02x }
body:has(#show%[1]d:not(:checked)) g.a%[1]d { display: none }
body:has(label.a%[1]d:hover :checked) g:not(.a%[1]d, .shared) { opacity: .12 }
`

//go:embed page.html page.css
var assets embed.FS

// WriteRun writes report.html in a run folder, from the folder's files.
func WriteRun(dir string) error {
	folders, err := run.Find([]string{dir}, func(string) {})
	if err != nil {
		return err
	}
	c, err := compare.Load(context.Background(), folders)
	if err != nil {
		return err
	}
	return files.WriteWith(filepath.Join(dir, run.ReportFile), func(w io.Writer) error { return Page(w, c) })
}

// page is what the template is given.
type page struct {
	*compare.Comparison
	Title     string
	Style     template.CSS
	Runs      int
	Verdicts  []verdict
	Contrasts folded[compare.Story]
	Drifts    folded[compare.Story]
	Caveats   folded[string]
	Sections  []section
	Charted   bool  // some section has a chart
	Numbers   table // of the figures that have charts
	HeatMaps  []heatMap
	Prompts   []armPrompts
	Cases     []armCases
	Detailed  int // how many arms have the last three, if not all do
}

type section struct {
	ID, Title string
	Charts    []chart
	Values    table // the figures that have no curve to draw
}

// A table has a row for each measure and a column for each arm.
type table struct {
	Arms      []*compare.Arm
	Measures  []*compare.Measure
	Explained bool // with each figure's help, which no chart has given
}

// folded is a list whose tail is shown on request.
type folded[T any] struct{ Open, More []T }

func fold[T any](list []T, open int) folded[T] {
	open = min(open, len(list))
	return folded[T]{list[:open], list[open:]}
}

// Page writes the comparison as HTML.
func Page(w io.Writer, c *compare.Comparison) error {
	layout, err := template.New("page.html").Funcs(template.FuncMap{
		"count": ui.Plural, "clip": ui.Clip, "spread": spread, "join": strings.Join,
		"class": func(v compare.Claim) string { return strings.Fields(string(v))[0] },
	}).ParseFS(assets, "page.html")
	if err != nil {
		return err
	}
	style, err := assets.ReadFile("page.css")
	if err != nil {
		return err
	}
	p := page{Comparison: c, Title: title(c), Sections: sections(c)}
	p.Contrasts, p.Drifts = fold(c.Contrasts(), openStories), fold(c.Drifts(), openStories)
	if len(c.Arms) == 1 && !slices.ContainsFunc(c.Headlines(), (*compare.Measure).HasCurve) {
		p.Drifts = folded[compare.Story]{} // it would only repeat the table of main figures
	}
	p.Verdicts = verdicts(c)
	p.Numbers = table{Arms: c.Arms, Measures: slices.DeleteFunc(c.Listed(), func(m *compare.Measure) bool { return !m.HasCurve() })}
	p.Charted = slices.ContainsFunc(p.Sections, func(s section) bool { return s.Charts != nil })
	for _, arm := range c.Arms {
		colour := arm.Colour()
		style = fmt.Appendf(style, armStyle, arm.Index, colour.R, colour.G, colour.B)
		p.Runs += len(arm.Runs)
	}
	p.Style = template.CSS(style) // it holds none of the user's text

	p.addDetails()
	p.Caveats = fold(c.Caveats(), openCaveats) // last, since reading the details may add to them
	return layout.Execute(w, p)
}

// addDetails reads the files that lie beside the logs.
func (p *page) addDetails() {
	arms := p.Arms
	if len(arms) > detailedArms {
		arms, p.Detailed = arms[:detailedArms], detailedArms
	}
	var layers []armLayers
	for _, arm := range arms {
		if r := result(p.Comparison, compare.TaskKey, arm); r != nil {
			if a := readLayers(arm, r); a.steps != nil {
				layers = append(layers, a)
			}
			if shown := prompts(arm, r); shown.Prompts != nil {
				p.Prompts = append(p.Prompts, shown)
			}
		}
		if r := result(p.Comparison, compare.ReplacedKey, arm); r != nil {
			if cases := worstCases(arm, r); cases.All > 0 {
				p.Cases = append(p.Cases, cases)
			}
		}
	}
	p.HeatMaps = heatMaps(layers)
}

func title(c *compare.Comparison) string {
	if len(c.Arms) > 3 {
		return fmt.Sprintf("%d arms against %s", len(c.Arms)-1, ui.Clip(c.Arms[0].Name, 60))
	}
	var names []string
	for _, arm := range c.Arms {
		names = append(names, ui.Clip(arm.Name, 60))
	}
	if len(names) == 1 {
		return names[0]
	}
	return strings.Join(names[1:], " and ") + " against " + names[0]
}

func sections(c *compare.Comparison) (all []section) {
	// A panel has up to two curves for an arm: its own and a baseline's.
	most := min(max(pagePoints/(2*len(c.Arms)*max(len(c.Measures), 1)), 16), curvePoints)
	headlines := c.Headlines()
	add := func(id, title string, measures []*compare.Measure, more ...compare.Panel) {
		s := section{ID: id, Title: title, Values: table{Arms: c.Arms, Explained: true}}
		lacking := func(p compare.Panel) bool { return id == "regions" && isZero(p) } // these prompts have no such region
		for _, m := range measures {
			switch p := c.Panel(m, most); {
			case lacking(p) || id != "overview" && slices.Contains(headlines, m):
			case m.HasCurve():
				s.Charts = append(s.Charts, newChart(p))
			default:
				s.Values.Measures = append(s.Values.Measures, m)
			}
		}
		for _, p := range slices.DeleteFunc(more, lacking) {
			s.Charts = append(s.Charts, newChart(p))
		}
		if s.Charts != nil || s.Values.Measures != nil {
			all = append(all, s)
		}
	}
	add("overview", "Main figures", headlines)
	add("training", "Training", c.In(compare.Training))
	add("gaming", "Reward and true success against KL", nil, c.AgainstKL()...)
	add("probes", "Probes and their controls", c.In(compare.Probes))
	add("regions", "Where the rest of the attention goes", c.In(compare.Regions), c.StepsBack())
	return all
}

func isZero(p compare.Panel) bool {
	return !slices.ContainsFunc(p.Curves, func(c compare.Curve) bool {
		return slices.ContainsFunc(c.Points, func(p compare.Point) bool { return p.High != 0 })
	})
}

// result is an arm's newest for a figure, or nil.
func result(c *compare.Comparison, key string, arm *compare.Arm) (newest *compare.Result) {
	for _, m := range c.Measures {
		if r := m.Results[arm.Index]; m.Key == key && r != nil && (newest == nil || r.Step > newest.Step) {
			newest = r
		}
	}
	return newest
}

// spread says how sure a result is.
func spread(m *compare.Measure, r *compare.Result) string {
	text := ui.Plural(len(r.Runs), "seed")
	switch {
	case len(r.Runs) > 1:
		text += fmt.Sprintf(", %s to %s", m.Format(r.Low), m.Format(r.High))
	case r.Low < r.High:
		text += fmt.Sprintf(", 95%%: %s to %s", m.Format(r.Low), m.Format(r.High))
	}
	return text
}
