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

// The names that a turn's fields go by.
var (
	roleFields    = []string{"role", "from", "speaker"}
	contentFields = []string{"content", "value", "text", "message", "parts"}
)

// callRole is ShareGPT's role for an assistant turn whose text is a tool call.
const callRole = "function_call"

// roleOf gives the role that chat templates know for a spelling of it, or "".
func roleOf(spelling string) string {
	switch strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(strings.TrimSpace(spelling))) {
	case "system", "developer":
		return "system"
	case "user", "human", "prompter", "customer":
		return "user"
	case "assistant", "gpt", "chatgpt", "model", "bot", "chatbot", "ai", "agent", "bing", "bard":
		return "assistant"
	case "tool", "observation", "function", "ipython", "environment", "tool_response", "tool_result", "function_response", "function_result":
		return "tool"
	case callRole, "tool_call":
		return callRole
	}
	return ""
}

func isTurn(fields jsonval.Record) bool {
	return fields.First(roleFields...) != "" && (fields.First(contentFields...) != "" || fields.First("tool_calls") != "")
}

var turnsAsText = regexp.MustCompile(`^"\[(?:\s|\\[nrt])*\{(?:\s|\\[nrt])*(?:\\"|')role\b`)

// holdsTurns tells turns from any other value, by the first of them.
func holdsTurns(value jsonval.Value) bool {
	if !jsonval.LooksNested(value) {
		return false
	}
	messages, err := turnsIn(value)
	if err != nil { // turns that are cut off or malformed are no text to train on
		return turnsAsText.Match(value[:min(len(value), 64)])
	}
	var first jsonval.Record
	return len(messages) > 0 && jsonval.Decode(messages[0], &first) == nil && isTurn(first)
}

// turnsIn reads a list of turns, a single one, or an object with a list for each field, as older
// versions of datasets store a sequence of objects.
func turnsIn(value jsonval.Value) (messages []jsonval.Value, err error) {
	var fields jsonval.Record
	if err = jsonval.Decode(value, &messages); err == nil || jsonval.Decode(value, &fields) != nil || !isTurn(fields) {
		return messages, err
	}
	var roles []jsonval.Value
	if json.Unmarshal(fields[fields.First(roleFields...)], &roles) != nil {
		return []jsonval.Value{jsonval.Marshal(fields)}, nil
	}
	turns := make([]jsonval.Record, min(len(roles), maxTurns+1))
	for name := range fields {
		var values []jsonval.Value
		if json.Unmarshal(fields[name], &values) != nil || len(values) != len(roles) {
			return nil, err
		}
		for i := range turns {
			if turns[i] == nil {
				turns[i] = jsonval.Record{}
			}
			turns[i][name] = values[i]
		}
	}
	for _, t := range turns {
		messages = append(messages, jsonval.Marshal(t))
	}
	return messages, nil
}

func (p *rowParser) parseTurn(message jsonval.Value) (t data.Turn, err error) {
	var fields jsonval.Record
	if jsonval.Decode(message, &fields) != nil || fields == nil {
		return t, jsonval.Faultf(jsonval.WrongType, "a turn must be an object with `role` and `content`, not %s", jsonval.Excerpt(message))
	}
	// A template tests whether a field is there, so null ones go.
	maps.DeleteFunc(fields, func(_ string, value jsonval.Value) bool { return string(value) == "null" })
	role := fields.Take(roleFields...)
	if role == nil {
		return t, jsonval.Faultf("a turn with no role", "the turn has no `role`")
	}
	spelling, _ := jsonval.AsText(role)
	if t.Role = roleOf(spelling); t.Role == "" {
		return t, jsonval.Faultf("an unknown role", "unknown role %s; use system, user, assistant or tool", jsonval.Excerpt(role))
	}
	content := fields.Take(contentFields...)
	if t.Role == callRole {
		if t.Role = "assistant"; fields["tool_calls"] == nil && content != nil {
			fields["tool_calls"], content = content, nil
		}
	}
	if content == nil && t.IsResponse() {
		content = fields.Take("refusal")
	}
	if err := cmp.Or(p.parseContent(&t, content, fields), parseFlags(&t, fields), parseReasoning(fields), p.parseCalls(fields)); err != nil {
		return t, err
	}
	if content == nil && fields["tool_calls"] == nil && fields["reasoning_content"] == nil {
		return t, jsonval.Faultf("a turn with no content", "the %s turn has no `content`", t.Role)
	}
	if len(fields) > 0 {
		t.Extra = jsonval.Marshal(fields)
	}
	return t, nil
}

// parseContent joins the parts that are text. Those that are reasoning, or LLaMA-Factory's tool calls, go into fields.
func (p *rowParser) parseContent(t *data.Turn, content jsonval.Value, fields jsonval.Record) error {
	var ok bool
	if t.Content, ok = jsonval.AsText(content); ok {
		return nil
	}
	var parts []jsonval.Value
	if json.Unmarshal(content, &parts) != nil {
		parts = []jsonval.Value{content}
	}
	var text, reasoning strings.Builder
	var calls []string
	for i, raw := range parts {
		kind, said, ok := readPart(raw)
		switch {
		case ok && (kind == "thinking" || kind == "reasoning"):
			reasoning.WriteString(said)
		case ok && (kind == "" || kind == "refusal" || strings.HasSuffix(kind, "text")):
			text.WriteString(said)
		case ok && kind == "tool_call" && t.IsResponse() && fields["tool_calls"] == nil:
			calls = append(calls, said)
		case mediaPart.MatchString(kind):
			p.note("left out the images, sound or files of {rows}; heed reads text only")
		case t.Role == "tool" && i == 0: // a result that is data, not parts
			t.Content = string(jsonval.Marshal(content))
			return nil
		case kind == "":
			return jsonval.MustBe("content", "text or a list of parts", content, nil)
		default:
			return jsonval.Faultf("an unknown kind of content", "content[%d] is a part of type %q with no text that heed can read; "+
				"give a call in `tool_calls`, and its result as a `tool` turn", i, jsonval.Excerpt([]byte(kind)))
		}
	}
	if t.Content = text.String(); reasoning.Len() > 0 && fields["reasoning_content"] == nil {
		fields["reasoning_content"] = jsonval.Marshal(reasoning.String())
	}
	if calls != nil {
		fields["tool_calls"] = jsonval.Marshal(calls)
	}
	return nil
}

var mediaPart = regexp.MustCompile(`^(?:input_)?(?:image|audio|video|file|document)(?:_url)?$`)

// readPart returns a part's type, and its text if it has any.
func readPart(raw jsonval.Value) (kind, text string, ok bool) {
	var part jsonval.Record
	if json.Unmarshal(raw, &part) != nil || part == nil {
		return "", text, raw[0] == '"' && json.Unmarshal(raw, &text) == nil
	}
	kind, _ = jsonval.AsText(part.Get("type"))
	names := []string{"text"}
	if kind != "" {
		names = append(names, kind, "value", "content")
	}
	said := part.Take(names...)
	ok = said != nil && json.Unmarshal(said, &text) == nil
	return kind, text, ok
}

// parseFlags honours the fields by which other trainers switch a turn's loss off.
func parseFlags(t *data.Turn, fields jsonval.Record) error {
	const cause = "a loss flag that cannot be honoured"
	t.Trained = t.IsResponse()
	for _, name := range fields.Find("loss", "weight", "loss_weight", "loss_mask", "train", "training") {
		flag := fields[name]
		delete(fields, name)
		switch text, _ := jsonval.AsText(flag); strings.ToLower(text) {
		case "false", "0", "0.0":
			t.Trained = false
		case "true", "1", "1.0":
			if !t.IsResponse() {
				return jsonval.Faultf(cause, "`%s` asks to train on a %s turn, but only assistant turns are trained by a flag; "+
					"remove it, and set assistant_only_loss: false to train on every turn", name, t.Role)
			}
		default:
			return jsonval.Faultf(cause, "`%s` is %s, but a turn is either trained or not; use 1 or 0, true or false", name, jsonval.Excerpt(flag))
		}
	}
	return nil
}

// parseReasoning leaves any reasoning under the name that templates read.
func parseReasoning(fields jsonval.Record) error {
	var reasoning string
	for _, name := range []string{"reasoning_content", "reasoning", "thinking"} {
		value := fields.Take(name)
		if value != nil && reasoning == "" && json.Unmarshal(value, &reasoning) != nil {
			return jsonval.MustBe(name, "text", value, nil)
		}
	}
	if reasoning != "" {
		fields["reasoning_content"] = jsonval.Marshal(reasoning)
	}
	return nil
}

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
		_ = json.Unmarshal(call, &parsed) // toolName has read it
		given, arguments := parsed.Function.Get("arguments"), jsonval.Value("{}")
		if given == nil {
			given = parsed.Function.Get("parameters")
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
