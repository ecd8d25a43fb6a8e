package read

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strings"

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
	case "tool", "observation", "function", "ipython", "environment", "tool_response", "tool_result",
		"function_response", "function_result":
		return "tool"
	case callRole, "tool_call":
		return callRole
	}
	return ""
}

// isTurn reports whether an object has a role, and something that it says.
func isTurn(fields jsonval.Record) bool {
	return fields.First(roleFields...) != "" && (fields.First(contentFields...) != "" || fields.First("tool_calls") != "")
}

// isTurnField reports whether a field belongs to one turn, rather than to its episode.
func isTurnField(name string) bool {
	return among(name, roleFields) || among(name, contentFields) || among(name, trainedFlags) || among(name, maskedFlags) ||
		among(name, []string{"type", "tool_calls", "tool_call_id", "name", "reasoning_content", "mask"})
}

var turnsAsText = regexp.MustCompile(`^"\[(?:\s|\\[nrt])*\{(?:\s|\\[nrt])*(?:\\"|')role\b`)

// holdsTurns tells turns from any other value, by the first of them.
func holdsTurns(value jsonval.Value) bool { return startsWith(value, isMessage) }

func (o *Options) holdsTurns(value jsonval.Value) bool {
	if o.Format1 {
		return startsWith(value, isTurn)
	}
	return holdsTurns(value)
}

func startsWith(value jsonval.Value, turn func(jsonval.Record) bool) bool {
	if !jsonval.LooksNested(value) {
		return false
	}
	messages, err := turnsIn(value)
	if err != nil { // turns that are cut off or malformed are no text to train on
		return turnsAsText.Match(value[:min(len(value), 64)])
	}
	var first jsonval.Record
	return len(messages) > 0 && jsonval.Decode(messages[0], &first) == nil && turn(first)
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

// addTurns adds the turns that a column holds.
func (p *rowParser) addTurns(column string) error {
	turns, err := p.parseTurns(column, p.at(column))
	p.used, p.episode.Turns = append(p.used, column), append(p.episode.Turns, turns...)
	return err
}

var errTooManyTurns = jsonval.Faultf("too many turns", "the row has more than the limit of %d turns", maxTurns)

func (p *rowParser) parseTurns(column string, value jsonval.Value) (turns []data.Turn, err error) {
	items, err := turnsIn(value)
	if err != nil {
		return nil, jsonval.MustBe(column, "a list of turns", value, err)
	}
	if column == p.Messages && !p.Format1 { // the job says that these texts are a conversation
		for i, text := range textsIn(value) {
			items[i] = jsonval.Marshal(message([]string{"user", "assistant"}[i%2], jsonval.Marshal(text)))
		}
	}
	if len(p.episode.Turns)+len(items) > maxTurns {
		return nil, errTooManyTurns
	}
	messages := make([]jsonval.Record, len(items))
	for i, item := range items {
		if jsonval.Decode(item, &messages[i]) != nil || messages[i] == nil {
			return nil, fmt.Errorf("%s[%d]: %w", column, i,
				jsonval.Faultf(jsonval.WrongType, "a turn must be an object with `role` and `content`, not %s", jsonval.Excerpt(item)))
		}
		// A template tests whether a field is there, so null ones go.
		maps.DeleteFunc(messages[i], func(_ string, value jsonval.Value) bool { return string(value) == "null" })
		p.dropIgnored(messages[i], column+".")
	}
	if !p.Format1 {
		p.spreadFlags(messages)
		p.learnMask(messages)
	}
	for i, message := range messages {
		if turns, err = p.appendMessage(turns, message); err != nil {
			return nil, fmt.Errorf("%s[%d]: %w", column, i, err)
		}
	}
	if len(turns) > maxTurns {
		return nil, errTooManyTurns
	}
	return turns, nil
}

func (p *rowParser) appendMessage(turns []data.Turn, message jsonval.Record) (_ []data.Turn, err error) {
	messages := []jsonval.Record{message}
	if !p.Format1 {
		if messages, err = p.translate(message); err != nil {
			return nil, err
		}
	}
	if p.messages += len(messages); p.messages > 2*maxTurns { // the prompt may be there twice
		return nil, errTooManyTurns
	}
	for _, fields := range messages {
		t, err := p.parseTurn(fields)
		if err != nil {
			return nil, err
		}
		for !p.Format1 && len(turns) > 0 && p.continues(turns[len(turns)-1], t) {
			t, turns = p.joinResponses(turns[len(turns)-1], t), turns[:len(turns)-1]
		}
		turns = append(turns, t)
	}
	return turns, nil
}

func (p *rowParser) parseTurn(fields jsonval.Record) (t data.Turn, err error) {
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
	contentErr := p.parseContent(&t, content, fields)
	trained, err := p.takeFlags(fields, t.Role)
	if err := cmp.Or(contentErr, err, parseReasoning(fields), p.parseCalls(fields)); err != nil {
		return t, err
	}
	if content == nil && fields["tool_calls"] == nil && fields["reasoning_content"] == nil {
		return t, jsonval.Faultf("a turn with no content", "the %s turn has no `content`", t.Role)
	}
	if len(fields) > 0 {
		t.Extra = jsonval.Marshal(fields)
	}
	t.Trained = t.IsResponse() && trained && !p.wasCutOff(fields)
	settleMask(&t)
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
	var text, reasoning maskedText
	var calls []string
	for i, raw := range parts {
		kind, said, rest, ok := readPart(raw)
		trained := true
		if ok && !p.Format1 {
			var err error
			p.dropIgnored(rest, "")
			if trained, err = p.takeFlags(rest, t.Role); err != nil {
				return fmt.Errorf("content[%d]: %w", i, err)
			}
		}
		switch {
		case ok && (kind == "thinking" || kind == "reasoning"):
			reasoning.add(said, trained)
		case ok && (kind == "" || kind == "refusal" || strings.HasSuffix(kind, "text")):
			text.add(said, trained)
		case ok && kind == "tool_call" && t.IsResponse() && fields["tool_calls"] == nil:
			if calls = append(calls, said); !trained {
				fields["loss"] = jsonval.Marshal(false)
			}
		case mediaPart.MatchString(kind):
			p.note(noteMedia)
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
	if reasoning.masked != nil { // only a turn's content can be masked in part, and templates find reasoning there too
		text = reasoning.asThought(text)
	} else if len(reasoning.text) > 0 && fields["reasoning_content"] == nil {
		fields["reasoning_content"] = jsonval.Marshal(string(reasoning.text))
	}
	if t.Content, t.Masked = string(text.text), text.masked; calls != nil {
		fields["tool_calls"] = jsonval.Marshal(calls)
	}
	return nil
}

const noteMedia = "left out the images, sound or files of {rows}; heed reads text only"

var mediaPart = regexp.MustCompile(`^(?:input_)?(?:image|audio|video|file|document)(?:_url)?$`)

// readPart returns a part's type, its text if it has any, and its other fields.
func readPart(raw jsonval.Value) (kind, text string, rest jsonval.Record, ok bool) {
	if json.Unmarshal(raw, &rest) != nil || rest == nil {
		ok = raw[0] == '"' && json.Unmarshal(raw, &text) == nil
		return "", text, nil, ok
	}
	kind, _ = jsonval.AsText(rest.Get("type"))
	names := []string{"text"}
	if kind != "" {
		names = append(names, kind, "value", "content")
	}
	said := rest.Take(names...)
	ok = said != nil && json.Unmarshal(said, &text) == nil
	return kind, text, rest, ok
}
