package rollout

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/play/reward"
	"github.com/heed/heed/internal/stats"
	"github.com/heed/heed/losses"
)

// Episode is one member of a group, played and scored.
type Episode struct {
	*env.Episode
	Game  play.Game
	Trail *agent.Trail // nil if the episode is left out; only the rank that played it has the dialogue
	Result
}

// Result is what became of an episode, beside its steps.
type Result struct {
	CutOff              []bool // by step
	ShowsTask, Abridged bool   // as its dialogue says

	Rewards           []float64 // by function; NaN where one does not apply
	Malformed         int       // responses
	Reward, Advantage float64   // the reward is NaN if the episode is left out, or no function applies
}

// Round is the groups that were played with one state of the weights, one after the other.
type Round struct {
	Episodes []*Episode

	group   *ranks.Group
	options Options
	number  int
	names   []string // of the reward functions
	zeroStd int      // episodes whose standard deviation, for the advantage, was 0
}

// Player plays rounds.
type Player struct {
	Options  Options
	Group    *ranks.Group
	Agent    *agent.Agent // that is learning
	Scorer   *reward.Scorer
	Progress func(string)
}

// Play plays a group from each game, and each rank its block of those episodes. The round's number decides the model's draws.
func (p Player) Play(ctx context.Context, picked []play.Game, number int) (*Round, error) {
	o, r := p.Options, &Round{group: p.Group, options: p.Options, number: number, names: p.Scorer.Names}
	if _, err := p.Scorer.Score(ctx, nil); err != nil { // a reward program that has died is found before the round is played
		return nil, err
	}
	for _, g := range picked {
		for range o.NumGenerations {
			e := g.Episode()
			e.Seed = stats.Draw("rollout", 0, number, len(r.Episodes)) // the agent adds the job's seed
			r.Episodes = append(r.Episodes, &Episode{Episode: e, Game: g, Result: Result{Reward: math.NaN()}})
		}
	}
	var episodes []*env.Episode
	for _, e := range r.Episodes {
		episodes = append(episodes, e.Episode)
	}
	steps := o.MaxSteps
	if o.Prompts {
		steps = 1 // even after a malformed call, to which Play would answer
	}
	defer clear(p.Agent.Trails)
	err := play.Together(ctx, r.group, p.Agent, episodes, env.Rollout{
		Batch: max(o.BatchSize, o.NumGenerations), MaxSteps: steps,
		Progress: func(ended, steps int) {
			p.Progress(fmt.Sprintf("%d of %d episodes played, %d steps", ended, len(r.own()), steps))
		},
	})
	if err != nil {
		return nil, err
	}
	for _, e := range r.own() {
		if e.Lost != nil || len(e.Steps) == 0 {
			continue
		}
		e.Trail = p.Agent.Trails[e.Episode]
		e.ShowsTask, e.Abridged = e.Trail.Dialogue.ShowsTask(), e.Trail.Dialogue.Abridged()
		for i, step := range e.Steps {
			if e.CutOff = append(e.CutOff, p.Agent.CutOff(e.Trail.Responses[i])); step.Malformed {
				e.Malformed++
			}
		}
	}
	if err := r.score(ctx, p.Scorer); err != nil {
		return nil, err
	}
	if err := r.exchange(); err != nil {
		return nil, err
	}
	r.compare()
	return r, nil
}

// own is the episodes that this rank plays.
func (r *Round) own() []*Episode { return ranks.Block(r.group, r.Episodes) }

// exchange adds the responses and scores of the episodes that other ranks played.
func (r *Round) exchange() error {
	type sent struct {
		Responses []model.Response
		Result    Result
	}
	var mine []sent
	for _, e := range r.own() {
		if mine = append(mine, sent{Result: e.Result}); e.Trail != nil {
			mine[len(mine)-1].Responses = e.Trail.Responses
		}
	}
	all, err := ranks.Concat(r.group, mine)
	if err != nil {
		return err
	}
	for i, e := range r.Episodes {
		if e.Result = all[i].Result; e.Trail == nil && all[i].Responses != nil {
			e.Trail = &agent.Trail{Responses: all[i].Responses}
		}
	}
	return nil
}

// played lists the episodes that are not left out.
func (r *Round) played() (played []*Episode) {
	for _, e := range r.Episodes {
		if e.Trail != nil {
			played = append(played, e)
		}
	}
	return played
}

// score sums each episode's weighted rewards, less its format penalty.
func (r *Round) score(ctx context.Context, scorer *reward.Scorer) error {
	var asked []reward.Played
	played := r.played()
	for _, e := range played {
		asked = append(asked, reward.Played{Game: e.Game, Episode: e.Episode})
	}
	scores, err := scorer.Score(ctx, asked)
	if err != nil {
		return err
	}
	for i, e := range played {
		e.Rewards = scores[i]
		e.Reward = reward.Sum(-r.options.FormatPenalty*float64(e.Malformed), e.Rewards, scorer.Weights)
	}
	return nil
}

// compare gives each episode its advantage over its group.
func (r *Round) compare() {
	rewards := make([]float64, len(r.Episodes))
	for i, e := range r.Episodes {
		rewards[i] = e.Reward
	}
	var advantages []float64
	advantages, r.zeroStd = losses.Advantages(rewards, r.options.NumGenerations, r.options.ScaleRewards)
	for i, e := range r.Episodes {
		e.Advantage = advantages[i]
	}
}

// LeftOut says how many episodes have no score and no samples, and why, or gives "".
func (r *Round) LeftOut() string {
	out := slices.DeleteFunc(slices.Clone(r.Episodes), func(e *Episode) bool { return e.Trail != nil })
	if len(out) == 0 {
		return ""
	}
	why := "it was over at its start"
	if out[0].Lost != nil {
		why = out[0].Lost.Error()
	} else if out[0].Resigned {
		why = "its prompt does not fit max_length"
	}
	return fmt.Sprintf("%d of %d episodes are left out (first %s: %s)", len(out), len(r.Episodes), out[0].Name, why)
}

// Unlike names a game whose group did not all start from the same observation, or gives "".
func (r *Round) Unlike() string {
	size := r.options.NumGenerations
	for i, e := range r.Episodes {
		first := r.Episodes[i/size*size]
		if e.Trail != nil && first.Trail != nil && e.First().Observation != first.First().Observation {
			return e.Name
		}
	}
	return ""
}
