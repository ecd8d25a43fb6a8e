package data

import (
	"encoding/json"
	"strings"

	"github.com/heed/heed/internal/tokenizer"
)

// Exchange is what an agent was shown, and what it did about it.
type Exchange struct {
	Index               int // as in [Step]
	Observation, Action string
	Admissible          []string
}

// NewEpisode returns an episode that was played rather than read, with columns of text, numbers or booleans.
// Each action is a trained response.
func NewEpisode(exchanges []Exchange, columns map[string]any) *Episode {
	e := &Episode{turns: make([]turn, 0, 2*len(exchanges)), columns: record{}}
	for _, x := range exchanges {
		e.turns = append(e.turns,
			turn{role: "user", content: x.Observation, admissible: x.Admissible},
			turn{role: "assistant", content: x.Action, trained: true})
	}
	for name, value := range columns {
		e.columns[name] = marshal(value)
	}
	return e
}

// Exchanges lists the episode's responses, trained or not, from the task's turn on, without their admissible
// actions. If swap is not empty it replaces the task in the observations.
func (e *Episode) Exchanges(swap string) []Exchange {
	e = e.whole()
	var exchanges []Exchange
	var observation []part
	index, start := 0, e.taskTurn()
	for i := range e.turns {
		switch t := &e.turns[i]; {
		case t.isResponse():
			if i > start {
				exchanges = append(exchanges, Exchange{Index: index, Observation: joined(observation), Action: t.action()})
			}
			index, observation = index+1, nil
		case t.isObservation():
			observation = onNewLine(observation, e.parts(t, templateLabel, nil, nil, swap), templateLabel)
		}
	}
	return exchanges
}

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

// Turns returns the conversation as a chat template takes it.
func (e *Episode) Turns() []tokenizer.Message {
	e = e.whole()
	messages := make([]tokenizer.Message, len(e.turns))
	for i, t := range e.turns {
		messages[i] = tokenizer.Message{Role: t.role, Content: t.content, Extra: t.extra}
	}
	return messages
}

// Tools returns the row's list of tool schemas, or nil.
func (e *Episode) Tools() json.RawMessage { return e.whole().tools }
