package perturb

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A term is a run of letters and digits, or one character of a script without spaces. Punctuation parts
// terms, so that "click[mug]" names a mug.
type term struct {
	word       string // in lower case
	start, end int
}

func terms(text string) []term {
	var found []term
	alone := false // the last term is one character of an unspaced script
	for i, r := range text {
		mark := unicode.IsMark(r)
		if !mark && !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			continue
		}
		if n := len(found); n == 0 || found[n-1].end < i || !mark && (alone || isUnspaced(r)) {
			found, alone = append(found, term{start: i}), isUnspaced(r)
		}
		found[len(found)-1].end = i + utf8.RuneLen(r)
	}
	for i, t := range found {
		found[i].word = strings.ToLower(text[t.start:t.end])
	}
	return found
}

const functionWords = " a an the some any one this that these those it its them they i me my you your we is are am be was " +
	"and or but then if so as of to in into on onto at by for from with under s t m d "

// content lists a task's terms, less English function words, which say nothing of what is to be done.
func content(task string) []term {
	return slices.DeleteFunc(terms(task), func(t term) bool { return isFunctionWord(t.word) })
}

func isFunctionWord(word string) bool { return strings.Contains(functionWords, " "+word+" ") }

func has(among []term, word string) bool {
	return slices.ContainsFunc(among, func(t term) bool { return t.word == word })
}

// Names reports whether text has any of the words, which are in lower case, as a word of its own.
func Names(text string, words ...string) bool {
	return slices.ContainsFunc(terms(text), func(t term) bool { return slices.Contains(words, t.word) })
}

// Vocabulary is the set of words that text [Names].
func Vocabulary(text string) map[string]bool {
	words := map[string]bool{}
	for _, t := range terms(text) {
		words[t.word] = true
	}
	return words
}

// Removed lists, in lower case, the words of task that swap lacks, other than English function words.
// An action that [Names] one of them is likely to be wrong under swap.
func Removed(task, swap string) (words []string) {
	kept := terms(swap)
	for _, t := range content(task) {
		if !has(kept, t.word) {
			words = append(words, t.word)
		}
	}
	return words
}

// shared is a task less the words that another lacks. It is "" if that leaves no word, or all of either task's.
func shared(task, other string) string {
	var text strings.Builder
	from, theirs := 0, terms(other)
	for _, t := range terms(task) {
		if !has(theirs, t.word) {
			text.WriteString(strings.TrimSuffix(task[from:t.start], " "))
			from = t.end
		}
	}
	left := strings.TrimLeftFunc(text.String()+task[from:], func(r rune) bool { return isSpace(r) || unicode.IsPunct(r) })
	kept := terms(left)
	if from == 0 || kept == nil || !slices.ContainsFunc(theirs, func(t term) bool { return !has(kept, t.word) }) {
		return ""
	}
	return left
}

// Key is equal for two tasks that differ only in case, spacing and final punctuation.
func Key(task string) string { return strings.Join(splitWords(task), " ") }
