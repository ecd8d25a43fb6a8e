package serve

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/internal/ui"
)

// The limits on stop strings, each of which is looked for after every token.
const maxStops, maxStopBytes = 16, 256

// chatRequest is the body of a request for a chat completion.
type chatRequest struct {
	Request
	model                          string
	stream, streamUsage, manyCalls bool
}

// neutral gives, for each of OpenAI's parameters that heed can't honour, the value that asks for nothing. Many clients send those.
var neutral = map[string]string{
	"n": `1`, "frequency_penalty": `0`, "presence_penalty": `0`, "logit_bias": `{}`, "logprobs": `false`, "top_logprobs": `0`,
	"response_format": `{"type": "text"}`, "modalities": `["text"]`, "store": `false`, "service_tier": `"auto"`,
}

// labels are the parameters that say who is asking, and have no bearing on the reply.
var labels = []string{"user", "metadata", "safety_identifier", "prompt_cache_key"}

// parameters are a request's fields that have not been read yet, and the first fault in those that have.
type parameters struct {
	unread map[string]json.RawMessage
	fault  *apiError
}

func (p *parameters) require(ok bool, name, what string) {
	if !ok && p.fault == nil {
		p.fault = invalid(name, "invalid_value", name+" must be "+what)
	}
}

// take reads a parameter, if it is there.
func (p *parameters) take(name string, into any, what string) (given bool) {
	value, given := p.unread[name]
	delete(p.unread, name)
	p.require(!given || json.Unmarshal(value, into) == nil, name, what)
	return given
}

// number reads a parameter that must lie in a range.
func number[T int | float64](p *parameters, name string, into *T, least, most T) (given bool) {
	what := fmt.Sprintf("a number from %v to %v", least, most)
	if _, whole := any(least).(int); whole {
		what = fmt.Sprintf("a whole number from %v to %v", least, most)
	}
	given = p.take(name, into, what)
	p.require(!given || least <= *into && *into <= most, name, what)
	return given
}

// parseRequest reads a body. Every parameter is either honoured or refused.
func parseRequest(body []byte, o Options) (*chatRequest, *apiError) {
	var p parameters
	if err := json.Unmarshal(body, &p.unread); err != nil {
		return nil, invalid("", "invalid_json", "the body must be a JSON object: "+err.Error())
	}
	maps.DeleteFunc(p.unread, func(name string, value json.RawMessage) bool {
		return string(value) == "null" || slices.Contains(labels, name)
	})
	r := &chatRequest{Request: Request{Drawing: o.Drawing}, manyCalls: true}
	p.take("model", &r.model, "a name")
	p.take("chat_template_kwargs", &r.Kwargs, "an object")
	p.take("parallel_tool_calls", &r.manyCalls, "true or false")
	p.takeStream(r)
	p.takeDrawing(&r.Request)
	p.takeLimits(&r.Request)
	p.takeConversation(&r.Request)
	return r, cmp.Or(p.refuseRest(), p.fault)
}

func (p *parameters) takeStream(r *chatRequest) {
	const what = `{"include_usage": true} or false`
	var options map[string]bool
	p.take("stream", &r.stream, "true or false")
	p.take("stream_options", &options, what)
	for name, on := range options {
		p.require(name == "include_usage" || !on, "stream_options", what)
	}
	r.streamUsage = options["include_usage"]
}

func (p *parameters) takeDrawing(r *Request) {
	p.take("seed", &r.Seed, "a whole number")
	var guidance configs.Guidance
	if string(p.unread["guidance"]) == `"auto"` {
		delete(p.unread, "guidance")
		guidance, r.Guidance = configs.AutoGuidance, &guidance
	} else if number(p, "guidance", &guidance.Strength, 0, configs.MaxGuidance) {
		r.Guidance = &guidance
	}
	number(p, "temperature", &r.Temperature, 0, 2)
	number(p, "top_k", &r.TopK, 0, 1<<30)
	if given := number(p, "top_p", &r.TopP, 0, 1); given && r.TopP == 0 || r.Temperature == 0 {
		r.Drawing = Drawing{} // all greedy replies share a pass
	}
}

func (p *parameters) takeLimits(r *Request) {
	number(p, "max_tokens", &r.MaxTokens, 1, 1<<30)
	older := r.MaxTokens
	number(p, "max_completion_tokens", &r.MaxTokens, 1, 1<<30)
	p.require(older == 0 || older == r.MaxTokens, "max_tokens", "left out where max_completion_tokens differs from it")

	what := fmt.Sprintf("a string of 1 to %d bytes, or a list of up to %d of them", maxStopBytes, maxStops)
	if stop := p.unread["stop"]; stop != nil && stop[0] == '"' {
		p.unread["stop"] = fmt.Appendf(nil, "[%s]", stop)
	}
	p.take("stop", &r.Stop, what)
	unfit := func(stop string) bool { return stop == "" || len(stop) > maxStopBytes }
	p.require(len(r.Stop) <= maxStops && !slices.ContainsFunc(r.Stop, unfit), "stop", what)
}

func (p *parameters) takeConversation(r *Request) {
	const choices = `"auto" or "none": heed can't force the model to call a tool`
	messages, tools, choice := p.unread["messages"], p.unread["tools"], "auto"
	var list []json.RawMessage
	p.take("messages", &list, "a list of messages")
	p.require(len(list) > 0, "messages", "a list of at least one message")
	p.take("tool_choice", &choice, choices)
	p.require(choice == "auto" || choice == "none", "tool_choice", choices)

	const functions = `a list of {"type": "function", "function": {"name": ...}}`
	var schemas []struct {
		Type     string
		Function struct {
			Name   string
			Strict bool
		}
	}
	p.take("tools", &schemas, functions)
	for _, s := range schemas {
		p.require(s.Type == "function" && s.Function.Name != "", "tools", functions)
		p.require(!s.Function.Strict, "tools", `without "strict": true, since heed can't hold a call's arguments to their schema`)
	}
	if p.fault != nil {
		return
	}
	if choice == "none" {
		tools = nil
	}
	if chat, err := read.Chat(messages, tools); err != nil {
		p.fault = invalid("messages", "invalid_value", err.Error())
	} else {
		r.Messages, r.Tools = chat.Messages(), chat.Tools
	}
}

// refuseRest refuses the first parameter that was not read and asks for something.
func (p *parameters) refuseRest() *apiError {
	for _, name := range slices.Sorted(maps.Keys(p.unread)) {
		var got, want any
		_ = json.Unmarshal(p.unread[name], &got) // a number too large for this is not neutral either
		switch known := json.Unmarshal([]byte(neutral[name]), &want) == nil; {
		case !known:
			name = ui.Clip(name, 80)
			return invalid(name, "unsupported_parameter", "heed does not support "+name+"; leave it out")
		case !reflect.DeepEqual(got, want):
			return invalid(name, "unsupported_value", fmt.Sprintf("heed supports %s only as %s", name, neutral[name]))
		}
	}
	return nil
}

// An apiError is a failure in OpenAI's format.
type apiError struct {
	status               int
	param, code, message string
}

func invalid(param, code, message string) *apiError {
	return &apiError{http.StatusBadRequest, param, code, message}
}

func (e *apiError) body() object {
	kind := "invalid_request_error"
	if e.status == http.StatusTooManyRequests {
		kind = "rate_limit_error"
	} else if e.status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return object{"error": object{"message": e.message, "type": kind, "param": orNull(e.param), "code": e.code}}
}
