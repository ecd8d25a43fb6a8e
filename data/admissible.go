package data

import (
	"github.com/heed/heed/data/internal/table"
)

// AdmissibleColumn is the column in which the stepwise format looks for a list of actions for each response.
const AdmissibleColumn = "admissible_actions"

// ReadAdmissible moves the row's lists to the turns that its responses answer.
func (e *Episode) ReadAdmissible() error {
	var lists [][]string
	value := e.Column(AdmissibleColumn)
	if Decode(value, &lists) != nil {
		return table.Faultf(WrongType, "`%s` must hold a list of texts for each assistant turn, not %s", AdmissibleColumn, Excerpt(value))
	}
	if len(lists) == 0 {
		return nil
	}
	n := 0
	for i := range e.Turns {
		if e.Turns[i].IsResponse() {
			if i > 0 && n < len(lists) {
				e.Turns[i-1].Admissible = lists[n]
			}
			n++
		}
	}
	if n != len(lists) {
		return table.Faultf("a wrong number of lists of actions", "`%s` must hold a list for each of the %d assistant turns, but has %d", AdmissibleColumn, n, len(lists))
	}
	delete(e.Columns, AdmissibleColumn)
	return nil
}

// Admissible gives the admissible actions of each response, by [Step.Index], as far as the row has them.
// [Read] must have been asked for [AdmissibleColumn].
func (e *Episode) Admissible() (map[int][]string, error) {
	e = e.Whole()
	if err := e.ReadAdmissible(); err != nil {
		return nil, err
	}
	lists, index := map[int][]string{}, 0
	for i := range e.Turns {
		if e.Turns[i].IsResponse() {
			if i > 0 {
				lists[index] = e.Turns[i-1].Admissible
			}
			index++
		}
	}
	return lists, nil
}
