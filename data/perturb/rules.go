package perturb

import "slices"

// changedRules makes up to n contrasts for rules that are the same in every episode, so that there are no others to swap in.
// Where the rules name two actions, and another episode took the second, the two change places in the rules.
func (s *sample) changedRules(own *parsed, n int) (contrasts []Contrast) {
	tried := map[[2]string]bool{}
	for _, other := range s.byTemplate[own.template] {
		step := 0
		for step < len(own.kinds) && step < len(other.kinds) && own.kinds[step] == other.kinds[step] {
			step++
		}
		if step == len(own.kinds) || step == len(other.kinds) || own.Steps[step].Untrained {
			continue
		}
		p := parting{other, step, step}
		c := s.contrast(own, p)
		names := c.differingNames()
		unusable := func(name string) bool {
			takenBefore := slices.ContainsFunc(own.Steps[:step], func(earlier Step) bool { return contains(earlier.Action, name) })
			return !contains(own.Task, name) || takenBefore
		}
		if tried[names] || slices.ContainsFunc(names[:], unusable) || len(contrasts) == n {
			continue
		}
		c.Task = replace(own.Task, map[string]string{names[0]: names[1], names[1]: names[0]})
		c.Certain = s.canTake(own, p, c.values)
		tried[names], contrasts = true, append(contrasts, c)
	}
	return contrasts
}

// differingNames is the first tool, value or word in which the two actions differ. Both are "" if there is no such pair.
func (c *Contrast) differingNames() [2]string {
	ours, theirs := parseAction(c.Own), parseAction(c.Action)
	switch {
	case ours.toolNames() != theirs.toolNames():
		return [2]string{ours.toolNames(), theirs.toolNames()}
	case len(c.ours) > 0 && len(c.theirs) > 0:
		return [2]string{c.ours[0].value, c.theirs[0].value}
	case ours.tools == nil:
		a, b := terms(c.Own), terms(c.Action)
		for i := range min(len(a), len(b)) {
			if a[i].word != b[i].word {
				return [2]string{c.Own[a[i].start:a[i].end], c.Action[b[i].start:b[i].end]}
			}
		}
	}
	return [2]string{}
}
