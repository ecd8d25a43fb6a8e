package read

import (
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/internal/jsonval"
)

// moveAdmissible moves the row's lists to the turns that its responses answer.
func moveAdmissible(e *data.Episode) error {
	var lists [][]string
	value := e.Column(data.AdmissibleColumn)
	if jsonval.Decode(value, &lists) != nil {
		return jsonval.Faultf(jsonval.WrongType, "`%s` must hold a list of texts for each assistant turn, not %s", data.AdmissibleColumn,
			jsonval.Excerpt(value))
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
		return jsonval.Faultf("a wrong number of lists of actions", "`%s` must hold a list for each of the %d assistant turns, but has %d",
			data.AdmissibleColumn, n, len(lists))
	}
	delete(e.Columns, data.AdmissibleColumn)
	return nil
}
