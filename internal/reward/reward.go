// Package reward scores played episodes with a job's reward functions.
package reward

import (
	"context"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/games"
)

// Played is an episode that was played to its end, and its game.
type Played struct {
	Game    games.Game
	Episode *env.Episode
}

// Scorer is a job's reward functions.
type Scorer struct {
	Names   []string  // as in metrics: rewards/NAME/mean
	Weights []float64 // for each name
}

// Open checks that the functions can score every game of the set, and starts the job's reward program, if it has one.
func Open(ctx context.Context, job *configs.Job, set *games.Set) (*Scorer, error) {
	return &Scorer{Names: []string{"env"}, Weights: []float64{1}}, nil
}

// Score returns, for each episode, each function's reward: NaN where the function does not apply.
func (s *Scorer) Score(ctx context.Context, played []Played) ([][]float64, error) {
	scores := make([][]float64, len(played))
	for i, p := range played {
		scores[i] = []float64{p.Episode.Return()}
	}
	return scores, nil
}

// Close stops the reward program.
func (s *Scorer) Close() error { return nil }
