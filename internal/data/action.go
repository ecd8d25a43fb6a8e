package data

import (
	"encoding/json"
	"regexp"
	"strings"
	"unicode"
)

// action is what a response does, without its reasoning.
func (t *turn) action() string {
	if calls := t.calls(); calls != nil {
		return string(calls)
	}
	at, _ := actionIn(t.content)
	return t.content[at.start:at.end]
}

func (t *turn) calls() json.RawMessage {
	var fields record
	if t.extra != nil {
		_ = json.Unmarshal(t.extra, &fields) // it was parsed when it was read
	}
	return fields.get("tool_calls")
}

// actionIn finds a response's marked action, or else all that follows its reasoning.
func actionIn(response string) (at extent, marked bool) {
	at = extent{0, len(response)}
	if action := markedAction(response, at); action != (extent{}) {
		return action, true
	}
	if i := strings.LastIndex(response, "</think>"); i >= 0 {
		at.start = i + len("</think>")
	}
	return trimmed(response, at), false
}

var actionLine = regexp.MustCompile(`(?:\bAction(?: \d+)?|\bACTION):(?:\*\*)?`)

// markedAction finds the text in a response's last <action> tags, or else after its last "Action:".
// It is empty if there is neither.
func markedAction(text string, body extent) extent {
	if i := strings.LastIndex(text[body.start:body.end], "</think>"); i >= 0 {
		body.start += i
	}
	said := text[body.start:body.end]
	if i := strings.LastIndex(said, "<action>"); i >= 0 {
		action, _, _ := strings.Cut(said[i:], "</action>")
		return trimmed(text, extent{body.start + i + len("<action>"), body.start + i + len(action)})
	}
	if !strings.Contains(said, ":") { // most commands; the pattern is slow to find that out
		return extent{}
	}
	if markers := actionLine.FindAllStringIndex(said, -1); markers != nil {
		return trimmed(text, extent{body.start + markers[len(markers)-1][1], body.end})
	}
	return extent{}
}

// trimmed narrows an extent of text as Python's strip would.
func trimmed(text string, x extent) extent {
	space := func(r rune) bool { return unicode.IsSpace(r) || 0x1c <= r && r <= 0x1f }
	x.start = x.end - len(strings.TrimLeftFunc(text[x.start:x.end], space))
	x.end = x.start + len(strings.TrimRightFunc(text[x.start:x.end], space))
	return x
}

// Marked reports whether a response marks its action, as a stepwise prompt asks: between both tags, or after "Action:".
func Marked(response string) bool {
	at, marked := actionIn(response)
	return marked && at.start < at.end && (!strings.Contains(response[:at.start], "<action>") || strings.Contains(response[at.end:], "</action>"))
}
