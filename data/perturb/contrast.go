package perturb

import (
	"maps"
	"slices"
)

// This file compares requests in three terms. An action's kind is the action less the values that it copies, and a task's
// template is the task less those values: see sample.go. A cue is a word that goes with a kind of action: see cues.go.

// A Contrast sets a request beside a near task that calls for another action. It is found from recorded episodes
// alone: another episode had that task, and at one step did something else.
type Contrast struct {
	Task   string // the swap: the other episode's task, with this one's ids and names
	Step   int    // where the two episodes part
	Own    string // this episode's action there
	Action string // the other's, with this one's ids and names

	// Certain says that the swap calls for Action at this step. Otherwise it is only known to rule out Own.
	Certain bool
	// MayDecline says that this episode lacks the tool that Action calls, so that a reply is right under the swap.
	MayDecline bool
	// FreeText says that the two are replies in nobody's fixed words, so that no model would repeat either.
	FreeText bool
	// Neutral is the words that the two tasks share, which ask for neither action. It is "" unless the two call different tools.
	Neutral string

	Other, OtherStep int // the other episode, as a place among those that were learned, and its step

	values                 map[string]string
	ours, theirs           []argument // that tell the two actions apart, where they call the same tools
	ourQuotes, theirQuotes []argument // that each takes from its task
}

// Learn gives the swapper the requests that contrasts are drawn from. It must be called once, before the swapper is shared.
// The time that each search takes grows with their number, so a few thousand are a sensible most.
func (s *Swapper) Learn(requests []Request) {
	s.sample = newSample(requests, false)
	const tried = 200
	if !slices.ContainsFunc(requests[:min(len(requests), tried)], func(r Request) bool { return s.Contrasts(r) != nil }) {
		s.sample = newSample(requests, true) // all take the same kinds of action, so their values must tell them apart
	}
}

// Contrasts lists the nearest tasks that call for another action than the request's. It is nil if there is none.
func (s *Swapper) Contrasts(r Request) (contrasts []Contrast) {
	own := s.sample.parse(r)
	decisive := make([]bool, len(own.kinds))
	for i, kind := range own.kinds {
		decisive[i] = !r.Steps[i].Untrained && s.sample.cues.bearsOn(own.words, kind)
	}

	// The very nearest are often one wording with different nouns, so the search goes on for others.
	const searchedPerKept = 16
	found := map[string]parting{}
	near := s.sample.index.Nearest(own.template, searchedPerKept*s.Neighbours, s.Seed, func(template string) (skip bool) {
		for _, other := range s.sample.byTemplate[template] {
			if p, ok := s.sample.part(own, other, decisive); ok && !s.Meanings.Same(r.Task, other.Task) {
				found[template] = p
				return false
			}
		}
		return true
	})
	for _, p := range s.sample.oneOfEachWording(own, near, found, s.Neighbours) {
		if c := s.sample.contrast(own, p); Key(c.Task) != Key(r.Task) && c.Action != c.Own { // they may have differed only in values
			contrasts = append(contrasts, c)
		}
	}
	if contrasts == nil && r.Rules {
		return s.sample.changedRules(own, s.Neighbours)
	}
	return contrasts
}

// oneOfEachWording keeps the first n wordings among the near templates, and of each the task that has most of the request's
// own words, so that names with no bearing on the action stay as they are.
func (s *sample) oneOfEachWording(own *parsed, near []string, found map[string]parting, n int) (kept []parting) {
	foreign := func(p parting) int {
		return len(slices.DeleteFunc(slices.Clone(p.other.words), func(word string) bool { return slices.Contains(own.words, word) }))
	}
	places := map[[2]string]int{}
	for _, template := range near {
		p := found[template]
		kind := p.other.kinds[p.otherStep]
		wording := [2]string{kind, s.cues.wording(p.other.words, kind)}
		if i, seen := places[wording]; !seen && len(kept) < n {
			places[wording], kept = len(kept), append(kept, p)
		} else if seen && foreign(p) < foreign(kept[i]) {
			kept[i] = p
		}
	}
	return kept
}

// A parting is the step of each of two episodes at which their tasks send them different ways.
type parting struct {
	other           *parsed
	step, otherStep int
}

// part finds the first action of one episode that the other never takes, and that the other's task rules out.
func (s *sample) part(own, other *parsed, decisive []bool) (parting, bool) {
	for step, kind := range own.kinds {
		if !decisive[step] || other.takes[kind] || !s.cues.rulesOut(other.words, kind) {
			continue
		}
		if own.mayBeSearching(step) && !Invalidates(own.Task, other.Task, own.Steps[step].Action) && !s.cues.demands(own.words, kind) {
			continue
		}
		otherStep := step
		if !inStep(own, other, step) {
			otherStep = slices.IndexFunc(other.kinds, func(kind string) bool { return !own.takes[kind] })
		}
		if otherStep < 0 || own.actions[step].tools == nil && own.lacksTool(other, otherStep) {
			return parting{}, false // without the tool that the swap needs, a reply is still right
		}
		return parting{other, step, otherStep}, s.cues.bearsOn(other.words, other.kinds[otherStep])
	}
	return parting{}, false
}

// mayBeSearching reports whether a step is a command in a world that the agent observes. Two such differ by chance so often
// that a difference counts only if the command names a word of the task, or such a word nearly always leads to it. A word that
// only makes it likelier says where to look first, and a hinge there would have the model act on the task and not on what it sees.
func (p *parsed) mayBeSearching(step int) bool {
	return p.actions[step].tools == nil && !p.Steps[step].Reply && p.Steps[step].Observation != ""
}

// inStep reports whether two episodes took the same actions before a step, and both go on.
func inStep(a, b *parsed, step int) bool {
	return step < len(b.kinds) && slices.Equal(a.kinds[:step], b.kinds[:step])
}

func (s *sample) contrast(own *parsed, p parting) Contrast {
	other, kind := p.other, p.other.kinds[p.otherStep]
	ours, theirs := own.actions[p.step], other.actions[p.otherStep]
	c := Contrast{Step: p.step, Own: ours.text, Other: other.number, OtherStep: p.otherStep, values: s.ownValues(own, other, p.step)}
	c.Task, c.Action = c.Adapt(other.Task), c.Adapt(theirs.text)
	c.ours = slices.DeleteFunc(s.choices(own, ours), theirs.has)
	c.theirs = slices.DeleteFunc(s.choices(other, theirs), ours.has)
	notQuoted := func(a argument) bool { return a.origin != quoted }
	c.ourQuotes = slices.DeleteFunc(slices.Clone(ours.arguments), notQuoted)
	for _, a := range slices.DeleteFunc(slices.Clone(theirs.arguments), notQuoted) {
		a.value = c.Adapt(a.value)
		c.theirQuotes = append(c.theirQuotes, a)
	}
	c.MayDecline = own.lacksTool(other, p.otherStep)
	if ours.tools != nil && theirs.tools != nil && ours.toolNames() != theirs.toolNames() {
		c.Neutral = shared(own.Task, c.Task)
	}
	c.FreeText = !s.acts && count(s.cues.byKind[kind]) < 2
	fromTaskAlone := p.step == 0 && other.Steps[0].Observation == "" && !other.FollowsUp && other.System == own.System
	onlySooner := other.mayBeSearching(p.otherStep) && own.takes[kind] // both tasks call for it, and chance may have set the order
	c.Certain = s.canTake(own, p, c.values) && !onlySooner && (fromTaskAlone || s.cues.callsFor(other.words, kind))
	return c
}

// canTake reports whether an episode could take the other's action where they part: it has come the same way, it has the
// tools and the values for it, and the action says nothing that holds only for the other episode.
func (s *sample) canTake(own *parsed, p parting, values map[string]string) bool {
	theirs := p.other.actions[p.otherStep]
	changes := func(a argument) bool { return replace(a.value, values) != a.value }
	requoted := slices.ContainsFunc(theirs.arguments, func(a argument) bool { return a.origin == quoted && changes(a) })
	otherwise := requoted || p.step > 0 || p.other.System != own.System
	lacksValue := func(a argument) bool {
		_, mapped := values[a.value]
		switch a.origin {
		case observed:
			return !mapped
		case derived:
			return requoted
		case chosen:
			return changes(a) || otherwise && !s.slots.recurs(theirs, a)
		}
		return false
	}
	// The other may have called nothing only for want of a tool that this episode has.
	hadNoTool := theirs.tools == nil && p.other.lacksTool(own, p.step)
	return inStep(own, p.other, p.step) && !p.other.Steps[p.otherStep].Untrained && !hadNoTool &&
		!own.lacksTool(p.other, p.otherStep) && !slices.ContainsFunc(theirs.arguments, lacksValue) &&
		(theirs.tools != nil || !tellsOfOther(own, p))
}

// tellsOfOther reports whether the other's reply or command has a word that it observed, and this episode did not.
func tellsOfOther(own *parsed, p parting) bool {
	observedBy := func(steps []Step) map[string]bool {
		words := map[string]bool{}
		for _, step := range steps {
			maps.Copy(words, Vocabulary(step.Observation))
		}
		return words
	}
	ours, theirs := observedBy(own.Steps[:p.step+1]), observedBy(p.other.Steps[:p.otherStep+1])
	return slices.ContainsFunc(terms(p.other.Steps[p.otherStep].Action), func(t term) bool { return theirs[t.word] && !ours[t.word] })
}

// lacksTool reports whether the other episode calls, at a step, a tool that it was offered and this one was not.
func (r *Request) lacksTool(other *parsed, step int) bool {
	lacks := func(name string) bool {
		return !slices.Contains(r.Tools, name) && (r.Tools != nil || other.Tools != nil)
	}
	return slices.ContainsFunc(other.actions[step].tools, lacks)
}

// Adapt puts this episode's ids and names into text of the other's.
func (c *Contrast) Adapt(text string) string { return replace(text, c.values) }

// Sides reports which of the two an action is. A call must have the tool, the values that the task gives, and any argument
// that tells the two apart. A command must have the same words.
func (c *Contrast) Sides(text string) (own, other bool) {
	said, ours, theirs := parseAction(text), parseAction(c.Own), parseAction(c.Action)
	lacks := func(a argument) bool { return !said.has(a) }
	is := func(a action, quotes, telling, opposed []argument) bool {
		switch {
		case ours.tools == nil && theirs.tools == nil:
			return Key(text) == Key(a.text)
		case a.tools == nil:
			return IsReply(text)
		case said.toolNames() != a.toolNames() || slices.ContainsFunc(quotes, lacks):
			return false
		}
		return ours.toolNames() != theirs.toolNames() || !slices.ContainsFunc(telling, lacks) && !slices.ContainsFunc(opposed, said.has)
	}
	return is(ours, c.ourQuotes, c.ours, c.theirs), is(theirs, c.theirQuotes, c.theirs, c.ours)
}
