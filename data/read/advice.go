package read

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heed/heed/data/internal/jsonval"
)

// This file explains a row whose layout is not known, with keys that would read it.

// unknownLayout advises only keys that the row has something for.
func (p *rowParser) unknownLayout() error {
	advice := `a row needs turns, as in {"messages": [{"role": "user", "content": "..."}]}, or a prompt and its completion`
	lists := slices.DeleteFunc(p.columns(), func(name string) bool { return len(textsIn(p.row[name])) < 2 })
	switch steps, texts := stepsAdvice(p.row, true), textPaths(p.row, "", 3); {
	case isTurn(p.row):
		advice = `this is a single turn, in a file whose rows are whole conversations, as in {"messages": [...]}`
	case p.row.First("input_ids") != "":
		advice = "heed needs the text of the turns, not their tokens"
	case p.row.First("segments") != "":
		advice = "heed can't tell the turns in `segments`; write them as `messages`, whose parts may each have `train`"
	case steps != "":
		advice = steps
	case stepKeys(p.row, nil) != "":
		advice = "if each record is one step, read them with " + stepKeys(p.row, nil)
	case len(lists) == 1 && len(texts) <= 1:
		advice = fmt.Sprintf("if the texts in `%s` are a user's and the agent's by turns, set columns.messages=%[1]s", lists[0])
	case len(texts) > 1:
		advice = "name two of " + quoteAll(texts) + " in columns.prompt and columns.completion"
	case len(texts) == 1 && p.Prompts:
		advice = "if " + quoteAll(texts) + " is the prompt, name it in columns.prompt"
	case len(texts) == 1:
		advice = "to train on all the text in " + quoteAll(texts) + ", name it in columns.messages"
	}
	return jsonval.Faultf(jsonval.NoLayout, "found no conversation or prompt among the columns %s; %s", listColumns(p.row), advice)
}

func listColumns(row jsonval.Record) string { return quoteAll(slices.Sorted(maps.Keys(row))) }

// quoteAll lists names for a message.
func quoteAll(names []string) string {
	const few = 30
	var quoted []string
	for _, name := range names[:min(len(names), few)] {
		quoted = append(quoted, "`"+jsonval.Excerpt([]byte(name))+"`")
	}
	if len(names) > few {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-few))
	}
	return strings.Join(quoted, ", ")
}

// textPaths lists where an object holds text, down to that depth.
func textPaths(fields jsonval.Record, prefix string, depth int) (paths []string) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		var inner jsonval.Record
		if value := fields[name]; len(value) > 0 && value[0] == '"' {
			paths = append(paths, prefix+name)
		} else if depth > 1 && json.Unmarshal(value, &inner) == nil {
			paths = append(paths, textPaths(inner, prefix+name+".", depth-1)...)
		}
	}
	return paths
}

// stepKeys gives the keys that would read a step, or "" if it does not look like one. The text of the step, if it is
// known, shows whether the observation was written after the response.
func stepKeys(step jsonval.Record, text jsonval.Value) string {
	paths := textPaths(step, "", 3)
	find := func(names []string) (path, leaf string) {
		for _, name := range names {
			for _, path := range paths {
				if leaf := path[strings.LastIndex(path, ".")+1:]; strings.EqualFold(leaf, name) {
					return path, leaf
				}
			}
		}
		return "", ""
	}
	response, responseLeaf := find(responseFields)
	observation, observationLeaf := find(observationFields)
	if response == "" || observation == "" {
		return ""
	}
	keys := []string{"observation", "before", "result", "after"}
	if bytes.Index(text, jsonval.Marshal(observationLeaf)) > bytes.Index(text, jsonval.Marshal(responseLeaf)) {
		keys = []string{"result", "after", "observation", "before"}
	}
	return fmt.Sprintf("columns.response=%s columns.%s=%s, if that is what the agent saw %s the response (if it saw it %s, "+
		"name it in columns.%s)",
		response, keys[0], observation, keys[1], keys[3], keys[2])
}

// stepsAdvice looks for a list of steps in a row, and says how to read it. To guess is to take any list of objects with text for one.
func stepsAdvice(row jsonval.Record, guess bool) string { return stepsAdviceIn(row, guess, "", 3) }

func stepsAdviceIn(fields jsonval.Record, guess bool, prefix string, depth int) string {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		var items []jsonval.Value
		var inner jsonval.Record
		switch value := fields[name]; {
		case !jsonval.LooksNested(value) || holdsTurns(value):
		case jsonval.Decode(value, &items) == nil && len(items) > 0 && json.Unmarshal(items[0], &inner) == nil:
			if keys := stepKeys(inner, items[0]); keys != "" {
				return fmt.Sprintf("`%s` is a list of steps: read it with columns.steps=%[1]s %s", prefix+name, keys)
			} else if paths := textPaths(inner, "", 3); guess && len(paths) > 1 {
				return fmt.Sprintf("if `%s` is a list of steps, set columns.steps=%[1]s, "+
					"and name two of %s in columns.observation and columns.response",
					prefix+name, quoteAll(paths))
			}
		case depth > 1 && jsonval.Decode(value, &inner) == nil:
			if advice := stepsAdviceIn(inner, guess, prefix+name+".", depth-1); advice != "" {
				return advice
			}
		}
	}
	return ""
}
