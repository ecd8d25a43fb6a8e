package reward

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/data/read"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/play"
)

// answerColumns are tried a rank at a time. Short answers come before worked solutions.
var answerColumns = [][]string{
	{"reward_model.ground_truth"}, {"ground_truth"}, {"answer", "final_answer", "expected_answer", "answers", "target"},
	{"solution"}, {"label"}, {"completion"}, {"output"},
}

// findColumn returns the given column, or else the usual one of the highest rank, provided that some row has it.
func findColumn(rows []play.Game, given string) (string, error) {
	ranks := answerColumns
	if given != "" {
		ranks = [][]string{{given}}
	}
	for _, rank := range ranks {
		found := slices.DeleteFunc(slices.Clone(rank), func(column string) bool {
			return !slices.ContainsFunc(rows, func(g play.Game) bool { return field(g.Columns, column) != nil })
		})
		if len(found) > 1 {
			return "", fmt.Errorf("the answer could be in any of %q; name its column in reward.answer_column", found)
		} else if len(found) == 1 {
			return found[0], nil
		}
	}
	columns := map[string]json.RawMessage{}
	for _, g := range rows {
		maps.Copy(columns, g.Columns)
	}
	problem := "no column has one of the usual names for an answer; name it in reward.answer_column"
	if given != "" {
		problem = fmt.Sprintf("no row has a value in %q, which reward.answer_column names", given)
	}
	return "", fmt.Errorf("%s. The columns are %q", problem, slices.Sorted(maps.Keys(columns)))
}

// field follows a dotted path. It is nil for a missing value and for null.
func field(object map[string]json.RawMessage, path string) json.RawMessage {
	if value := named(object, path); value != nil { // flattening leaves dots in names
		return value
	}
	name, rest, nested := strings.Cut(path, ".")
	if !nested {
		return nil
	}
	var inner map[string]json.RawMessage
	if read.Decode(named(object, name), &inner) != nil {
		return nil
	}
	return field(inner, rest)
}

// named also finds a name as a spreadsheet's header spells it: "Ground Truth" for ground_truth.
func named(object map[string]json.RawMessage, name string) json.RawMessage {
	if _, exact := object[name]; !exact {
		for _, other := range slices.Sorted(maps.Keys(object)) {
			if strings.EqualFold(strings.Join(strings.Fields(other), "_"), name) {
				name = other
			}
		}
	}
	if string(object[name]) == "null" {
		return nil
	}
	return object[name]
}

// An answer is all that a row accepts.
type answer struct {
	texts   []string
	numbers []number // those of texts that are numbers
}

// The reasons for which a row can't be scored.
var (
	ErrNoAnswer  = errors.New("it has no answer")
	ErrBadAnswer = errors.New("its answer is not text, a number or a list of them")
	ErrNoNumber  = errors.New("its answer is not a number")
)

// answerOf fails if that leaves the game with no score, or if a function that was meant for it can't use its answer.
func (s *Scorer) answerOf(g play.Game) (a answer, err error) {
	if s.column == "" {
		return a, nil
	}
	value := field(g.Columns, s.column)
	texts, ok := s.textsOf(value)
	if !ok {
		return a, fmt.Errorf("%w: %s holds %.80s; name a field of it in reward.answer_column, with a dot", ErrBadAnswer, s.column, value)
	}
	for _, text := range texts {
		if text, _ = marked(conclusion(text)); text == "" {
			continue
		}
		a.texts = append(a.texts, text)
		if n, ok := parseNumber(text); ok {
			a.numbers = append(a.numbers, n)
		}
	}
	switch {
	case a.texts == nil && !slices.ContainsFunc(s.Names, func(name string) bool { return !s.needsAnswer(name) }):
		return a, fmt.Errorf("%w in the column %s", ErrNoAnswer, s.column)
	case a.texts != nil && a.numbers == nil && slices.Contains(s.Names, "numeric") && !slices.Contains(s.Names, "exact"):
		return a, fmt.Errorf("%w: %s holds %.80q; add exact to reward_funcs to score such rows as text, "+
			"or name another reward.answer_column",
			ErrNoNumber, s.column, a.texts[0])
	}
	return a, nil
}

// textsOf also takes text for the list that it spells, which is how pandas and CSV save one. Such text may be the answer
// itself, so it is accepted too. Several numbers in brackets are more often one answer, such as an interval, than a
// choice of them, so they stay text unless answers are compared only as numbers.
func (s *Scorer) textsOf(value json.RawMessage) ([]string, bool) {
	texts, ok := textsOf(value)
	var items []json.RawMessage
	if len(value) == 0 || value[0] != '"' || read.Decode(value, &items) != nil || len(items) == 0 {
		return texts, ok
	}
	onlyNumbers := slices.Contains(s.Names, "numeric") && !slices.Contains(s.Names, "exact")
	if listed, ok := textsOf(files.JSON(items)); ok && (len(items) == 1 || items[0][0] == '"' || onlyNumbers) {
		return append(listed, texts...), true
	}
	return texts, ok
}

// textsOf reads one value or a list of them. A message, as in a completion column, gives its content.
func textsOf(value json.RawMessage) (texts []string, ok bool) {
	if value == nil {
		return nil, true
	}
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		items = []json.RawMessage{value}
	}
	for _, item := range items {
		var message struct{ Content json.RawMessage }
		if json.Unmarshal(item, &message) == nil && message.Content != nil {
			item = message.Content
		}
		if item[0] == '{' || item[0] == '[' {
			return nil, false
		}
		var text string
		if json.Unmarshal(item, &text) != nil {
			text = string(item)
		}
		texts = append(texts, text)
	}
	return texts, true
}

func (a answer) isText(completion string) bool {
	text, _ := marked(conclusion(completion))
	return slices.Contains(a.texts, text)
}

func (a answer) isNumber(completion string) bool {
	n, ok := statedNumber(conclusion(completion))
	return ok && slices.ContainsFunc(a.numbers, n.equals)
}

// isMatch reports whether the pattern is found and, if it has a group named answer, whether the last match gives this one.
func (a answer) isMatch(completion string, pattern *regexp.Regexp) bool {
	matches, group := pattern.FindAllStringSubmatch(completion, -1), pattern.SubexpIndex("answer")
	if matches == nil || group < 0 {
		return matches != nil
	}
	return slices.Contains(a.texts, strings.TrimSpace(matches[len(matches)-1][group]))
}
