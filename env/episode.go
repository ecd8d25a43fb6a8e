package env

import (
	"context"
	"slices"
	"strings"
)

// Episode is one play of one game. Its maker fills in the fields above Steps, and [Play] the rest.
type Episode struct {
	Env  Env
	Name string // of the game, for messages
	Task string
	Seed uint64 // a policy's random draws depend on this, and on no other episode

	Steps    []Step
	State    State // the latest
	Resigned bool
	Lost     error // why the episode could not be played to its end; it then has no score
}

// Return is the sum of the episode's rewards.
func (e *Episode) Return() float64 {
	sum := e.State.Reward
	for _, step := range e.Steps {
		sum += step.Reward
	}
	return sum
}

// First returns the state that the reset gave.
func (e *Episode) First() State {
	if len(e.Steps) > 0 {
		return e.Steps[0].State
	}
	return e.State
}

// Step is a state and what was done in it.
type Step struct {
	State
	Action
}

// Valid reports whether the command was admissible or, if the state lists none, well formed.
func (s Step) Valid() bool {
	if len(s.Admissible) == 0 || s.Calls != nil {
		return !s.Malformed
	}
	return slices.Contains(s.Admissible, strings.TrimSpace(s.Command))
}

// Action is a policy's answer to a state.
type Action struct {
	Response string // all that the policy said
	Command  string // the part of it that the environment gets
	Resign   bool   // end the episode instead, with no further step

	Calls     []Call // the response's tool calls; Command is then their JSON
	Said      string // with Calls, the response's text outside them
	Malformed bool   // it was cut off, lacks the action's tags, has a call that can't be read, or was [State.Refused]
	CutOff    bool   // the response ran into the limit on its tokens

	Tokens []int32 // the response as a model drew it, so that it can be shown to that model again; nil if none did
}

// Policy chooses actions for many episodes at once.
type Policy interface {
	// Act returns an action for the latest state of each episode.
	Act(ctx context.Context, episodes []*Episode) ([]Action, error)
	// End releases what the policy holds for an episode, which it may never have acted in.
	End(*Episode)
}
