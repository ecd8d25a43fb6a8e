package data

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// Rewritten returns a copy of the episode with rewrite applied to all its text: the task, each turn, the
// admissible actions, and the values in tool calls and schemas. The task must still occur where it did.
func (e *Episode) Rewritten(rewrite func(string) string) *Episode {
	e = e.whole()
	c := *e
	c.Task, c.tools, c.turns = rewrite(e.Task), rewriteValues(e.tools, rewrite), slices.Clone(e.turns)
	for i := range c.turns {
		t := &c.turns[i]
		t.content, t.extra, t.tasks = rewrite(t.content), rewriteValues(t.extra, rewrite), nil
		t.admissible = slices.Clone(t.admissible)
		for j, command := range t.admissible {
			t.admissible[j] = rewrite(command)
		}
	}
	c.locateTask()
	return &c
}

// Retasked returns a copy of the episode with another task wherever a swap would put it. The responses stay as they are.
func (e *Episode) Retasked(task string) *Episode {
	e = e.whole()
	c := *e
	c.Task, c.turns = task, slices.Clone(e.turns)
	for i := range c.turns {
		if t := &c.turns[i]; len(t.tasks) > 0 {
			t.content, t.tasks = e.swapped(t, task), nil
		}
	}
	c.locateTask()
	return &c
}

// swapped is a turn's content with swap in place of the task, unless swap is empty.
func (e *Episode) swapped(t *turn, swap string) string {
	if swap == "" {
		return t.content
	}
	var text strings.Builder
	from := 0
	for _, at := range t.tasks {
		text.WriteString(t.content[from:at.start])
		text.WriteString(e.replacement(t.content[at.start:at.end], t.content[at.end:], swap))
		from = at.end
	}
	return text.String() + t.content[from:]
}

// Continued returns the episode up to the observation of the first exchange, and then the exchanges. Unless trainStart, that start is only context.
// It is nil if the response that they replace is more than its action, since theirs would be of another form.
func (e *Episode) Continued(exchanges []Exchange, trainStart bool) *Episode {
	e = e.whole()
	c, index := *e, 0
	c.turns = nil
	for _, t := range e.turns {
		if t.isResponse() && index == exchanges[0].Index {
			if strings.TrimSpace(t.content) != t.action() {
				return nil
			}
			break
		} else if t.isResponse() {
			t.trained, index = t.trained && trainStart, index+1
		}
		c.turns = append(c.turns, t)
	}
	c.turns = append(c.turns, NewEpisode(exchanges, nil).turns[1:]...)
	return &c
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?`)

// rewriteValues rewrites the strings of compact JSON, other than its keys.
func rewriteValues(compact json.RawMessage, rewrite func(string) string) json.RawMessage {
	return jsonString.ReplaceAllFunc(compact, func(quoted []byte) []byte {
		var text string
		if json.Unmarshal(quoted, &text) != nil { // a key, with its colon
			return quoted
		}
		return marshal(rewrite(text))
	})
}

// Text is all that the episode says, for searches and fingerprints.
func (e *Episode) Text() string {
	e = e.whole()
	parts := []string{e.Task, string(e.tools)}
	for _, t := range e.turns {
		parts = append(parts, t.role, t.content, string(t.extra))
	}
	return strings.Join(parts, "\n")
}

// Responses counts the episode's responses, trained or not.
func (e *Episode) Responses() (n int) {
	e = e.whole()
	for i := range e.turns {
		if e.turns[i].isResponse() {
			n++
		}
	}
	return n
}

// Removal is the swap that leaves nothing in the task's place.
const Removal = " "

// replacement is swap as it stands in for one occurrence: without its full stop if the prompt drops the
// task's, or goes on with its own.
func (e *Episode) replacement(occurrence, rest, swap string) string {
	if swap == Removal {
		return ""
	}
	if occurrence != e.Task || !strings.HasSuffix(occurrence, ".") && strings.HasPrefix(rest, ".") {
		return strings.TrimSuffix(swap, ".")
	}
	return swap
}
