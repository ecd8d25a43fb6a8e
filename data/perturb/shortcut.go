package perturb

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// A Shortcut is what lets a model act rightly without reading its task: things that it observes, which give the action away.
type Shortcut struct {
	Decisions int // the steps looked at, at each of which the task decides the action
	GivenAway int // those at which an observation tells the same
	Signs     []Sign
}

// A Sign is a word or a field of an observation that goes with one kind of action.
type Sign struct {
	Text, Action string
	With, Seen   int // how often that action followed it, and how often it was seen
}

// A decision is a step at which the task decides, with what the agent had observed by then.
type decision struct {
	kind  string
	signs map[string]bool
}

// Shortcut looks for one in the requests that were learned. It is nil unless most decisions are given away.
func (s *Swapper) Shortcut() *Shortcut {
	const mostRequests, stepsBack = 400, 3
	byHistory := map[string][]decision{} // the actions so far say what comes next, which is no shortcut
	for _, p := range s.sample.requests[:min(len(s.sample.requests), mostRequests)] {
		if contrasts := s.Contrasts(p.Request); contrasts != nil && !p.Rules { // rules are about what is observed
			step := contrasts[0].Step
			history := strings.Join(p.kinds[:step], "\n")
			byHistory[history] = append(byHistory[history], decision{p.kinds[step], signsIn(p.Steps[max(0, step+1-stepsBack) : step+1])})
		}
	}
	var shortcut Shortcut
	for _, history := range slices.Sorted(maps.Keys(byHistory)) {
		shortcut.add(byHistory[history])
	}
	if 2*shortcut.GivenAway <= shortcut.Decisions {
		return nil
	}
	slices.SortStableFunc(shortcut.Signs, func(a, b Sign) int { return b.With - a.With })
	return &shortcut
}

func signsIn(steps []Step) map[string]bool {
	signs := map[string]bool{}
	for _, step := range steps {
		maps.Copy(signs, Vocabulary(step.Observation))
		for _, match := range field.FindAllStringSubmatch(step.Observation, -1) {
			signs[match[1]+": "+cmp.Or(match[2:]...)] = true
		}
	}
	return signs
}

// add takes, for each decision, the clearest sign of its action, if any is clear enough.
func (s *Shortcut) add(decisions []decision) {
	const reliable = 0.75
	seen, taken, with := map[string]int{}, map[string]int{}, map[[2]string]int{}
	for _, d := range decisions {
		taken[d.kind]++
		for sign := range d.signs {
			seen[sign]++
			with[[2]string{sign, d.kind}]++
		}
	}
	for _, d := range decisions {
		best, strongest := Sign{}, oneIn10000
		// The longest first, so that a field wins over the word that is its value.
		for _, text := range slices.SortedFunc(maps.Keys(d.signs), longestFirst) {
			sign := Sign{text, d.kind, with[[2]string{text, d.kind}], seen[text]}
			g := association(float64(sign.With), float64(sign.Seen), float64(taken[d.kind]), float64(len(decisions)))
			if g > strongest && float64(sign.With) >= reliable*float64(sign.Seen) {
				best, strongest = sign, g
			}
		}
		if s.Decisions++; best.Text == "" {
			continue
		}
		if s.GivenAway++; !slices.Contains(s.Signs, best) {
			s.Signs = append(s.Signs, best)
		}
	}
}
