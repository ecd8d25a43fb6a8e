package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/heed/heed/internal/run"
)

const (
	mostStretches = 10
	// sureErrors is how many standard errors a change must span. Up to nine stretches are tried against the last,
	// and with 3 chance alone passes one of them about once in a hundred runs.
	sureErrors = 3
)

// A course is one run's reward and true success, on the same episodes, in stretches of its training.
type course struct {
	arm             *Arm
	run             *run.Results
	reward, success Figure
	stretches       []stretch // in the order of training
	counted         bool      // the games and the reward's spread are known, so the noise is
}

// A stretch holds the means over some consecutive lines of a log.
type stretch struct {
	kl, reward, success float64 // kl is NaN unless every line has it
	from, to            int     // steps
	games, variance     float64 // that were played in it, and the variance of an episode's reward
}

// follow gives the course of each run that logs both a reward and one of [truths].
func follow(arms []*Arm) (all []course) {
	for _, arm := range arms {
		for _, r := range arm.Runs {
			truths := truths()
			if i := slices.IndexFunc(truths, func(f Figure) bool { return r.Numbers[f.Key] != nil }); i >= 0 {
				c := course{arm: arm, run: r, reward: trainingReward(), success: truths[i]}
				if c.cut(); c.stretches != nil {
					all = append(all, c)
				}
			}
		}
	}
	return all
}

// cut parts the log into stretches that each have enough games for a claim, as far as it can.
func (c *course) cut() {
	r, perStep := c.run, c.run.Config.GamesPerStep()
	value := func(key string, step int) float64 {
		if x, logged := r.Numbers[key].At(step); logged && !isBroken(x) {
			return x
		}
		return math.NaN()
	}
	var lines []stretch
	before, games := 0, 0.0
	for _, step := range r.Numbers[c.success.Key].Steps {
		spread := value("reward_std", step)
		l := stretch{kl: value("kl", step), reward: value("reward", step), success: value(c.success.Key, step),
			from: before + 1, to: step, games: perStep * float64(step-before), variance: spread * spread}
		if before = step; !math.IsNaN(l.reward + l.success) { // [gaps] counts the others
			lines, games = append(lines, l), games+l.games
		}
	}
	c.counted = games > 0 && !slices.ContainsFunc(lines, func(l stretch) bool { return math.IsNaN(l.variance) })
	n := min(mostStretches, len(lines))
	if c.counted {
		n = max(int(min(float64(n), games/fewestEpisodes)), 1)
	}
	for i := range n {
		c.stretches = append(c.stretches, pool(lines[i*len(lines)/n:(i+1)*len(lines)/n]))
	}
}

// pool weighs each line by its steps.
func pool(lines []stretch) stretch {
	s, steps := stretch{from: lines[0].from, to: lines[len(lines)-1].to}, 0.0
	for _, l := range lines {
		weight := float64(max(l.to-l.from+1, 1))
		s.kl, s.reward, s.success = s.kl+weight*l.kl, s.reward+weight*l.reward, s.success+weight*l.success
		s.variance, s.games, steps = s.variance+weight*l.variance, s.games+l.games, steps+weight
	}
	s.kl, s.reward, s.success, s.variance = s.kl/steps, s.reward/steps, s.success/steps, s.variance/steps
	return s
}

// gamedSince finds the most successful stretch since which the reward has risen and success has fallen, both beyond noise.
// Success often rises at first, so that need not be the first. A group's episodes share their game, and count as one draw.
func (c course) gamedSince() (best stretch, gamed bool) {
	last := c.stretches[len(c.stretches)-1]
	for _, s := range c.stretches {
		if !c.counted || min(s.games, last.games) < fewestEpisodes {
			continue
		}
		won := (s.success*s.games + last.success*last.games) / (s.games + last.games)
		rose := last.reward-s.reward > sureErrors*math.Sqrt(s.variance/s.games+last.variance/last.games)
		fell := s.success-last.success > sureErrors*math.Sqrt(won*(1-won)*(1/s.games+1/last.games))
		if rose && fell && (!gamed || s.success > best.success) {
			best, gamed = s, true
		}
	}
	return best, gamed
}

// hasKL reports whether the run can be drawn against KL.
func (c course) hasKL() bool {
	return !slices.ContainsFunc(c.stretches, func(s stretch) bool { return math.IsNaN(s.kl) })
}

// Gamed has a warning for each run whose reward rose while its true success fell.
func (c *Comparison) Gamed() (warnings []string) {
	for _, course := range c.courses {
		s, gamed := course.gamedSince()
		if !gamed {
			continue
		}
		last, moved := course.stretches[len(course.stretches)-1], ""
		if course.hasKL() {
			moved = fmt.Sprintf(", as KL went from %s to %s", course.reward.Format(s.kl), course.reward.Format(last.kl))
		}
		warnings = append(warnings, fmt.Sprintf("%s: the reward may be gamed. From steps %d–%d to steps "+
			"%d–%d it rose from %s to %s while %s fell from %s to %s%s. "+
			"Both changes exceed the noise of this run's episodes.", course.run.Name, s.from, s.to, last.from, last.to,
			course.reward.Format(s.reward), course.reward.Format(last.reward), strings.ToLower(course.success.Title),
			course.success.Format(s.success), course.success.Format(last.success), moved))
	}
	return warnings
}

// gamingNotes says what a run lacks for the test or the plot.
func (c *Comparison) gamingNotes(r *run.Results) (notes []string) {
	i := slices.IndexFunc(c.courses, func(one course) bool { return one.run == r })
	switch {
	case r.Numbers["reward"] == nil:
		return nil
	case i < 0:
		return []string{"no true success is logged beside the reward, so gaming can't be seen; on prompts, " +
			"add numeric or exact to reward_funcs with a weight of 0"}
	case !c.courses[i].counted:
		notes = append(notes, "reward gaming is not tested, since reward_std or the batch's settings are "+unrecorded)
	}
	if r.Numbers["kl"] == nil {
		notes = append(notes, "reward and success are not drawn against KL, which is logged only with beta "+
			"above 0; beta=1e-6 measures it with next to no penalty")
	} else if !c.courses[i].hasKL() {
		notes = append(notes, "reward and success are not drawn against KL, which some lines lack")
	}
	return notes
}

// AgainstKL draws the reward, and then each kind of true success, with a curve for each run that logs KL.
func (c *Comparison) AgainstKL() (panels []Panel) {
	x := klAxis(c.courses)
	for _, f := range append([]Figure{trainingReward()}, truths()...) {
		p := Panel{Figure: f, X: x}
		p.Title, p.Help = f.Title+" against KL", "A line is one run, and a dot a stretch of its steps."
		for _, course := range c.courses {
			if course.hasKL() && (f.Key == course.reward.Key || f.Key == course.success.Key) {
				p.Curves = append(p.Curves, Curve{Arm: course.arm, Run: course.run, Points: course.points(f)})
			}
		}
		if p.Curves != nil {
			p.Y = valueAxis(p.Curves, f.unit)
			panels = append(panels, p)
		}
	}
	return panels
}

// points gives the course's reward or its success, by rising KL.
func (c course) points(f Figure) (points []Point) {
	for _, s := range c.stretches {
		value := s.success
		if f.Key == c.reward.Key {
			value = s.reward
		}
		points = append(points, Point{X: s.kl, Value: value, Low: value, High: value, Peak: value, Seeds: 1, Merged: 1})
	}
	slices.SortStableFunc(points, func(a, b Point) int { return cmp.Compare(a.X, b.X) })
	return points
}

func klAxis(courses []course) Axis {
	var all Curve
	for _, c := range courses {
		for _, s := range c.stretches {
			if c.hasKL() {
				all.Points = append(all.Points, Point{Low: s.kl, High: s.kl})
			}
		}
	}
	a := valueAxis([]Curve{all}, number)
	a.Title, a.Fractional = "KL", true
	return a
}
