package eval

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/play/reward"
	"github.com/heed/heed/internal/stats"
)

// Prompts is rows that a model answers once each, for reward functions to score.
type Prompts struct {
	Set    *play.Set
	Scorer *reward.Scorer
	Agent  *agent.Agent // that has no model yet
	Batch  int
}

// Rows implements [File].
func (p *Prompts) Rows() int { return len(p.Set.Games) }

// Reach implements [File].
func (p *Prompts) Reach() int { return p.Agent.MaxTokens() }

// Close stops the reward program, if there is one.
func (p *Prompts) Close() error { return p.Scorer.Close() }

// An answered prompt is a line of the [PredictionsFile].
type answered struct {
	Row      uint64                 `json:"row"`
	Reward   files.Float            `json:"reward"`
	Rewards  map[string]files.Float `json:"rewards"`
	CutOff   bool                   `json:"cut_off"`
	Response string                 `json:"response"`
}

// Score implements [File].
func (p *Prompts) Score(ctx context.Context, m agent.Decoder, guide agent.Guide, group *ranks.Group,
	progress func(string)) (*Scores, error) {
	episodes := p.Set.Episodes()
	policy := p.Agent.With(m).Guided(guide)
	err := play.Together(ctx, group, policy, episodes, env.Rollout{Batch: p.Batch, MaxSteps: 1, Progress: func(ended, _ int) {
		progress(fmt.Sprintf("%d of %d prompts answered", ended, len(ranks.Block(group, episodes))))
	}})
	if err != nil {
		return nil, err
	}
	var played []reward.Played
	for i, e := range episodes {
		if !e.Resigned {
			played = append(played, reward.Played{Game: p.Set.Games[i], Episode: e})
		}
	}
	episodes = slices.DeleteFunc(episodes, func(e *env.Episode) bool { return e.Resigned })
	scores := &Scores{Guide: guide, Metrics: map[string]float64{DataPrefix + "max_completion_length": float64(p.Agent.MaxTokens())}}
	if err := scores.leaveOut(p.Rows()-len(episodes), len(episodes)); err != nil {
		return nil, err
	}
	rewards, err := p.Scorer.Score(ctx, played)
	if err != nil {
		return nil, err
	}

	values, cutOff, lines := map[string][][]float64{"reward": nil}, make([][]bool, len(episodes)), make([]answered, len(episodes))
	add := func(key string, x float64) files.Float {
		if !math.IsNaN(x) {
			values[key] = append(values[key], []float64{x})
		}
		return files.Float(x)
	}
	for i, e := range episodes {
		said := e.Steps[0]
		lines[i] = answered{Row: e.Seed, Rewards: map[string]files.Float{}, CutOff: said.CutOff, Response: said.Response}
		lines[i].Reward = add("reward", reward.Sum(0, rewards[i], p.Scorer.Weights))
		for k, name := range p.Scorer.Names {
			lines[i].Rewards[name] = add("rewards/"+name, rewards[i][k])
		}
		cutOff[i] = []bool{said.CutOff}
	}
	if guide.Strength > 0 {
		scores.Metrics[DataPrefix+"guided"] = policy.ShareGuided(episodes)
	}
	for key, rows := range values {
		meanReward(rows).Put(scores.Metrics, DataPrefix+key)
	}
	stats.Share(cutOff).Put(scores.Metrics, DataPrefix+"cut_off")
	scores.Predictions, err = files.JSONLines(lines...)
	return scores, err
}

// meanReward takes rewards that are all 0 or 1 for a share, whose interval has a width even if all are the same.
func meanReward(rows [][]float64) stats.Estimate {
	right := make([][]bool, len(rows))
	for i, row := range rows {
		if right[i] = []bool{row[0] == 1}; row[0] != 0 && row[0] != 1 {
			return stats.Mean(rows)
		}
	}
	return stats.Share(right)
}
