package env

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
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

// Step is a state and what was done in it.
type Step struct {
	State
	Action
}

// Valid reports whether the command was admissible.
func (s Step) Valid() bool { return slices.Contains(s.Admissible, strings.TrimSpace(s.Command)) }

// Action is a policy's answer to a state.
type Action struct {
	Response string // all that the policy said
	Command  string // the part of it that the environment gets
	Resign   bool   // end the episode instead, with no further step

	Calls     []Call // the response's tool calls; Command is then their JSON
	Malformed bool   // the response was cut off, lacks the action's tags, or has a call that can't be read
}

// Call is a use of a tool.
type Call struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"` // an object
}

// Policy chooses actions for many episodes at once.
type Policy interface {
	// Act returns an action for the latest state of each episode.
	Act(ctx context.Context, episodes []*Episode) ([]Action, error)
	// End releases what the policy holds for an episode, which it may never have acted in.
	End(*Episode)
}

// Rollout says how episodes are played.
type Rollout struct {
	Batch    int // episodes in play at once
	MaxSteps int // an episode ends after this many

	// Progress, unless it is nil, is given the episodes ended and the steps taken so far, after each call of Act.
	Progress func(ended, steps int)
}

// Play plays each episode to its end. One that ends gives its place in the batch to the next.
// Every episode that was begun has its Env closed, whether or not there is an error.
func Play(ctx context.Context, policy Policy, episodes []*Episode, r Rollout) (err error) {
	if r.Batch < 1 || r.MaxSteps < 1 {
		return fmt.Errorf("a rollout needs a batch and a step limit above 0, not %d and %d", r.Batch, r.MaxSteps)
	}
	var playing []*Episode
	var ended, steps int
	end := func(e *Episode) error {
		playing = slices.DeleteFunc(playing, func(other *Episode) bool { return other == e })
		ended++
		policy.End(e)
		return e.Env.Close()
	}
	defer func() {
		for len(playing) > 0 {
			err = errors.Join(err, end(playing[0]))
		}
	}()

	for len(playing)+len(episodes) > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		for ; len(playing) < r.Batch && len(episodes) > 0; episodes = episodes[1:] {
			e := episodes[0]
			playing = append(playing, e)
			if e.State, err = e.Env.Reset(ctx); err != nil {
				return err
			}
		}
		batch := slices.Clone(playing)
		actions, err := policy.Act(ctx, batch)
		if err != nil {
			return err
		}
		for i, e := range batch {
			action := actions[i]
			if e.Resigned = action.Resign; !e.Resigned {
				e.Steps, steps = append(e.Steps, Step{e.State, action}), steps+1
				if e.State, err = e.Env.Step(ctx, action.Command); err != nil {
					return err
				}
				if !e.State.Done && len(e.Steps) < r.MaxSteps {
					continue
				}
			}
			if err := end(e); err != nil {
				return err
			}
		}
		if r.Progress != nil {
			r.Progress(ended, steps)
		}
	}
	return nil
}
