package read

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/heed/heed/data/internal/jsonval"
	"github.com/heed/heed/data/internal/table"
)

// episodeColumns tell episodes apart, in a file with a record for each turn or step.
var episodeColumns = []string{
	"conversation_id", "episode_id", "trajectory_id", "session_id", "sessionId", "thread_id", "chat_id", "dialogue_id", "dialog_id",
	"conv_id", "trace_id", "run_id", "episode", "conversation", "session",
}

// orderColumns number the turns or steps of an episode.
var orderColumns = []string{"turn", "turn_index", "turn_id", "step", "step_index", "step_id", "position"}

// gatheredSteps is the column in which a row is given the records that are its steps.
const gatheredSteps = "steps"

// isPiece reports whether a record is only one turn or step of an episode.
func (o *Options) isPiece(record jsonval.Record) bool {
	if o.Response != "" && o.Steps == "" && record.At(o.Response) != nil {
		return true
	}
	spelling, _ := jsonval.AsText(record[record.First(slices.Concat(roleFields, []string{"type"})...)])
	for name, value := range record {
		if o.names(name) || among(name, promptColumns) || among(name, inputColumns) ||
			among(name, conversationColumns) && jsonval.LooksNested(value) {
			return false
		}
	}
	if roleOf(spelling) == "" {
		return isTurn(record) && !holdsTurns(firstOf(record, contentFields...))
	}
	return record.First(roleFields...) != "" || isMessage(record)
}

// gather makes rows of the records that are turns or steps. With no column to tell episodes apart, the file is one.
func (f *rowFinder) gather() (rows []row, err error) {
	if f.pieces == nil {
		return nil, nil
	}
	first := maps.Clone(jsonval.Record(f.pieces[0].Cells))
	f.dropIgnored(first, "")
	column, areSteps := cmp.Or(f.Episode, first.First(episodeColumns...)), f.Response != "" && first.At(f.Response) != nil
	switch {
	case first.At(column) == nil && f.Episode != "":
		return nil, fmt.Errorf("there is no column %q, which columns.episode names; the columns are %s", column, listColumns(first))
	case slices.ContainsFunc(f.pieces, func(r table.Row) bool { return r.Cells["parent_id"] != nil }) && !f.ignores("parent_id"):
		return nil, errors.New("each record is a turn, and `parent_id` makes trees of them; " +
			"write each path through a tree as a row of `messages`, " +
			"or, if no conversation branches, set columns.ignore=parent_id")
	case column == "":
		if other := f.dividingColumn(first); other != "" {
			return nil, fmt.Errorf("each record is one turn or step, and `%s` may tell episodes apart; if it does, "+
				"set columns.episode=%[1]s, "+
				"and if the file is one episode, columns.ignore=%[1]s", other)
		}
	}
	var groups [][]table.Row
	at, id := map[string]int{}, ""
	for _, piece := range f.pieces {
		cells := jsonval.Record(piece.Cells)
		if value := cells.At(column); value != nil { // a record that can't be read spoils the episode before it
			id = string(value)
		}
		if _, ok := at[id]; !ok {
			at[id], groups = len(groups), append(groups, nil)
		}
		groups[at[id]] = append(groups[at[id]], piece)
		if done, _ := asBool(cells.At("done")); done && areSteps && column == "" {
			delete(at, id)
		}
	}
	for _, group := range groups {
		rows = append(rows, joinPieces(group, areSteps))
	}
	return rows, nil
}

// dividingColumn finds a column whose values come in runs of several records, as the name of an episode would.
func (f *rowFinder) dividingColumn(first jsonval.Record) string {
	for _, name := range slices.Sorted(maps.Keys(first)) {
		if isTurnField(name) || among(name, orderColumns) || isOutcomeColumn(name) || leadsInto(name, f.Observation, f.Response, f.Result) {
			continue
		}
		runs, long, last, length := map[string]int{}, 0, "", 0
		for _, piece := range f.pieces {
			if value := string(piece.Cells[name]); value != last {
				runs[value]++
				last, length = value, 0
			}
			if length++; length == 2 {
				long++
			}
		}
		if len(runs) > 1 && long == len(runs) && slices.Max(slices.Collect(maps.Values(runs))) == 1 && runs[""]+runs["null"] == 0 {
			return name
		}
	}
	return ""
}

// joinPieces gives the row the columns on which all its records agree, and the outcome that the last of its turns states.
func joinPieces(pieces []table.Row, areSteps bool) row {
	if i := slices.IndexFunc(pieces, func(r table.Row) bool { return r.Err != nil }); i >= 0 {
		return row{Row: pieces[i]}
	}
	order := jsonval.Record(pieces[0].Cells).First(orderColumns...)
	number := func(r table.Row) (float64, bool) { return asNumber(r.Cells[order]) }
	if !slices.ContainsFunc(pieces, func(r table.Row) bool { _, ok := number(r); return !ok }) {
		slices.SortStableFunc(pieces, func(a, b table.Row) int {
			x, _ := number(a)
			y, _ := number(b)
			return cmp.Compare(x, y)
		})
	}
	cells, items := jsonval.Record{}, []jsonval.Value{}
	for name, value := range pieces[0].Cells {
		differs := func(r table.Row) bool { return !bytes.Equal(r.Cells[name], value) }
		if among(name, sharedColumns) || !isTurnField(name) && !among(name, conversationColumns) && !slices.ContainsFunc(pieces, differs) {
			cells[name] = value
		}
	}
	for _, piece := range pieces {
		if piece.Cells != nil {
			piece.Value = jsonval.Marshal(piece.Cells)
		}
		items = append(items, piece.Value)
		for name := range piece.Cells {
			if value := jsonval.Record(piece.Cells).Get(name); value != nil && isOutcomeColumn(name) && !areSteps && name != "status" {
				cells[name] = value
			}
		}
	}
	column := "messages"
	if areSteps {
		column = gatheredSteps
	}
	cells[column] = jsonval.Marshal(items)
	return row{Row: table.Row{Cells: cells, Line: pieces[0].Line}}
}
