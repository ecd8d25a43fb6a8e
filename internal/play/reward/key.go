package reward

import (
	"slices"
	"strings"

	"github.com/heed/heed/internal/play"
)

// A Key is the right answer of a data set's row. It is zero if the row has none.
type Key struct {
	Answer string // what exact compares

	written  string // as the column has it, which may be a worked solution
	accepted answer
}

// Keys reads each row's answer, whether or not the job's functions use it.
func Keys(answerColumn string, rows []play.Game) ([]Key, error) {
	column, err := findColumn(rows, answerColumn)
	if err != nil {
		return nil, err
	}
	reader, keys := Scorer{column: column}, make([]Key, len(rows))
	for i, g := range rows {
		accepted, err := reader.answerOf(g)
		if err != nil {
			continue
		}
		written, _ := reader.textsOf(field(g.Columns, column))
		first := slices.IndexFunc(written, accepted.isText)
		keys[i] = Key{accepted.texts[0], written[first], accepted}
	}
	return keys, nil
}

// Accepts reports whether an answer is one of the row's, in any case or spelling of its number.
func (k Key) Accepts(other string) bool {
	n, isNumber := parseNumber(other)
	return isNumber && slices.ContainsFunc(k.accepted.numbers, n.equals) ||
		slices.ContainsFunc(k.accepted.texts, func(text string) bool { return strings.EqualFold(text, other) })
}

// With is the row's own text, with another answer in the place of its answer.
func (k Key) With(other string) string {
	// The same characters may come again after the mark, so the place is the last at which a change shows.
	for at := len(k.written); ; {
		if at = strings.LastIndex(k.written[:at], k.Answer); at < 0 {
			return other
		}
		before, after := k.written[:at], k.written[at+len(k.Answer):]
		if found, _ := marked(conclusion(before + k.Answer + "?" + after)); found == k.Answer+"?" {
			return before + other + after
		}
	}
}
