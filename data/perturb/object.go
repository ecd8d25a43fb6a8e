package perturb

import (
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
		a := parseAction(action)
		if words := terms(action); a.tools == nil && len(words) > 1 {
			named = append(named, words[1:]...)
		}
		fixed = append(fixed, terms(strings.Join(slices.Concat(a.tools, a.keys), " "))...)
		for _, argument := range a.arguments {
			if argument.isText {
				named = append(named, terms(argument.value)...)
			}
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
