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

// addTools is the remedy for a chat template that has no tools.
const addTools = "set chat_template_path=" + tokenizer.WithTools + ", which adds tools to the model's own template"

// Calls reads the tool calls that follow a response's reasoning, in the model's own format, and returns them with the
// rest of its text. If one is malformed, wellFormed is false and there are none: half of a plan is not carried out.
func (r *Renderer) Calls(response string) (calls []Call, prose string, wellFormed bool) {
	f, _ := r.frame()
	reasoning, rest := splitReasoning(response)
	if f.readCalls == nil { // which [Dialogue.Offer] reports
		return nil, strings.TrimSpace(response), true
	}
	if calls, prose, wellFormed = f.readCalls(rest); !wellFormed {
		return nil, strings.TrimSpace(response), false
	}
	return calls, strings.TrimSpace(reasoning + prose), true
}

// taggedReader returns the [callReader] of a format such as Qwen's: each call stands between two tags.
func taggedReader(opening, closing string, readCall func(text string) (call Call, rest string, ok bool)) callReader {
	return func(text string) (calls []Call, prose string, wellFormed bool) {
		for {
			before, inside, found := strings.Cut(text, opening)
			if prose += before; strings.HasPrefix(closing, "<") && strings.Contains(before, closing) {
				return nil, "", false
			} else if !found {
				return calls, prose, true
			}
			call, after, ok := readCall(inside)
			if text, found = strings.CutPrefix(strings.TrimLeft(after, blanks), closing); !ok || !found {
				return nil, "", false
			}
			calls = append(calls, call)
		}
	}
}

// readBareCalls is the [callReader] of Llama's format: the response is nothing but objects that follow each other,
// perhaps with semicolons between or in a list. Other text is no call.
func readBareCalls(response string) (calls []Call, prose string, wellFormed bool) {
	text, announced := strings.CutPrefix(strings.TrimSpace(response), "<|python_tag|>")
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	if text = strings.TrimSpace(text); !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[{") {
		return nil, response, !announced
	}
	for text != "" {
		call, rest, ok := readCall(text)
		if !ok {
			return nil, "", false
		}
		calls, text = append(calls, call), strings.TrimLeft(rest, blanks+",;")
	}
	return calls, "", true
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
	add := func(call Call) bool {
		var arguments map[string]any
		if json.Unmarshal(call.Arguments, &arguments) != nil {
			return false
		}
		calls = append(calls, call.Name+"("+string(jsonval.Marshal(arguments))+")")
		return true
	}
	for _, read := range []callReader{readGemmaCalls, readMistralCalls} { // whose calls need not be JSON objects
		if found, _, wellFormed := read(text); wellFormed && found != nil {
			for _, call := range found {
				add(call)
			}
			return calls
		}
	}
	for i := strings.IndexByte(text, '{'); i >= 0; i = strings.IndexByte(text, '{') {
		call, rest, ok := readCall(text[i:])
		if text = text[i+1:]; ok && add(call) {
			text = rest
		}
	}
	return calls
}
