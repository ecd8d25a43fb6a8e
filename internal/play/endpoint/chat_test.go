package endpoint

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/internal/testkit/apitest"
	"github.com/heed/heed/internal/testkit/golden"
)

// reasoner behaves as OpenAI's reasoning models do, and needs 100 tokens to think in.
func reasoner(r request) response {
	var limit int
	_ = json.Unmarshal(r.Fields["max_completion_tokens"], &limit)
	switch {
	case r.Fields["max_tokens"] != nil:
		return apitest.Refuse(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
	case r.Fields["temperature"] != nil:
		return apitest.Refuse(400, "Unsupported value: 'temperature'. Only the default (1) value is supported.")
	case r.Fields["strict"] != nil || r.Fields["n"] != nil:
		return apitest.Refuse(400, "Unrecognized request argument")
	case limit < 100:
		return apitest.Completion(`{"content": null}`, "length")
	}
	return echo(r)
}

func TestAReasoningModelIsAskedAsItDemands(t *testing.T) {
	c, server, notices := serve(t, reasoner)
	replies := golden.Must(c.Complete(t.Context(), chats(6), nil))
	if diff := cmp.Diff(Reply{Text: "5", Sampled: true}, replies[5]); diff != "" || server.Count() != 3+6 {
		t.Errorf("%d requests: %s", server.Count(), diff)
	}
	wantIn(t, notices, "refuses max_tokens", "refuses temperature", "reasons before it answers")

	own := chats(1)
	own[0].Strict = true
	if reply := golden.Must(c.Complete(t.Context(), own, nil))[0]; !reply.CutOff {
		t.Errorf("the user's own limit was raised: %+v", reply)
	}
	c, _, _ = serve(t, reasoner)
	own[0].Temperature = new(0.5)
	_, err := c.Complete(t.Context(), own, nil)
	wantIn(t, err, "Unsupported value: 'temperature'")
}

func TestWhatCanBeDoneWithoutIsLeftOut(t *testing.T) {
	c, _, notices := serve(t, func(r request) response {
		for name, sent := range map[string]bool{"seed": r.Fields["seed"] != nil, "response_format": r.Fields["response_format"] != nil,
			"reasoning_content": r.Messages[0].Reasoning != "", "max_tokens is too large": r.Fields["max_tokens"] != nil} {
			if sent {
				return apitest.Refuse(422, name)
			}
		}
		return echo(r)
	})
	asked := chats(1)
	asked[0].Seed, asked[0].Format, asked[0].Messages[0].Reasoning = new(int32(1)), []byte("{}"), "hm"
	if reply := golden.Must(c.Complete(t.Context(), asked, nil))[0]; reply.Text != "0" || reply.Sampled {
		t.Errorf("got %+v", reply)
	}
	wantIn(t, notices, "refuses seed", "refuses response_format", "refuses reasoning_content")
}

func TestRepliesBecomeTheTextOfALocalModel(t *testing.T) {
	written := golden.Must(newTranscript())
	const call = `<tool_call>{"name": "f", "arguments": `
	stop := func(message string) response { return apitest.Completion(message, "stop") }
	cut := func(message string) response { return apitest.Completion(message, "length") }
	for want, given := range map[string]response{
		"<think>hm</think>go<|end|>": stop(`{"content": "go", "reasoning_content": "hm"}`),
		"<think>hm":                  cut(`{"content": null, "reasoning": "hm"}`),
		"go no":                      cut(`{"content": "go no"}`),
		"go on":                      apitest.Completion(`{"content": "go on"}`, "model_length"),
		"ab<|end|>":                  stop(`{"content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]}`),
		"I won't<|end|>":             stop(`{"content": null, "refusal": "I won't"}`),
		"<|end|>":                    stop(`{"content": null}`),

		call + `{"a":1}}</tool_call><|end|>`:  apitest.Call("f", `{"a":1}`),
		call + `{}}</tool_call><|end|>`:       apitest.Call("f", ""),
		call + `{"a": 2}}</tool_call><|end|>`: stop(`{"tool_calls": [{"function": {"name": "f", "arguments": {"a": 2}}}]}`),
		call + `{}`:                           cut(`{"tool_calls": [{"function": {"name": "f", "arguments": ""}}]}`),

		"<f><|end|>":            {Status: 400, Body: `{"error": {"failed_generation": "<f>"}}`},
		"<g: h<|end|>":          apitest.Refuse(500, "Failed to parse input at pos 23: <g: h"),
		"declined: " + tooLong:  apitest.Refuse(400, "This model's maximum context length is 8 tokens"),
		"declined: " + filtered: apitest.Completion(`{"content": null}`, "content_filter"),
	} {
		c, _, _ := serve(t, func(request) response { return given })
		reply := golden.Must(c.Complete(t.Context(), chats(1), nil))[0]
		got := written.Decode(written.write(reply))
		if reply.Declined != "" {
			got = "declined: " + reply.Declined
		}
		if got != want {
			t.Errorf("%s gives %q, want %q", given.Body, got, want)
		}
	}
}
