package play

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play/openenv"
)

const (
	remotePrefix = "openenv:"
	mostSeeds    = 1_000_000
)

var seedRange = regexp.MustCompile(`^(\d+)(?:-(\d+))?$`)

// IsRemote reports whether a name is of games on a server.
func IsRemote(name string) bool { return strings.HasPrefix(name, remotePrefix) }

// loadRemote returns the server's games, once one of them has been seen to start.
func (l *Loader) loadRemote(ctx context.Context, which string, sample int) (*Set, error) {
	listed, err := seeds(which) // before a server is started for a name that is wrong
	first := l.client == nil
	if err == nil && first {
		err = l.connect(ctx)
	}
	if err == nil && listed == nil {
		listed, err = l.list(ctx, which)
	}
	if err != nil {
		return nil, err
	}
	set := &Set{expert: openenv.Expert{}}
	if err := l.client.CheckExpert(); err != nil {
		set.expert, set.noExpert = nil, err
	}
	for _, g := range listed {
		set.Games = append(set.Games, Game{Name: g.Name(), Task: g.Task, Type: g.Type, Columns: g.Columns,
			Episode: func() *env.Episode { return l.client.Episode(g) },
			forExpert: func() *env.Episode {
				g := g
				g.Expert = true
				return l.client.Episode(g)
			}})
	}
	set.sample(sample)
	if err := l.try(ctx, set, first); err != nil {
		return nil, err
	}
	if l.options.LearnTypes && set.opening.State.TaskType != "" {
		err = l.learnTypes(ctx, set)
	}
	return set, err
}

// seeds returns the games of A-B, and nil for any other name.
func seeds(which string) (games []openenv.Game, err error) {
	match := seedRange.FindStringSubmatch(which)
	if match == nil {
		return nil, nil
	}
	first, errFirst := strconv.ParseUint(match[1], 10, 63)
	last, errLast := strconv.ParseUint(cmp.Or(match[2], match[1]), 10, 63)
	if errFirst != nil || errLast != nil || last < first || last-first >= mostSeeds {
		return nil, fmt.Errorf("%s%s: give the first and last of at most %d seeds, as in openenv:0-99", remotePrefix, which, mostSeeds)
	}
	for seed := first; seed <= last; seed++ {
		games = append(games, openenv.Game{Seed: seed})
	}
	return games, nil
}

// list returns the games of SPLIT or SPLIT/INDEX. No name means those to train on.
func (l *Loader) list(ctx context.Context, which string) ([]openenv.Game, error) {
	splits, err := l.client.Splits(ctx)
	switch {
	case err != nil:
		return nil, err
	case len(splits) == 0 && which == "":
		l.options.Notify("The server has no task list, so the games are openenv:0-999, its first thousand seeds")
		return seeds("0-999")
	case len(splits) == 0:
		return nil, fmt.Errorf("%s%s: the server has no task list; name a range of seeds, as in openenv:0-99", remotePrefix, which)
	case which == "" && len(splits) == 1 && l.options.AnySplit:
		which = splits[0]
	case which == "":
		if which = trainingSplit(splits); which == "" {
			return nil, fmt.Errorf("the server has no train split; name the games to play, as in %s%s. Its splits are %s",
				remotePrefix, splits[0], strings.Join(splits, ", "))
		}
	}
	split, index := which, ""
	if i := strings.LastIndex(which, "/"); i >= 0 && !slices.Contains(splits, which) {
		split, index = which[:i], which[i+1:]
	}
	if !slices.Contains(splits, split) {
		return nil, fmt.Errorf("%s%s: the server's splits are %s", remotePrefix, which, strings.Join(splits, ", "))
	}
	games, err := l.client.Games(ctx, split)
	if err != nil {
		return nil, err
	}
	if i, err := strconv.Atoi(index); err == nil && 0 <= i && i < len(games) {
		return games[i : i+1], nil
	} else if index != "" || len(games) == 0 {
		return nil, fmt.Errorf("%s%s: the server has %d tasks in %s", remotePrefix, which, len(games), split)
	}
	return games, nil
}

// try finds the first of a few games that starts, for the set's opening. If twice is set it checks that the game starts alike again.
func (l *Loader) try(ctx context.Context, set *Set, twice bool) error {
	for _, g := range set.Games[:min(3, len(set.Games))] {
		set.opening = g.Episode()
		episodes := []*env.Episode{set.opening}
		if twice {
			episodes = append(episodes, g.Episode())
		}
		if err := env.Play(ctx, resetOnly{}, episodes, env.Rollout{Batch: 1, MaxSteps: 1}); err != nil {
			return err
		}
		if set.opening.Lost != nil {
			continue
		}
		// A world may list its objects in any order, so where there is a task only that is compared.
		start := func(e *env.Episode) string { return cmp.Or(e.State.Task, e.State.Observation) }
		if again := episodes[len(episodes)-1]; again.Lost == nil && start(again) != start(set.opening) {
			l.options.Notify(fmt.Sprintf("The server seems to ignore the seed: %s started with %.80q, and then with %.80q. "+
				"GRPO compares episodes of one game, so reset should choose the game by its seed, or split and index",
				g.Name, start(set.opening), start(again)))
		}
		return nil
	}
	return fmt.Errorf("%s does not start: %w", set.opening.Name, set.opening.Lost)
}

// learnTypes resets the games that tell their type only then, so that they can be held out. One that fails is skipped.
func (l *Loader) learnTypes(ctx context.Context, set *Set) error {
	var known []Game
	for part := range slices.Chunk(set.Games, 1000) {
		episodes := map[string]*env.Episode{}
		var untyped []*env.Episode
		for _, g := range part {
			if g.Type == "" {
				episodes[g.Name] = g.Episode()
				untyped = append(untyped, episodes[g.Name])
			}
		}
		if len(known) == 0 && len(untyped) > 0 {
			l.options.Notify(fmt.Sprintf("Resetting %d games once, to learn their task types for holdout", len(set.Games)))
		}
		if err := env.Play(ctx, resetOnly{}, untyped, env.Rollout{Batch: l.options.Server.Connections, MaxSteps: 1}); err != nil {
			return err
		}
		for _, g := range part {
			if e := episodes[g.Name]; e != nil && e.Lost != nil {
				l.options.Notify(fmt.Sprintf("Skipping %s, which does not start: %v", g.Name, e.Lost))
				set.Skipped++
				continue
			} else if e != nil {
				g.Type, g.Task = e.State.TaskType, e.Task
			}
			known = append(known, g)
		}
	}
	set.Games = known
	return nil
}

// resetOnly is the policy that leaves each episode at its first state.
type resetOnly struct{}

func (resetOnly) Act(_ context.Context, episodes []*env.Episode) ([]env.Action, error) {
	return slices.Repeat([]env.Action{{Resign: true}}, len(episodes)), nil
}

func (resetOnly) End(*env.Episode) {}
