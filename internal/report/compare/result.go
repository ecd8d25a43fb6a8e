package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// fewestEpisodes is how many episodes a figure must rest on before anything is claimed from it.
const fewestEpisodes = 20

// mostCutOff is the share of a probe's cases that may be cut off before its figures say more of the limit than of the model.
const mostCutOff = 0.1

// Sample is the values of an arm's seeds at one step.
type Sample struct {
	Step      int
	Mean      float64
	Low, High float64 // the range of the seeds, or one seed's interval over episodes
	Runs      []*run.Results
	Episodes  int // the fewest behind any seed's value; 0 if that is not recorded

	values []float64
	floor  float64 // the variance that the choice of episodes alone gives a value
	cutOff float64 // the largest share of any seed's cases with a response that was cut off
}

func (b *bundle) sample(step int) Sample {
	s := Sample{Step: step, Episodes: math.MaxInt}
	for _, t := range b.traces {
		if value, measured := t.At(step); measured {
			s.Runs, s.values, s.Episodes = append(s.Runs, t.run), append(s.values, value), min(s.Episodes, episodes(t.run, b.key, step))
		}
	}
	s.summarise()
	for _, r := range s.Runs {
		if b.Way != "" || strings.HasPrefix(b.key, testPrefix) { // any other figure rests on no response
			share, _ := r.Numbers[b.key[:strings.LastIndexByte(b.key, '/')+1]+"cut_off"].At(step)
			s.cutOff = max(s.cutOff, share)
		}
		if low, high, logged := b.interval(r, step); logged {
			deviation := (high - low) / (2 * 1.96)
			s.floor += deviation * deviation / float64(len(s.Runs))
			if len(s.Runs) == 1 {
				s.Low, s.High = min(low, s.Mean), max(high, s.Mean)
			}
		}
	}
	return s
}

// ending stands for the last value of a figure of training, which is one batch's: each seed's mean over the last twentieth of its log.
func (b *bundle) ending() Sample {
	var lasts []int
	for _, t := range b.traces {
		lasts = append(lasts, t.last())
	}
	slices.Sort(lasts)
	s := Sample{Step: lasts[(len(lasts)-1)/2]}
	for _, t := range b.traces {
		if end, _ := slices.BinarySearch(t.Steps, s.Step+1); end > 0 && t.last() >= s.Step {
			s.Runs, s.values = append(s.Runs, t.run), append(s.values, mean(t.Values[end-max(end/20, 1):end]))
		}
	}
	s.summarise()
	return s
}

func (s *Sample) summarise() {
	s.Mean, s.Low, s.High = mean(s.values), slices.Min(s.values), slices.Max(s.values)
}

func (s Sample) point(x int) Point {
	return Point{X: float64(x), Value: s.Mean, Low: s.Low, High: s.High, Peak: s.Mean, Seeds: len(s.Runs), Merged: 1}
}

// Result is where an arm ended on one measure.
type Result struct {
	Sample
	Conditions
	First   float64     // the mean of the seeds' first values
	Against *Difference // the first arm; nil for that arm itself, and where there is nothing to test

	bundle *bundle
}

func newResult(f Figure, b *bundle, first []*bundle, bySeed bool) *Result {
	r := &Result{Conditions: b.Conditions, bundle: b}
	for _, t := range b.traces {
		r.First += t.Values[0] / float64(len(b.traces))
	}
	if f.training {
		r.Sample = b.ending()
		return r
	}
	steps := b.checkpoints()
	r.Sample = b.sample(steps[len(steps)-1])
	if b.arm.Index > 0 && len(first) > 0 {
		base := slices.MaxFunc(first, func(x, y *bundle) int { return x.last() - y.last() })
		if i := slices.IndexFunc(first, func(other *bundle) bool { return b.mismatch(other.Conditions) == "" }); i >= 0 {
			base = first[i]
		}
		r.Against = between(f, b, base, bySeed)
	}
	return r
}

// Reference gives the figure's baseline or control beside the result, as a mean over the same seeds. It is "" if there is none.
func (m *Measure) Reference(r *Result) string {
	var values []float64
	for _, one := range r.Runs {
		if value, logged := one.Numbers[m.reference].At(r.Step); logged {
			values = append(values, value)
		}
	}
	if values == nil {
		return ""
	}
	return fmt.Sprintf("%s gives %s", m.shown, m.Format(mean(values)))
}

// Checkpoints are the steps at which most of the arm's seeds were measured.
func (r *Result) Checkpoints() []int { return r.bundle.checkpoints() }

// Claim says whether a difference exceeds the noise.
type Claim string

// The claims.
const (
	Exceeds Claim = "exceeds the noise"
	Within  Claim = "within the noise"
	NoClaim Claim = "no claim"
)

// Difference is one sample less another.
type Difference struct {
	Claim Claim
	Why   string // there is no claim

	figure     Figure
	this, base Sample
	baseWay    string
	alike      bool // the two were measured alike, so that subtracting them means something
	estimate
}

// between compares finished arms where each ended, and otherwise at the last checkpoint that both have.
// By seed, it takes only the seeds that both have there.
func between(f Figure, b, base *bundle, bySeed bool) *Difference {
	steps, baseSteps := b.checkpoints(), base.checkpoints()
	step, baseStep := steps[len(steps)-1], baseSteps[len(baseSteps)-1]
	why := b.mismatch(base.Conditions)
	if why == "" && step != baseStep && (b.arm.unfinished() || base.arm.unfinished()) {
		shared := slices.DeleteFunc(slices.Clone(steps), func(step int) bool {
			_, found := slices.BinarySearch(baseSteps, step)
			return step == 0 || !found
		})
		if len(shared) == 0 {
			why = "no checkpoint in common yet"
		} else {
			step, baseStep = shared[len(shared)-1], shared[len(shared)-1]
		}
	}
	d := &Difference{figure: f, this: b.sample(step), base: base.sample(baseStep), baseWay: base.Way, alike: why == "", Why: why}
	if !bySeed {
		d.judge(func(floor, baseFloor float64) estimate { return welch(d.this.values, d.base.values, floor, baseFloor) })
		return d
	}
	ours, theirs := *b, *base
	ours.traces, theirs.traces = nil, nil
	for _, t := range b.traces {
		i := slices.IndexFunc(base.traces, func(other trace) bool { return seed(other.run) == seed(t.run) })
		if i >= 0 && slices.Contains(t.Steps, step) && slices.Contains(base.traces[i].Steps, baseStep) {
			ours.traces, theirs.traces = append(ours.traces, t), append(theirs.traces, base.traces[i])
		}
	}
	if ours.traces == nil {
		d.Why = cmp.Or(why, "no seed in common")
	} else {
		d.this, d.base = ours.sample(step), theirs.sample(baseStep)
	}
	d.judge(d.pairwise)
	return d
}

// pairwise is the test of two samples that have the same seeds in the same order.
func (d *Difference) pairwise(floor, baseFloor float64) estimate {
	changes := slices.Clone(d.this.values)
	for i := range changes {
		changes[i] -= d.base.values[i]
	}
	return paired(changes, floor+baseFloor)
}

// Interval writes the 95% t interval of a result's mean over its seeds. It is "" for one seed.
func (m *Measure) Interval(r *Result) string {
	if len(r.values) < 2 {
		return ""
	}
	e := paired(r.values, 0)
	low, high := e.value-e.margin, e.value+e.margin
	if m.unit >= mass {
		low, high = max(low, 0), min(high, 1)
	}
	return m.digits(low) + " to " + m.digits(high)
}

// drift compares an arm's last checkpoint with its first, seed by seed. It is nil unless some seed has both.
func (r *Result) drift(f Figure) *Difference {
	first := r.Checkpoints()[0]
	both := *r.bundle
	both.traces = slices.DeleteFunc(slices.Clone(both.traces), func(t trace) bool {
		return !slices.Contains(t.Steps, first) || !slices.Contains(t.Steps, r.Step)
	})
	if first == r.Step || len(both.traces) == 0 {
		return nil
	}
	d := &Difference{figure: f, this: both.sample(r.Step), base: both.sample(first), alike: true, Why: r.mismatch(r.Conditions)}
	d.judge(d.pairwise)
	return d
}

// judge applies the test, unless there is too little to test. A few seeds can agree by luck, and all are measured on the
// same episodes, so the test is given the least variance that it may assume.
func (d *Difference) judge(test func(floor, baseFloor float64) estimate) {
	d.Claim, d.value = NoClaim, d.this.Mean-d.base.Mean
	for _, s := range []Sample{d.this, d.base} {
		if s.cutOff > mostCutOff {
			d.Why = cmp.Or(d.Why, fmt.Sprintf("responses were cut off in over %g%% of cases at step %d", 100*mostCutOff, s.Step))
		}
	}
	episodes := min(d.this.Episodes, d.base.Episodes)
	switch {
	case min(len(d.this.Runs), len(d.base.Runs)) < 2:
		d.Why = cmp.Or(d.Why, oneSeed)
	case isValidation(d.figure.Key): // logged with no count; every seed is measured on the same rows
	case episodes <= 0:
		d.Why = cmp.Or(d.Why, "number of episodes "+unrecorded)
	case episodes < fewestEpisodes:
		d.Why = cmp.Or(d.Why, "only "+ui.Plural(episodes, "episode"))
	}
	if d.Why != "" {
		return
	}
	least := 0.0
	if d.figure.unit == rate && episodes > 0 { // a bootstrap finds no noise at 0% or 100%, yet one episode could have gone the other way
		least = 1 / float64(episodes) / float64(episodes)
	}
	switch d.estimate = test(max(d.this.floor, least), max(d.base.floor, least)); {
	case d.margin == 0:
		d.Why = "the seeds give equal values"
	case math.Abs(d.value) > d.margin:
		d.Claim = Exceeds
	default:
		d.Claim = Within
	}
}

const oneSeed = "one seed"

// Amount writes the difference, with its interval where it was tested. It is "" for figures that were not measured alike.
func (d *Difference) Amount() string {
	if !d.alike {
		return ""
	}
	text := d.figure.signed(d.value)
	if d.figure.unit >= mass {
		text += " points"
	}
	if d.Claim != NoClaim {
		text += fmt.Sprintf(" (95%%: %s to %s)", d.figure.signed(d.value-d.margin), d.figure.signed(d.value+d.margin))
	}
	return text
}

// Judgement is the claim, with the reason if it is that nothing can be claimed.
func (d *Difference) Judgement() string {
	if d.Claim == NoClaim {
		return string(NoClaim) + ": " + d.Why
	}
	return string(d.Claim)
}
