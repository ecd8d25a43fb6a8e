package data

import (
	"regexp"
	"slices"
	"strings"
)

// The wordings in which three environments announce a task. Chat prompts often start alike, so each is held to its own form.
var (
	// ALFWorld's task is one sentence.
	alfworldTask = regexp.MustCompile(`Your task is to:\s*([^\n]+?(?:\.\s|\n|$))`)
	webshopTask  = regexp.MustCompile(`Instruction:\s*(?:\[SEP\](.+?)(?:\[SEP\]|\n|$)|([^\n]+)\n\[(?:button|Search))`)
	// Each of ScienceWorld's tasks starts with one of these, and names something to focus on.
	scienceTask = regexp.MustCompile(`Your task is to ((?:boil|melt|freeze|change the state|measure the|determine (?:if|which|whether)|` +
		`find (?:a\(n\)|the animal)|grow a|use chemistry|turn on the)[^\n]*[Ff]ocus[^\n]*|focus on the [^\n]*life stages[^\n]*)`)

	// actionList is the heading of a list that some logs put on the task's own line.
	actionList = regexp.MustCompile(`(?i)\b(?:admissible|available|valid|possible|legal)[ _](?:actions|commands)\b`)
	// pointsAhead matches an instruction whose subject comes after it, so that it is the same for every subject.
	pointsAhead = regexp.MustCompile(`(?im)\bthe following\b|\bbelow\b[.:]?\s*$`)
	question    = regexp.MustCompile(`(?im)^(?:question|input|text|q):`)
)

// WordedTasks lists the tasks that the prompts announce in a usual wording, or that the row's layout has a place for.
func (e *Episode) WordedTasks() []string {
	for _, wording := range []*regexp.Regexp{alfworldTask, webshopTask, scienceTask} {
		if tasks := tasksByWording(e.Prompts(), wording); tasks != nil {
			return tasks
		}
	}
	if e.Instruction != "" {
		return []string{e.Instruction}
	}
	return nil
}

// tasksByWording takes the last match before each trained response, since worked examples come before a task.
func tasksByWording(prompts []Turn, wording *regexp.Regexp) (tasks []string) {
	latest := ""
	for _, t := range append(slices.Clip(prompts), Turn{Role: "assistant", Trained: true}) {
		if t.IsResponse() {
			if t.Trained && latest != "" && !slices.Contains(tasks, latest) {
				tasks = append(tasks, latest)
			}
		} else if task := announced(t, wording); task != "" {
			latest = task
		}
	}
	return tasks
}

func announced(t Turn, wording *regexp.Regexp) string {
	matches := wording.FindAllStringSubmatch(t.Content, -1)
	if matches == nil {
		return ""
	}
	task := captured(wording, matches[len(matches)-1])
	if at := actionList.FindStringIndex(task); at != nil {
		task = strings.TrimSpace(task[:at[0]])
	}
	inRoom := strings.Contains(t.Content, "middle of a room")
	if wording == alfworldTask && !inRoom && (t.IsSystem() || pointsAhead.MatchString(task) || question.MatchString(t.Content)) {
		return ""
	}
	return task
}
