package render

import (
	"encoding/json"
	"strings"

	"github.com/heed/heed/data/internal/jsonval"
	"github.com/heed/heed/internal/model/tokenizer"
)

// Call is a tool call that a model wrote.
type Call struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"` // an object
}

const openCall, closeCall = "<tool_call>", "</tool_call>"

// addTools is the remedy for a chat template that has no tools.
const addTools = "set chat_template_path=" + tokenizer.WithTools + ", which adds tools to the model's own template"

// Calls reads the tool calls that follow a response's reasoning, in the model's own format, and returns them with the
// rest of its text. If one is malformed, wellFormed is false and there are none: half of a plan is not carried out.
func (r *Renderer) Calls(response string) (calls []Call, prose string, wellFormed bool) {
	f, _ := r.frame()
	prose, rest := splitReasoning(response)
	if !f.tools.Tagged && (f.tools.Written || !strings.Contains(rest, openCall)) { // rows may spell out calls that the template knows nothing of
		if calls, wellFormed = readBareCalls(rest); calls == nil {
			prose = response
		}
		return calls, strings.TrimSpace(prose), wellFormed
	}
	for {
		before, inside, found := strings.Cut(rest, openCall)
		if prose += before; strings.Contains(before, closeCall) {
			return nil, response, false
		} else if !found {
			return calls, strings.TrimSpace(prose), true
		}
		call, after, ok := readCall(inside)
		if rest, found = strings.CutPrefix(strings.TrimLeft(after, blanks), closeCall); !ok || !found {
			return nil, response, false
		}
		calls = append(calls, call)
	}
}

// readBareCalls reads objects that follow each other, perhaps with semicolons between or in a list. Other text is no call.
func readBareCalls(text string) (calls []Call, wellFormed bool) {
	text, announced := strings.CutPrefix(strings.TrimSpace(text), "<|python_tag|>")
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	if text = strings.TrimSpace(text); !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[{") {
		return nil, !announced
	}
	for text != "" {
		call, rest, ok := readCall(text)
		if !ok {
			return nil, false
		}
		calls, text = append(calls, call), strings.TrimLeft(rest, blanks+",;")
	}
	return calls, true
}

// readCall reads the object that text starts with: a name, and arguments or parameters, which may be written as a string.
func readCall(text string) (call Call, rest string, ok bool) {
	var object struct {
		Name                  string
		Arguments, Parameters json.RawMessage
	}
	in := json.NewDecoder(strings.NewReader(text))
	if in.Decode(&object) != nil || object.Name == "" {
		return call, "", false
	}
	if object.Arguments == nil {
		object.Arguments = object.Parameters
	}
	if jsonval.Decode(object.Arguments, &call.Arguments) != nil || !strings.HasPrefix(string(call.Arguments), "{") {
		return call, "", false
	}
	return Call{object.Name, jsonval.Marshal(call.Arguments)}, text[in.InputOffset():], true
}

func splitReasoning(response string) (reasoning, rest string) {
	const end = "</think>"
	if i := strings.LastIndex(response, end); i >= 0 {
		return response[:i+len(end)], response[i+len(end):]
	}
	return "", response
}

// callsIn finds the calls after a response's reasoning, in any format, and writes each as name(arguments) with its keys in order.
func callsIn(response string) (calls []string) {
	_, text := splitReasoning(response)
	for i := strings.IndexByte(text, '{'); i >= 0; i = strings.IndexByte(text, '{') {
		var arguments map[string]any
		call, rest, ok := readCall(text[i:])
		if text = text[i+1:]; ok && json.Unmarshal(call.Arguments, &arguments) == nil {
			calls, text = append(calls, call.Name+"("+string(jsonval.Marshal(arguments))+")"), rest
		}
	}
	return calls
}
