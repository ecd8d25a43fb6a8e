package compare

import (
	"maps"
	"math"
	"slices"

	"github.com/heed/heed/internal/run"
)

// A bundle is one metric of an arm's seeds, as far as they were measured under the same conditions.
type bundle struct {
	Conditions
	arm    *Arm
	key    string
	traces []trace
}

// A trace is one seed's finite values. It has at least one.
type trace struct {
	run.Series
	run *run.Results
}

func bundles(arm *Arm, key string) (all []*bundle) {
	for _, r := range arm.Runs {
		series := r.Numbers[key]
		if series == nil {
			continue
		}
		traceFor := func(c Conditions) *trace {
			i := slices.IndexFunc(all, func(b *bundle) bool { return b.Conditions == c })
			if i < 0 {
				i, all = len(all), append(all, &bundle{Conditions: c, arm: arm, key: key})
			}
			b := all[i]
			if len(b.traces) == 0 || b.traces[len(b.traces)-1].run != r {
				b.traces = append(b.traces, trace{run: r})
			}
			return &b.traces[len(b.traces)-1]
		}
		conditions := ConditionsOf(r, key)
		if conditions == nil && !slices.ContainsFunc(series.Values, isBroken) {
			traceFor(Conditions{}).Series = *series // a long run's loss is not worth copying
			continue
		}
		for i, step := range series.Steps {
			var c Conditions
			if conditions != nil {
				c = conditions(step)
			}
			if value := series.Values[i]; !isBroken(value) {
				t := traceFor(c)
				t.Steps, t.Values = append(t.Steps, step), append(t.Values, value)
			}
		}
	}
	return all
}

// isBroken is true of NaN, and of values so large that their squares are not finite.
func isBroken(value float64) bool { return !(math.Abs(value) < 1e100) }

func (t trace) last() int { return t.Steps[len(t.Steps)-1] }

func (b *bundle) last() (step int) {
	for _, t := range b.traces {
		step = max(step, t.last())
	}
	return step
}

// interval is the 95% interval over episodes that a run logged with its value.
func (b *bundle) interval(r *run.Results, step int) (low, high float64, logged bool) {
	low, hasLow := r.Numbers[b.key+"_low"].At(step)
	high, hasHigh := r.Numbers[b.key+"_high"].At(step)
	return low, high, hasLow && hasHigh && !isBroken(low) && !isBroken(high)
}

// checkpoints are the steps at which more than half of the seeds were measured, so that one which lags or died doesn't hold
// the arm back. Seeds with nothing in common but the start give the steps of the longest.
func (b *bundle) checkpoints() []int {
	seeds := map[int]int{}
	longest := b.traces[0]
	for _, t := range b.traces {
		for _, step := range t.Steps {
			seeds[step]++
		}
		if t.last() > longest.last() {
			longest = t
		}
	}
	maps.DeleteFunc(seeds, func(_, n int) bool { return 2*n <= len(b.traces) })
	if steps := slices.Sorted(maps.Keys(seeds)); len(steps) > 0 && steps[len(steps)-1] > 0 {
		return steps
	}
	return longest.Steps
}
