package main

import (
	"archive/zip"
	"hash/crc32"
	"io/fs"
	"slices"
)

// A question is a row of the Berkeley Function Calling Leaderboard's data (Patil et al., Apache-2.0).
type question struct {
	ID       string
	Question [][]object
	Function []object
}

// side is "test" if all of a question's functions are among the third that is held out, "train" if none is, and otherwise "".
func (q question) side() string {
	held := 0
	for _, f := range q.Function {
		if crc32.ChecksumIEEE([]byte(f["name"].(string)))%3 == 0 {
			held++
		}
	}
	switch held {
	case 0:
		return "train"
	case len(q.Function):
		return "test"
	}
	return ""
}

// bfclLogs has the questions that one call answers, and those that no function fits. Both kinds offer one function, so only
// the request tells them apart.
func bfclLogs(wheel string) (logs, error) {
	archive, err := zip.OpenReader(wheel)
	if err != nil {
		return nil, err
	}
	defer archive.Close()

	answers, err := bfclFile[struct {
		ID    string
		Calls []map[string]object `json:"ground_truth"`
	}](archive, "possible_answer/BFCL_v4_simple_python.json")
	if err != nil {
		return nil, err
	}
	calls := map[string]object{}
	for _, answer := range answers {
		for name, allowed := range answer.Calls[0] {
			calls[answer.ID] = object{"type": "function", "function": object{"name": name, "arguments": firstAllowed(allowed)}}
		}
	}

	all := logs{}
	for _, kind := range []string{"simple_python", "irrelevance"} {
		questions, err := bfclFile[question](archive, "BFCL_v4_"+kind+".json")
		if err != nil {
			return nil, err
		}
		// As many of one kind as of the other, and few enough for a CPU.
		room := map[string]int{"train": 100, "test": 30}
		for _, q := range questions {
			side := q.side()
			if room[side] == 0 {
				continue
			}
			room[side]--
			c := conversation{Messages: q.Question[0]}
			for _, f := range q.Function {
				c.Tools = append(c.Tools, object{"type": "function", "function": f})
			}
			if call, fits := calls[q.ID]; fits {
				c.Messages = append(c.Messages, object{"role": "assistant", "tool_calls": []object{call}})
			} else {
				c.say("assistant", "None of my tools does that.")
			}
			all[side] = append(all[side], c)
		}
	}
	return all, nil
}

func bfclFile[T any](archive fs.FS, name string) ([]T, error) {
	file, err := archive.Open("bfcl_eval/data/" + name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return decodeLines[T](file)
}

// firstAllowed takes each argument's first allowed value, and leaves out those that may be left out, which BFCL marks with "".
func firstAllowed(allowed object) object {
	arguments := object{}
	for name, list := range allowed {
		values, isList := list.([]any)
		if !isList {
			values = []any{list}
		}
		if len(values) == 0 || slices.ContainsFunc(values, func(v any) bool { return v == "" }) {
			continue
		}
		arguments[name] = plain(values[0])
	}
	return arguments
}

// plain resolves the lists of allowed values inside an argument.
func plain(value any) any {
	switch value := value.(type) {
	case object:
		return firstAllowed(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = plain(item)
		}
		return items
	}
	return value
}
