package eval

import (
	"context"
	"fmt"
	"slices"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/stats"
)

// backtrackDraws is the number in Tyen et al., arXiv 2311.08516.
const backtrackDraws = 8

// A Proposer is a policy that can give other actions after its own: the distinct ones among so many draws, likeliest first.
type Proposer interface {
	env.Policy
	Propose(ctx context.Context, episodes []*env.Episode, draws int) ([][]env.Action, error)
}

// MarkNames lists the ways of choosing the step to go back to.
func MarkNames() []string { return []string{"expert", "locator", "random"} }

// locate gives the step to go back to, or nil if none is marked.
func (s *Suite) locate(by string, r play.Record) *int {
	switch {
	case r.Lost != nil || r.Steps() == 0:
		return nil
	case by == "expert":
		return r.FirstMistake
	case by == "locator":
		return r.Located
	}
	return new(int(stats.Draw("backtrack", r.Episode.Seed, int(s.options.Seed), 0) % uint64(r.Steps())))
}

// Backtrack plays each game again from each kind of mark, with another action there. It comes after [Locate].
// Won games are tried too, since where nobody knows the outcome that is what going back costs.
func (s *Suite) Backtrack(greedy Proposer) Analysis {
	return func(ctx context.Context, p played) (map[string]float64, error) {
		metrics := map[string]float64{}
		for _, by := range MarkNames() {
			some, err := s.retry(ctx, greedy, p, by)
			if err != nil {
				return nil, fmt.Errorf("going back (%s): %w", by, err)
			}
			for key, value := range some {
				metrics["backtrack/"+by+"/"+key] = value
			}
		}
		return metrics, nil
	}
}

// retry saves the second tries from one kind of mark, and scores them. It gives nothing if no game has such a mark.
func (s *Suite) retry(ctx context.Context, greedy Proposer, p played, by string) (map[string]float64, error) {
	set, policy := &play.Set{}, backtracker{greedy, map[string]fork{}}
	for i, r := range p.records {
		if at := s.locate(by, r); at != nil {
			set.Games, policy.forks[r.Episode.Name] = append(set.Games, p.Games[i]), fork{r, *at}
		}
	}
	if set.Games == nil {
		return nil, nil
	}
	tries, err := set.Play(ctx, policy, s.playOptions(func(text string) { p.progress("back to " + by + ": " + text) }))
	if err == nil {
		err = review(set, tries)
	}
	if err != nil {
		return nil, err
	}
	m := map[string]float64{"rescued": 0, "rescued_n": 0, "spoiled": 0, "spoiled_n": 0, "unchanged": 0, "lost": 0, "diverged": 0}
	var kept []play.Record
	for _, second := range tries {
		f := policy.forks[second.Episode.Name]
		if second.Lost != nil {
			m["lost"], kept = m["lost"]+1, append(kept, second)
			continue
		}
		outcome := "rescued"
		if f.first.Won {
			outcome = "spoiled"
		}
		m[outcome+"_n"]++
		if f.diverged(second.Episode) {
			m["diverged"]++
		}
		if second.Steps() <= f.at {
			m["unchanged"]++
			continue
		}
		if second.Won != f.first.Won {
			m[outcome]++
		}
		second.WentBack = &f.at
		kept = append(kept, second)
	}
	before := score(p.records)
	m["success_either"] = before["success"] + m["rescued"]/before["episodes"]
	m["success"] = before["success"] + (m["rescued"]-m["spoiled"])/before["episodes"]
	gain(m["rescued"], m["spoiled"], before["episodes"]).Put(m, "gain")
	name := p.name + ".back-to-" + by
	if m["diverged"] > 0 {
		s.options.Notify(fmt.Sprintf("%s: in %.0f of %d games the same commands got other observations than before, "+
			"so those are not quite the same games", name, m["diverged"], len(tries)))
	}
	return m, s.transcribe(name, kept, p.save)
}

// gain is the change in the share of games won, paired by game.
func gain(rescued, spoiled, games float64) stats.Estimate {
	times := func(change, n float64) [][]float64 { return slices.Repeat([][]float64{{change}}, int(n)) }
	return stats.Mean(slices.Concat(times(1, rescued), times(-1, spoiled), times(0, games-rescued-spoiled)))
}

// A fork is a game's first try, and the step at which the second leaves it.
type fork struct {
	first play.Record
	at    int
}

// diverged reports whether the environment answered the second try otherwise before the fork.
func (f fork) diverged(second *env.Episode) bool {
	seen := append(slices.Clip(second.Steps), env.Step{State: second.State})
	alike := func(a, b env.Step) bool { return a.Observation == b.Observation }
	return len(seen) <= f.at || !slices.EqualFunc(seen[:f.at+1], f.first.Episode.Steps[:f.at+1], alike)
}

// backtracker repeats a first try up to its fork, takes another action there, and then lets its policy finish.
// It resigns at a fork where the policy proposes nothing else.
type backtracker struct {
	Proposer
	forks map[string]fork // by game
}

func (b backtracker) Act(ctx context.Context, episodes []*env.Episode) ([]env.Action, error) {
	chosen := map[*env.Episode]env.Action{}
	var forking, past []*env.Episode
	for _, e := range episodes {
		switch f, step := b.forks[e.Name], len(e.Steps); {
		case step < f.at:
			chosen[e] = f.first.Episode.Steps[step].Action
		case step == f.at:
			forking = append(forking, e)
		default:
			past = append(past, e)
		}
	}
	proposals, err := b.Propose(ctx, forking, backtrackDraws)
	if err != nil {
		return nil, err
	}
	for i, e := range forking {
		was := b.forks[e.Name].first.Episode.Steps[len(e.Steps)].Command
		chosen[e] = env.Action{Resign: true}
		if k := slices.IndexFunc(proposals[i], func(a env.Action) bool { return a.Command != was }); k >= 0 {
			chosen[e] = proposals[i][k]
		}
	}
	own, err := b.Proposer.Act(ctx, past)
	if err != nil {
		return nil, err
	}
	for i, e := range past {
		chosen[e] = own[i]
	}
	actions := make([]env.Action, len(episodes))
	for i, e := range episodes {
		actions[i] = chosen[e]
	}
	return actions, nil
}
