package openenv

import (
	"context"
	"fmt"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/files"
)

// Expert is the policy that plays what the server sends as its expert's action, and resigns when it sends none.
// Its episodes must be of games with [Game.Expert] set.
type Expert struct{}

// Act implements [env.Policy].
func (Expert) Act(_ context.Context, episodes []*env.Episode) ([]env.Action, error) {
	actions := make([]env.Action, len(episodes))
	for i, e := range episodes {
		r, ok := e.Env.(*remote)
		if !ok || !r.game.Expert {
			return nil, fmt.Errorf("%s: the expert plays only episodes made by Client.Episode, of a game with Expert set", e.Name)
		}
		actions[i] = r.expert
	}
	return actions, nil
}

// End does nothing.
func (Expert) End(*env.Episode) {}

// CheckExpert returns an error if the server's observations have no field for an expert's action.
func (c *Client) CheckExpert() error {
	if d := c.dialect; !d.mcp && !d.observation.has(d.Expert) {
		return fmt.Errorf("the server's observation has %s, and no %s; see openenv.expert_field", listed(d.observation.fields()), d.Expert)
	}
	return nil
}

// expert reads a command or, where there are tools, a list of calls.
func (a *answer) expert(field string, tools bool) env.Action {
	command := shown(a.observation.get(field))
	if calls := env.ParseCalls(command); tools && calls != nil {
		return env.Action{Command: string(files.JSON(calls)), Calls: calls}
	}
	return env.Action{Response: command, Command: command, Resign: command == "" || command == "[]"}
}
