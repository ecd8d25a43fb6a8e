package data

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// Responses returns, for each command, the tokens of the response that gives it, end of turn included, as
// training has them. The caller must not change them.
func (r *Renderer) Responses(commands []string) ([][]int32, error) {
	f, err := r.frame()
	if err != nil {
		return nil, err
	}
	if len(f.stop) == 0 {
		return nil, errors.New("the model has no token that ends a turn, so one command cannot be told from the start of another")
	}
	responses := make([][]int32, len(commands))
	for i, command := range commands {
		responses[i] = r.command(f, command)
	}
	return responses, nil
}

// Said returns the text of a response, recorded or sampled, and its action. Two actions are the same when these
// texts are: tool calls are written as name(arguments), whatever their spacing and order of keys.
func (r *Renderer) Said(response []int32) (text, action string) {
	if f, _ := r.frame(); len(response) > 0 && slices.Contains(f.stop, response[len(response)-1]) {
		response = response[:len(response)-1]
	}
	text = strings.ToValidUTF8(r.tok.Decode(response), "\ufffd")
	if calls := callsIn(text); calls != nil {
		return text, strings.Join(calls, "\n")
	}
	at, _ := actionIn(text)
	return text, text[at.start:at.end]
}

// callsIn finds the tool calls after a response's reasoning: JSON objects with a name, and arguments or parameters.
func callsIn(response string) (calls []string) {
	if i := strings.LastIndex(response, "</think>"); i >= 0 {
		response = response[i:]
	}
	for i := 0; i < len(response); i++ {
		if response[i] != '{' {
			continue
		}
		var call struct {
			Name                  string
			Arguments, Parameters json.RawMessage
		}
		in := json.NewDecoder(strings.NewReader(response[i:]))
		if in.Decode(&call) != nil || call.Name == "" {
			continue
		}
		if call.Arguments == nil {
			call.Arguments = call.Parameters
		}
		var arguments map[string]any
		if call.Arguments != nil && decode(call.Arguments, &arguments) == nil {
			calls, i = append(calls, call.Name+"("+string(marshal(arguments))+")"), i+int(in.InputOffset())-1
		}
	}
	return calls
}
