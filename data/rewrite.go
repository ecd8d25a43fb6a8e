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
	e = e.Whole()
	c := *e
	c.Task, c.Tools, c.Turns = rewrite(e.Task), rewriteValues(e.Tools, rewrite), slices.Clone(e.Turns)
	c.Later = slices.Clone(e.Later)
	for i, task := range c.Later {
		c.Later[i] = rewrite(task)
	}
	for i := range c.Turns {
		t := &c.Turns[i]
		t.Extra, t.Tasks = rewriteValues(t.Extra, rewrite), nil
		t.rewriteContent(rewrite)
		t.Admissible = slices.Clone(t.Admissible)
		for j, command := range t.Admissible {
			t.Admissible[j] = rewrite(command)
		}
	}
	c.locateTask()
	return &c
}

// rewriteContent rewrites the masked stretches apart from the rest, so that they stay masked.
func (t *Turn) rewriteContent(rewrite func(string) string) {
	var text strings.Builder
	var masked []Extent
	from := 0
	for _, x := range t.Masked {
		text.WriteString(rewrite(t.Content[from:x.Start]))
		start := text.Len()
		text.WriteString(rewrite(t.Content[x.Start:x.End]))
		masked, from = append(masked, Extent{start, text.Len()}), x.End
	}
	t.Content, t.Masked = text.String()+rewrite(t.Content[from:]), masked
}

// Retasked returns a copy of the episode with another task wherever a swap would put it. The responses stay as they are.
func (e *Episode) Retasked(task string) *Episode {
	e = e.Whole()
	c := *e
	c.Task, c.Turns = strings.Join(e.fitted(task), TurnBreak), slices.Clone(e.Turns)
	for i := range c.Turns {
		if t := &c.Turns[i]; len(t.Tasks) > 0 {
			t.Content, t.Tasks = e.swapped(t, task), nil
		}
	}
	c.locateTask()
	return &c
}

// swapped is a turn's content with swap in place of the task, unless swap is empty.
func (e *Episode) swapped(t *Turn, swap string) string {
	if swap == "" {
		return t.Content
	}
	var text strings.Builder
	from := 0
	for _, at := range t.Tasks {
		text.WriteString(t.Content[from:at.Start])
		text.WriteString(e.Replacement(t.Content[at.Start:at.End], t.Content[at.End:], swap))
		from = at.End
	}
	return text.String() + t.Content[from:]
}

// Continued returns the episode up to the observation of the first exchange, or all of it if that comes after its end, and then the
// exchanges. Unless trainStart, that start is only context.
// It is nil if the response that they replace is more than its action, since theirs would be of another form.
func (e *Episode) Continued(exchanges []Exchange, trainStart bool) *Episode {
	e = e.Whole()
	c, index := *e, 0
	c.Turns = nil
	for _, t := range e.Turns {
		if t.IsResponse() && index == exchanges[0].Index {
			if strings.TrimSpace(t.Content) != t.Action() {
				return nil
			}
			break
		} else if t.IsResponse() {
			t.Trained, index = t.Trained && trainStart, index+1
		}
		c.Turns = append(c.Turns, t)
	}
	turns := NewEpisode(exchanges, nil).Turns
	if !c.Turns[len(c.Turns)-1].IsResponse() { // it has the first observation already
		turns = turns[1:]
	}
	c.Turns = append(c.Turns, turns...)
	return &c
}

// Answered returns the episode up to a response, with another in its place, which has rewrite applied to its text and
// to the values in its calls. Only that response is trained.
func (e *Episode) Answered(turn int, response Turn, rewrite func(string) string) *Episode {
	c := *e.Whole()
	c.Turns = slices.Clone(c.Turns[:turn])
	for i := range c.Turns {
		c.Turns[i].Trained = false
	}
	response.Extra, response.Trained = rewriteValues(response.Extra, rewrite), true
	response.rewriteContent(rewrite)
	c.Turns = append(c.Turns, response)
	return &c
}

var jsonValue = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?|-?\d[\d.eE+-]*`)

// rewriteValues rewrites the strings and numbers of compact JSON, other than its keys.
func rewriteValues(compact json.RawMessage, rewrite func(string) string) json.RawMessage {
	return jsonValue.ReplaceAllFunc(compact, func(value []byte) []byte {
		text := string(value)
		if value[0] != '"' {
			if number := []byte(rewrite(text)); json.Valid(number) {
				return number
			}
		} else if json.Unmarshal(value, &text) != nil { // a key, with its colon
			return value
		}
		return marshal(rewrite(text))
	})
}

// Text is all that the episode says, for searches and fingerprints.
func (e *Episode) Text() string {
	e = e.Whole()
	parts := []string{e.Task, string(e.Tools)}
	for _, t := range e.Turns {
		parts = append(parts, t.Role, t.Content, string(t.Extra))
	}
	return strings.Join(parts, "\n")
}

// Responses counts the episode's responses, trained or not.
func (e *Episode) Responses() (n int) {
	e = e.Whole()
	for i := range e.Turns {
		if e.Turns[i].IsResponse() {
			n++
		}
	}
	return n
}

// Removal is the swap that leaves nothing in the task's place.
const Removal = " "

// fitted cuts a swap into as many parts as the task has, with the last of the one against the last of the other.
func (e *Episode) fitted(swap string) []string {
	parts, n := strings.Split(swap, TurnBreak), len(e.taskParts(e.Task))
	for len(parts) < n {
		parts = slices.Insert(parts, 0, parts[0]) // no part of the true task may stay in view
	}
	extra := len(parts) - n
	return slices.Replace(parts, 0, extra+1, strings.Join(parts[:extra+1], " "))
}

// Replacement is swap as it stands in for one occurrence of a task: without its full stop if the prompt drops the
// task's, or goes on with its own. An occurrence of a later task stays as it is.
func (e *Episode) Replacement(occurrence, rest, swap string) string {
	parts, i := e.taskParts(e.Task), 0
	if !e.isSimple() {
		if i = slices.Index(parts, occurrence); i < 0 {
			return occurrence
		}
	}
	if swap == Removal {
		return ""
	}
	if swap = e.fitted(swap)[i]; occurrence != parts[i] || !strings.HasSuffix(occurrence, ".") && strings.HasPrefix(rest, ".") {
		return strings.TrimSuffix(swap, ".")
	}
	return swap
}
