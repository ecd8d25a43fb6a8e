package data

import (
	"github.com/heed/heed/internal/data/internal/table"
)

// AdmissibleColumn is the column in which the stepwise format looks for a list of actions for each response.
const AdmissibleColumn = "admissible_actions"

// readAdmissible moves the row's lists to the turns that its responses answer.
func (e *Episode) readAdmissible() error {
	var lists [][]string
	value := e.Column(AdmissibleColumn)
	if decode(value, &lists) != nil {
		return table.Faultf(wrongType, "`%s` must hold a list of texts for each assistant turn, not %s", AdmissibleColumn, excerpt(value))
	}
	if len(lists) == 0 {
		return nil
	}
	n := 0
	for i := range e.turns {
		if e.turns[i].isResponse() {
			if i > 0 && n < len(lists) {
				e.turns[i-1].admissible = lists[n]
			}
			n++
		}
	}
	if n != len(lists) {
		return table.Faultf("a wrong number of lists of actions", "`%s` must hold a list for each of the %d assistant turns, but has %d", AdmissibleColumn, n, len(lists))
	}
	delete(e.columns, AdmissibleColumn)
	return nil
}

// Admissible gives the admissible actions of each response, by [Step.Index], as far as the row has them.
// [Read] must have been asked for [AdmissibleColumn].
func (e *Episode) Admissible() (map[int][]string, error) {
	e = e.whole()
	if err := e.readAdmissible(); err != nil {
		return nil, err
	}
	lists, index := map[int][]string{}, 0
	for i := range e.turns {
		if e.turns[i].isResponse() {
			if i > 0 {
				lists[index] = e.turns[i-1].admissible
			}
			index++
		}
	}
	return lists, nil
}
