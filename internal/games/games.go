// Package games chooses the games that a job plays, and writes down what happened in them.
//
// [Load] turns a name into a [Set], and [Set.Play] gives a [Record] of each of its games, whoever plays.
// Collected data sets and the transcripts of an evaluation are the same records, in Parquet and in JSONL.
package games

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/env"
	"github.com/heed/heed/env/alfworld"
)

// Game is something that can be played any number of times, from the same start.
type Game struct {
	Name    string
	Task    string                     // "" if it is known only after a reset, or not at all
	Type    string                     // what holdout.values are compared with; "" if it has none
	Columns map[string]json.RawMessage // of the data set's row, if the game is one

	// Episode returns a new episode, which holds nothing until it is reset.
	Episode func() *env.Episode
}

// Worlds gives a job's games, wherever they are played.
type Worlds struct{}

// Open starts nothing.
func Open(job *configs.Job, notify func(string)) *Worlds { return &Worlds{} }

// Load returns the games of a name or, unless sample is 0, a fixed sample of them.
func (w *Worlds) Load(ctx context.Context, name string, sample int) (*Set, error) {
	return Load(ctx, name, sample)
}

// Close stops a server that Load started.
func (w *Worlds) Close() error { return nil }

// Set is the games to play from one source.
type Set struct {
	Games   []Game
	Skipped int // games that their files mark as unsolvable
}

// Load reads the solvable games that a name gives to [alfworld.Loader.LoadAll]. Unless sample is 0 it keeps
// only that many, chosen by their contents alone, so that a larger sample includes a smaller one.
func Load(ctx context.Context, name string, sample int) (*Set, error) {
	games, err := new(alfworld.Loader).LoadAll(ctx, name)
	if err != nil {
		return nil, err
	}
	all := len(games)
	games = slices.DeleteFunc(games, func(g *alfworld.Game) bool { return !g.Solvable() })
	if len(games) == 0 {
		return nil, fmt.Errorf("%s: every game there is marked unsolvable", cmp.Or(name, "$ALFWORLD_DATA"))
	}
	set := &Set{Skipped: all - len(games)}
	if sample > 0 && sample < len(games) {
		lots := map[*alfworld.Game]uint64{}
		for _, g := range games {
			lots[g] = g.Episode().Seed
		}
		drawn := slices.SortedStableFunc(slices.Values(games), func(a, b *alfworld.Game) int { return cmp.Compare(lots[a], lots[b]) })
		for _, g := range drawn[sample:] {
			delete(lots, g)
		}
		games = slices.DeleteFunc(games, func(g *alfworld.Game) bool { _, kept := lots[g]; return !kept })
	}
	for _, g := range games {
		set.Games = append(set.Games, Game{Name: g.Name(), Task: g.Task().Sentence, Type: g.Task().Type, Episode: g.Episode})
	}
	return set, nil
}

// String counts the games, for a notice.
func (s *Set) String() string {
	if s.Skipped > 0 {
		return fmt.Sprintf("%d games; %d skipped, which their files mark as unsolvable", len(s.Games), s.Skipped)
	}
	return fmt.Sprintf("%d games", len(s.Games))
}

// Episodes returns a new episode of each game.
func (s *Set) Episodes() []*env.Episode {
	episodes := make([]*env.Episode, len(s.Games))
	for i, g := range s.Games {
		episodes[i] = g.Episode()
	}
	return episodes
}

// Play returns a record of each game, lost ones included, in the set's order. It reports progress after every turn.
func (s *Set) Play(ctx context.Context, policy env.Policy, job *configs.Job, progress func(string)) ([]Record, error) {
	return s.play(ctx, policy, env.Rollout{Batch: job.Eval.BatchSize, MaxSteps: job.Env.MaxSteps, Progress: func(ended, steps int) {
		progress(fmt.Sprintf("%d of %d games played, %d steps", ended, len(s.Games), steps))
	}})
}

// Expert is Play by the expert, in silence.
func (s *Set) Expert(ctx context.Context, maxSteps int) ([]Record, error) {
	return s.play(ctx, alfworld.Expert{}, env.Rollout{Batch: 1, MaxSteps: maxSteps})
}

func (s *Set) play(ctx context.Context, policy env.Policy, r env.Rollout) ([]Record, error) {
	episodes := s.Episodes()
	err := env.Play(ctx, policy, episodes, r)
	if err != nil {
		return nil, err
	}
	records := make([]Record, len(episodes))
	for i, e := range episodes {
		if records[i], err = record(s.Games[i], e); err != nil {
			return nil, err
		}
	}
	return records, nil
}
