package perturb

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Object guesses what a task is about: its first word, other than a number, that some action names after that
// action's own first word, which is taken for a verb. Of a tool call, written name({...}), only the values count,
// and no word of a tool's name or keys is chosen, since renaming it would change the tool.
// The object is in lower case, and "" if there is none.
func Object(task string, actions []string) string {
	var named, fixed []term
	for _, action := range actions {
		if values, names, isCall := readCalls(action); isCall {
			named, fixed = append(named, terms(values)...), append(fixed, terms(names)...)
		} else if words := terms(action); len(words) > 1 {
			named = append(named, words[1:]...)
		}
	}
	for _, t := range nameable(task) {
		if has(named, t.word) && !has(fixed, t.word) {
			return t.word
		}
	}
	return ""
}

func nameable(text string) []term {
	return slices.DeleteFunc(content(text), func(t term) bool { return strings.ContainsFunc(t.word, unicode.IsDigit) })
}

var toolCall = regexp.MustCompile(`^([^\s(]+)\((\{.*\})\)$`)

// readCalls parts an action of tool calls, one a line, into its arguments' texts, and its tools' names and keys.
func readCalls(action string) (values, names string, ok bool) {
	var walk func(any)
	walk = func(value any) {
		switch v := value.(type) {
		case string:
			values += v + "\n"
		case []any:
			for _, item := range v {
				walk(item)
			}
		case map[string]any:
			for key, item := range v {
				names += key + "\n"
				walk(item)
			}
		}
	}
	for line := range strings.SplitSeq(action, "\n") {
		var arguments any
		call := toolCall.FindStringSubmatch(line)
		if call == nil || json.Unmarshal([]byte(call[2]), &arguments) != nil {
			return "", "", false
		}
		names += call[1] + "\n"
		walk(arguments)
	}
	return values, names, true
}

// Alternatives lists, in lower case, the word in the object's place in each of the tasks that differs from task in nothing else.
func Alternatives(task, object string, tasks []string) (words []string) {
	own := terms(task)
	i := slices.IndexFunc(own, func(t term) bool { return t.word == object })
	if i < 0 {
		return nil
	}
	for _, other := range tasks {
		rest, starts := strings.CutPrefix(other, task[:own[i].start])
		if word, ends := strings.CutSuffix(rest, task[own[i].end:]); starts && ends {
			if found := nameable(word); len(found) == 1 && found[0].end-found[0].start == len(word) && found[0].word != object {
				words = append(words, found[0].word)
			}
		}
	}
	return words
}
