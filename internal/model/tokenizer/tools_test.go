package tokenizer

import (
	"encoding/json"
	"testing"

	"github.com/heed/heed/data"
)

func withTools(t *testing.T, template string) *Tokenizer {
	t.Helper()
	tok, err := minimalWith(t, map[string]string{templateFile: template}).With(WithTools, "")
	if err != nil {
		t.Fatal(err)
	}
	return tok
}

const plainTurns = "  {% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}\n"

// Stored runs name this template and do not hold its text, so what it writes must not change.
func TestWithToolsWritesToolsCallsAndResults(t *testing.T) {
	chat := Chat{
		Tools: json.RawMessage(`[{"type": "function", "function": {"name": "find", "description": "Looks.", "parameters": {"type": "object",
			"properties": {"what": {"type": "string", "description": "A thing."}, "in": {"enum": ["a", 1], "default": 1},
			"ids": {"type": "array", "items": {"type": "integer"}}}, "required": ["what"]}}},
			{"name": "stop"}, {"name": "old", "parameters": {"type": {"type": "str"}}}]`),
		Messages: []data.Message{
			{Role: "user", Content: "hi"},
			{Role: "assistant", Content: "So.",
				Extra: json.RawMessage(`{"tool_calls": [{"function": {"name": "find", "arguments": {"what": "é"}}},
				{"name": "stop", "arguments": {}}]}`)},
			{Role: "tool", Content: "1"}, {Role: "tool", Content: "2"},
		},
	}
	const tools = `Call a tool with <tool_call>{"name": ..., "arguments": {...}}</tool_call>. Tools:
find(what: string /* A thing. */, in?: "a"|1 = 1, ids?: {"type": "array", "items": {"type": "integer"}}) - Looks.
stop()
old({"type": {"type": "str"}})`
	const rest = `hi[assistant]So.
<tool_call>{"name": "find", "arguments": {"what": "é"}}</tool_call>
<tool_call>{"name": "stop", "arguments": {}}</tool_call>[user]<tool_response>1</tool_response><tool_response>2</tool_response>`
	const noSystem = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}\n" + plainTurns
	for template, want := range map[string]string{plainTurns: "[system]" + tools + "[user]" + rest,
		noSystem: "[user]" + tools + "\n\n" + rest} {
		checkRender(t, withTools(t, template), chat, &want, template)
	}
}

func TestWithToolsLeavesOtherChatsAndTemplatesAlone(t *testing.T) {
	tok := withTools(t, plainTurns)
	chat := Chat{Messages: []data.Message{{Role: "user", Content: "hi"}, {Role: "tool", Content: "1"}}, Tools: json.RawMessage("[]")}
	checkRender(t, tok, chat, new("[user]hi[tool]1"), "a chat without tools")

	const own = "{% for m in messages %}{{ m.content }}{{ m.tool_calls | default([]) | tojson }}{% endfor %}"
	for _, template := range []string{own, string(tok.Files()[templateFile])} {
		if got := string(withTools(t, template).Files()[templateFile]); got != template {
			t.Errorf("a template that has tools became\n%s", got)
		}
	}
}
