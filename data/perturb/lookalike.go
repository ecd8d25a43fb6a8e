package perturb

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Wordings is what guidance needs to know of the training tasks. It is a few hundred kilobytes at most, and a checkpoint keeps it.
type Wordings struct {
	// Tasks is a sample of the distinct tasks, as words in lower case with a blank for each value.
	Tasks []string `json:"tasks"`
	// Words is the commonest words of all the tasks, sorted, so that a word which only the sample lacks does not pass for new.
	Words []string `json:"words"`
}

const (
	keptTaskBytes = 256 << 10
	keptWordBytes = 256 << 10
	keptTaskWords = 200 // of one task
	mostTasksRead = 200_000
	mostBytesRead = 2048 // of one task

	blank = "#"
)

// Wordings sums up the swapper's tasks, and those of earlier training, which may be nil. It does not depend on the seed.
func (s *Swapper) Wordings(earlier *Wordings) *Wordings {
	templates, counts := map[string]uint64{}, map[string]int{}
	if earlier != nil {
		for _, template := range earlier.Tasks {
			templates[template] = mix(hash(template))
		}
		for _, word := range earlier.Words {
			counts[word]++
		}
	}
	for i := 0; i < len(s.tasks); i += 1 + len(s.tasks)/mostTasksRead {
		task := s.tasks[i][:min(len(s.tasks[i]), mostBytesRead)]
		var words []string
		for _, t := range blanked(task) {
			if words = append(words, t.word); t.word != blank {
				counts[t.word]++
			}
		}
		if template := strings.Join(words[:min(len(words), keptTaskWords)], " "); template != "" {
			templates[template] = mix(hash(template))
		}
	}
	return &Wordings{
		Tasks: firstWithin(keptTaskBytes, slices.SortedFunc(maps.Keys(templates), func(a, b string) int {
			return cmp.Or(cmp.Compare(templates[a], templates[b]), strings.Compare(a, b))
		})),
		Words: firstWithin(keptWordBytes, slices.SortedFunc(maps.Keys(counts), commonestFirst(counts))),
	}
}

func commonestFirst(counts map[string]int) func(a, b string) int {
	return func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) }
}

// firstWithin takes texts in order, for as long as there are bytes left for them, and sorts those.
func firstWithin(bytes int, texts []string) (kept []string) {
	for _, text := range texts {
		if size := len(text) + 1; size <= bytes {
			kept, bytes = append(kept, text), bytes-size
		}
	}
	slices.Sort(kept)
	return kept
}

// blanked lists a task's terms, with one blank for each value. A value is a stretch between spaces that has a digit, or the
// punctuation of an address or a file's name; what stands in double quotes or backticks; or a capitalised word within a sentence.
func blanked(task string) (words []term) {
	isValue := make([]bool, len(task))
	quoted, from := false, 0
	for at, r := range task + " " {
		if strings.ContainsRune("\"`“”", r) {
			quoted = !quoted
		}
		if isSpace(r) || isUnspaced(r) {
			stretch := strings.TrimRightFunc(task[from:at], unicode.IsPunct)
			if isID(stretch) || strings.ContainsAny(stretch, `@/\_.`) {
				copy(isValue[from:], slices.Repeat([]bool{true}, at-from))
			}
			from = min(at+utf8.RuneLen(r), len(task))
		}
		if at < len(task) && quoted {
			isValue[at] = true
		}
	}
	end := 0 // of the last term
	for i, t := range terms(task) {
		gap := task[end:t.start]
		initial, _ := utf8.DecodeRuneInString(task[t.start:])
		name := i > 0 && unicode.IsUpper(initial) && t.word != "i" && !strings.ContainsAny(gap, ".!?:\n¶")
		if end = t.end; !isValue[t.start] && !name {
			words = append(words, t)
		} else if n := len(words); n > 0 && words[n-1].word == blank {
			words[n-1].end = t.end
		} else {
			words = append(words, term{blank, t.start, t.end})
		}
	}
	return words
}

// MostLookAlikes is the longest list that [Wordings.LookAlikes] gives.
const MostLookAlikes = 2

// LookAlikes lists what a model may mistake a task for, if the task has a word that no training task has: the task with that
// word replaced by each of the two commonest words that training has in its place. It takes the first new word whose place
// training knows. Failing that it gives the task without its first new word, which is a poor contrast beside the others: a model
// is unsure of such a task, and guidance would count its guesses against the right action. Ids, names and other values are not new words.
func (w *Wordings) LookAlikes(task string) (alikes []string) {
	words := blanked(task)
	for at, t := range words[:min(len(words), keptTaskWords)] {
		if _, known := slices.BinarySearch(w.Words, t.word); known || t.word == blank {
			continue
		}
		counts := w.inPlaceOf(words, at)
		if holdsValues(counts) {
			continue
		}
		before, after := task[:t.start], task[t.end:]
		if len(counts) == 0 && alikes == nil {
			alikes = []string{strings.TrimSpace(strings.TrimSuffix(before, " ") + after)}
		} else if len(counts) > 0 {
			alikes = nil
			delete(counts, blank)
			for _, word := range slices.SortedFunc(maps.Keys(counts), commonestFirst(counts))[:min(len(counts), MostLookAlikes)] {
				alikes = append(alikes, before+casedAs(task[t.start:], word)+after)
			}
			return alikes
		}
	}
	return alikes
}

// inPlaceOf counts the words that training has in the place of one of a task's: those around which two thirds of the
// nearest words, and the task's start and end, are the same.
func (w *Wordings) inPlaceOf(words []term, at int) map[string]int {
	const reach, edge = 4, "|"
	own := []string{edge}
	for _, t := range words {
		own = append(own, t.word)
	}
	own, at = append(own, edge), at+1
	from, to := max(at-reach, 0), min(at+reach+1, len(own))

	counts := map[string]int{}
	for _, task := range w.Tasks {
		other := strings.Fields(edge + " " + task + " " + edge)
		for place := 1; place < len(other)-1; place++ {
			same := 0
			for i := from; i < to; i++ {
				if j := place + i - at; i != at && 0 <= j && j < len(other) && own[i] == other[j] {
					same++
				}
			}
			if 3*same >= 2*(to-from-1) {
				counts[other[place]]++
			}
		}
	}
	return counts
}

// holdsValues reports whether a place is one for values: training mostly fills it with those, or with one of many words
// that it has there only once.
func holdsValues(counts map[string]int) bool {
	const many = 8
	total, values := 0, 0
	for word, n := range counts {
		if total += n; word == blank || n == 1 && len(counts) >= many {
			values += n
		}
	}
	return 2*values > total
}

// casedAs gives a word a capital if the text begins with one.
func casedAs(text, word string) string {
	if initial, _ := utf8.DecodeRuneInString(text); !unicode.IsUpper(initial) {
		return word
	}
	initial, size := utf8.DecodeRuneInString(word)
	return string(unicode.ToTitle(initial)) + word[size:]
}
