package reward

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"github.com/heed/heed/env"
)

// ownPrefix begins the name of a function that the calling Go program brings.
const ownPrefix = "go:"

// Func is such a function.
type Func func(ctx context.Context, episode *env.Episode, row map[string]json.RawMessage) (float64, error)

// adopt takes the caller's function for each name that calls for one.
func (s *Scorer) adopt(own map[string]Func) error {
	s.own = make([]Func, len(s.Names))
	for k, name := range s.Names {
		if short, ok := strings.CutPrefix(name, ownPrefix); ok {
			if s.own[k] = own[short]; s.own[k] == nil {
				return fmt.Errorf("reward_funcs has %s, which a Go program must give with train.WithReward(%q, ...); see docs/plugin.md",
					name, short)
			}
		}
	}
	return nil
}

func (f Func) score(ctx context.Context, name string, p Played) (float64, error) {
	score, err := f(ctx, p.Episode, p.Game.Columns)
	if err == nil && math.IsInf(score, 0) {
		err = fmt.Errorf("it gave %g; a reward must be finite, or NaN where it does not apply", score)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: the reward %s: %w", p.Game.Name, name, err)
	}
	return score, nil
}
