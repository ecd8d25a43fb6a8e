package data

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
	"unicode"
)

// Action is what a response does, without its reasoning.
func (t *Turn) Action() string {
	if calls := t.Calls(); calls != nil {
		return string(calls)
	}
	at, _ := ActionIn(t.Content)
	return t.Content[at.Start:at.End]
}

// Calls is the turn's list of tool calls, or nil.
func (t *Turn) Calls() json.RawMessage {
	var fields map[string]json.RawMessage
	if t.Extra != nil {
		_ = json.Unmarshal(t.Extra, &fields) // it was parsed when it was read
	}
	return lookUp(fields, "tool_calls")
}

// Reasons reports whether a response says more than its action, or than its reply if it takes none.
func (t *Turn) Reasons() bool {
	if bytes.Contains(t.Extra, []byte(`"reasoning`)) {
		return true
	}
	if t.Calls() != nil {
		return strings.TrimSpace(t.Content) != ""
	}
	const longestMarker = len("<action></action>")
	return len(strings.TrimSpace(t.Content)) > len(t.Action())+longestMarker
}

// ToolNames lists the tools that an episode offers. It is nil if it has no list.
func (e *Episode) ToolNames() []string { return functionNames(e.Whole().Tools) }

// functionNames reads the names in a list of tool calls or of schemas.
func functionNames(list json.RawMessage) (names []string) {
	var items []struct {
		Name     string
		Function struct{ Name string }
	}
	_ = json.Unmarshal(list, &items) // no list has no names
	for _, item := range items {
		names = append(names, cmp.Or(item.Function.Name, item.Name))
	}
	return names
}

// ActionIn finds a response's marked action, or else all that follows its reasoning.
func ActionIn(response string) (at Extent, marked bool) {
	at = Extent{0, len(response)}
	if action := MarkedAction(response, at); action != (Extent{}) {
		return action, true
	}
	if i := strings.LastIndex(response, "</think>"); i >= 0 {
		at.Start = i + len("</think>")
	}
	return Trimmed(response, at), false
}

var actionLine = regexp.MustCompile(`(?:\bAction(?: \d+)?|\bACTION):(?:\*\*)?`)

// MarkedAction finds the text in a response's last <action> tags, or else after its last "Action:".
// It is empty if there is neither.
func MarkedAction(text string, body Extent) Extent {
	if i := strings.LastIndex(text[body.Start:body.End], "</think>"); i >= 0 {
		body.Start += i
	}
	said := text[body.Start:body.End]
	if i := strings.LastIndex(said, "<action>"); i >= 0 {
		action, _, _ := strings.Cut(said[i:], "</action>")
		return Trimmed(text, Extent{body.Start + i + len("<action>"), body.Start + i + len(action)})
	}
	if !strings.Contains(said, ":") { // most commands; the pattern is slow to find that out
		return Extent{}
	}
	if markers := actionLine.FindAllStringIndex(said, -1); markers != nil {
		return Trimmed(text, Extent{body.Start + markers[len(markers)-1][1], body.End})
	}
	return Extent{}
}

// Trimmed narrows an extent of text as Python's strip would.
func Trimmed(text string, x Extent) Extent {
	space := func(r rune) bool { return unicode.IsSpace(r) || 0x1c <= r && r <= 0x1f }
	x.Start = x.End - len(strings.TrimLeftFunc(text[x.Start:x.End], space))
	x.End = x.Start + len(strings.TrimRightFunc(text[x.Start:x.End], space))
	return x
}

// Marked reports whether a response marks its action, as a stepwise prompt asks: between both tags, or after "Action:".
func Marked(response string) bool {
	at, marked := ActionIn(response)
	unclosed := strings.Contains(response[:at.Start], "<action>") && !strings.Contains(response[at.End:], "</action>")
	return marked && at.Start < at.End && !unclosed
}
