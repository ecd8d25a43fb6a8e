package augment

import (
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/internal/stats"
)

// Wordings is a table of paraphrases, by the [perturb.Key] of their task.
type Wordings map[string][]read.Paraphrase

// ReadWordings reads a file of tasks and their paraphrases.
func ReadWordings(path string) (Wordings, error) {
	rows, err := read.Paraphrases(path)
	table := Wordings{}
	for _, row := range rows {
		key := perturb.Key(row.Task)
		table[key] = append(table[key], row)
	}
	return table, err
}

// Of lists the other wordings of an episode's task: those of its own game if there are any, since one
// written for another room may say where things are there.
func (w Wordings) Of(e *data.Episode) []string {
	game, _ := e.ColumnText(data.GameColumn) // a list or an object matches no game
	var own, others []string
	for _, row := range w[perturb.Key(e.Task)] {
		if row.Game != "" && strings.Contains("/"+game+"/", "/"+row.Game+"/") {
			own = append(own, row.Wordings...)
		} else {
			others = append(others, row.Wordings...)
		}
	}
	if own == nil {
		own = others
	}
	own = slices.Compact(slices.Sorted(slices.Values(own)))
	return slices.DeleteFunc(own, func(wording string) bool { return perturb.Key(wording) == perturb.Key(e.Task) })
}

// Paraphrases lists the other wordings of an episode's task: the table's, or without one the expert's.
func (a *Augmenter) Paraphrases(e *data.Episode) []string {
	if a.Table == nil {
		return a.Expert.Rewordings(e.Task)
	}
	return a.Table.Of(e)
}

// Positive draws another wording of a variant's task, for CoIN to pair it with. It is "" if there is none.
func (a *Augmenter) Positive(original *data.Episode, v Variant, epoch int) string {
	var others []string
	for _, wording := range a.Paraphrases(original) {
		if renamed := v.Rename(wording); renamed != v.Task && v.fits(original.Task, wording) {
			others = append(others, renamed)
		}
	}
	return stats.Pick(others, a.draw("positive", original, epoch))
}
