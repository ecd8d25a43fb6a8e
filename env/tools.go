package env

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Call is a use of a tool.
type Call struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"` // an object
}

// ParseCalls returns the calls that a command is the JSON of, and nil for any other command.
func ParseCalls(command string) (calls []Call) {
	if json.Unmarshal([]byte(command), &calls) != nil || len(calls) == 0 {
		return nil
	}
	for i, c := range calls {
		if c.Name == "" {
			return nil
		} else if c.Arguments == nil {
			calls[i].Arguments = json.RawMessage("{}")
		}
	}
	return calls
}

// objection returns what a model is told of an action that must not reach an environment with these tools, or "".
func objection(a Action, tools json.RawMessage) string {
	if tools == nil {
		return ""
	}
	// The environment would take a response that merely spells a list of calls for those calls.
	if a.Malformed || a.Calls == nil && ParseCalls(a.Command) != nil {
		return "Your response could not be read, and nothing was done. Write each tool call in full, in the format given, with valid JSON."
	}
	var schemas []struct {
		Name     string
		Function struct{ Name string }
	}
	_ = json.Unmarshal(tools, &schemas) // a list that can't be read offers nothing
	var names []string
	for _, s := range schemas {
		names = append(names, cmp.Or(s.Function.Name, s.Name))
	}
	for _, c := range a.Calls {
		if !slices.Contains(names, c.Name) {
			return fmt.Sprintf("There is no tool %q, and nothing was done. The tools are: %s.", c.Name, strings.Join(names, ", "))
		}
	}
	return ""
}
