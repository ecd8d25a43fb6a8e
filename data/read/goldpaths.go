package read

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/heed/heed/data/internal/jsonval"
)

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
				"messages": jsonval.Marshal(messages), "task_type": jsonval.Marshal(task.TaskName),
				"variation": jsonval.Marshal(gold.VariationIdx), "fold": jsonval.Marshal(gold.Fold),
			})
		}
	}
	return rows
}
