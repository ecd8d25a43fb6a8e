package data

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A record is a row, or an object within one, whatever file it came from.
type record map[string]json.RawMessage

// get treats null as absent, since a table has no other way to leave a field out.
func (r record) get(name string) json.RawMessage {
	if value := r[name]; string(value) != "null" {
		return value
	}
	return nil
}

// take is get, and removes the field.
func (r record) take(name string) json.RawMessage {
	defer delete(r, name)
	return r.get(name)
}

// layoutColumns are the columns that parseEpisode reads.
func layoutColumns() []string { return []string{"messages", "tools", "chat_template_kwargs"} }

// parseEpisode reads a row in the `messages` layout. It is the one place that knows how rows are laid out.
func parseEpisode(row record) (*Episode, error) {
	if _, ok := row["messages"]; !ok {
		return nil, unknownLayout(row)
	}
	var e Episode
	var messages, tools []json.RawMessage
	if decode(row.get("messages"), &messages) != nil {
		return nil, fmt.Errorf("`messages` must be a list of turns, not %s", excerpt(row["messages"]))
	}
	e.turns = make([]turn, len(messages))
	for i, message := range messages {
		if err := e.turns[i].parse(message); err != nil {
			return nil, fmt.Errorf("messages[%d]: %w", i, err)
		}
	}
	if decode(row.get("tools"), &tools) != nil {
		return nil, fmt.Errorf("`tools` must be a list of schemas, not %s", excerpt(row["tools"]))
	}
	if len(tools) > 0 {
		e.tools = marshal(tools)
	}
	if kwargs := row.get("chat_template_kwargs"); decode(kwargs, &e.kwargs) != nil {
		return nil, fmt.Errorf("`chat_template_kwargs` must be an object, not %s", excerpt(kwargs))
	}
	return &e, nil
}

func unknownLayout(row record) error {
	like := ""
	for _, layout := range []struct{ column, name string }{
		{"conversations", "ShareGPT"}, {"instruction", "Alpaca"}, {"chosen", "preference"}, {"completion", "prompt-completion"},
	} {
		if _, ok := row[layout.column]; ok {
			like = fmt.Sprintf("; it looks like the %s layout, which heed does not read", layout.name)
			break
		}
	}
	return fmt.Errorf("no `messages` column among %q%s. Give each row `messages`, a list of {role, content}",
		slices.Sorted(maps.Keys(row)), like)
}

func (t *turn) parse(message json.RawMessage) error {
	var fields record
	if json.Unmarshal(message, &fields) != nil || fields == nil {
		return fmt.Errorf("a turn must be an object with `role` and `content`, not %s", excerpt(message))
	}
	role := fields.take("role")
	if role == nil && fields.get("from") != nil {
		return errors.New("`from` and `value` are the ShareGPT layout, which heed does not read; use `role` and `content`")
	}
	if role == nil {
		return errors.New("the turn has no `role`")
	}
	roles := []string{"system", "user", "assistant", "tool", "developer", "ipython", "function"}
	if json.Unmarshal(role, &t.role) != nil || !slices.Contains(roles, t.role) {
		return fmt.Errorf("unknown role %s; use system, user, assistant or tool", excerpt(role))
	}
	content := fields.take("content")
	if err := errors.Join(t.parseContent(content), t.parseFlags(fields), normalise(fields)); err != nil {
		return err
	}
	if content == nil && fields["tool_calls"] == nil && fields["reasoning_content"] == nil {
		return fmt.Errorf("the %s turn has no `content`", t.role)
	}
	if len(fields) > 0 {
		t.extra = marshal(fields)
	}
	return nil
}

func (t *turn) parseContent(content json.RawMessage) error {
	if content == nil || json.Unmarshal(content, &t.content) == nil {
		return nil
	}
	var parts []struct {
		Type string
		Text *string
	}
	if json.Unmarshal(content, &parts) != nil {
		return fmt.Errorf("`content` must be text or a list of text parts, not %s", excerpt(content))
	}
	for i, part := range parts {
		if part.Text == nil || part.Type != "" && !strings.HasSuffix(part.Type, "text") {
			return fmt.Errorf("content[%d] is a part of type %q with no text to train on; heed reads text only", i, part.Type)
		}
		t.content += *part.Text
	}
	return nil
}

// parseFlags honours the fields by which other trainers switch a turn's loss off.
func (t *turn) parseFlags(fields record) error {
	t.trained = t.isResponse()
	for _, name := range []string{"loss", "weight", "loss_weight", "loss_mask", "train", "training"} {
		flag := fields.take(name)
		var value any
		if flag == nil || json.Unmarshal(flag, &value) != nil {
			continue
		}
		switch value {
		case false, 0.0:
			t.trained = false
		case true, 1.0:
			if !t.isResponse() {
				return fmt.Errorf("`%s` asks to train on a %s turn, but only assistant turns are trained; remove it", name, t.role)
			}
		default:
			return fmt.Errorf("`%s` is %s, but a turn is either trained or not; use 1 or 0, true or false", name, excerpt(flag))
		}
	}
	return nil
}

// normalise leaves a turn's other fields as templates expect them. A template tests whether a field is
// there, so empty ones go.
func normalise(fields record) error {
	maps.DeleteFunc(fields, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	if fields["function_call"] != nil {
		return errors.New("chat templates do not read `function_call`; write it as `tool_calls`")
	}
	var reasoning string
	for _, name := range []string{"reasoning_content", "reasoning", "thinking"} {
		value := fields.take(name)
		if value != nil && reasoning == "" && json.Unmarshal(value, &reasoning) != nil {
			return fmt.Errorf("`%s` must be text, not %s", name, excerpt(value))
		}
	}
	if reasoning != "" {
		fields["reasoning_content"] = marshal(reasoning)
	}
	var calls []json.RawMessage
	if value := fields.take("tool_calls"); decode(value, &calls) != nil {
		return fmt.Errorf("`tool_calls` must be a list, not %s", excerpt(value))
	}
	for i, call := range calls {
		if toolName(call) == "" {
			return fmt.Errorf("tool_calls[%d] names no function", i)
		}
	}
	if len(calls) > 0 {
		fields["tool_calls"] = marshal(calls)
	}
	return nil
}

// toolName is the function's name in a tool call or a schema, or "".
func toolName(tool []byte) string {
	var named struct {
		Name     string
		Function struct{ Name string }
	}
	if json.Unmarshal(tool, &named) != nil {
		return ""
	}
	if named.Function.Name != "" {
		return named.Function.Name
	}
	return named.Name
}

// decode reads a nested value, which tables often hold as a string of JSON. An absent one leaves into alone.
func decode(value json.RawMessage, into any) error {
	var text string
	if len(value) > 0 && value[0] == '"' && json.Unmarshal(value, &text) == nil {
		value = json.RawMessage(text)
	}
	if len(value) == 0 {
		return nil
	}
	return json.Unmarshal(value, into)
}

// marshal encodes strings, and JSON that has been parsed once already; neither can fail.
func marshal(value any) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// excerpt is the start of a value, for a message.
func excerpt(value []byte) string {
	const most = 60
	if len(value) > most {
		return strings.ToValidUTF8(string(value[:most]), "") + "..."
	}
	return string(value)
}
