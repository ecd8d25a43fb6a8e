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
	var observation []string
	index, start := 0, e.taskTurn()
	for i := range e.turns {
		switch t := &e.turns[i]; {
		case t.isResponse():
			if i > start {
				exchanges = append(exchanges, Exchange{Index: index, Observation: strings.Join(observation, "\n"), Action: t.action()})
			}
			index, observation = index+1, nil
		case t.isObservation():
			if t.content != "" {
				observation = append(observation, e.swapped(t, swap))
			}
		}
	}
	return exchanges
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
