package data

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// TurnBreak joins the parts of a task that the user gave over several turns.
const TurnBreak = " ¶ "

// taskParts splits a task into its turns. Only a conversation's has more than one.
func (e *Episode) taskParts(task string) []string {
	if e.TaskSource != Guessed {
		return []string{task}
	}
	return strings.Split(task, TurnBreak)
}

// isSimple reports whether the episode has one task, in one part.
func (e *Episode) isSimple() bool { return e.Later == nil && len(e.taskParts(e.Task)) == 1 }

// locateTask records where the tasks stand outside the responses, and reports whether a prompt has one.
func (e *Episode) locateTask() bool {
	if !e.isSimple() {
		return e.locateAll()
	}
	// A column may have the full stop that the prompt lacks, and a pattern may match part of a word.
	return e.locate(e.Task, true) || e.locate(strings.TrimSuffix(e.Task, "."), true) ||
		e.TaskSource != FromColumn && e.locate(e.Task, false)
}

func (e *Episode) locate(text string, wholeWords bool) bool {
	found, prompts := false, len(e.Prompts())
	for i := range e.Turns {
		if t := &e.Turns[i]; !t.IsResponse() {
			t.Tasks = Occurrences(t.Content, text, wholeWords)
			if found = found || len(t.Tasks) > 0 && i < prompts; !found {
				t.Tasks = nil
			}
		}
	}
	return found
}

// locateAll is locateTask for several tasks or parts. A part of a conversation counts only where it is a whole turn,
// since it may be as short as a number.
func (e *Episode) locateAll() (found bool) {
	tasks, parts := append([]string{e.Task}, e.Later...), map[string]bool{}
	for _, task := range tasks {
		for _, part := range e.taskParts(task) {
			parts[part] = true
		}
	}
	for i := range e.Turns {
		t := &e.Turns[i]
		switch t.Tasks = nil; {
		case e.TaskSource != Guessed && !t.IsResponse():
			for _, task := range tasks {
				t.Tasks = append(t.Tasks, Occurrences(t.Content, task, true)...)
			}
			t.Tasks = apart(t.Tasks)
		case t.Role == "user" && parts[strings.TrimSpace(t.Content)]:
			t.Tasks = Occurrences(t.Content, strings.TrimSpace(t.Content), false)
		}
		found = found || t.Tasks != nil
	}
	return found
}

// apart sorts the extents, and of two that overlap keeps the earlier, or else the longer.
func apart(extents []Extent) (kept []Extent) {
	slices.SortFunc(extents, func(a, b Extent) int { return cmp.Or(a.Start-b.Start, b.End-a.End) })
	for _, x := range extents {
		if kept == nil || kept[len(kept)-1].End <= x.Start {
			kept = append(kept, x)
		}
	}
	return kept
}

// WithoutTasks is the turn's text, less the tasks that stand in it.
func (t *Turn) WithoutTasks() string {
	var text strings.Builder
	from := 0
	for _, at := range t.Tasks {
		text.WriteString(t.Content[from:at.Start])
		from = at.End
	}
	return text.String() + t.Content[from:]
}

// A Request is one of an episode's tasks, with the responses that follow it before the next.
type Request struct {
	Task  string
	Turns []int // of those responses
	Index int   // the first one's, as in [Step]
}

// Has reports whether the response of that index is the request's.
func (r Request) Has(index int) bool { return r.Index <= index && index < r.Index+len(r.Turns) }

// Requests lists the episode's tasks that some trained response follows. One that is asked again is listed only the first time.
func (e *Episode) Requests() (requests []Request) {
	e = e.Whole()
	tasks, current, index := append([]string{e.Task}, e.Later...), -1, 0
	var awaited []string // the parts of the current task that are still to come
	if !slices.ContainsFunc(e.Turns, func(t Turn) bool { return t.Tasks != nil }) {
		requests, current = []Request{{Task: e.Task}}, 0 // a stepwise prompt shows it all the same
	}
	for i, t := range e.Turns {
		for _, at := range t.Tasks {
			text := t.Content[at.Start:at.End]
			if len(awaited) == 0 && current+1 < len(tasks) && (e.isSimple() || text == e.taskParts(tasks[current+1])[0]) {
				current++
				requests, awaited = append(requests, Request{Task: tasks[current]}), e.taskParts(tasks[current])
			}
			if len(awaited) > 0 && (e.isSimple() || text == awaited[0]) {
				awaited = awaited[1:]
			}
		}
		if !t.IsResponse() {
			continue
		}
		if current >= 0 && len(awaited) == 0 {
			r := &requests[current]
			r.Index, r.Turns = index-len(r.Turns), append(r.Turns, i)
		}
		index++
	}
	seen := map[string]bool{"": true}
	return slices.DeleteFunc(requests, func(r Request) bool {
		again := seen[r.Task] // a swap would change the earlier one too
		seen[r.Task] = true
		return again || !slices.ContainsFunc(r.Turns, func(i int) bool { return e.Turns[i].Trained })
	})
}

// Under returns the episode with one of its tasks as [Episode.Task], which is the one that a swap replaces.
func (e *Episode) Under(task string) *Episode {
	if task == e.Task {
		return e
	}
	c := *e
	c.Task, c.Later = task, slices.DeleteFunc(append([]string{e.Task}, e.Later...), func(other string) bool { return other == task })
	return &c
}

// Occurrences finds text in content. With wholeWords it passes over a match that starts or ends within a word.
func Occurrences(content, text string, wholeWords bool) []Extent {
	var found []Extent
	for from := 0; text != ""; {
		i := strings.Index(content[from:], text)
		if i < 0 {
			break
		}
		at := Extent{from + i, from + i + len(text)}
		if wholeWords && (insideWord(content, at.Start) || insideWord(content, at.End)) {
			from = at.Start + 1
			continue
		}
		found, from = append(found, at), at.End
	}
	return found
}

// insideWord reports whether byte i of text lies between two characters of a word.
func insideWord(text string, i int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:i])
	after, _ := utf8.DecodeRuneInString(text[i:])
	// A tool's result is often JSON, in which a line starts after the letter of \n.
	return spacedLetter(before) && spacedLetter(after) && !strings.HasSuffix(text[:i], `\n`)
}

// spacedLetter reports whether r is a digit, or a letter of a script that ends each word with a space.
func spacedLetter(r rune) bool {
	return unicode.IsDigit(r) || unicode.IsLetter(r) &&
		!unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}
