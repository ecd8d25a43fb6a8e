package data

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// TaskSource says how an episode's task was found.
type TaskSource uint8

// The ways of finding a task, in the order in which they are tried.
const (
	NoTask      TaskSource = iota
	FromColumn             // a column of the data set
	FromPattern            // the user's pattern
	FromWording            // the usual wording of ALFWorld, ScienceWorld or WebShop, or Alpaca's instruction
	Guessed                // the first user turn
	NotInPrompt            // a column gave it, but no prompt holds that text, so it cannot be tagged or swapped
)

var (
	alfworldTask = regexp.MustCompile(`Your task is to:\s*([^\n]+)`)
	webshopTask  = regexp.MustCompile(`Instruction:\s*(?:\[SEP\](.+?)(?:\[SEP\]|\n|$)|([^\n]+)\n\[(?:button|Search))`)
	scienceTask  = regexp.MustCompile(`Your task is to ([^\n]+)`)
)

// FindTask sets the episode's task: the value of column, else what pattern matches (its group named task,
// or its first group, if it has any), else the usual wordings, else the first user turn. Either argument
// may be empty. Every occurrence of the task outside the responses is then tagged, and swapped.
func (e *Episode) FindTask(column string, pattern *regexp.Regexp) error {
	if whole := e.Whole(); whole != e {
		err := whole.FindTask(column, pattern)
		e.Task, e.TaskSource = strings.Clone(whole.Task), whole.TaskSource // a part of the text would keep all of it in memory
		return err
	}
	task, ok := e.ColumnText(column)
	if !ok {
		return &BadRow{e.Where, "a value of the wrong type", fmt.Errorf("column %q must hold the task as text, not %.60s", column, e.Column(column))}
	}
	for i := range e.Turns {
		e.Turns[i].Tasks = nil
	}
	e.Task, e.TaskSource = strings.TrimSpace(task), FromColumn
	if e.Task == "" {
		e.Task, e.TaskSource = e.SearchTask(pattern)
	}
	if e.Task != "" && !e.locateTask() {
		e.TaskSource = NotInPrompt
	}
	return nil
}

func (e *Episode) locateTask() (found bool) {
	// A column may have the full stop that the prompt lacks, and a pattern may match part of a word.
	return e.locate(e.Task, true) || e.locate(strings.TrimSuffix(e.Task, "."), true) ||
		e.TaskSource != FromColumn && e.locate(e.Task, false)
}

// Prompts are the turns before the last trained response: those that some step reads.
// Of a row that is only a prompt, they are all its turns.
func (e *Episode) Prompts() []Turn {
	if e.Unanswered {
		return e.Turns
	}
	steps := e.Steps()
	if len(steps) == 0 {
		return nil
	}
	return e.Turns[:steps[len(steps)-1]]
}

func (e *Episode) SearchTask(pattern *regexp.Regexp) (string, TaskSource) {
	prompts := e.Prompts()
	for _, t := range prompts {
		if pattern == nil || t.IsResponse() {
			continue
		}
		if task := captured(pattern, pattern.FindStringSubmatch(t.Content)); task != "" {
			return task, FromPattern
		}
	}
	for _, wording := range []*regexp.Regexp{alfworldTask, webshopTask, scienceTask} {
		if task := taskByWording(prompts, wording); task != "" {
			return task, FromWording
		}
	}
	if e.Instruction != "" {
		return e.Instruction, FromWording
	}
	for _, t := range prompts {
		if task := strings.TrimSpace(t.Content); t.Role == "user" && task != "" {
			return task, Guessed
		}
	}
	return "", NoTask
}

// taskByWording takes the last match before a trained response, since worked examples come before the task.
func taskByWording(prompts []Turn, wording *regexp.Regexp) (task string) {
	for _, t := range prompts {
		if t.Trained && task != "" {
			break
		}
		// Many a system prompt says "Your task is to help", and means no task in particular.
		if t.IsResponse() || t.IsSystem() && wording == scienceTask {
			continue
		}
		if matches := wording.FindAllStringSubmatch(t.Content, -1); matches != nil {
			task = captured(wording, matches[len(matches)-1])
		}
	}
	return task
}

func captured(pattern *regexp.Regexp, match []string) string {
	if named := pattern.SubexpIndex("task"); named > 0 && match != nil {
		return strings.TrimSpace(match[named])
	}
	if len(match) > 1 {
		match = match[1:]
	}
	for _, group := range match {
		if group != "" {
			return strings.TrimSpace(group)
		}
	}
	return ""
}

// locate records the occurrences of text outside the responses, if a prompt has one.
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

// TaskIn is [Episode.FindTask] for the turns with which an episode opens.
func TaskIn(turns []Message, pattern *regexp.Regexp) (string, TaskSource) {
	var e Episode
	for _, m := range turns {
		e.Turns = append(e.Turns, Turn{Role: m.Role, Content: m.Content})
	}
	e.Turns = append(e.Turns, Turn{Role: "assistant", Trained: true})
	return e.SearchTask(pattern)
}
