package read

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/internal/jsonval"
)

// The names that a step's fields go by. Only advice uses the last two lists: whether an observation came before or after
// the response beside it is for the log's author to say.
var (
	thoughtFields  = []string{"thought", "reasoning", "reasoning_content", "thinking"}
	responseFields = []string{"raw_response", "response", "model_response", "llm_response", "model_output", "completion", "action",
		"output"}
	observationFields = []string{"observation", "obs", "state", "prompt", "input", "result", "feedback"}
)

// addSteps adds an observation and a response for each step of a log.
func (p *rowParser) addSteps(column string) error {
	value := p.at(column)
	if err := jsonval.Decode(value, &p.steps); err != nil {
		return jsonval.MustBe(column, "a list of steps", value, err)
	}
	if 2*len(p.steps) > maxTurns {
		return errTooManyTurns
	}
	p.used = append(p.used, column)
	e, seen := p.episode, ""
	for i, step := range p.steps {
		p.dropIgnored(step, column+".")
		observation, response := plainText(step.At(p.Observation)), step.At(p.Response)
		if i == 0 {
			if seen = p.opening(observation); strings.Contains(seen, strings.TrimSpace(observation)) {
				observation = ""
			}
		}
		// A step often starts from the observation that the last one ended with.
		if seen != "" && observation != "" && !strings.Contains(observation, seen) {
			seen += "\n" + observation
		} else {
			seen = cmp.Or(observation, seen)
		}
		var err error
		switch {
		case response == nil && i > 0 && i == len(p.steps)-1: // the final state
			continue
		case response == nil:
			err = missingField(step, p.Response, "columns.response")
		case seen == "" && p.Observation != "":
			err = missingField(step, p.Observation, "columns.observation")
		case seen == "" && i == 0:
			err = jsonval.Faultf("an empty prompt", "nothing comes before the first response; name the opening text in columns.prompt")
		case step.At(p.Result) == nil && p.Observation == "" && i == 0 && len(p.steps) > 1:
			err = missingField(step, p.Result, "columns.result")
		default:
			e.Turns, err = p.appendResponse(append(e.Turns, data.Turn{Role: "user", Content: seen}), step)
		}
		if err != nil {
			return fmt.Errorf("%s[%d]: %w", column, i, err)
		}
		seen = plainText(step.At(p.Result))
	}
	return nil
}

func missingField(step jsonval.Record, path, key string) error {
	return jsonval.Faultf("a missing field", "the step has nothing in %q, which %s names; its text is in %s", path, key,
		quoteAll(textPaths(step, "", 3)))
}

// plainText is text, or any other value as JSON.
func plainText(value jsonval.Value) string {
	if text, ok := jsonval.AsText(value); ok {
		return text
	}
	return string(jsonval.Marshal(value))
}

// openingColumns may hold what an agent was told before its first step.
var openingColumns = append([]string{"task", "task_description", "goal"}, promptColumns...)

// opening is the text that comes before a log's first observation, unless that repeats it.
func (p *rowParser) opening(observation string) string {
	column := cmp.Or(p.Prompt, p.row.First(openingColumns...))
	text, _ := jsonval.AsText(p.at(column))
	if strings.Contains(observation, strings.TrimSpace(text)) {
		return ""
	}
	p.used, p.episode.Instruction = append(p.used, column), strings.TrimSpace(text)
	return text
}

// appendResponse gives the response its step's flags, and its thought if it does not already hold that.
func (p *rowParser) appendResponse(turns []data.Turn, step jsonval.Record) ([]data.Turn, error) {
	value := turnsOfResponse(step.At(p.Response))
	var m jsonval.Record
	if value[0] != '{' || json.Unmarshal(value, &m) != nil || !isTurn(m) {
		m = message("assistant", jsonval.Marshal(plainText(value)))
	}
	maps.DeleteFunc(m, func(_ string, value jsonval.Value) bool { return string(value) == "null" })
	if thought, _ := jsonval.AsText(firstOf(step, thoughtFields...)); !strings.Contains(plainText(value), strings.TrimSpace(thought)) {
		m["reasoning_content"] = jsonval.Marshal(thought)
	}
	for _, name := range p.flagsIn(step) {
		m[name] = step[name]
	}
	return p.appendMessage(turns, m)
}
