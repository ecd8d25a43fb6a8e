package serve

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// object is a JSON object in a response.
type object = map[string]any

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// A completion writes one reply to its client, whole or as server-sent events.
type completion struct {
	*chatRequest
	w         http.ResponseWriter
	id        string
	created   int64
	streaming bool // an event has been sent, so the status can no longer tell of a failure
}

func (c *completion) send(ctx context.Context, reply *Reply) error {
	result, err := reply.Write(ctx, func(piece string) error {
		if !c.stream {
			return nil
		}
		return c.delta(object{"content": piece}, "")
	})
	if err != nil {
		return err
	}
	if !c.manyCalls {
		result.Calls = result.Calls[:min(len(result.Calls), 1)]
	}
	message, reason := result.Message(), "stop"
	if result.CutOff {
		reason = "length"
	} else if result.Calls != nil {
		reason = "tool_calls"
	}
	usage := object{
		"prompt_tokens": result.PromptTokens, "completion_tokens": result.Tokens, "total_tokens": result.PromptTokens + result.Tokens,
		"prompt_tokens_details": object{"cached_tokens": result.CachedTokens},
	}
	if c.stream {
		return c.endStream(message.ToolCalls, reason, usage)
	}
	whole := c.envelope("chat.completion", object{"index": 0, "message": message, "logprobs": nil, "finish_reason": reason})
	whole["usage"] = usage
	writeJSON(c.w, http.StatusOK, whole)
	return nil
}

// A Message is a reply as OpenAI's API writes it, and as it comes back in the next request.
type Message struct {
	Role      string     `json:"role"`
	Content   any        `json:"content"` // text, or null if there are only calls
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
}

// A ToolCall is a call in a [Message].
type ToolCall struct {
	Index    *int   `json:"index,omitempty"` // only in a stream
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// Message gives each of the result's calls a new id, of the nine letters and digits that Mistral's template insists on.
func (r Result) Message() Message {
	m := Message{Role: "assistant", Content: r.Text}
	for _, call := range r.Calls {
		written := ToolCall{ID: rand.Text()[:9], Type: "function"}
		written.Function.Name, written.Function.Arguments = call.Name, string(call.Arguments)
		m.Content, m.ToolCalls = orNull(r.Text), append(m.ToolCalls, written)
	}
	return m
}

func (c *completion) endStream(calls []ToolCall, reason string, usage object) error {
	for i, call := range calls {
		call.Index = &i
		if err := c.delta(object{"tool_calls": []ToolCall{call}}, ""); err != nil {
			return err
		}
	}
	if err := c.delta(object{}, reason); err != nil {
		return err
	}
	if c.streamUsage {
		last := c.envelope("chat.completion.chunk")
		last["usage"] = usage
		if err := c.event(last); err != nil {
			return err
		}
	}
	_, err := fmt.Fprint(c.w, "data: [DONE]\n\n")
	return err
}

func (c *completion) envelope(kind string, choices ...object) object {
	return object{"id": c.id, "object": kind, "created": c.created, "model": c.model, "choices": append([]object{}, choices...)}
}

func (c *completion) delta(delta object, reason string) error {
	if !c.streaming {
		c.w.Header().Set("Content-Type", "text/event-stream")
		c.w.Header().Set("Cache-Control", "no-cache")
		c.streaming, delta["role"] = true, "assistant"
	}
	choice := object{"index": 0, "delta": delta, "logprobs": nil, "finish_reason": orNull(reason)}
	return c.event(c.envelope("chat.completion.chunk", choice))
}

func (c *completion) event(value object) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	limitWrite(c.w)
	if _, err := fmt.Fprintf(c.w, "data: %s\n\n", text); err != nil {
		return err
	}
	return http.NewResponseController(c.w).Flush()
}

func (c *completion) fail(e *apiError) {
	if c.streaming {
		_ = c.event(e.body()) // the client may be gone
	} else {
		writeError(c.w, e)
	}
}

// limitWrite keeps a client that has stopped reading from holding its place for ever.
func limitWrite(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(clientTimeout)) // if the connection is gone, the write says so
}

func writeJSON(w http.ResponseWriter, status int, value object) {
	limitWrite(w)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // there is nobody to tell that the client is gone
}

func writeError(w http.ResponseWriter, e *apiError) { writeJSON(w, e.status, e.body()) }
