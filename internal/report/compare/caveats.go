package compare

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// Caveats are what a reader must know before trusting the curves: what was not measured alike, and what was left out.
func (c *Comparison) Caveats() (caveats []string) {
	for _, kind := range []struct {
		lead  string
		value func(*bundle) string
		where func(*Measure) bool
	}{
		{"The probe sets differ, so attention and probes are not compared across them",
			func(b *bundle) string { return b.Set }, func(*Measure) bool { return true }},
		{"The replaced-task probe had different judges, and is not compared across them",
			func(b *bundle) string { return b.Judge }, func(m *Measure) bool { return m.Key == ReplacedKey }},
		{"Success was measured with different ways of acting, and is not compared across them",
			func(b *bundle) string { return b.Way }, func(m *Measure) bool { return successKey.MatchString(m.Key) }},
	} {
		if uses := armsBy(c.where(kind.where), kind.value); len(uses) > 1 {
			caveats = append(caveats, kind.lead+": "+strings.Join(uses, "; ")+".")
		}
	}
	caveats = append(caveats, c.promptCaveat()...)
	var notes, all []string
	noted := map[string][]string{} // the runs that each note is true of
	for _, arm := range c.Arms {
		if arm.repeats != nil {
			caveats = append(caveats, fmt.Sprintf("%s repeats the settings and a seed of %s, so it is shown apart, not as more seeds.",
				arm.Name, arm.repeats.Name))
		}
		for _, r := range arm.Runs {
			all = append(all, r.Name)
			for _, note := range slices.Concat(progress(r), probeNotes(r), cutOffNotes(r), gaps(r), c.gamingNotes(r), r.Notes) {
				if noted[note] = append(noted[note], r.Name); len(noted[note]) == 1 {
					notes = append(notes, note)
				}
			}
		}
	}
	for _, note := range notes {
		names := strings.Join(noted[note], ", ")
		if len(all) > 1 && len(noted[note]) == len(all) {
			names = "Every run"
		}
		caveats = append(caveats, names+": "+note+".")
	}
	return caveats
}

func (c *Comparison) promptCaveat() []string {
	others := Conditions{remote: slices.ContainsFunc(c.Arms, func(arm *Arm) bool { return isEndpoint(arm.Runs[0]) })}
	if len(armsBy(c.Measures, func(b *bundle) string { return b.promptFor(others) })) < 2 {
		return nil
	}
	var keys []string
	for _, s := range c.Settings {
		if isUnder(s.Key, append(promptKeys, "prompt")) {
			keys = append(keys, s.Key)
		}
	}
	return []string{"The prompts are built differently, so attention and probes are not compared across them: the arms differ in " +
		ui.Clip(strings.Join(keys, ", "), 200) + "."}
}

// armsBy lists each value that the measures' bundles have, with the arms that have it.
func armsBy(measures []*Measure, value func(*bundle) string) []string {
	var values []string
	arms := map[string][]string{}
	for _, m := range measures {
		for _, b := range m.bundles {
			if v := value(b); v != "" && !slices.Contains(arms[v], b.arm.Name) {
				if arms[v] == nil {
					values = append(values, v)
				}
				arms[v] = append(arms[v], b.arm.Name)
			}
		}
	}
	for i, v := range values {
		values[i] = v + " in " + ui.Clip(strings.Join(arms[v], ", "), 120)
	}
	return values
}

func progress(r *run.Results) []string {
	switch {
	case r.Last < 0:
		return []string{"nothing is logged yet"}
	case r.Unfinished():
		return []string{fmt.Sprint("unfinished, at step ", r.Last)}
	}
	return nil
}

// probeNotes explains the probes that have no figure at the last checkpoint, or a doubtful one.
func probeNotes(r *run.Results) (notes []string) {
	sets := r.Texts["probe/set"]
	if len(sets) == 0 {
		return nil
	}
	step := slices.Max(slices.Collect(maps.Keys(sets)))
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(r.Texts)), slices.Sorted(maps.Keys(r.Numbers))) {
		name, field, _ := strings.Cut(strings.TrimPrefix(key, "probe/"), "/")
		if why := r.Texts[key][step]; field == "skipped" && why != "" {
			notes = append(notes, fmt.Sprintf("the %s probe was skipped: %s", name, strings.TrimSuffix(ui.Clip(why, 300), ".")))
		} else if share, _ := r.Numbers[key].At(step); field == "cut_off" && share > mostCutOff {
			notes = append(notes, fmt.Sprintf("in %.0f%% of the %s probe's cases at step %d, a response was "+
				"cut off at the limit on tokens", 100*share, name, step))
		}
	}
	return notes
}

// cutOffNotes names the evaluations whose newest figures understate the model, since many responses were cut off.
func cutOffNotes(r *run.Results) (notes []string) {
	for _, key := range slices.Sorted(maps.Keys(r.Numbers)) {
		if parts := strings.Split(key, "/"); len(parts) == 3 && parts[0] == "eval" && parts[2] == "cut_off" {
			series := r.Numbers[key]
			if last := len(series.Steps) - 1; series.Values[last] > mostCutOff {
				notes = append(notes, fmt.Sprintf("in eval/%s at step %d, %.0f%% of the responses were cut off at the limit on tokens",
					parts[1], series.Steps[last], 100*series.Values[last]))
			}
		}
	}
	return notes
}

// gaps counts the values that a run logged but no curve can show.
func gaps(r *run.Results) []string {
	var keys []string
	steps := map[int]bool{}
	first := r.Last
	for _, f := range catalogue([]*run.Results{r}) {
		var broken []int
		for step := range r.Texts[f.Key] {
			broken = append(broken, step)
		}
		if series := r.Numbers[f.Key]; series != nil {
			for i, value := range series.Values {
				if isBroken(value) {
					broken = append(broken, series.Steps[i])
				}
			}
		}
		for _, step := range broken {
			steps[step], first = true, min(first, step)
		}
		if broken != nil {
			keys = append(keys, f.Key)
		}
	}
	if keys == nil {
		return nil
	}
	return []string{fmt.Sprintf("at %s, first at step %d, what is not a finite number is left out of %s",
		ui.Plural(len(steps), "step"), first, strings.Join(keys, ", "))}
}
