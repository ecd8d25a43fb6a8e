package read

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/heed/heed/data/internal/jsonval"
	"github.com/heed/heed/data/internal/table"
)

// asRecord gives a column to a row that is nothing but a conversation, or a prompt.
func asRecord(row table.Row) (jsonval.Record, error) {
	switch {
	case row.Cells != nil:
		return row.Cells, nil
	case holdsTurns(row.Value):
		return jsonval.Record{"messages": row.Value}, nil
	case row.Value[0] == '"':
		return jsonval.Record{"prompt": row.Value}, nil
	}
	return nil, jsonval.Faultf(jsonval.NoLayout, "a row must be a JSON object, not %s", jsonval.Excerpt(row.Value))
}

// unwrap returns the rows of a JSON object that is a whole table, and a note on them. Any other row is its own.
func (o *Options) unwrap(row table.Row) (rows []table.Row, note string) {
	var records []jsonval.Record
	if row.Err == nil && row.Line > 0 && o.Only == nil {
		if records = fromPandas(row.Cells); records == nil && !o.knowsAny(row.Cells) {
			if records = o.fromEnvelope(row.Cells); records == nil {
				records, note = fromGoldPaths(row.Cells), "read {rows} from ScienceWorld's gold paths, of every fold; "+
					"holdout: {column: fold, values: [dev, test]} keeps those out of training"
			}
		}
	}
	if records == nil {
		return []table.Row{row}, ""
	}
	for _, r := range records {
		rows = append(rows, table.Row{Cells: r})
	}
	return rows, note
}

func (o *Options) knowsAny(row jsonval.Record) bool {
	for column := range row {
		if o.knows(column) {
			return true
		}
	}
	return false
}

// fromPandas reads what to_json writes by default: each column maps the rows' numbers to its values.
func fromPandas(columns jsonval.Record) (rows []jsonval.Record) {
	for _, cells := range columns {
		if len(cells) == 0 || cells[0] != '{' {
			return nil
		}
	}
	numbered := map[int]jsonval.Record{}
	for name, raw := range columns {
		var cells jsonval.Record
		_ = json.Unmarshal(raw, &cells) // it is an object
		for index, value := range cells {
			n, err := strconv.Atoi(index)
			if err != nil {
				return nil
			}
			if numbered[n] == nil {
				numbered[n] = jsonval.Record{}
			}
			numbered[n][name] = value
		}
	}
	for _, n := range slices.Sorted(maps.Keys(numbered)) {
		rows = append(rows, numbered[n])
	}
	return rows
}

// fromEnvelope reads {"data": [rows]}, under any name, if just one field holds rows.
func (o *Options) fromEnvelope(fields jsonval.Record) (rows []jsonval.Record) {
	for _, value := range fields {
		var items []jsonval.Record
		if json.Unmarshal(value, &items) != nil || len(items) == 0 || isTurn(items[0]) || !o.knowsAny(items[0]) {
			continue
		}
		if rows != nil || slices.ContainsFunc(items, func(item jsonval.Record) bool { return item == nil }) {
			return nil
		}
		rows = items
	}
	return rows
}

// fromGoldPaths reads ScienceWorld's own file, in which each action is listed with the observation that it led to.
func fromGoldPaths(tasks jsonval.Record) (rows []jsonval.Record) {
	type message struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	}
	for _, key := range slices.Sorted(maps.Keys(tasks)) {
		var task struct {
			TaskName            string
			GoldActionSequences []struct {
				VariationIdx          int
				Fold, TaskDescription string
				Path                  []struct{ Action, Observation string }
			}
		}
		if json.Unmarshal(tasks[key], &task) != nil || task.GoldActionSequences == nil {
			return nil
		}
		for _, gold := range task.GoldActionSequences {
			var messages []message
			seen := gold.TaskDescription
			for i, step := range gold.Path {
				if i == 0 && step.Action == "look around" { // the simulator's reset does that
					seen += "\n" + step.Observation
					continue
				}
				messages, seen = append(messages, message{"user", seen}, message{"assistant", step.Action}), step.Observation
			}
			rows = append(rows, jsonval.Record{
				"messages": jsonval.Marshal(messages), "task_type": jsonval.Marshal(task.TaskName), "variation": jsonval.Marshal(gold.VariationIdx), "fold": jsonval.Marshal(gold.Fold),
			})
		}
	}
	return rows
}
