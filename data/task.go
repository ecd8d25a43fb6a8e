package data

import (
	"fmt"
	"regexp"
	"strings"
)

// TaskSource says how an episode's task was found.
type TaskSource uint8

// The ways of finding a task, in the order in which they are tried.
const (
	NoTask      TaskSource = iota
	FromColumn             // a column of the data set
	FromPattern            // the user's pattern
	FromSystem             // the system prompt, because the user asked for that
	FromWording            // the usual wording of ALFWorld, ScienceWorld or WebShop, or Alpaca's instruction
	Guessed                // the user's requests in the conversation
	NotInPrompt            // a column gave it, but no prompt holds that text, so it cannot be tagged or swapped
)

// A TaskFinder says where an episode's task is. The zero value looks for the usual wordings, and then at what the user says.
type TaskFinder struct {
	Column  string
	Pattern *regexp.Regexp // the task is its group named task, or its first group, or all of it
	System  bool           // the task is the system prompt

	// Single takes one task in one turn, for a prompt format that has one place for it.
	Single bool
	// SmallTalk holds user turns that ask for nothing, besides the usual greetings. See [FindSmallTalk].
	SmallTalk map[string]bool
}

// FindTask sets the episode's tasks. Every occurrence of them outside the responses is then tagged, and can be swapped.
func (e *Episode) FindTask(f TaskFinder) error {
	whole := e.Whole()
	task, ok := whole.ColumnText(f.Column)
	if !ok {
		err := fmt.Errorf("column %q must hold the task as text, not %.60s", f.Column, whole.Column(f.Column))
		return &BadRow{e.Where, "a value of the wrong type", err}
	}
	tasks, source := []string{strings.TrimSpace(task)}, FromColumn
	if tasks[0] == "" {
		tasks, source = whole.searchTasks(f)
	}
	whole.Task, whole.Later, whole.TaskSource = "", nil, source
	for i, task := range tasks {
		if task = strings.Clone(task); i == 0 { // a part of the text would keep all of it in memory
			whole.Task = task
		} else if !f.Single {
			whole.Later = append(whole.Later, task)
		}
	}
	if !whole.locateTask() && whole.Task != "" {
		whole.TaskSource = NotInPrompt
	}
	e.Task, e.Later, e.TaskSource = whole.Task, whole.Later, whole.TaskSource
	return nil
}

// TaskIn is [Episode.FindTask] for the turns with which an episode opens.
func TaskIn(turns []Message, f TaskFinder) (string, TaskSource) {
	e := Episode{Unanswered: true}
	for _, m := range turns {
		e.Turns = append(e.Turns, Turn{Role: m.Role, Content: m.Content, Extra: m.Extra})
	}
	f.Column, f.Single = "", true
	_ = e.FindTask(f) // only a column can be wrong
	return e.Task, e.TaskSource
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

func (e *Episode) searchTasks(f TaskFinder) ([]string, TaskSource) {
	prompts := e.Prompts()
	for _, t := range prompts {
		if f.Pattern == nil || t.IsResponse() {
			continue
		}
		if task := captured(f.Pattern, f.Pattern.FindStringSubmatch(t.Content)); task != "" {
			return []string{task}, FromPattern
		}
	}
	if f.System {
		for _, t := range prompts {
			if task := strings.TrimSpace(t.Content); t.IsSystem() && task != "" {
				return []string{task}, FromSystem
			}
		}
		return nil, NoTask
	}
	if tasks := e.WordedTasks(); tasks != nil {
		return tasks, FromWording
	}
	if tasks := e.userRequests(f); tasks != nil {
		return tasks, Guessed
	}
	return nil, NoTask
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
