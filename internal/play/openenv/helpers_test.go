package openenv

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/heed/heed/env"
)

// rule is a policy made of a function.
type rule func(*env.Episode) env.Action

func (r rule) Act(_ context.Context, episodes []*env.Episode) (actions []env.Action, _ error) {
	for _, e := range episodes {
		actions = append(actions, r(e))
	}
	return actions, nil
}

func (rule) End(*env.Episode) {}

// script gives its commands in turn, and then repeats the last. One that is a list of calls makes them.
func script(commands ...string) rule {
	return func(e *env.Episode) env.Action {
		command := commands[min(len(e.Steps), len(commands)-1)]
		return env.Action{Response: command, Command: command, Calls: env.ParseCalls(command)}
	}
}

func connect(t *testing.T, o Options) *Client {
	t.Helper()
	c, err := Connect(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

// play plays the first n seeds, eight at a time.
func play(t *testing.T, c *Client, policy env.Policy, n int) ([]*env.Episode, error) {
	var episodes []*env.Episode
	for seed := range n {
		episodes = append(episodes, c.Episode(Game{Seed: uint64(seed)}))
	}
	return episodes, env.Play(t.Context(), policy, episodes, env.Rollout{Batch: 8, MaxSteps: 4})
}

func playOne(t *testing.T, c *Client, policy env.Policy) *env.Episode {
	t.Helper()
	episodes, err := play(t, c, policy, 1)
	if err != nil {
		t.Fatal(err)
	}
	return episodes[0]
}

// winAll plays the first n seeds of the walk, and checks each one's outcome.
func winAll(t *testing.T, c *Client, policy env.Policy, n int) {
	t.Helper()
	episodes, err := play(t, c, policy, n)
	if err != nil {
		t.Fatal(err)
	}
	for seed, e := range episodes {
		if steps := seed%3 + 1; e.Lost != nil || !e.State.Won || len(e.Steps) != steps || e.Return() != 0.5*float64(steps) ||
			e.Task != fmt.Sprint("walk ", seed) {
			t.Errorf("%s, %q: won %v after %d steps with return %v, lost to %v", e.Name, e.Task, e.State.Won, len(e.Steps), e.Return(),
				e.Lost)
		}
	}
}

func says(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

// turns spells out what a state shows.
func turns(s env.State) string {
	if s.Turns == nil {
		return "user: " + s.Observation
	}
	var lines []string
	for _, turn := range s.Turns {
		lines = append(lines, turn.Role+": "+turn.Content)
	}
	return strings.Join(lines, " | ")
}
