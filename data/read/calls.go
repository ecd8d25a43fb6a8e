package read

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/buger/jsonparser"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/internal/jsonval"
)

// parseCalls leaves the tool calls as transformers asks for them: each a `function` with an object of arguments.
// A server too parses arguments that come as a string, which most templates would quote a second time.
func (p *rowParser) parseCalls(fields jsonval.Record) error {
	value, single := fields.Take("tool_calls"), fields.Take("function_call")
	if value == nil {
		value = single
	}
	calls, err := objectsIn(value)
	if err != nil {
		return jsonval.Faultf(jsonval.BadToolCall, "%v", jsonval.MustBe("tool_calls", "a list of calls", value, err))
	}
	for i, call := range calls {
		if ToolName(call) == "" {
			return jsonval.Faultf(jsonval.BadToolCall, "tool_calls[%d] names no function", i)
		}
		if _, kind, _, _ := jsonparser.Get(call, "function"); kind != jsonparser.Object {
			call = fmt.Appendf(nil, `{"type":"function","function":%s}`, call)
		}
		var parsed struct{ Function jsonval.Record }
		_ = json.Unmarshal(call, &parsed) // ToolName has read it
		given, arguments := parsed.Function.Get("arguments"), jsonval.Value("{}")
		if given == nil {
			given = parsed.Function.Get("parameters")
		}
		if given == nil && !p.Format1 {
			given = parsed.Function[parsed.Function.First("args", "input")]
		}
		// Text that is no object is what the model said, however wrong.
		if jsonval.Decode(given, &arguments) != nil || arguments[0] != '{' {
			arguments = given
		} else if given != nil && given[0] == '"' {
			p.note("parsed the tool calls' `arguments`, which are strings of JSON, in {rows}, as a server does before the chat template")
		}
		if calls[i], err = jsonparser.Set(call, arguments, "function", "arguments"); err != nil || !json.Valid(calls[i]) {
			return jsonval.Faultf(jsonval.BadToolCall, "tool_calls[%d] is malformed", i)
		}
	}
	if len(calls) > 0 {
		fields["tool_calls"] = jsonval.Marshal(calls)
	}
	return nil
}

// objectsIn reads a list of objects or a single one. The list, or each object, may be a string of JSON.
func objectsIn(value jsonval.Value) ([]jsonval.Value, error) {
	var whole jsonval.Value
	var objects []jsonval.Value
	if err := jsonval.Decode(value, &whole); err != nil || whole == nil {
		return nil, err
	}
	if json.Unmarshal(whole, &objects) != nil {
		objects = []jsonval.Value{whole}
	}
	for i, object := range objects {
		var parsed jsonval.Value
		if err := jsonval.Decode(object, &parsed); err != nil || parsed == nil || parsed[0] != '{' {
			return nil, cmp.Or(err, errors.New("not an object"))
		}
		objects[i] = slices.Clip(parsed)
	}
	return objects, nil
}

// ToolName is the function's name in a tool call or a schema, or "".
func ToolName(tool []byte) string {
	var named struct {
		Name     string
		Function struct{ Name string }
	}
	if json.Unmarshal(tool, &named) != nil {
		return ""
	}
	return cmp.Or(named.Function.Name, named.Name)
}

var callTags = regexp.MustCompile(`\s*</?tool_call>\s*|\s*` + "```" + `(?:json)?\s*`)

// splitCalls parts the value of a turn whose role says that it is a call into the calls, and the reasoning and text
// around them. LLaMA-Factory writes all three in one string.
func splitCalls(value string) (text string, calls []jsonval.Value) {
	const mostTries = 200 // each may read to the end
	thought, rest := "", value
	if i := strings.LastIndex(value, "</think>"); i >= 0 {
		thought, rest = value[:i+len("</think>")], value[i+len("</think>"):]
	}
	for range mostTries {
		i := strings.IndexAny(rest, "{[")
		if i < 0 {
			break
		}
		var found jsonval.Value
		in := json.NewDecoder(strings.NewReader(rest[i:]))
		_ = in.Decode(&found) // anything else is text
		if objects, _ := objectsIn(found); len(objects) > 0 && ToolName(objects[0]) != "" {
			text, calls, rest = text+rest[:i], append(calls, objects...), rest[i+int(in.InputOffset()):]
		} else {
			text, rest = text+rest[:i+1], rest[i+1:]
		}
	}
	return strings.TrimSpace(thought + callTags.ReplaceAllString(text+rest, "\n")), calls
}

var onlyThought = regexp.MustCompile(`(?s)^\s*(?:<think>.*</think>\s*)?$`)

// continues reports whether two turns are one response that a log has written in pieces: calls, and whatever comes just
// before them, or reasoning and then text. Left apart, they would teach the model to end its turn before it acts.
func (p *rowParser) continues(a, b data.Turn) bool {
	if !a.IsResponse() || !b.IsResponse() {
		return false
	}
	return b.Calls() != nil && !p.CallsApart || a.Calls() == nil && onlyThought.MatchString(a.Content)
}

// joinResponses makes one turn of two. A piece that is not trained stays so, as masked text. A call can't be masked
// by itself, so one that is not trained leaves the whole turn as context.
func (p *rowParser) joinResponses(a, b data.Turn) data.Turn {
	joined, fields := data.Turn{Role: "assistant", Trained: a.Trained || b.Trained}, jsonval.Record{}
	var text, reasoning maskedText
	var calls []jsonval.Value
	for _, t := range []data.Turn{a, b} {
		var extra jsonval.Record
		var own []jsonval.Value
		_ = jsonval.Decode(t.Extra, &extra) // it was written here
		_ = jsonval.Decode(extra.Take("tool_calls"), &own)
		if calls = append(calls, own...); own != nil && !t.Trained && joined.Trained {
			joined.Trained = false
			p.note("left a whole turn of {rows} as context, since a call in it is marked as not to be trained")
		}
		thought, _ := jsonval.AsText(extra.Take("reasoning_content"))
		reasoning.addParagraph(data.Turn{Content: thought, Trained: t.Trained})
		text.addParagraph(t)
		maps.Copy(fields, extra)
	}
	if joined.Trained && reasoning.masked != nil {
		text = reasoning.asThought(text)
	} else if len(reasoning.text) > 0 {
		fields["reasoning_content"] = jsonval.Marshal(string(reasoning.text))
	}
	if calls != nil {
		fields["tool_calls"] = jsonval.Marshal(calls)
	}
	if joined.Content, joined.Masked = string(text.text), text.masked; len(fields) > 0 {
		joined.Extra = jsonval.Marshal(fields)
	}
	settleMask(&joined)
	return joined
}
