package export

import (
	"bytes"
	"errors"
	"fmt"
	"image/color"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/heed/heed/internal/report/compare"
	"github.com/heed/heed/internal/ui"
)

// The figure spans the two columns of a paper, and its text is sized for that.
const (
	figureWidth = 7 * vg.Inch
	panelHeight = 2 * vg.Inch
	lineHeight  = 11
	textSize    = 7.5
)

// figure draws the headline panels above one legend.
func figure(w io.Writer, c *compare.Comparison, kind string) error {
	measures := c.Headlines()
	if len(measures) == 0 {
		return errors.New("the runs have logged nothing to draw yet")
	}
	columns := min(len(measures), 3)
	if len(measures) == 4 {
		columns = 2
	}
	tiles := draw.Tiles{Cols: columns, Rows: (len(measures) + columns - 1) / columns, PadX: 14, PadY: 10, PadTop: 4, PadLeft: 4,
		PadRight: 8}
	plots := make([][]*plot.Plot, tiles.Rows)
	for row := range plots {
		plots[row] = make([]*plot.Plot, columns)
	}
	notes := []string{"Band or whisker: the range of the seeds or, for one seed, the 95% interval over episodes."}
	for i, m := range measures {
		panel := c.Panel(m, 300)
		plots[i/columns][i%columns] = newPlot(panel, kind, m.HasCurve())
		if panel.Reference != "" {
			notes = append(notes, "Dashed: "+panel.Reference+".")
		}
	}

	labels, longest := make([]string, len(c.Arms)), 0
	for i, arm := range c.Arms {
		labels[i] = ui.Clip(spell(arm.Name, kind), 80) + ", " + arm.Seeds()
		longest = max(longest, utf8.RuneCountInString(labels[i]))
	}
	legendWidth := min(max(120/(longest+6), 1), 4) // entries in a row, which has room for some 120 characters
	legendRows := (len(c.Arms) + legendWidth - 1) / legendWidth
	tiles.PadBottom = vg.Length(legendRows+2) * lineHeight
	canvas := newCanvas(kind, figureWidth, vg.Length(tiles.Rows)*panelHeight+tiles.PadBottom)
	whole := draw.New(canvas)
	for row, canvases := range plot.Align(plots, tiles, whole) {
		for column, part := range canvases {
			if p := plots[row][column]; p != nil {
				p.Draw(part)
			}
		}
	}

	style := draw.TextStyle{Color: color.Black, Font: sans(textSize), YAlign: draw.YCenter, Handler: plot.DefaultTextHandler}
	for i, arm := range c.Arms {
		x, y := 12+vg.Length(i%legendWidth)*(figureWidth-12)/vg.Length(legendWidth), vg.Length(legendRows-i/legendWidth)*lineHeight+8
		whole.StrokeLine2(draw.LineStyle{Color: arm.Colour(), Width: 1.5}, x, y, x+12, y)
		whole.FillText(style, vg.Point{X: x + 16, Y: y}, labels[i])
	}
	style.Color = color.Gray{0x55}
	whole.FillText(style, vg.Point{X: 12, Y: 8}, strings.Join(slices.Compact(notes), " "))
	var file bytes.Buffer
	if _, err := canvas.WriteTo(&file); err != nil {
		return err
	}
	_, err := w.Write(signed(file.Bytes(), kind))
	return err
}

func sans(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

func newPlot(panel compare.Panel, kind string, overSteps bool) *plot.Plot {
	p := plot.New()
	var drawn plot.Plotter = curves(panel.Curves)
	if !overSteps {
		drawn, panel.X = bars(panel.Curves), compare.Axis{Max: 1}
	}
	const titleWidth = 40
	title := []string{spell(panel.Title, kind)}
	if len(title[0]) > titleWidth {
		title = strings.SplitAfterN(title[0], ", ", 2)
	}
	for i, part := range title {
		title[i] = ui.Clip(strings.TrimSpace(part), titleWidth)
	}
	p.Title.Text, p.X.Label.Text = strings.Join(title, "\n"), panel.X.Title
	if panel.Way != "" {
		p.X.Label.Text += fmt.Sprintf(" (acting: %s)", ui.Clip(spell(panel.Way, kind), 24))
	}
	if panel.Warning != "" {
		p.X.Label.Text += "\nnot comparable: " + panel.Warning
	}
	p.Title.TextStyle.Font, p.Title.Padding = sans(textSize+1), 4
	for axis, from := range map[*plot.Axis]compare.Axis{&p.X: panel.X, &p.Y: panel.Y} {
		var ticks plot.ConstantTicks
		for _, t := range from.Ticks {
			ticks = append(ticks, plot.Tick{Value: t.Value, Label: t.Label})
		}
		axis.Min, axis.Max, axis.Tick.Marker, axis.Padding, axis.Tick.Length = from.Min, from.Max, ticks, 3, 2.5
		axis.Label.TextStyle.Font, axis.Tick.Label.Font = sans(textSize), sans(textSize-0.5)
		if from.Log {
			axis.Scale = plot.LogScale{}
		}
	}
	p.Add(drawn)
	return p
}

// curves is a [plot.Plotter].
type curves []compare.Curve

func (all curves) Plot(c draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&c)
	path := func(points []compare.Point, value func(compare.Point) float64) (path []vg.Point) {
		for _, point := range points {
			path = append(path, vg.Point{X: x(point.X), Y: y(value(point))})
		}
		return path
	}
	for _, curve := range all {
		if curve.Reference {
			continue
		}
		low := path(curve.Points, func(p compare.Point) float64 { return p.Low })
		slices.Reverse(low)
		band := slices.Concat(path(curve.Points, func(p compare.Point) float64 { return p.High }), low)
		c.FillPolygon(faded(curve.Arm.Colour(), 0.16), band)
		c.StrokeLines(draw.LineStyle{Color: faded(curve.Arm.Colour(), 0.25), Width: 0.3}, band) // a spike is too narrow to fill
	}
	for _, curve := range all {
		style := draw.LineStyle{Color: color.Gray{0x55}, Width: 1.2}
		line := path(curve.Points, func(p compare.Point) float64 { return p.Value })
		if curve.Arm != nil {
			style.Color = curve.Arm.Colour()
		}
		if curve.Partial {
			style.Color = faded(curve.Arm.Colour(), 0.45)
		}
		if curve.Reference {
			style.Width, style.Dashes = 0.7, []vg.Length{3, 2}
		}
		c.StrokeLines(style, line)
		if len(line) == 1 || len(line) <= 15 && !curve.Reference {
			for _, point := range line {
				c.DrawGlyphNoClip(draw.GlyphStyle{Color: style.Color, Radius: style.Width * 1.4, Shape: draw.CircleGlyph{}}, point)
			}
		}
	}
}

// bars is a [plot.Plotter] for curves of one point each: a bar for each arm, with its range, and a dashed line for its baseline.
type bars []compare.Curve

func (all bars) Plot(c draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&c)
	arms := slices.DeleteFunc(slices.Clone(all), func(curve compare.Curve) bool { return curve.Reference })
	for _, curve := range all {
		left, right, point := x(0), x(1), curve.Points[0]
		if i := slices.IndexFunc(arms, func(own compare.Curve) bool { return own.Arm == curve.Arm }); i >= 0 {
			left, right = x((float64(i)+0.2)/float64(len(arms))), x((float64(i)+0.8)/float64(len(arms)))
		}
		line, top, bottom := draw.LineStyle{Color: color.Gray{0x33}, Width: 0.7}, y(point.Value), y(max(p.Y.Min, 0))
		if curve.Reference {
			line.Dashes = []vg.Length{3, 2}
			c.StrokeLine2(line, left, top, right, top)
			continue
		}
		c.FillPolygon(faded(curve.Arm.Colour(), 0.7),
			[]vg.Point{{X: left, Y: bottom}, {X: left, Y: top}, {X: right, Y: top}, {X: right, Y: bottom}})
		c.StrokeLine2(draw.LineStyle{Color: curve.Arm.Colour(), Width: 1.2}, left, top, right, top) // so that 0 shows too
		c.StrokeLine2(line, (left+right)/2, y(point.Low), (left+right)/2, y(point.High))
	}
}

func faded(c color.NRGBA, opacity float64) color.NRGBA {
	c.A = uint8(255 * opacity)
	return c
}
