package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/heed/heed/internal/ui"
)

// Story is what can be said of one arm: against the first, or over its own training.
type Story struct {
	Arm      *Arm
	Base     *Arm     // nil in a story of training
	Settings []string // how the two arms' configs differ
	Findings []Finding
}

// Finding is a sentence about one figure, and how far it can be trusted.
type Finding struct {
	Label, Text string
	*Difference
}

// Contrasts sets each arm against the first. Those with the most to claim come first.
func (c *Comparison) Contrasts() (stories []Story) {
	for _, arm := range c.Arms[1:] {
		s := Story{Arm: arm, Base: c.Arms[0], Settings: c.SettingsOf(arm)}
		for _, m := range c.Headlines() {
			switch r, first := m.Results[arm.Index], m.Results[0]; {
			case r != nil && r.Against != nil:
				s.Findings = append(s.Findings, Finding{m.Label(), contrast(m, arm, c.Arms[0], r.Against), r.Against})
			case r != nil && first != nil && m.training:
				text := fmt.Sprintf("ended at about %s against %s.", m.Format(r.Mean), m.Format(first.Mean))
				s.Findings = append(s.Findings, Finding{Label: m.Label(), Text: text})
			}
		}
		stories = append(stories, s)
	}
	slices.SortStableFunc(stories, func(a, b Story) int { return b.count(Exceeds) - a.count(Exceeds) })
	return stories
}

func contrast(m *Measure, arm, base *Arm, d *Difference) string {
	side := func(arm *Arm, s Sample) string {
		text := m.Format(s.Mean)
		if len(s.Runs) < len(arm.Runs) {
			text += fmt.Sprintf(" (%d of %s)", len(s.Runs), arm.Seeds())
		}
		return text
	}
	this, other, when := side(arm, d.this), side(base, d.base), fmt.Sprint(" at step ", d.base.Step)
	if d.this.Step != d.base.Step {
		this += fmt.Sprint(" at step ", d.this.Step)
	}
	if d.baseWay != m.Way && d.baseWay == "" && strings.HasPrefix(m.Key, testPrefix) {
		when += " (not guided)"
	} else if d.baseWay != m.Way {
		when += " (acting: " + cmp.Or(d.baseWay, unrecorded) + ")"
	}
	return d.verb("is higher: ", "is lower: ", "is ") + this + " against " + other + when + d.tail()
}

// Elsewhere names the steps of a result's difference, if either side is not taken where its arm's result is.
func (m *Measure) Elsewhere(r *Result) string {
	switch d, first := r.Against, m.Results[0]; {
	case !d.alike || d.this.Step == r.Step && d.base.Step == first.Step:
		return ""
	case d.this.Step == d.base.Step:
		return fmt.Sprint(" at step ", d.this.Step)
	default:
		return fmt.Sprintf(" at step %d against step %d", d.this.Step, d.base.Step)
	}
}

// Drifts follows each arm from its first checkpoint to its last.
func (c *Comparison) Drifts() (stories []Story) {
	for _, arm := range c.Arms {
		s := Story{Arm: arm}
		for _, m := range c.Headlines() {
			r := m.Results[arm.Index]
			if r == nil {
				continue
			}
			if m.training {
				text := fmt.Sprintf("began at %s and ended at about %s, at step %d.", m.Format(r.First), m.Format(r.Mean), r.Step)
				s.Findings = append(s.Findings, Finding{Label: m.Label(), Text: text})
				continue
			}
			f := Finding{Label: m.Label(), Text: level(m, r), Difference: r.drift(m.Figure)}
			if d := f.Difference; d != nil {
				f.Text = fmt.Sprintf("%s from %s at step %d to %s at step %d%s%s", d.verb("rose", "fell", "went"),
					m.Format(d.base.Mean), d.base.Step, m.Format(d.this.Mean), d.this.Step, d.tail(), turn(m, r))
			}
			if len(c.Arms) == 1 && len(arm.Runs) == 1 {
				f.Difference = nil // the reader of one run's report has asked for no test
			}
			if text := m.Reference(r); text != "" {
				f.Text += " " + strings.ToUpper(text[:1]) + text[1:] + "."
			}
			s.Findings = append(s.Findings, f)
		}
		if s.Findings != nil {
			stories = append(stories, s)
		}
	}
	return stories
}

// level gives a result that has no earlier checkpoint to be set against.
func level(m *Measure, r *Result) string {
	text := "is " + m.Format(r.Mean)
	if len(r.Runs) == 1 && r.Low < r.High {
		text += fmt.Sprintf(" (95%%: %s to %s)", m.Format(r.Low), m.Format(r.High))
	}
	if r.Step > 0 {
		text += fmt.Sprint(" at step ", r.Step)
	}
	return text + "."
}

// turn says when the figure was at its best, if that was neither at the start nor at the end: when the agent began to
// overfit, or stopped reading its task.
func turn(m *Measure, r *Result) string {
	sign, word := 1.0, "highest"
	if m.better == lower {
		sign, word = -1, "lowest"
	}
	steps, best := r.Checkpoints(), r.Sample
	for _, step := range steps {
		if s := r.bundle.sample(step); sign*s.Mean > sign*best.Mean && len(s.Runs) >= len(r.Runs) && s.cutOff <= mostCutOff {
			best = s
		}
	}
	if best.Step == steps[0] || m.Format(best.Mean) == m.Format(r.Mean) {
		return ""
	}
	return fmt.Sprintf(" It was %s at step %d, with %s.", word, best.Step, m.Format(best.Mean))
}

// verb names a direction only where the difference exceeds the noise.
func (d *Difference) verb(up, down, unsure string) string {
	switch {
	case d.Claim != Exceeds:
		return unsure
	case d.value > 0:
		return up
	}
	return down
}

func (d *Difference) tail() string {
	if d.Claim == NoClaim {
		return "."
	}
	return ", a difference of " + d.Amount() + "."
}

func (s Story) count(claim Claim) (n int) {
	for _, f := range s.Findings {
		if f.Difference != nil && f.Claim == claim {
			n++
		}
	}
	return n
}

// Summary says in a sentence or two which differences can be trusted. It is "" for one run, and for one arm with one checkpoint.
func (c *Comparison) Summary() string {
	stories, subject := c.Contrasts(), "between the arms"
	if len(stories) == 0 {
		stories, subject = c.Drifts(), "from the first checkpoint to the last"
	}
	var exceeding, tested int
	var reasons []string
	for _, s := range stories {
		exceeding, tested = exceeding+s.count(Exceeds), tested+s.count(Exceeds)+s.count(Within)
		for _, f := range s.Findings {
			if f.Difference != nil && f.Claim == NoClaim && !slices.Contains(reasons, f.Why) {
				reasons = append(reasons, f.Why)
			}
		}
	}
	switch {
	case tested == 0 && reasons == nil && len(c.Arms) == 1:
		return ""
	case tested == 0 && reasons == nil:
		return "Nothing is claimed: no figure was measured at checkpoints in both the first arm and another."
	case slices.Equal(reasons, []string{oneSeed}) && tested == 0:
		return "One seed can't show how much of a difference is noise, so nothing is claimed. Compare three " +
			"seeds or more of each setting to find out."
	case tested == 0:
		return "Nothing is claimed: " + strings.Join(reasons, "; ") + "."
	}
	text := fmt.Sprintf("Of %s tested %s, ", ui.Plural(tested, "difference"), subject)
	switch exceeding {
	case 0:
		text += "none exceeds the noise over seeds. More seeds may yet show one."
	case 1:
		text += "1 exceeds the noise over seeds."
	default:
		text += fmt.Sprint(exceeding, " exceed the noise over seeds.")
	}
	if exceeding > 0 && tested >= 10 {
		text += " Chance alone would give up to about one in twenty."
	}
	if reasons != nil {
		text += " Of the rest nothing is claimed: " + strings.Join(reasons, "; ") + "."
	}
	return text
}
