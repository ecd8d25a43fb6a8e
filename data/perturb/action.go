package perturb

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// An action is a response as it is compared with others: tool calls, or else words.
type action struct {
	text        string
	tools, keys []string
	arguments   []argument
}

// An argument is one value in a tool call, under the innermost key that leads to it.
type argument struct {
	key, value string
	isText     bool
	origin     origin
}

// An origin says where an argument's value came from.
type origin uint8

const (
	chosen      origin = iota // the agent made it up, or picked it from the tool's own choices
	quoted                    // the task has this very text
	paraphrased               // the task has its words
	observed                  // the conversation had it before
	derived                   // it follows from a quoted value, as a country does from a city
)

var toolCall = regexp.MustCompile(`^([^\s(]+)\((\{.*\})\)$`)

// parseAction reads tool calls that are written one a line as name({...}). Any other text has no tools.
func parseAction(text string) action {
	a := action{text: text}
	for line := range strings.SplitSeq(text, "\n") {
		call := toolCall.FindStringSubmatch(line)
		if call == nil {
			return action{text: text}
		}
		var arguments any
		decoder := json.NewDecoder(strings.NewReader(call[2]))
		if decoder.UseNumber(); decoder.Decode(&arguments) != nil {
			return action{text: text}
		}
		a.tools = append(a.tools, call[1])
		a.add("", arguments)
	}
	return a
}

func (a *action) add(key string, value any) {
	switch v := value.(type) {
	case nil:
	case []any:
		for _, item := range v {
			a.add(key, item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			a.keys = append(a.keys, key)
			a.add(key, v[key])
		}
	default:
		_, isText := v.(string)
		a.arguments = append(a.arguments, argument{key: key, value: fmt.Sprint(v), isText: isText})
	}
}

// toolNames is "" for an action that calls no tool.
func (a action) toolNames() string {
	return strings.Join(slices.Compact(slices.Clone(a.tools)), " and ")
}

// has reports whether the action gives a key that value.
func (a action) has(other argument) bool {
	return slices.ContainsFunc(a.arguments, func(own argument) bool {
		return own.key == other.key &&
			strings.EqualFold(own.value, other.value)
	})
}

// Verb is the tools that an action calls, with brackets after them, or else its first word in lower case.
// It is "" for an action with no word.
func Verb(text string) string {
	if a := parseAction(text); a.tools != nil {
		return a.toolNames() + "()"
	}
	if words := terms(text); len(words) > 0 {
		return words[0].word
	}
	return ""
}

// IsReply reports whether an agent with tools says something, rather than calling one or trying to.
func IsReply(text string) bool {
	return parseAction(text).tools == nil && strings.TrimSpace(text) != "" && !strings.Contains(text, `{"`)
}
