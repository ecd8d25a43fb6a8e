package tokenizer

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/heed/heed/data"
)

// WithTools stands, in place of a template's text, for the model's own template with tools added if it has none.
const WithTools = "with_tools"

// toolsPrelude rewrites a chat's tools, calls and results as plain turns for the template that follows it. The two make
// one ordinary Jinja template, which transformers and servers run as heed does.
//
//go:embed with_tools.jinja
var toolsPrelude string

// callsPrelude is enough for a template that shows tools and their results, and only leaves out the calls, as SmolLM3's does.
//
//go:embed with_calls.jinja
var callsPrelude string

// ToolSupport says what a chat template does with tools.
type ToolSupport struct {
	Shown   bool // the prompt names the tools
	Written bool // a response's tool_calls are written out
	Tagged  bool // calls stand between <tool_call> tags, as Qwen's do, and not bare, as Llama's
}

// ToolSupport tries the template, with these variables, on a chat that has one tool.
func (t *Tokenizer) ToolSupport(kwargs map[string]any) (s ToolSupport) {
	const (
		tools = `[{"type":"function","function":{"name":"offered_tool","description":"","parameters":{"type":"object","properties":{}}}}]`
		calls = `{"tool_calls":[{"id":"000000001","type":"function","function":{"name":"called_tool","arguments":{}}}]}`
	)
	system, user := data.Message{Role: "system", Content: "!"}, data.Message{Role: "user", Content: "?"}
	call := data.Message{Role: "assistant", Extra: json.RawMessage(calls)}
	// One template shows tools only in a system prompt that it is given, and another refuses a system prompt, or the call.
	for _, messages := range [][]data.Message{{user}, {user, call}, {system, user}, {system, user, call}} {
		text, _ := t.Render(Chat{Messages: messages, Tools: json.RawMessage(tools), Kwargs: kwargs})
		s.Shown = s.Shown || strings.Contains(text, "offered_tool")
		s.Written = s.Written || strings.Contains(text, "called_tool")
		s.Tagged = s.Tagged || strings.Contains(text, "<tool_call>")
	}
	return s
}

// templateWithTools returns the text that [WithTools] stands for, or "" if the template writes calls already or does not run.
func (t *Tokenizer) templateWithTools() string {
	const instructions = "the system's words"
	user, support := data.Message{Role: "user", Content: "?"}, t.ToolSupport(nil)
	if _, err := t.Render(Chat{Messages: []data.Message{user}}); err != nil || t.chat.toolUse != nil || support.Written {
		return ""
	}
	const result = "the tool's words"
	text, _ := t.Render(Chat{Messages: []data.Message{user, {Role: "assistant", Content: "!"}, {Role: "tool", Content: result}}})
	if support.Shown && support.Tagged && strings.Contains(text, result) {
		return callsPrelude + t.chat.plain.source
	}
	text, _ = t.Render(Chat{Messages: []data.Message{{Role: "system", Content: instructions}, user}})
	return fmt.Sprintf("{%%- set heed_has_system_role = %t %%}\n", strings.Contains(text, instructions)) + toolsPrelude +
		t.chat.plain.source
}
