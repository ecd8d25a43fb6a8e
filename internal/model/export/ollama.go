package export

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"text/template"

	"github.com/heed/heed/data"
)

// Modelfile is the name, after the model's, of the file from which Ollama creates a model.
const Modelfile = "Modelfile"

// Ollama's own default can be as low as 4,096 tokens, past which it drops the oldest turns, and so the task, without a word.
// It sets memory aside for the whole context, which for some models would be more than a laptop has.
const ollamaContext = 16384

func (p *prompting) modelfile(gguf, template string, contextLength int) []byte {
	text := fmt.Appendf(nil, "# Written by heed, for: ollama create NAME -f THIS_FILE\nFROM \"./%s\"\n\n", gguf)
	for _, parameter := range []key{{"num_ctx", min(contextLength, ollamaContext)}, {"temperature", p.Temperature}, {"top_k", p.TopK},
		{"top_p", p.TopP}, {"min_p", p.MinP}, {"repeat_penalty", p.RepetitionPenalty}} {
		text = fmt.Appendf(text, "PARAMETER %s %v\n", parameter.name, parameter.value)
	}
	return fmt.Appendf(text, "\nTEMPLATE \"\"\"%s\"\"\"\n", template)
}

// Ollama runs Go's templates, and not Jinja. So heed renders chats of marks, reads off the text that stands between
// the marks, and puts that into this outline, whose own actions are in [[ ]].
//
//go:embed ollama.tmpl
var outline string

// A layout is the text that a chat template writes around the parts of a chat.
type layout struct {
	Plain, System           []string // what comes before the first turn, cut at the system prompt
	OpenUser, CloseUser     string
	OpenReply, CloseReply   string
	Prompt                  string   // asks for a reply
	Tools, SystemTools      []string // as Plain and System, also cut at each of two tools; nil without tools
	Signatures              bool     // a tool is shown as with_tools shows it, and not as JSON
	BeforeCalls             string   // after a reply's text, if it has any
	OpenCall, Arguments     string
	CloseCall, NextCall     string
	OpenResult, CloseResult string
	NextResult              string
}

// ollamaTemplate translates the chat template, with or without what it does for tools, and checks the translation.
func (p *prompting) ollamaTemplate(tools bool) (string, error) {
	if p.Template == "" {
		return "{{ .Prompt }}", nil
	}
	r := layoutReader{prompting: p}
	r.readTurns()
	if support := p.tok.ToolSupport(p.kwargs); tools && (support.Shown || support.Written) {
		r.readTools()
	}
	if r.err != nil {
		return "", r.err
	}
	// Quoted text can end neither an action nor the Modelfile's string.
	funcs := template.FuncMap{"text": func(s string) string { return "{{- " + strconv.Quote(s) + " }}" }}
	var text strings.Builder
	if err := template.Must(template.New("").Delims("[[", "]]").Funcs(funcs).Parse(outline)).Execute(&text, r.layout); err != nil {
		return "", err
	}
	translated := strings.TrimSpace(text.String())
	return translated, p.checkTranslation(translated, r.Tools != nil)
}

// A layoutReader keeps its first error, and reads on with empty text.
type layoutReader struct {
	*prompting
	layout
	err error
}

var errLayout = errors.New("it does not write each turn as its text between fixed markers")

// A mark stands for a part of a chat. Those of a message start with its role.
func mark(part string, n int) string { return fmt.Sprintf("%s_heed_%d", part, n) }

func say(role string, n int) data.Message { return data.Message{Role: role, Content: mark(role, n)} }

// calling is a reply that calls the tools with these numbers.
func calling(content string, tools ...int) data.Message {
	var calls []string
	for _, n := range tools {
		calls = append(calls, fmt.Sprintf(`{"type": "function", "function": {"name": %q, "arguments": %s}}`, mark("call", n), arguments(n)))
	}
	return data.Message{Role: "assistant", Content: content, Extra: []byte(`{"tool_calls": [` + strings.Join(calls, ", ") + `]}`)}
}

func arguments(n int) string { return fmt.Sprintf(`{"x": %q, "y": [1, true]}`, mark("argument", n)) }

func schema(n int) string {
	return fmt.Sprintf(`{"type": "function", "function": {"name": %q, "description": "Acts.", "parameters": `+
		`{"type": "object", "properties": {"x": {"type": "string"}}, "required": ["x"]}}}`, mark("offer", n))
}

func twoTools() json.RawMessage { return []byte("[" + schema(1) + ", " + schema(2) + "]") }

// text renders a chat, less the token that Ollama puts before it.
func (r *layoutReader) text(tools json.RawMessage, prompt bool, messages ...data.Message) string {
	text, err := r.render(tools, prompt, messages...)
	if r.err == nil {
		r.err = err
	}
	return strings.TrimPrefix(text, r.bos)
}

func (r *layoutReader) need(found bool) {
	if !found && r.err == nil {
		r.err = errLayout
	}
}

// cut returns what lies before, between and after the marks.
func (r *layoutReader) cut(text string, marks ...string) (parts []string) {
	for _, mark := range marks {
		before, after, found := strings.Cut(text, mark)
		r.need(found)
		parts, text = append(parts, before), after
	}
	return append(parts, text)
}

// inner returns text less its prefix and suffix.
func (r *layoutReader) inner(prefix, text, suffix string) string {
	text, opened := strings.CutPrefix(text, prefix)
	text, closed := strings.CutSuffix(text, suffix)
	r.need(opened && closed)
	return text
}

// head returns what comes before the first user's turn, cut at the marks.
func (r *layoutReader) head(text string, marks ...string) []string {
	return r.cut(r.cut(text, r.OpenUser+mark("user", 1))[0], marks...)
}

func (r *layoutReader) readTurns() {
	system, user, reply, next := say("system", 1), say("user", 1), say("assistant", 1), say("user", 2)
	r.CloseUser = r.cut(r.text(nil, false, user), user.Content)[1]
	r.CloseReply = r.cut(r.text(nil, false, user, reply), reply.Content)[1]
	parts := r.cut(r.text(nil, true, user, reply, next), user.Content, reply.Content, next.Content)
	r.OpenReply, r.OpenUser, r.Prompt = r.inner(r.CloseUser, parts[1], ""), r.inner(r.CloseReply, parts[2], ""),
		r.inner(r.CloseUser, parts[3], "")
	r.Plain, r.System = r.head(r.text(nil, true, user)), r.head(r.text(nil, true, system, user), system.Content)
}

func (r *layoutReader) readTools() {
	system, user := say("system", 1), say("user", 1)
	text, shown := r.text(twoTools(), true, user), []string{schema(1), schema(2)}
	if r.Signatures = !strings.Contains(text, shown[0]); r.Signatures {
		shown = []string{mark("offer", 1) + "(x: string) - Acts.", mark("offer", 2) + "(x: string) - Acts."}
	}
	r.Tools, r.SystemTools = r.head(text, shown...), r.head(r.text(twoTools(), true, system, user), system.Content, shown[0], shown[1])

	said := mark("assistant", 1)
	parts := r.cut(r.text(twoTools(), true, user, calling("", 1, 2), say("tool", 1), say("tool", 2), calling(said, 3), say("tool", 3)),
		user.Content, mark("call", 1), arguments(1), mark("call", 2), arguments(2), mark("tool", 1), mark("tool", 2), said, mark("call", 3))
	r.OpenCall, r.Arguments = r.inner(r.CloseUser+r.OpenReply, parts[1], ""), parts[2]
	after := r.cut(parts[5], r.CloseReply)
	r.CloseCall, r.OpenResult = after[0], after[1]
	r.NextCall, r.NextResult = r.inner(r.CloseCall, parts[3], r.OpenCall), parts[6]
	r.CloseResult, r.BeforeCalls = r.inner("", parts[7], r.OpenReply), r.inner("", parts[8], r.OpenCall)
	r.need(strings.HasPrefix(r.OpenCall, "<tool_call>")) // the tag by which the outline has Ollama find calls
}

// checkTranslation compares the two templates on chats that are longer than those that the layout was read from.
func (p *prompting) checkTranslation(translated string, tools bool) error {
	parsed, err := template.New("").Funcs(ollamaFuncs).Parse(translated)
	if err != nil {
		return err
	}
	turns := []data.Message{say("system", 1), say("user", 1), say("assistant", 1), say("user", 2), say("assistant", 2), say("user", 3)}
	calls := append(turns[:4:4], calling(mark("assistant", 2), 1, 2), say("tool", 1), say("tool", 2), say("assistant", 3),
		say("user", 3), calling("", 3), say("tool", 3))
	check := func(tools json.RawMessage, messages []data.Message) error {
		var got strings.Builder
		want, err := p.render(tools, true, messages...)
		if err = cmp.Or(err, parsed.Execute(&got, ollamaValues(messages, tools))); err == nil && p.bos+got.String() != want {
			return errLayout
		}
		return err
	}
	err = cmp.Or(check(nil, turns), check(nil, turns[1:]))
	if tools {
		err = cmp.Or(err, check(twoTools(), calls), check(twoTools(), calls[1:]))
	}
	return err
}

// ollamaFuncs stands in for the one function of Ollama's that the outline calls.
var ollamaFuncs = template.FuncMap{"json": func(value any) string { return strings.TrimSpace(string(encode(value))) }}

// ollamaValues is a chat as Ollama shows it to a template.
func ollamaValues(messages []data.Message, offered json.RawMessage) map[string]any {
	var tools []struct {
		Function struct {
			Name, Description string
			Parameters        struct {
				Required   []string
				Properties map[string]struct {
					Type, Description              string
					Enum, Items, AnyOf, Properties any
				}
			}
		}
	}
	_ = json.Unmarshal(offered, &tools) // there may be none
	type turn struct {
		Role, Content string
		ToolCalls     []struct {
			Function struct {
				Name      string
				Arguments map[string]any
			}
		} `json:"tool_calls"`
	}
	turns, system := make([]turn, len(messages)), ""
	for i, m := range messages {
		turns[i] = turn{Role: m.Role, Content: m.Content}
		_ = json.Unmarshal(m.Extra, &turns[i]) // likewise
		if m.Role == "system" {
			system = m.Content
		}
	}
	return map[string]any{"System": system, "Messages": turns, "Tools": tools}
}
