package train

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/play/reward"
)

// An Option gives a job something that YAML can't hold. [Resume] needs the same games and rewards again.
type Option func(*options)

type options struct {
	log     io.Writer
	games   map[string]job.Games
	rewards map[string]reward.Func
}

// WithLog sends progress and notices to w, in place of standard error.
func WithLog(w io.Writer) Option { return func(o *options) { o.log = w } }

// WithGames gives the n games that the job names go:NAME, in env.games or eval.games.
// Each episode gets an environment of its own from newEnv, which is closed at its end. All those of a game must start alike.
// With several devices, newEnv and the environments are called from as many goroutines.
func WithGames(name string, n int, newEnv func(game int) env.Env) Option {
	return func(o *options) { o.games[name] = job.Games{N: n, NewEnv: newEnv} }
}

// WithReward gives the function that the job names go:NAME in reward_funcs. It is called for one finished episode at a time,
// with the columns of the episode's row if it has one.
// NaN means that the function does not apply; an error stops the run, with a checkpoint saved.
func WithReward(
	name string, score func(ctx context.Context, episode *env.Episode, row map[string]json.RawMessage) (float64, error),
) Option {
	var one sync.Mutex // of the devices at a time
	return func(o *options) {
		if o.rewards[name] = nil; score != nil {
			o.rewards[name] = func(ctx context.Context, episode *env.Episode, row map[string]json.RawMessage) (float64, error) {
				one.Lock()
				defer one.Unlock()
				return score(ctx, episode, row)
			}
		}
	}
}

// gather applies the options. One that the job would not use is a mistake.
func gather(config *configs.Job, given []Option) (options, error) {
	o := options{log: os.Stderr, games: map[string]job.Games{}, rewards: map[string]reward.Func{}}
	for _, apply := range given {
		apply(&o)
	}
	named := append(slices.Collect(maps.Values(config.Eval.Games)), config.Env.Games)
	for name, g := range o.games {
		if !slices.Contains(named, "go:"+name) {
			return o, fmt.Errorf("WithGames(%q) would not be used: set env.games, or a split of eval.games, to go:%s", name, name)
		}
		if g.N < 1 || g.NewEnv == nil {
			return o, fmt.Errorf("WithGames(%q) needs at least one game, and a function that makes its environment", name)
		}
	}
	for name := range o.rewards {
		if !slices.Contains(config.Reward.Funcs, "go:"+name) {
			return o, fmt.Errorf("WithReward(%q) would not be used: add go:%s to reward_funcs", name, name)
		}
	}
	return o, nil
}
