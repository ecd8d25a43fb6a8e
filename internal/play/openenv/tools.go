package openenv

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/files"
)

// tools reads a list of tools, as chat templates take it. Each may also be a bare function, or as MCP describes one.
func (a *answer) tools(field string) json.RawMessage {
	type function struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Parameters  json.RawMessage `json:"parameters"`
	}
	var tools []json.RawMessage
	a.read(field, &tools, "a list of tools")
	for i, tool := range tools {
		var t struct {
			function
			Function    *function
			InputSchema json.RawMessage
			Snake       json.RawMessage `json:"input_schema"`
		}
		switch err := json.Unmarshal(tool, &t); {
		case err == nil && t.Function != nil && t.Function.Name != "":
		case err == nil && t.Name != "":
			for _, other := range []json.RawMessage{t.Snake, t.InputSchema, json.RawMessage(`{"type":"object","properties":{}}`)} {
				if t.Parameters == nil {
					t.Parameters = other
				}
			}
			tools[i] = fmt.Appendf(nil, `{"type":"function","function":%s}`, files.JSON(t.function))
		default:
			a.fault("the observation's %s[%d] is not the schema of a function with a name: %s", field, i, excerpt(tool))
		}
	}
	if len(tools) == 0 {
		return nil
	}
	return files.JSON(tools)
}

// callEach makes calls with OpenEnv's call_tool action, which takes one at a time, until the episode is done.
func (r *remote) callEach(ctx context.Context, calls []env.Call) (s env.State, err error) {
	var results []string
	var reward float64
	for i := 0; i < len(calls) && !s.Done; i++ {
		a, err := r.socket.ask(ctx, "step", map[string]any{"type": "call_tool", "tool_name": calls[i].Name,
			"arguments": calls[i].Arguments})
		if err != nil {
			return s, err
		}
		s = r.observe(a)
		if results, reward = append(results, a.result()), reward+a.reward; a.err != nil {
			return s, a.err
		}
	}
	s.Reward = reward
	return withResults(s, results, calls), nil
}

// result is the text of the answer to a call_tool. A tool's failure is for the model to read, as its arguments may be the cause.
func (a *answer) result() string {
	var failure struct {
		Kind    string `json:"error_type"`
		Message string
	}
	if a.read("error", &failure, "a tool's error") {
		if failure.Kind == "transport_error" {
			a.fault("the server could not reach its tool: %s", failure.Message)
		}
		return "Error: " + failure.Message
	}
	value := a.observation.get("result")
	var result struct{ Content []struct{ Type, Text string } }
	if json.Unmarshal(value, &result) != nil || result.Content == nil {
		return shown(value)
	}
	var texts []string
	for _, part := range result.Content {
		if part.Type == "text" {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n")
}
