package eval

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/files"
)

// The kinds of response.
const (
	kindCall      = "call"      // one or more tool calls
	kindMarked    = "marked"    // an action in <action> tags, or after "Action:"
	kindReply     = "reply"     // prose, whose wording is not scored
	kindText      = "text"      // an action with nothing to mark it, such as a command or a label
	kindMalformed = "malformed" // the start of a call that can't be read
	kindReasoning = "reasoning" // a <think> block that does not end
)

// An action is what a response does, in the form in which two are compared.
type action struct {
	kind  string
	text  string   // without reasoning; calls are lines of name(arguments), sorted
	tools []string // that are called, sorted
}

// readAction tells a response's action. Unmarked text is a reply, until the caller knows better.
func readAction(r *render.Renderer, response string) action {
	if open := strings.LastIndex(response, "<think>"); open > strings.LastIndex(response, "</think>") {
		return action{kind: kindReasoning}
	}
	at, marked := data.ActionIn(response)
	a := action{kind: kindReply, text: response[at.Start:at.End]}
	switch calls, _, wellFormed := r.Calls(response); {
	case calls != nil:
		lines := make([]string, len(calls))
		for i, c := range calls {
			lines[i], a.tools = c.Name+"("+canonical(c.Arguments)+")", append(a.tools, c.Name)
		}
		slices.Sort(lines)
		slices.Sort(a.tools)
		a.kind, a.text = kindCall, strings.Join(lines, "\n")
	case !wellFormed:
		a.kind = kindMalformed
	case marked:
		a.kind = kindMarked
	}
	return a
}

// canonical writes JSON so that equal values have equal text, whatever their spacing, escapes and order of keys.
func canonical(text json.RawMessage) string {
	in := json.NewDecoder(bytes.NewReader(text))
	in.UseNumber()
	var value any
	_ = in.Decode(&value) // a call's arguments have been parsed before
	return string(files.JSON(plainNumbers(value)))
}

// plainNumbers makes 2.0 and 2e0 into 2. A whole number keeps its digits, since a float64 would confuse long ids.
func plainNumbers(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key := range v {
			v[key] = plainNumbers(v[key])
		}
	case []any:
		for i := range v {
			v[i] = plainNumbers(v[i])
		}
	case json.Number:
		if x, err := v.Float64(); err == nil && strings.ContainsAny(v.String(), ".eE") {
			return x
		}
	}
	return value
}

// metBy reports whether a model's action is right where this one was recorded.
func (a action) metBy(got action) bool {
	switch a.kind {
	case kindReply:
		return got.kind == kindReply && (strings.TrimSpace(got.text) != "" || strings.TrimSpace(a.text) == "")
	case kindCall:
		return got.kind == kindCall && got.text == a.text
	}
	return got.kind != kindReasoning && got.text == a.text
}

// toolsMetBy says for each recorded call whether the model called that tool too. Calling more tools than
// were recorded gets none right, or a model that called them all would be perfect.
func (a action) toolsMetBy(got action) (right []bool) {
	left := slices.Clone(got.tools)
	for _, tool := range a.tools {
		i := slices.Index(left, tool)
		if right = append(right, i >= 0 && len(got.tools) <= len(a.tools)); i >= 0 {
			left = slices.Delete(left, i, i+1)
		}
	}
	return right
}
