package compare

import (
	"math"
	"slices"

	"github.com/heed/heed/internal/run"
)

// Curve is an arm's line in a panel.
type Curve struct {
	Arm       *Arm         // nil for a baseline that all arms share
	Run       *run.Results // if the curve is of one run, and not of the arm's mean
	Points    []Point
	Reference bool // a baseline or a control, to be dashed
	Partial   bool // some of the arm's seeds don't reach this stretch
}

// Point is a curve's value at a step or, in a thinned curve, over a stretch of steps.
type Point struct {
	X, Value  float64
	Low, High float64 // the range of the seeds, or one seed's interval over episodes; over a stretch, the widest reach of that
	Peak      float64 // the value in the stretch that is farthest from its mean
	Seeds     int
	Merged    int // the steps that it stands for
}

// merge gives the mean of the seeds at every step that any of them logged. A seed that logs at other steps is
// interpolated, but never extended past its ends.
func (b *bundle) merge() []Point {
	steps := b.traces[0].Steps
	for _, t := range b.traces[1:] {
		if !slices.Equal(steps, t.Steps) {
			steps = slices.Concat(steps, t.Steps)
			slices.Sort(steps)
			steps = slices.Compact(steps)
		}
	}
	_, hasInterval := b.traces[0].run.Numbers[b.key+"_low"]
	points, next := make([]Point, len(steps)), make([]int, len(b.traces))
	for i, step := range steps {
		p := Point{X: float64(step), Low: math.Inf(1), High: math.Inf(-1), Merged: 1}
		for n := range b.traces {
			t := &b.traces[n]
			if step < t.Steps[0] || step > t.last() {
				continue
			}
			for t.Steps[next[n]] < step {
				next[n]++
			}
			at := next[n]
			value := t.Values[at]
			if t.Steps[at] > step {
				value += (t.Values[at-1] - value) * float64(t.Steps[at]-step) / float64(t.Steps[at]-t.Steps[at-1])
			}
			p.Value, p.Seeds, p.Low, p.High = p.Value+value, p.Seeds+1, min(p.Low, value), max(p.High, value)
		}
		p.Value /= float64(p.Seeds)
		p.Peak = p.Value
		if hasInterval && len(b.arm.Runs) == 1 {
			if low, high, logged := b.interval(b.traces[0].run, step); logged {
				p.Low, p.High = min(low, p.Value), max(high, p.Value)
			}
		}
		points[i] = p
	}
	return points
}

// thin merges points into at most n stretches of equal length. The line becomes their mean, and the band keeps every spike.
func thin(points []Point, n int) []Point {
	if len(points) <= n {
		return points
	}
	first, span := points[0].X, points[len(points)-1].X-points[0].X
	stretch := func(p Point) int { return min(int((p.X-first)/span*float64(n)), n-1) }
	var thinned []Point
	for start, end := 0, 0; start < len(points); start = end {
		for end < len(points) && stretch(points[end]) == stretch(points[start]) {
			end++
		}
		thinned = append(thinned, Mean(points[start:end]))
	}
	return thinned
}

// Mean merges one or more points into one.
func Mean(points []Point) Point {
	m := Point{Low: points[0].Low, High: points[0].High, Seeds: points[0].Seeds}
	for _, p := range points {
		weight := float64(p.Merged)
		m.X, m.Value, m.Merged = m.X+weight*p.X, m.Value+weight*p.Value, m.Merged+p.Merged
		m.Low, m.High, m.Seeds = min(m.Low, p.Low), max(m.High, p.High), min(m.Seeds, p.Seeds)
	}
	m.X, m.Value = m.X/float64(m.Merged), m.Value/float64(m.Merged)
	m.Peak = m.Value
	for _, p := range points {
		if math.Abs(p.Peak-m.Value) > math.Abs(m.Peak-m.Value) {
			m.Peak = p.Peak
		}
	}
	return m
}

// curves cuts the bundle's line where seeds start or end, because a mean that jumps as a seed drops out looks like a finding.
func (b *bundle) curves(most int) (curves []Curve) {
	points := b.merge()
	whole := points[len(points)-1].X - points[0].X
	for start, end := 0, 0; start < len(points); start = end {
		for end < len(points) && points[end].Seeds == points[start].Seeds {
			end++
		}
		part, n := points[start:end], most
		if len(part) < len(points) {
			n = max(int(float64(most)*(part[len(part)-1].X-part[0].X)/whole), 2)
		}
		curves = append(curves, Curve{Arm: b.arm, Points: slices.Clone(thin(part, n)), Partial: part[0].Seeds < len(b.arm.Runs)})
	}
	for i := 1; i < len(curves); i++ { // the side with fewer seeds bridges each cut
		before, after := &curves[i-1].Points, &curves[i].Points
		if last, first := (*before)[len(*before)-1], (*after)[0]; last.Seeds < first.Seeds {
			*before = append(*before, first)
		} else {
			*after = slices.Insert(*after, 0, last)
		}
	}
	return curves
}
