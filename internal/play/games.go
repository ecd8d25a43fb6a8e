// Package play finds games, plays them, and writes down what happened in them.
//
// A [Game] is anything that can be played again from the same start: an ALFWorld file, a generated house, a seed or a task
// on an OpenEnv server, a Go program's environment, or a data set's prompt. [Loader.Load] turns a name into a [Set] of them,
// and [Set.Play] gives a [Record] of each, whoever plays. Collected data sets and the transcripts of an evaluation are the
// same records, in Parquet and in JSONL. [Loader.Overlap] keeps the games of an evaluation out of training.
//
// The packages below this one are the environments (alfworld, openenv), the model as a player (agent), and what GRPO
// makes of played episodes (reward, rollout).
package play

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/play/alfworld"
)

// ErrNoExpert marks games that have no expert to play them.
var ErrNoExpert = errors.New("these games have no expert")

// Game is something that can be played any number of times, from the same start.
type Game struct {
	Name    string
	Task    string                     // "" if it is known only after a reset, or not at all
	Type    string                     // what holdout.values are compared with; "" if it has none
	Columns map[string]json.RawMessage // of the data set's row or the task list's entry, if the game is one

	// Episode returns a new episode, which holds nothing until it is reset.
	Episode func() *env.Episode

	forExpert func() *env.Episode // Episode, for the set's expert
}

// Set is the games to play from one source.
type Set struct {
	Games   []Game
	Skipped int // games that their files mark as unsolvable, or that a server can't start

	whole    []Game // before a sample was taken
	expert   env.Policy
	noExpert error        // why there is none, if there is more to say
	opening  *env.Episode // of a server's games, one that was reset
}

// Load reads the solvable games that a name gives to [alfworld.Loader.LoadAll] or, unless sample is 0, that many of them.
func Load(ctx context.Context, name string, sample int) (*Set, error) {
	games, err := new(alfworld.Loader).LoadAll(ctx, name)
	if err != nil {
		return nil, err
	}
	return newSet(cmp.Or(name, "$ALFWORLD_DATA"), games, sample)
}

func newSet(name string, games []*alfworld.Game, sample int) (*Set, error) {
	set := &Set{expert: alfworld.Expert{}}
	for _, g := range games {
		if g.Solvable() {
			task := g.Task()
			set.Games = append(set.Games, Game{Name: g.Name(), Task: task.Sentence, Type: task.Type, Episode: g.Episode, forExpert: g.Episode})
		}
	}
	if len(set.Games) == 0 {
		return nil, fmt.Errorf("%s: every game there is marked unsolvable", name)
	}
	set.Skipped = len(games) - len(set.Games)
	set.sample(sample)
	return set, nil
}

// sample keeps n games, unless n is 0, chosen by their seeds alone, so that a larger sample includes a smaller one.
func (s *Set) sample(n int) {
	if s.whole = s.Games; n == 0 || n >= len(s.Games) {
		return
	}
	seeds, drawn := make([]uint64, len(s.Games)), make([]int, len(s.Games))
	for i, g := range s.Games {
		seeds[i], drawn[i] = g.Episode().Seed, i
	}
	slices.SortStableFunc(drawn, func(a, b int) int { return cmp.Compare(seeds[a], seeds[b]) })
	kept := make([]Game, n)
	for i, from := range slices.Sorted(slices.Values(drawn[:n])) {
		kept[i] = s.Games[from]
	}
	s.Games = kept
}

// String counts the games, for a notice.
func (s *Set) String() string {
	switch {
	case s.Skipped == 0:
		return fmt.Sprintf("%d games", len(s.Games))
	case s.opening != nil:
		return fmt.Sprintf("%d games; %d skipped, which do not start", len(s.Games), s.Skipped)
	}
	return fmt.Sprintf("%d games; %d skipped, which their files mark as unsolvable", len(s.Games), s.Skipped)
}

// Episodes returns a new episode of each game.
func (s *Set) Episodes() []*env.Episode {
	episodes := make([]*env.Episode, len(s.Games))
	for i, g := range s.Games {
		episodes[i] = g.Episode()
	}
	return episodes
}

// Openings returns the episodes whose first prompts are checked before a model is loaded: all those in the process, and
// of a server's, where a reset may be slow, one. That has been reset already, and has no Env.
func (s *Set) Openings() []*env.Episode {
	switch e := s.opening; {
	case e == nil:
		return s.Episodes()
	case e.State.Done:
		return nil
	default:
		return []*env.Episode{{Name: e.Name, Task: e.Task, Seed: e.Seed, State: e.State}}
	}
}

// PlayOptions say how a set is played.
type PlayOptions struct {
	Batch    int          // games in play at once
	MaxSteps int          // of a game
	Ranks    *ranks.Group // that share the games, except the expert's; nil is this process alone
	Progress func(string) // is called after every turn, unless it is nil
}

func (o PlayOptions) rollout(games int) env.Rollout {
	return env.Rollout{Batch: o.Batch, MaxSteps: o.MaxSteps, Progress: func(ended, steps int) {
		if o.Progress != nil {
			o.Progress(fmt.Sprintf("%d of %d games played, %d steps", ended, games, steps))
		}
	}}
}

// Play returns a record of each game, in the set's order, whether it was won, lost or left out.
func (s *Set) Play(ctx context.Context, policy env.Policy, o PlayOptions) ([]Record, error) {
	episodes, group := s.Episodes(), cmp.Or(o.Ranks, ranks.Alone())
	if err := Together(ctx, group, policy, episodes, o.rollout(len(ranks.Block(group, episodes)))); err != nil {
		return nil, err
	}
	return s.records(episodes)
}

// Expert is Demonstrate one game at a time, and in silence.
func (s *Set) Expert(ctx context.Context, maxSteps int) ([]Record, error) {
	return s.Demonstrate(ctx, PlayOptions{Batch: 1, MaxSteps: maxSteps})
}

// Demonstrate is Play by the expert. The error is [ErrNoExpert] if there is none.
func (s *Set) Demonstrate(ctx context.Context, o PlayOptions) ([]Record, error) {
	if s.noExpert != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoExpert, s.noExpert)
	} else if s.expert == nil {
		return nil, ErrNoExpert
	}
	episodes := make([]*env.Episode, len(s.Games))
	for i, g := range s.Games {
		episodes[i] = g.forExpert()
	}
	if err := env.Play(ctx, s.expert, episodes, o.rollout(len(episodes))); err != nil {
		return nil, err
	}
	return s.records(episodes)
}

func (s *Set) records(episodes []*env.Episode) (records []Record, err error) {
	records = make([]Record, len(episodes))
	for i, e := range episodes {
		if records[i], err = NewRecord(s.Games[i], e); err != nil {
			return nil, err
		}
	}
	return records, nil
}
