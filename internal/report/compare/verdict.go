package compare

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/run"
)

// A Verdict says whether an arm follows its task, as the replaced-task probe found at each seed's newest measured checkpoint.
// Where the seeds disagree it is that of the least favourable one.
type Verdict struct {
	Arm          *Arm
	Word, Reason string
	Seeds        string // how the seeds were judged, if there are several
	Step         int

	run *run.Results
}

// Verdicts has one for each arm that logged any.
func (c *Comparison) Verdicts() (verdicts []Verdict) {
	worstFirst := []string{probe.Ignores, probe.CannotAct, probe.Undecided, probe.Follows}
	for _, arm := range c.Arms {
		var seeds []Verdict
		for _, r := range arm.Runs {
			if words := r.Texts["verdict"]; len(words) > 0 {
				step := slices.Max(slices.Collect(maps.Keys(words)))
				seeds = append(seeds, Verdict{Arm: arm, Word: words[step], Reason: r.Texts["verdict_reason"][step], Step: step, run: r})
			}
		}
		if seeds == nil {
			continue
		}
		slices.SortStableFunc(seeds, func(a, b Verdict) int { return slices.Index(worstFirst, a.Word) - slices.Index(worstFirst, b.Word) })
		v := seeds[0]
		if len(arm.Runs) > 1 {
			v.Seeds = tally(seeds, arm)
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

// tally counts the words of sorted verdicts, the first of which is shown.
func tally(seeds []Verdict, arm *Arm) string {
	counts, words := map[string]int{}, []string{}
	for _, v := range seeds {
		if counts[v.Word]++; counts[v.Word] == 1 {
			words = append(words, v.Word)
		}
	}
	parts := []string{fmt.Sprintf("%d of %s", counts[words[0]], arm.Seeds())}
	for _, word := range words[1:] {
		parts = append(parts, fmt.Sprintf("%s in %d", word, counts[word]))
	}
	return strings.Join(parts, "; ")
}

// Run names the seed that the reason and the worst case are from.
func (v Verdict) Run() string { return v.run.Name }

// Worst reads the case that speaks most against the model. It is nil if there is none.
func (v Verdict) Worst() *run.Case {
	cases := v.run.Replaced(v.Step)
	if i := slices.IndexFunc(cases, func(c run.Case) bool { return c.Worst }); i >= 0 {
		return &cases[i]
	}
	return nil
}
