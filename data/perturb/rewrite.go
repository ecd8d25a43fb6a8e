package perturb

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Drop returns a task that can't be carried out, since it lacks every word that the actions name, and its
// function words: "bring hot" for "bring hot egg to shelf". If the actions name none of its words, the first half
// stays; if they name all, the first word. It is "" if the task has fewer than two words to choose from.
func Drop(task string, actions []string) string {
	words, named := content(task), terms(strings.Join(actions, "\n"))
	if len(words) < 2 {
		return ""
	}
	kept := slices.DeleteFunc(slices.Clone(words), func(t term) bool { return has(named, t.word) })
	switch len(kept) {
	case 0:
		kept = words[:1]
	case len(words):
		kept = words[:len(words)/2]
	}
	var text strings.Builder
	for i, t := range kept {
		if i > 0 && kept[i-1].end < t.start {
			text.WriteByte(' ')
		}
		text.WriteString(task[t.start:t.end])
	}
	return text.String()
}

// Contradict returns the task, followed by a ban on carrying it out.
func Contradict(task string) string { return Append(task, "But you must not do this: "+task) }

// Placebo returns the task, followed by one of a few sentences that have no bearing on it. The task decides which.
func Placebo(task string) string {
	asides := [...]string{"Today is a Tuesday.", "The weather is mild.", "Thank you very much.", "It was a quiet morning."}
	return Append(task, asides[mix(hash(task))%uint64(len(asides))])
}

// Append adds a sentence to a task, after a full stop if the task ends without punctuation.
func Append(task, sentence string) string {
	if last, _ := utf8.DecodeLastRuneInString(task); !unicode.Is(unicode.Terminal_Punctuation, last) {
		task += "."
	}
	return task + " " + sentence
}

// Rename puts name wherever text has the word object, in any case, and keeps an initial capital.
func Rename(text, object, name string) string {
	return RenameAll(text, map[string]string{object: name})
}

// RenameAll is [Rename] for several words at once.
func RenameAll(text string, names map[string]string) string {
	var out strings.Builder
	from := 0
	for _, t := range terms(text) {
		name, renamed := names[t.word]
		if !renamed {
			continue
		}
		out.WriteString(text[from:t.start])
		initial, size := utf8.DecodeRuneInString(name)
		if was, _ := utf8.DecodeRuneInString(text[t.start:]); unicode.IsUpper(was) {
			initial = unicode.ToUpper(initial)
		}
		out.WriteString(string(initial) + name[size:])
		from = t.end
	}
	return out.String() + text[from:]
}
