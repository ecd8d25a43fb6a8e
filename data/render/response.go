package render

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/heed/heed/data"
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
	return text, ActionOf(text)
}

// Restatement is the line with which a response opens, before or after its reasoning, if that begins with "Task:"; without that word.
func Restatement(response string) string {
	_, afterReasoning := splitReasoning(response)
	_, line, _ := strings.Cut(cmp.Or(restatement.FindString(response), restatement.FindString(afterReasoning)), "Task:")
	return strings.TrimSpace(line)
}

// ActionOf is the action in a response's text, as [Renderer.Said] gives it.
func ActionOf(response string) string {
	if calls := callsIn(response); calls != nil {
		return strings.Join(calls, "\n")
	}
	at, _ := data.ActionIn(response)
	return response[at.Start:at.End]
}
