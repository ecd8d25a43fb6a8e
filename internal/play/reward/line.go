package reward

import (
	"encoding/json"
	"slices"

	"github.com/heed/heed/env"
)

// A line is what the reward program is told about an episode. Every field is always there.
type line struct {
	Prompt     []message                  `json:"prompt"`
	Completion string                     `json:"completion"`
	Messages   []message                  `json:"messages"`
	Task       string                     `json:"task"`
	Columns    map[string]json.RawMessage `json:"columns"`
	Return     float64                    `json:"return"`
	Won        bool                       `json:"won"`
}

type message = map[string]any

func lineOf(p Played) ([]byte, error) {
	e := p.Episode
	l := line{Completion: p.continuation(), Task: e.Task, Columns: p.Game.Columns, Return: e.Return(), Won: e.State.Won,
		Messages: []message{}}
	if l.Columns == nil {
		l.Columns = map[string]json.RawMessage{}
	}
	for i, step := range append(slices.Clip(e.Steps), env.Step{State: e.State}) {
		shown, err := messagesOf(step.State)
		if err != nil {
			return nil, err
		}
		if l.Messages = append(l.Messages, shown...); i == 0 {
			l.Prompt = slices.Clone(l.Messages)
		}
		if i < len(e.Steps) {
			if len(shown) > 0 && shown[len(shown)-1]["role"] == "assistant" { // a prefill, with which the response begins
				l.Messages = l.Messages[:len(l.Messages)-1]
			}
			l.Messages = append(l.Messages, responseOf(step.Action))
		}
	}
	text, err := json.Marshal(l)
	return append(text, '\n'), err
}

func messagesOf(state env.State) (messages []message, err error) {
	if state.Turns == nil && state.Observation != "" {
		return []message{{"role": "user", "content": state.Observation}}, nil
	}
	for _, turn := range state.Turns {
		m := message{"role": turn.Role, "content": turn.Content}
		if len(turn.Extra) > 0 {
			var extra map[string]json.RawMessage
			if err := json.Unmarshal(turn.Extra, &extra); err != nil {
				return nil, err
			}
			for name, value := range extra {
				m[name] = value
			}
		}
		messages = append(messages, m)
	}
	return messages, nil
}

func responseOf(action env.Action) message {
	m := message{"role": "assistant", "content": action.Response}
	var calls []message
	for _, call := range action.Calls {
		calls = append(calls, message{"type": "function", "function": call})
	}
	if calls != nil {
		m["tool_calls"] = calls
	}
	return m
}
