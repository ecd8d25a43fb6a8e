package play

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/stats"
)

// ownPrefix begins the name of games that the calling Go program brings.
const ownPrefix = "go:"

// Add makes n games of the caller's known to Load, as go:NAME.
func (l *Loader) Add(name string, n int, newEnv func(game int) env.Env) {
	games := make([]Game, n)
	for i := range games {
		title := fmt.Sprintf("%s%s/%d", ownPrefix, name, i)
		games[i] = Game{Name: title, Episode: func() *env.Episode {
			return &env.Episode{Name: title, Seed: stats.Draw(title, 0, 0, 0), Env: &lazyEnv{make: func() env.Env { return newEnv(i) }}}
		}}
	}
	l.own[name] = games
}

func (l *Loader) loadOwn(name string, sample int) (*Set, error) {
	set := &Set{Games: l.own[name]}
	if len(set.Games) == 0 {
		return nil, fmt.Errorf("%s%s names games that a Go program gives with train.WithGames, and those given are %q; see docs/plugin.md",
			ownPrefix, name, slices.Sorted(maps.Keys(l.own)))
	}
	set.sample(sample)
	return set, nil
}

// lazyEnv makes its environment at the first reset, since many episodes are made that are never played.
type lazyEnv struct {
	env.Env
	make func() env.Env
}

func (l *lazyEnv) Reset(ctx context.Context) (env.State, error) {
	if l.Env == nil {
		l.Env = l.make()
	}
	return l.Env.Reset(ctx)
}

func (l *lazyEnv) Close() error {
	made := l.Env
	if l.Env = nil; made == nil {
		return nil
	}
	return made.Close()
}
