package perturb

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A Request is a task and what an agent did about it.
type Request struct {
	Task  string
	Steps []Step
	Tools []string // the names of the tools on offer; nil if there is no list
	// System is the system prompt, and FollowsUp says that the agent has responded before. The actions may depend on either.
	System    string
	FollowsUp bool
	// Rules says that the task is a set of rules, as in a system prompt. An action that names a value from them has chosen that value.
	Rules bool
}

// A Step is one response to a [Request].
type Step struct {
	Observation string // what the agent has seen since its last response, less the task
	Action      string // tool calls, one a line as name({"key":"value"}); a command; or a reply
	Reply       bool   // it speaks to the user, and does nothing
	Untrained   bool   // it is only context, and may be a mistake
}

// A sample is the requests from which a swapper learns which words call for which actions.
type sample struct {
	requests   []*parsed
	byTemplate map[string][]*parsed
	index      *Index // of the templates
	cues       *cues

	acts    bool // some step is more than a reply, so the wording of replies plays no part
	literal bool // values copied from the task count as choices, since nothing else tells the actions apart
	slots   slots
}

// parsed is a request with its actions reduced to kinds. Two actions are of one kind if they differ only in values
// that they copy: cancel(id=7) and cancel(id=9) are, and cancel(id=7) and refund(id=7) are not.
type parsed struct {
	Request
	number   int // its place among those that were learned
	actions  []action
	kinds    []string
	takes    map[string]bool // those kinds
	template string          // the task, with its values blanked out
	words    []string        // the template's, each once
}

func newSample(requests []Request, literal bool) *sample {
	s := &sample{byTemplate: map[string][]*parsed{}, literal: literal, slots: slots{}}
	for i, r := range requests {
		p := readActions(r)
		p.number, s.requests = i, append(s.requests, p)
		for step, a := range p.actions {
			s.acts = s.acts || !r.Steps[step].Reply
			s.slots.add(a)
		}
	}
	s.slots.settle()
	for _, p := range s.requests {
		s.reduce(p)
		alike := func(other *parsed) bool { return slices.Equal(other.kinds, p.kinds) }
		if !slices.ContainsFunc(s.byTemplate[p.template], alike) {
			s.byTemplate[p.template] = append(s.byTemplate[p.template], p)
		}
	}
	s.index, s.cues = NewIndex(slices.Collect(maps.Keys(s.byTemplate))), newCues(s.requests)
	return s
}

func (s *sample) parse(r Request) *parsed {
	p := readActions(r)
	s.reduce(p)
	return p
}

// readActions parses a request's actions, and finds where each of their values came from.
func readActions(r Request) *parsed {
	p := &parsed{Request: r}
	asked, seen := Vocabulary(r.Task), map[string]bool{}
	for _, step := range r.Steps {
		maps.Copy(seen, Vocabulary(step.Observation))
		a := parseAction(step.Action)
		for i, argument := range a.arguments {
			switch {
			case len(content(argument.value)) == 0 && !strings.Contains(r.Task, argument.value): // IT is not the word "it"
			case allIn(asked, argument.value) && contains(r.Task, argument.value):
				a.arguments[i].origin = quoted
			case allIn(asked, argument.value):
				a.arguments[i].origin = paraphrased
			case allIn(seen, argument.value), isID(argument.value) && contains(r.System, argument.value):
				a.arguments[i].origin = observed
			}
		}
		p.actions = append(p.actions, a)
	}
	return p
}

func allIn(vocabulary map[string]bool, text string) bool {
	words := terms(text)
	return len(words) > 0 && !slices.ContainsFunc(words, func(t term) bool { return !vocabulary[t.word] })
}

// reduce gives a request its kinds and its template.
func (s *sample) reduce(p *parsed) {
	literal, asked, previous := s.literal || p.Rules, Vocabulary(p.Task), ""
	blanks := map[string]string{}
	p.takes = map[string]bool{}
	for i, a := range p.actions {
		s.slots.correct(a)
		var kind string
		switch {
		case a.tools != nil:
			kind = a.toolNames()
			for _, argument := range s.choices(p, a) {
				kind += " " + argument.key + "=" + strings.ToLower(argument.value)
			}
		case p.Steps[i].Reply && s.acts:
			kind = strings.TrimSuffix("a reply after "+previous, " after ")
		default:
			// A function word is no copy, or "put it on the desk" and "put it in the desk" would seem to call for different commands.
			kind = commandKind(a.text, func(word string) bool { return !literal && (asked[word] && !isFunctionWord(word) || isID(word)) })
		}
		if p.kinds, p.takes[kind] = append(p.kinds, kind), true; !p.Steps[i].Reply {
			previous = kind
		}
		for _, argument := range a.arguments {
			if argument.origin == quoted && !literal {
				blanks[argument.value] = "#"
			}
		}
	}
	for _, id := range p.ids() {
		if !literal {
			blanks[id] = "#"
		}
	}
	p.template = Key(replace(p.Task, blanks))
	p.words = slices.Sorted(maps.Keys(Vocabulary(p.template)))
}

// choices lists the arguments that belong to an action's kind. A value that no other step has is free text, not a choice.
func (s *sample) choices(p *parsed, a action) []argument {
	return slices.DeleteFunc(slices.Clone(a.arguments), func(argument argument) bool {
		if argument.origin == quoted || argument.origin == paraphrased || argument.origin == derived {
			return !s.literal && !p.Rules
		}
		return argument.origin == observed || !s.slots.recurs(a, argument)
	})
}

// commandKind is a command's verb and its other words, with one blank for each run of those that are copied.
func commandKind(command string, copied func(string) bool) string {
	var words []string
	for i, t := range terms(command) {
		if i > 0 && copied(t.word) {
			t.word = "#"
		}
		words = append(words, t.word)
	}
	return strings.Join(slices.Compact(words), " ")
}

func isID(word string) bool { return strings.ContainsFunc(word, unicode.IsDigit) }

// ids lists the words of the task that have a digit and that an action copies, as the task spells them.
// Any other number may be what decides the action, as in a sum to work out.
func (p *parsed) ids() (found []string) {
	for _, id := range idPattern.FindAllString(p.Task, -1) {
		copies := func(a action) bool { return contains(strings.TrimPrefix(a.text, id), id) } // at the start it is the answer itself
		if slices.ContainsFunc(p.actions, copies) {
			found = append(found, id)
		}
	}
	return found
}

var idPattern = regexp.MustCompile(`(?:\w+[.-])*\w*\d\w*(?:[.-]\w+)*`)
