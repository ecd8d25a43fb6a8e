package play

import (
	"context"
	"errors"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/compute/ranks"
)

// outcome is what playing made of an episode, in a form that can go to other ranks.
type outcome struct {
	Task     string
	Steps    []env.Step
	State    env.State
	Resigned bool
	Lost     string
}

// Together is [env.Play] by a group of ranks. Each plays its [ranks.Block] of the episodes, and is told how the others went.
func Together(ctx context.Context, g *ranks.Group, policy env.Policy, episodes []*env.Episode, r env.Rollout) error {
	own := ranks.Block(g, episodes)
	if err := env.Play(ctx, policy, own, r); err != nil || g.Size == 1 {
		return err
	}
	mine := make([]outcome, len(own))
	for i, e := range own {
		if mine[i] = (outcome{Task: e.Task, Steps: e.Steps, State: e.State, Resigned: e.Resigned}); e.Lost != nil {
			mine[i].Lost = e.Lost.Error()
		}
	}
	all, err := ranks.Concat(g, mine)
	if err != nil {
		return err
	}
	for i, o := range all {
		e := episodes[i]
		if e.Task, e.Steps, e.State, e.Resigned = o.Task, o.Steps, o.State, o.Resigned; o.Lost != "" {
			e.Lost = errors.New(o.Lost)
		}
	}
	return nil
}
