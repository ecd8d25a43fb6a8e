package data

import (
	"encoding/json"
	"strings"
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
	e := &Episode{Turns: make([]Turn, 0, 2*len(exchanges)), Columns: map[string]json.RawMessage{}}
	for _, x := range exchanges {
		e.Turns = append(e.Turns,
			Turn{Role: "user", Content: x.Observation, Admissible: x.Admissible},
			Turn{Role: "assistant", Content: x.Action, Trained: true})
	}
	for name, value := range columns {
		e.Columns[name] = marshal(value)
	}
	return e
}

// Exchanges lists the episode's responses, trained or not, from the task's turn on, without their admissible
// actions. If swap is not empty it replaces the task in the observations.
func (e *Episode) Exchanges(swap string) []Exchange {
	e = e.Whole()
	var exchanges []Exchange
	var observation []string
	index, start := 0, e.TaskTurn()
	for i := range e.Turns {
		switch t := &e.Turns[i]; {
		case t.IsResponse():
			if i > start {
				exchanges = append(exchanges, Exchange{Index: index, Observation: strings.Join(observation, "\n"), Action: t.Action()})
			}
			index, observation = index+1, nil
		case t.IsObservation():
			if t.Content != "" {
				observation = append(observation, e.swapped(t, swap))
			}
		}
	}
	return exchanges
}

// Messages returns the conversation as a chat template takes it.
func (e *Episode) Messages() []Message {
	e = e.Whole()
	messages := make([]Message, len(e.Turns))
	for i, t := range e.Turns {
		messages[i] = Message{Role: t.Role, Content: t.Content, Extra: t.Extra}
	}
	return messages
}
