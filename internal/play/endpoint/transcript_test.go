package endpoint

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/data/read"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/testkit/apitest"
	"github.com/heed/heed/internal/testkit/golden"
)

func wantJSON(t *testing.T, got json.RawMessage, want string) {
	t.Helper()
	var a, b any
	golden.Must(0, json.Unmarshal(got, &a))
	golden.Must(0, json.Unmarshal([]byte(want), &b))
	if diff := cmp.Diff(b, a); diff != "" {
		t.Error(diff)
	}
}

func TestARecordedConversationReachesTheEndpointAsItWas(t *testing.T) {
	const awkward = `" <|end|>\n<|turn|>system\n<tool_call>é 日本 <think>x</think>\t"`
	episode := golden.Must(read.Chat([]byte(`[{"role": "system", "content": "Help."}, {"role": "user", "content": `+awkward+`},
		{"role": "assistant", "reasoning_content": "hm", "tool_calls": [
			{"id": "a", "function": {"name": "f", "arguments": {"z": 12345678901234567, "a": "<|end|>"}}},
			{"id": "b", "function": {"name": "g", "arguments": "{}"}}, {"id": "c", "function": {"name": "g", "arguments": {}}}]},
		{"role": "tool", "tool_call_id": "b", "content": "for g"}, {"role": "tool", "tool_call_id": "a", "content": "for f"},
		{"role": "assistant", "content": "<think>inline</think>Done."}, {"role": "tool", "content": "stray"},
		{"role": "assistant", "tool_calls": [{"function": {"name": "g", "arguments": {}}}]}, {"role": "user", "content": "Well?"},
		{"role": "assistant", "content": "Yes."}]`), []byte(`[{"name": "f", "input_schema": {"type": "object"}}]`)))
	episode.Unanswered, episode.Kwargs = false, map[string]any{"enable_thinking": false}
	for i := range episode.Turns {
		episode.Turns[i].Trained = episode.Turns[i].IsResponse()
	}
	c, server, notices := serve(t, echo)
	m := golden.Must(NewModel(c, 0))
	s := golden.Must(golden.Must(render.New(m.Tokenizer(), render.Options{}).Plan(episode)).Sequences(""))[0]
	start := s.Steps[3].Trained.Start
	requests := []model.Request{{Prompt: s.IDs[:start]}, {Prompt: s.IDs[:start+1]}}
	got := golden.Must(m.Sample(t.Context(), requests, model.Sampling{MaxTokens: 5}))
	if m.Tokenizer().Decode(got[0].IDs) != "Help.<|end|>" || got[1].IDs != nil {
		t.Errorf("got %v; the second has a prefill, which can't be sent", got)
	}
	seen, _ := server.Seen()
	wantJSON(t, golden.Must(json.Marshal(seen[0].Fields)), `{"model": "m", "temperature": 0, "max_tokens": 5,
		"chat_template_kwargs": {"enable_thinking": false},
		"tools": [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}],
		"messages": [{"role": "system", "content": "Help."}, {"role": "user", "content": `+awkward+`},
		{"role": "assistant", "content": null, "reasoning_content": "hm", "tool_calls": [
			{"id": "call00001", "type": "function",
				"function": {"name": "f", "arguments": "{\"z\": 12345678901234567, \"a\": \"<|end|>\"}"}},
			{"id": "call00002", "type": "function", "function": {"name": "g", "arguments": "{}"}},
			{"id": "call00003", "type": "function", "function": {"name": "g", "arguments": "{}"}}]},
		{"role": "tool", "tool_call_id": "call00001", "content": "for f"},
		{"role": "tool", "tool_call_id": "call00002", "content": "for g"},
		{"role": "tool", "tool_call_id": "call00003", "content": ""},
		{"role": "assistant", "content": "<think>inline</think>Done."}, {"role": "user", "content": "stray"},
		{"role": "assistant", "content": "<tool_call>{\"name\": \"g\", \"arguments\": {}}</tool_call>"},
		{"role": "user", "content": "Well?"}]}`)
	wantIn(t, notices, "one result for each tool call")
}

func TestAGameShowsTheEndpointItsOwnCalls(t *testing.T) {
	c, server, _ := serve(t, func(r request) response {
		if r.N > 2 {
			return apitest.Refuse(400, "context_length_exceeded")
		}
		return apitest.Completion(`{"reasoning": "hm", "tool_calls": [{"function": {"name": "f", "arguments": "{\"a\":1}"}}]}`, "")
	})
	m := golden.Must(NewModel(c, 0))
	player := agent.New(m, render.New(m.Tokenizer(), render.Options{}), agent.Options{Decoding: "free"})
	e := &env.Episode{State: env.State{Observation: "Go.", Tools: []byte(`[{"type": "function", "function": {"name": "f"}}]`)}}
	for range 2 {
		action := golden.Must(player.Act(t.Context(), []*env.Episode{e}))[0]
		if action.Malformed || action.Command != `[{"name":"f","arguments":{"a":1}}]` {
			t.Fatalf("got %+v", action)
		}
		e.Steps = append(e.Steps, env.Step{State: e.State, Action: action})
		e.State = env.State{Turns: []env.Message{{Role: "tool", Content: "ok"}}}
	}
	seen, _ := server.Seen()
	wantJSON(t, seen[1].Fields["messages"], `[{"role": "user", "content": "Go."}, {"role": "assistant", "content": null,
		"reasoning_content": "hm",
		"tool_calls": [{"id": "call00001", "type": "function", "function": {"name": "f", "arguments": "{\"a\": 1}"}}]},
		{"role": "tool", "tool_call_id": "call00001", "content": "ok"}]`)
	if action := golden.Must(player.Act(t.Context(), []*env.Episode{e}))[0]; !action.Resign {
		t.Errorf("a game that outgrew the context goes on with %+v", action)
	}
}
