package alfworld

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/heed/heed/env"
)

// Episode returns the game ready for [env.Play], without the welcome line, as recorded episodes have it.
// Its Seed comes from the room and the task, and so is the same wherever the game's file lies.
func (g *Game) Episode() *env.Episode {
	sum := sha256.Sum256(fmt.Append(nil, g.first.Observation, g.problem.IDs, g.problem.Start))
	return &env.Episode{Env: bannerless{g.Start()}, Name: g.name, Task: g.task.Sentence, Seed: binary.BigEndian.Uint64(sum[:])}
}

type bannerless struct{ *Env }

func (b bannerless) Reset(ctx context.Context) (env.State, error) {
	state, err := b.Env.Reset(ctx)
	state.Observation = TrimBanner(state.Observation)
	return state, err
}

// Expert is the policy that plays the first of [Env.Right]'s commands, and resigns when there is none.
// Its episodes must come from [Game.Episode].
type Expert struct{}

// Act implements [env.Policy].
func (Expert) Act(_ context.Context, episodes []*env.Episode) ([]env.Action, error) {
	actions := make([]env.Action, len(episodes))
	for i, episode := range episodes {
		e, ok := episode.Env.(bannerless)
		if !ok {
			return nil, fmt.Errorf("%s: the expert plays only episodes made by Game.Episode", episode.Name)
		}
		actions[i].Resign = true
		if right := e.Right(e.game.task); len(right) > 0 {
			actions[i] = env.Action{Response: right[0], Command: right[0]}
		}
	}
	return actions, nil
}

// End does nothing.
func (Expert) End(*env.Episode) {}
