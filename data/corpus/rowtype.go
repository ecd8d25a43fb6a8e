package corpus

import (
	"slices"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
)

// TypeOf is a row's value in the holdout column, spelled as in holdout.values if it is one of them.
func TypeOf(e *data.Episode, job *configs.Job) string {
	c, _ := readCell(e, job.Holdout.Column) // holdOut has reported a cell that can't be read
	if i := slices.IndexFunc(job.Holdout.Values, c.equals); i >= 0 {
		return job.Holdout.Values[i]
	}
	return c.text
}
