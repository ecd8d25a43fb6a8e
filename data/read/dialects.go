package read

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/data/internal/jsonval"
)

// This file puts other services' messages in the form of OpenAI's chat completions, which is what chat templates take.

// itemTypes are those of the items in OpenAI's Responses that have no role.
var itemTypes = []string{"reasoning", "function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output"}

func typeOf(fields jsonval.Record) string {
	kind, _ := jsonval.AsText(fields["type"])
	return kind
}

// isMessage reports whether an object is a turn in any form that [rowParser.translate] knows.
func isMessage(fields jsonval.Record) bool {
	kind := typeOf(fields)
	return isTurn(fields) || among(kind, itemTypes) && fields.First("summary", "call_id", "arguments") != "" ||
		roleOf(kind) != "" && fields.First("content", "data", "message") != "" || isPair(fields) ||
		fields.First(roleFields...) != "" && fields.First("system_prompt") != ""
}

// isPair recognises ms-swift's ShareGPT, in which an item is a whole exchange.
func isPair(fields jsonval.Record) bool {
	return fields.First("human", "user") != "" && fields["assistant"] != nil && fields.First(roleFields...) == ""
}

func message(role string, content jsonval.Value) jsonval.Record {
	m := jsonval.Record{"role": jsonval.Marshal(role)}
	if content != nil {
		m["content"] = content
	}
	return m
}

// translate gives the messages that one stands for. Most stand for themselves.
func (p *rowParser) translate(m jsonval.Record) ([]jsonval.Record, error) {
	if m.First(roleFields...) == "" {
		// LangChain and several loggers wrap a message, and give its role as the type.
		var inner jsonval.Record
		if name := m.First("data", "message"); json.Unmarshal(m[name], &inner) == nil {
			delete(m, name)
			maps.DeleteFunc(inner, func(_ string, value jsonval.Value) bool { return string(value) == "null" })
			maps.Copy(m, inner)
		}
	}
	switch kind := typeOf(m); {
	case m.First(roleFields...) != "":
	case isPair(m):
		asked := message("user", m.Take("human", "user"))
		maps.Copy(m, message("assistant", m.Take("assistant")))
		return []jsonval.Record{asked, m}, nil
	case among(kind, itemTypes):
		return p.fromItem(kind, m), nil
	case roleOf(kind) != "":
		m["role"] = m.Take("type")
	case kind != "":
		return nil, jsonval.Faultf("an unknown kind of item",
			"an item of type %q is neither a message, reasoning, a function's call nor its output, "+
				"and a chat template has no place for it", jsonval.Excerpt([]byte(kind)))
	}
	spelling, _ := jsonval.AsText(m[m.First(roleFields...)])
	role, field := roleOf(spelling), m.First(contentFields...)
	switch {
	case field == "" && role == "system" && m["system_prompt"] != nil:
		m["content"] = m.Take("system_prompt")
	case role == callRole && field != "" && m[field][0] == '"' && m["tool_calls"] == nil:
		if _, err := objectsIn(m[field]); err == nil {
			break
		}
		value, _ := jsonval.AsText(m[field])
		text, calls := splitCalls(value)
		if calls == nil {
			return nil, jsonval.Faultf(jsonval.BadToolCall,
				"the %s turn's `%s` holds no call such as {\"name\": ..., \"arguments\": ...}: %s",
				spelling, field, jsonval.Excerpt(m[field]))
		}
		m["tool_calls"], m[field] = jsonval.Marshal(calls), jsonval.Marshal(text)
	}
	if err := masksAsParts(m); err != nil {
		return nil, err
	}
	return p.splitParts(m, role), nil
}

// fromItem translates an item of OpenAI's Responses.
func (p *rowParser) fromItem(kind string, item jsonval.Record) []jsonval.Record {
	m := message("assistant", nil)
	switch {
	case strings.HasSuffix(kind, "_output"):
		return []jsonval.Record{resultOf(item)}
	case kind != "reasoning":
		m["tool_calls"] = jsonval.Marshal([]jsonval.Value{callOf(item)})
	default:
		var texts []string
		parts := recordsIn(item["content"])
		if parts == nil {
			parts = recordsIn(item["summary"])
		}
		for _, part := range parts {
			text, _ := jsonval.AsText(part.Get("text"))
			texts = append(texts, text)
		}
		if strings.Join(texts, "") == "" {
			p.note(noteHidden)
			return nil
		}
		m["reasoning_content"] = jsonval.Marshal(strings.Join(texts, "\n\n"))
	}
	for _, name := range append(p.flagsIn(item), item.Find("status")...) {
		m[name] = item[name]
	}
	return []jsonval.Record{m}
}

const noteHidden = "left out the reasoning of {rows} that the service has encrypted or withheld"

// masksAsParts turns the masks that a turn has beside its text into parts of its content.
func masksAsParts(m jsonval.Record) error {
	var parts []jsonval.Value
	changed := false
	for _, half := range []struct {
		kind            string
		fields, details []string
	}{
		{"reasoning", []string{"reasoning_content"}, []string{"reasoning_training_detail", "reasoning_train_detail"}},
		{"text", contentFields, []string{"train_detail", "training_detail"}},
	} {
		value, name := m[m.First(half.fields...)], m.First(half.details...)
		var own []jsonval.Value
		switch detail := m.Take(name); {
		case detail != nil && string(detail) != "[]":
			var err error
			if own, err = detailAsParts(name, detail, value, half.kind); err != nil {
				return err
			}
		case half.kind == "reasoning" && len(value) > 0 && value[0] == '[':
			for _, part := range recordsIn(value) {
				part["type"] = jsonval.Marshal(half.kind)
				own = append(own, jsonval.Marshal(part))
			}
		case half.kind == "reasoning" || !changed || value == nil:
			continue
		case json.Unmarshal(value, &own) != nil:
			own = []jsonval.Value{value}
		}
		m.Take(half.fields...)
		parts, changed = append(parts, own...), true
	}
	if changed {
		m["content"] = jsonval.Marshal(append([]jsonval.Value{}, parts...))
	}
	return nil
}

// The types of the parts that are a tool's call or its result, as Anthropic, OpenTelemetry, Gemini, Bedrock and Vercel write them.
var (
	callPart   = regexp.MustCompile(`^(?:\w+_)?(?:tool[_-]?(?:use|Use|call)|function_?[cC]all)$`)
	resultPart = regexp.MustCompile(`^(?:\w+_)?(?:tool[_-]?(?:[rR]esult|call_response)|function_?[rR]esponse)$`)
)

// splitParts gives each call and result among a message's parts a message of its own. The calls are joined again later.
func (p *rowParser) splitParts(m jsonval.Record, role string) (messages []jsonval.Record) {
	field := m.First(contentFields...)
	var parts, pending []jsonval.Value
	if field == "" || m[field][0] != '[' || json.Unmarshal(m[field], &parts) != nil || len(parts) == 0 {
		return []jsonval.Record{m}
	}
	// The message's other fields go to the first that is made of it, and its flags to all.
	like := func() jsonval.Record {
		next := maps.Clone(m)
		delete(next, field)
		m.Take("tool_calls")
		m.Take("reasoning_content", "reasoning", "thinking")
		return next
	}
	flush := func() {
		if pending != nil {
			next := like()
			next[field], pending = jsonval.Marshal(pending), nil
			messages = append(messages, next)
		}
	}
	for _, raw := range parts {
		switch kind, part := unwrapPart(raw); {
		case role == "assistant" && callPart.MatchString(kind) && part.First("name", "toolName") != "":
			flush()
			next := like()
			next["tool_calls"] = jsonval.Marshal([]jsonval.Value{callOf(part)})
			for _, name := range p.flagsIn(part) {
				next[name] = part[name]
			}
			messages = append(messages, next)
		case resultPart.MatchString(kind):
			flush()
			messages = append(messages, resultOf(part))
		case kind == "redacted_thinking":
			p.note(noteHidden)
		case among(kind, []string{"blob", "uri", "inlineData", "inline_data", "fileData", "file_data"}):
			p.note(noteMedia)
			pending = append(pending, jsonval.Marshal(""))
		case string(part["thought"]) == "true": // Gemini's reasoning
			part["type"] = jsonval.Marshal("reasoning")
			pending = append(pending, jsonval.Marshal(part))
		default:
			pending = append(pending, raw)
		}
	}
	flush()
	return messages
}

// unwrapPart gives a part's type and fields. A part with no type may be an object under the type's name.
func unwrapPart(raw jsonval.Value) (kind string, part jsonval.Record) {
	if json.Unmarshal(raw, &part) != nil || typeOf(part) != "" {
		return typeOf(part), part
	}
	for _, name := range slices.Sorted(maps.Keys(part)) {
		var inner jsonval.Record
		if json.Unmarshal(part[name], &inner) == nil && inner != nil && part.Get("text") == nil {
			return name, inner
		}
	}
	return "", part
}

// firstOf is the value of the first of the names that an object has.
func firstOf(fields jsonval.Record, names ...string) jsonval.Value {
	return fields.Get(fields.First(names...))
}

func callOf(part jsonval.Record) jsonval.Value {
	type function struct {
		Name      jsonval.Value `json:"name"`
		Arguments jsonval.Value `json:"arguments,omitempty"`
	}
	return jsonval.Marshal(struct {
		ID       jsonval.Value `json:"id,omitempty"`
		Type     string        `json:"type"`
		Function function      `json:"function"`
	}{
		firstOf(part, "call_id", "toolUseId", "toolCallId", "id"), "function",
		function{firstOf(part, "name", "toolName"), firstOf(part, "arguments", "input", "args", "server_tool_call")},
	})
}

func resultOf(part jsonval.Record) jsonval.Record {
	m := message("tool", jsonval.Marshal(""))
	for field, value := range map[string]jsonval.Value{
		"content":      firstOf(part, "content", "output", "response", "result", "value", "text", "server_tool_call_response"),
		"tool_call_id": firstOf(part, "tool_use_id", "call_id", "toolUseId", "toolCallId", "id"),
		"name":         firstOf(part, "name", "toolName"),
	} {
		if value != nil {
			m[field] = value
		}
	}
	return m
}

// turnsOfResponse finds the turns in the whole response of a service: a chat completion's first choice, or the items of a
// Response. Any other value comes back as it is.
func turnsOfResponse(value jsonval.Value) jsonval.Value {
	var fields, m jsonval.Record
	if !jsonval.LooksNested(value) || jsonval.Decode(value, &fields) != nil {
		return value
	}
	if fields["body"] != nil { // a line of a batch's results
		return turnsOfResponse(fields["body"])
	}
	if choices := recordsIn(fields["choices"]); choices != nil && json.Unmarshal(choices[0]["message"], &m) == nil && m != nil {
		if why := choices[0].Get("finish_reason"); why != nil {
			m["finish_reason"] = why
		}
		return jsonval.Marshal(m)
	}
	if holdsTurns(fields["output"]) {
		return fields["output"]
	}
	return value
}

// schemasOf puts Anthropic's, Gemini's and the Responses' tool schemas in the form that templates take. Others stay as they are.
func schemasOf(tool jsonval.Value) []jsonval.Value {
	var fields jsonval.Record
	_ = json.Unmarshal(tool, &fields) // it is an object
	var declared []jsonval.Value
	if json.Unmarshal(firstOf(fields, "functionDeclarations", "function_declarations"), &declared) == nil {
		for i, function := range declared {
			declared[i] = fmt.Appendf(nil, `{"type":"function","function":%s}`, function)
		}
		return declared
	}
	if fields.Get("name") == nil || fields.Get("function") != nil || fields["input_schema"] == nil && typeOf(fields) != "function" {
		return []jsonval.Value{tool}
	}
	function := struct {
		Name        jsonval.Value `json:"name"`
		Description jsonval.Value `json:"description,omitempty"`
		Parameters  jsonval.Value `json:"parameters,omitempty"`
	}{Name: fields["name"], Description: fields.Get("description")}
	_ = jsonval.Decode(firstOf(fields, "input_schema", "parameters"), &function.Parameters)
	return []jsonval.Value{fmt.Appendf(nil, `{"type":"function","function":%s}`, jsonval.Marshal(function))}
}
