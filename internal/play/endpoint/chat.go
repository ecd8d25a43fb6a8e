package endpoint

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/buger/jsonparser"
)

// A Chat is a request for a chat completion.
type Chat struct {
	Messages []Message       `json:"messages"`
	Tools    json.RawMessage `json:"tools,omitempty"`
	Kwargs   json.RawMessage `json:"chat_template_kwargs,omitempty"`
	Format   json.RawMessage `json:"response_format,omitempty"` // left out if the endpoint refuses it

	Temperature *float64 `json:"temperature,omitempty"`
	TopP        float64  `json:"top_p,omitempty"`
	TopK        int      `json:"top_k,omitempty"`
	Seed        *int32   `json:"seed,omitempty"`
	MaxTokens   int      `json:"max_tokens,omitempty"`
	// Strict says that MaxTokens is the user's own, and so holds even for a model that needs more to reason in.
	Strict bool `json:"strict,omitempty"`
}

// A Message is a turn as the API takes it.
type Message struct {
	Role      string     `json:"role"`
	Content   any        `json:"content"` // text, or null beside calls
	Reasoning string     `json:"reasoning_content,omitempty"`
	Calls     []toolCall `json:"tool_calls,omitempty"`
	CallID    string     `json:"tool_call_id,omitempty"`
}

type toolCall struct {
	ID       string   `json:"id"`
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"` // a string of JSON, though some servers reply with the object itself
}

// A Reply is a model's answer to a [Chat].
type Reply struct {
	Text, Reasoning string
	Calls           []function
	CutOff          bool   // by the limit on tokens
	Sampled         bool   // at the endpoint's own temperature, since it refuses 0
	Declined        string // why there is no answer to this one prompt, if there is none
}

// A dialect is what an endpoint has shown of itself so far.
type dialect struct {
	noSeed, noReasoning, noFormat, noTemperature bool
	newLimit                                     bool // it wants max_completion_tokens, which older servers would silently ignore
	reasons                                      bool // before it answers, and that counts towards the limit
}

// reasoningTokens is added to the limit of a model that reasons.
const reasoningTokens = 8192

// body is the request in the dialect.
func (d dialect) body(model string, chat Chat) any {
	if d.reasons && !chat.Strict && chat.MaxTokens > 0 {
		chat.MaxTokens += reasoningTokens
	}
	chat.Messages, chat.Strict = slices.Clone(chat.Messages), false
	if d.noReasoning {
		for i := range chat.Messages {
			chat.Messages[i].Reasoning = ""
		}
	}
	if d.noSeed {
		chat.Seed = nil
	}
	if d.noFormat {
		chat.Format = nil
	}
	if d.noTemperature {
		chat.Temperature = nil
	}
	limit := 0
	if d.newLimit {
		limit, chat.MaxTokens = chat.MaxTokens, 0
	}
	return struct {
		Model string `json:"model"`
		Chat
		Limit int `json:"max_completion_tokens,omitempty"`
	}{model, chat, limit}
}

// adapt gives up one thing that a refusal names and the chat can do without. It returns a notice of that, or "" if there is none.
// An error may quote the whole request, so what would change the results most is given up last.
func (d *dialect) adapt(chat Chat, r *refusal) (notice string) {
	reasoned := slices.ContainsFunc(chat.Messages, func(m Message) bool { return m.Reasoning != "" })
	switch {
	case !d.newLimit && chat.MaxTokens > 0 && r.mentions("max_tokens"):
		d.newLimit = true
		return "refuses max_tokens, so it is sent max_completion_tokens"
	case !d.noFormat && chat.Format != nil && r.mentions("response_format", "json_schema"):
		d.noFormat = true
		return "refuses response_format, so only the prompt says how to answer"
	case !d.noSeed && chat.Seed != nil && r.mentions("seed"):
		d.noSeed = true
		return "refuses seed, so what it samples can't be repeated"
	case !d.noReasoning && reasoned && r.mentions("reasoning_content"):
		d.noReasoning = true
		return "refuses reasoning_content, so it is not shown the reasoning of earlier steps"
	// Such a model samples at 1. Any other temperature but 0 is one that the user has asked for.
	case !d.noTemperature && chat.Temperature != nil && (*chat.Temperature == 0 || *chat.Temperature == 1) && r.mentions("temperature"):
		d.noTemperature = true
		return "refuses temperature, so its responses are sampled, and may differ by chance alone"
	}
	return ""
}

// Complete says how many requests the chats take, and gets the reply to each. progress may be nil.
func (c *Client) Complete(ctx context.Context, chats []Chat, progress func(done, total int)) ([]Reply, error) {
	expect(c, chats)
	if err := c.Announce(); err != nil {
		return nil, err
	}
	return c.complete(ctx, chats, progress)
}

func (c *Client) complete(ctx context.Context, chats []Chat, progress func(done, total int)) ([]Reply, error) {
	replies, err := askAll(ctx, c, chats, c.sendChat, progress)
	for _, r := range replies {
		if c.sampled = c.sampled || r.Sampled; r.Declined != "" {
			c.declined[r.Declined]++
		}
	}
	return replies, err
}

// sendChat goes on changing the request for as long as the endpoint's refusals say how. Only a change that led to an answer is kept.
func (c *Client) sendChat(ctx context.Context, chat Chat) (reply Reply, keep bool, err error) {
	var d dialect
	var notices []string
	for c.locked(func() { d = c.dialect }); ; {
		var got completion
		err := c.call(ctx, chatRoute, d.body(c.model, chat), &got)
		if refused, ok := errors.AsType[*refusal](err); ok {
			switch reply = refused.reply(); {
			case chat.MaxTokens > 0 && (reply.Declined == tooLong || refused.aboutLimit()):
				chat.MaxTokens = 0 // the model's own limit is the lower
				continue
			case reply.Declined != "":
				return reply, false, nil
			case reply.Text != "":
				c.locked(func() { c.answered++ })
				c.once(fmt.Sprint(c, " can't parse some of its model's responses. They are scored as it quotes them, and as not cut off"))
				return reply, true, nil
			case refused.isInvalid():
				if notice := d.adapt(chat, refused); notice != "" {
					notices = append(notices, notice)
					continue
				}
			}
		}
		if err != nil {
			return reply, false, err
		} else if len(got.Choices) == 0 {
			return reply, false, fmt.Errorf("%s answered with no choices; check that it is a chat model", c)
		}
		reply, reasoned := got.reply()
		again := reasoned && reply.CutOff && !d.reasons && !chat.Strict && chat.MaxTokens > 0
		if d.reasons = d.reasons || reasoned; again {
			notices = append(notices, fmt.Sprintf("reasons before it answers, so it may take %d more tokens", reasoningTokens))
		}
		c.locked(func() {
			c.dialect, c.answered = c.dialect.and(d), c.answered+1
			c.usage = usage{c.usage.Prompt + got.Usage.Prompt, c.usage.Completion + got.Usage.Completion}
		})
		for _, notice := range notices {
			c.once(fmt.Sprint(c, " ", notice))
		}
		if reply.Sampled = d.noTemperature && chat.Temperature != nil && *chat.Temperature == 0; !again {
			return reply, true, nil
		}
	}
}

// and adds what another request has learnt meanwhile.
func (d dialect) and(e dialect) dialect {
	return dialect{d.noSeed || e.noSeed, d.noReasoning || e.noReasoning, d.noFormat || e.noFormat, d.noTemperature || e.noTemperature,
		d.newLimit || e.newLimit, d.reasons || e.reasons}
}

// The reasons for which one prompt gets no answer, where others may.
const (
	tooLong  = "too long for its context"
	filtered = "stopped by its content filter"
)

func (r *refusal) isInvalid() bool {
	return r.status == http.StatusBadRequest || r.status == http.StatusUnprocessableEntity
}

// aboutLimit reports whether the limit on tokens is refused for its size, and not for its name.
func (r *refusal) aboutLimit() bool {
	return r.isInvalid() && r.mentions("max_tokens", "max_completion_tokens", "max_new_tokens") &&
		r.mentions("too large", "at most", "less than", "maximum", "range", "must be <")
}

// reply is what a refusal means for its prompt, if it is about that prompt alone.
func (r *refusal) reply() Reply {
	// Groq and llama-server fail where they can't parse what the model wrote, and quote it. That is the model's fault, and is scored.
	written, _ := jsonparser.GetString(r.body, "error", "failed_generation")
	if message, _ := jsonparser.GetString(r.body, "error", "message"); strings.HasPrefix(message, "Failed to parse input at pos") {
		_, written, _ = strings.Cut(message, ": ")
		written = cmp.Or(written, " ")
	}
	switch {
	case r.status == http.StatusRequestEntityTooLarge, r.isInvalid() && r.mentions("context_length", "context length", "context size",
		"context window", "prompt is too long", "input token count"):
		return Reply{Declined: tooLong}
	case r.isInvalid() && r.mentions("content_filter", "content_policy", "invalid_prompt"):
		return Reply{Declined: filtered}
	}
	return Reply{Text: written}
}

// A completion is the API's response.
type completion struct {
	Choices []struct {
		Message struct {
			Content          json.RawMessage // text, null, or a list of parts
			Refusal          string
			Reasoning        string
			ReasoningContent string     `json:"reasoning_content"`
			Calls            []toolCall `json:"tool_calls"`
		}
		Finish string `json:"finish_reason"`
	}
	Usage struct {
		usage
		Details struct {
			Reasoning int `json:"reasoning_tokens"`
		} `json:"completion_tokens_details"`
	}
}

// reply reads the first choice, and reports whether the model reasoned, in the open or not.
func (c *completion) reply() (r Reply, reasoned bool) {
	m, finish := c.Choices[0].Message, c.Choices[0].Finish
	var parts []struct{ Type, Text string }
	if json.Unmarshal(m.Content, &r.Text) != nil {
		_ = json.Unmarshal(m.Content, &parts) // anything else says nothing
	}
	for _, part := range parts {
		if part.Type == "text" {
			r.Text += part.Text
		}
	}
	r.Text, r.Reasoning = cmp.Or(r.Text, m.Refusal), cmp.Or(m.ReasoningContent, m.Reasoning)
	r.CutOff = finish == "length" || finish == "model_length" // the latter is Mistral's, at the end of the context
	for _, call := range m.Calls {
		r.Calls = append(r.Calls, call.Function)
	}
	if finish == "content_filter" {
		r.Declined = filtered
	}
	// A model that hides its reasoning, and does not count it either, can still be seen to spend its limit on nothing.
	return r, r.Reasoning != "" || c.Usage.Details.Reasoning > 0 || r.CutOff && r.Text == "" && r.Calls == nil
}
