package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/heed/heed/internal/report/compare"
	"github.com/heed/heed/internal/ui"
)

// A chart's paths are drawn on a square of this many units, which is stretched to fit. Text and dots are placed in
// percent outside it, so they keep their size on any screen.
const canvas = 1000

// Beyond these, dots would hide the lines.
const (
	curveDots = 30
	chartDots = 200
)

type chart struct {
	compare.Panel
	XTicks, YTicks []tick
	Lines          []stroke
}

type tick struct{ At, Label string }

type stroke struct {
	Class, Tip string
	Path, Band string
	Dots       []dot
}

type dot struct{ X, Y, Tip string }

func percent(share float64) string { return strconv.FormatFloat(100*share, 'f', 1, 64) + "%" }

func newChart(p compare.Panel) chart {
	c := chart{Panel: p}
	for _, t := range p.X.Ticks {
		c.XTicks = append(c.XTicks, tick{percent(p.X.Place(t.Value)), t.Label})
	}
	for _, t := range p.Y.Ticks {
		c.YTicks = append(c.YTicks, tick{percent(1 - p.Y.Place(t.Value)), t.Label})
	}
	dots := 0
	for _, curve := range p.Curves {
		if len(curve.Points) <= curveDots {
			dots += len(curve.Points)
		}
	}
	for _, curve := range p.Curves {
		l := stroke{Class: "shared", Tip: "every arm", Path: c.path(curve.Points, func(p compare.Point) float64 { return p.Value })}
		if curve.Arm != nil {
			l.Class, l.Tip = fmt.Sprint("a", curve.Arm.Index), ui.Clip(curve.Arm.Name, 40)
		}
		switch {
		case curve.Run != nil:
			l.Tip = ui.Clip(curve.Run.Name, 40)
		case curve.Reference:
			l.Class, l.Tip = l.Class+" control", l.Tip+", "+p.Reference
		case curve.Partial:
			l.Class += " partial"
		}
		if slices.ContainsFunc(curve.Points, func(p compare.Point) bool { return p.Merged > 1 }) {
			l.Class += " thinned"
		}
		if !curve.Reference && slices.ContainsFunc(curve.Points, func(p compare.Point) bool { return p.Low < p.High }) {
			back := slices.Clone(curve.Points)
			slices.Reverse(back)
			upper := c.path(curve.Points, func(p compare.Point) float64 { return p.High })
			l.Band = upper + " " + c.path(back, func(p compare.Point) float64 { return p.Low })
		}
		if n := len(curve.Points); n == 1 || n <= curveDots && dots <= chartDots {
			for _, point := range curve.Points {
				l.Dots = append(l.Dots, dot{percent(p.X.Place(point.X)), percent(1 - p.Y.Place(point.Value)),
					l.Tip + "\n" + c.describe(point)})
			}
		}
		c.Lines = append(c.Lines, l)
	}
	return c
}

func (c chart) path(points []compare.Point, value func(compare.Point) float64) string {
	var text []byte
	for _, p := range points {
		for _, place := range [...]float64{c.X.Place(p.X), 1 - c.Y.Place(value(p))} {
			text = append(strconv.AppendInt(text, int64(math.Round(canvas*place)), 10), ' ')
		}
	}
	return string(text[:len(text)-1])
}

func (c chart) describe(p compare.Point) string {
	text := fmt.Sprintf("%s %.0f: %s", c.X.Title, p.X, c.Format(p.Value))
	if c.X.Fractional {
		text = fmt.Sprintf("%s %.3g: %s", c.X.Title, p.X, c.Format(p.Value))
	} else if i := slices.IndexFunc(c.X.Ticks, func(t compare.Tick) bool { return t.Value == p.X }); i >= 0 {
		text = fmt.Sprintf("%s %s: %s", c.X.Title, c.X.Ticks[i].Label, c.Format(p.Value))
	}
	if p.Low < p.High {
		text += fmt.Sprintf(" (%s to %s)", c.Format(p.Low), c.Format(p.High))
	}
	return text + ", " + ui.Plural(p.Seeds, "seed")
}
