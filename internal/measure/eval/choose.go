package eval

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/reward"
)

// Scorer opens reward functions for a [Chooser]. If the options name none, they are the stages.
func (s *Suite) Scorer(o reward.Options) (*reward.Scorer, error) {
	if o.Funcs == nil {
		o.Funcs = []string{"stages"}
	}
	if slices.Equal(o.Funcs, []string{"env"}) {
		return nil, errors.New("reward_funcs has only env, which can't tell actions apart before one is taken; name stages or program")
	}
	return reward.Open(o, &play.Set{Games: s.games()}, nil)
}

func (s *Suite) games() (all []play.Game) {
	for _, split := range s.splits {
		all = append(all, split.Games...)
	}
	return all
}

// Chooser is a policy that takes, of a model's proposals, the one that a scorer puts highest.
// A tie goes to the model's own action and then to the likelier, so a scorer with no opinion changes nothing.
type Chooser struct {
	Proposer
	scorer     *reward.Scorer
	candidates int
	games      map[string]play.Game

	steps, distinct, overruled float64 // since the last tally
}

// Chooser returns a policy for the suite's games that chooses among so many candidates: the model's own action, and draws.
func (s *Suite) Chooser(model Proposer, scorer *reward.Scorer, candidates int) *Chooser {
	c := &Chooser{Proposer: model, scorer: scorer, candidates: candidates, games: map[string]play.Game{}}
	for _, g := range s.games() {
		c.games[g.Name] = g
	}
	return c
}

// Act implements [env.Policy]. A candidate is scored as the episode's last step, which the environment has not answered.
func (c *Chooser) Act(ctx context.Context, episodes []*env.Episode) ([]env.Action, error) {
	proposals, err := c.Propose(ctx, episodes, c.candidates-1)
	if err != nil {
		return nil, err
	}
	var asked []reward.Played
	for i, e := range episodes {
		if len(proposals[i]) == 1 {
			continue
		}
		for _, action := range proposals[i] {
			steps := append(slices.Clip(e.Steps), env.Step{State: e.State, Action: action})
			asked = append(asked, reward.Played{Game: c.games[e.Name], Episode: &env.Episode{Name: e.Name, Task: e.Task, Steps: steps}})
		}
	}
	scores, err := c.scorer.Score(ctx, asked)
	if err != nil {
		return nil, err
	}
	actions := make([]env.Action, len(episodes))
	for i, candidates := range proposals {
		best, n := 0, len(candidates)
		if n > 1 {
			best, scores = c.best(scores[:n]), scores[n:]
		}
		if actions[i] = candidates[best]; best > 0 {
			c.overruled++
		}
		c.steps, c.distinct = c.steps+1, c.distinct+float64(n)
	}
	return actions, nil
}

// best finds the first candidate with the highest weighted sum, to which a function that does not apply adds nothing.
func (c *Chooser) best(scores [][]float64) int {
	sums := make([]float64, len(scores))
	for i, row := range scores {
		if sum := reward.Sum(0, row, c.scorer.Weights); !math.IsNaN(sum) {
			sums[i] = sum
		}
	}
	return slices.Index(sums, slices.Max(sums))
}

// Tally is the [Analysis] that says how much choice the scorer had in a split, and how often it overruled the model.
func (c *Chooser) Tally(context.Context, played) (metrics map[string]float64, _ error) {
	if c.steps > 0 {
		metrics = map[string]float64{"candidates/distinct": c.distinct / c.steps, "candidates/overruled": c.overruled / c.steps}
	}
	c.steps, c.distinct, c.overruled = 0, 0, 0
	return metrics, nil
}
